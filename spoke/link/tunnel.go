package link

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/tunnel"
	"github.com/hubward/hubward/internal/wake"
)

// openTimeout allows for the hub's own wait for a provider.
const openTimeout = 2 * callTimeout

// keepTunnel keeps the cluster's tunnel open until ctx ends, if it has one. That is a connection of
// its own, so that a large copy delays no delivery.
func (l *Link) keepTunnel(ctx context.Context, id identity) {
	var warned string
	for retry := backoff; l.Tunnel != nil && ctx.Err() == nil; wake.Sleep(ctx, retry.Step()) {
		conn, err := l.open(ctx, id, tunnel.SessionPath)
		if opened := time.Now(); err == nil {
			if l.serveTunnel(ctx, conn); time.Since(opened) > steadyAfter {
				retry, warned = backoff, ""
			}
		} else if ctx.Err() == nil && err.Error() != warned {
			warned = err.Error()
			log.FromContext(ctx).Info("The tunnel to the hub does not open; retrying", "reason", warned)
			l.Warn("the tunnel for access.enabled or discovery.relay does not open; is the hub upgraded? " + warned)
		}
	}
}

func (l *Link) serveTunnel(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, err := tunnel.Listen(conn)
	if err == nil {
		err = tunnel.Serve(ctx, session, l.Tunnel)
	}
	log.FromContext(ctx).V(1).Info("The tunnel to the hub has closed", "reason", err)
}

// open asks the gateway for a connection, through the proxy that HTTPS_PROXY names.
func (l *Link) open(ctx context.Context, id identity, path string) (net.Conn, error) {
	config, err := l.tlsConfig(id)
	if err != nil {
		return nil, err
	}
	config.NextProtos = append(config.NextProtos, tunnel.Protocol)
	transport := &http.Transport{Proxy: plainProxy, TLSClientConfig: config, TLSHandshakeTimeout: callTimeout}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	return tunnel.Open(ctx, transport, "https://"+l.Hub.Address+path)
}

// plainProxy speaks no TLS to the proxy itself, whatever its URL says, because gRPC does not either.
func plainProxy(request *http.Request) (*url.URL, error) {
	proxy, err := http.ProxyFromEnvironment(request)
	if proxy == nil {
		return nil, err
	}
	return &url.URL{Scheme: "http", User: proxy.User, Host: proxy.Host}, nil
}

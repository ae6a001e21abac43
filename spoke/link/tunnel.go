package link

import (
	"context"
	"net"
	"net/http"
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
	var logged string
	for retry := backoff; l.Tunnel != nil && ctx.Err() == nil; wake.Sleep(ctx, retry.Step()) {
		conn, err := l.open(ctx, id, tunnel.SessionPath)
		if opened := time.Now(); err == nil {
			if err = l.serveTunnel(ctx, conn); time.Since(opened) > steadyAfter {
				retry, logged = backoff, ""
			}
		}
		if err != nil && ctx.Err() == nil && err.Error() != logged {
			logged = err.Error()
			log.FromContext(ctx).Info("The tunnel to the hub is not open; retrying", "reason", logged)
		}
	}
}

func (l *Link) serveTunnel(ctx context.Context, conn net.Conn) error {
	defer conn.Close()
	session, err := tunnel.SpokeSession(conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return tunnel.Serve(ctx, session, l.Tunnel)
}

// open asks the gateway for a connection, through the proxy that HTTPS_PROXY names.
func (l *Link) open(ctx context.Context, id identity, path string) (net.Conn, error) {
	config, err := l.tlsConfig(id)
	if err != nil {
		return nil, err
	}
	config.NextProtos = append(config.NextProtos, tunnel.Protocol)
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, TLSHandshakeTimeout: callTimeout}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	return tunnel.Open(ctx, transport, "https://"+l.Hub.Address+path)
}

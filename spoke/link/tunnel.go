package link

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/tunnel"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
)

const (
	// openTimeout allows for the hub's own wait for a provider.
	openTimeout = 2 * callTimeout

	// tunnelGrace is how long a tunnel may fail before that is reported. One whose replica has gone is
	// back sooner.
	tunnelGrace = 5 * time.Second
)

// keepTunnel keeps the cluster's tunnel open until ctx ends, if it has one. That is a connection of
// its own, so that a large copy delays no delivery. For each outage, causes gets the cause, and then "".
func (l *Link) keepTunnel(ctx context.Context, open func() (net.Conn, error), causes chan<- string) {
	var reported string
	report := func(cause string) {
		if (cause == "") == (reported == "") || ctx.Err() != nil {
			return
		}
		if reported = cause; cause != "" {
			log.FromContext(ctx).Info("The tunnel to the hub does not open; retrying", "reason", cause)
			l.Warn("the tunnel for access.enabled or discovery.relay does not open; is the hub upgraded? " + cause)
		}
		select {
		case causes <- cause:
		case <-ctx.Done():
		}
	}
	lost := time.Now()
	for retry := backoff; l.Tunnel != nil && ctx.Err() == nil; wake.Sleep(ctx, retry.Step()) {
		conn, err := open()
		if err == nil {
			err = l.serveTunnel(ctx, conn, func() { report("") })
		}
		if err == nil {
			retry, lost = backoff, time.Now()
		} else if time.Since(lost) >= tunnelGrace {
			report(text.Line(err.Error(), wire.MaxMessageBytes))
		}
	}
}

// serveTunnel returns when the tunnel has closed. It calls steady once that has lasted, and returns an
// error if it has not.
func (l *Link) serveTunnel(ctx context.Context, conn net.Conn, steady func()) error {
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	session, err := tunnel.Listen(conn)
	if err != nil {
		return err
	}
	closed := make(chan error)
	go func() { closed <- tunnel.Serve(ctx, session, l.Tunnel) }()
	select {
	case cause := <-closed:
		return fmt.Errorf("it is closed as soon as it has opened: %w", cmp.Or(cause, ctx.Err()))
	case <-time.After(steadyAfter):
		steady()
	}
	log.FromContext(ctx).V(1).Info("The tunnel to the hub has closed", "reason", <-closed)
	return nil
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

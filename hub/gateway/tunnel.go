package gateway

import (
	"context"
	"net"
	"net/http"
	"time"

	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hubward/hubward/internal/tunnel"
)

// recheckInterval is how long a tunnel outlasts its cluster's right to it.
const recheckInterval = 5 * time.Second

// TunnelHandler serves a request of a spoke that has been authenticated. The request's context ends when
// the spoke is revoked or its certificate expires.
type TunnelHandler interface {
	ServeSpoke(w http.ResponseWriter, r *http.Request, spoke string)
}

// serveTunnels serves the connections that chose tunnel.Protocol in their handshake, until ctx ends.
func (g *Gateway) serveTunnels(ctx context.Context) {
	server := tunnel.NewServer(ctx, http.HandlerFunc(g.serveTunnel))
	server.MaxHeaderBytes = maxHeaderBytes
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return peer.NewContext(ctx, &peer.Peer{AuthInfo: conn.(*connection)})
	}
	_ = server.Serve(g.tunnels) // Only closing ends it.
}

func (g *Gateway) serveTunnel(w http.ResponseWriter, r *http.Request) {
	conn := connectionOf(r.Context())
	who, err := authenticate(conn.State.PeerCertificates, g.opts.Credentials.Current())
	if err == nil {
		err = who.authorize(g.opts.Catalog.Spoke(who.name))
	}
	if err != nil {
		tunnel.Fail(w, r, tunnel.Errorf(http.StatusForbidden, "%s", status.Convert(err).Message()))
		return
	}
	defer conn.keepForStream()()
	ctx, cancel := context.WithDeadline(r.Context(), who.certificate.ExpiresAt.Time)
	defer cancel()
	go wait.UntilWithContext(ctx, func(context.Context) {
		if who.authorize(g.opts.Catalog.Spoke(who.name)) != nil {
			cancel()
		}
	}, recheckInterval)
	g.opts.Tunnels.ServeSpoke(w, r.WithContext(ctx), who.name)
}

// handOff is a net.Listener of connections that gRPC's listener has accepted.
type handOff struct {
	conns  chan net.Conn
	open   context.Context
	cancel context.CancelFunc
}

func newHandOff() *handOff {
	open, cancel := context.WithCancel(context.Background())
	return &handOff{conns: make(chan net.Conn), open: open, cancel: cancel}
}

func (h *handOff) offer(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.open.Done():
		conn.Close()
	}
}

func (h *handOff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.open.Done():
		return nil, net.ErrClosed
	}
}

func (h *handOff) Close() error {
	h.cancel()
	return nil
}

func (*handOff) Addr() net.Addr { return &net.TCPAddr{} }

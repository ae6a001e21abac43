package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/tunnel"
	"github.com/hubward/hubward/internal/wire"
)

const (
	// maxUnauthenticated bounds the connections that have no valid certificate. It is as many clusters
	// as one token may admit.
	maxUnauthenticated = 10_000

	// maxUnauthenticatedBytes is how much one such connection may send. An enrolment takes 4 KiB, and
	// a refused stream takes one flow-control window.
	maxUnauthenticatedBytes = 128 << 10

	maxConnectionsPerSpoke = 64

	// maxTunnelsPerSpoke is counted apart, so that a buyer's relayed connections cannot keep its link out.
	maxTunnelsPerSpoke = 256

	// noStreamTimeout is how long a connection may stay open without a stream.
	noStreamTimeout = wire.EnrollTimeout + 30*time.Second

	// closeDelay gives a spoke time to read why its stream has ended.
	closeDelay = 5 * time.Second
)

// connectionLimiter terminates TLS, and limits the number, lifetime and traffic of connections.
type connectionLimiter struct {
	credentials.TransportCredentials

	trusted *trust.Credentials
	open    limit.Counts
	tunnels *handOff
}

func newConnectionLimiter(trusted *trust.Credentials, tunnels *handOff) *connectionLimiter {
	config := trusted.TLSConfig()
	config.NextProtos = []string{tunnel.Protocol} // gRPC adds its own.
	return &connectionLimiter{TransportCredentials: credentials.NewTLS(config), trusted: trusted, tunnels: tunnels}
}

// ServerHandshake gives each call a *connection as its peer's AuthInfo. It hands a tunnel's connection off.
func (l *connectionLimiter) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	metered := &meteredConn{Conn: raw, allowance: maxUnauthenticatedBytes}
	secure, info, err := l.TransportCredentials.ServerHandshake(metered)
	if err != nil {
		return nil, nil, err
	}
	c := &connection{Conn: secure, TLSInfo: info.(credentials.TLSInfo), raw: raw}
	account, most, isTunnel := "", maxUnauthenticated, c.State.NegotiatedProtocol == tunnel.Protocol
	if who, err := authenticate(c.State.PeerCertificates, l.trusted.Current()); err == nil {
		account, most, metered.exempt = who.account(), maxConnectionsPerSpoke, true
		if isTunnel {
			account, most = account+"/tunnels", maxTunnelsPerSpoke
		}
	}
	var ok bool
	if c.release, ok = l.open.Take(account, most); !ok {
		return nil, nil, limit.Connections.Refuse("the caller has %d connections already", most)
	}
	c.noStream = time.AfterFunc(noStreamTimeout, c.abort)
	if isTunnel {
		l.tunnels.offer(c)
		return nil, nil, credentials.ErrConnDispatched
	}
	return c, c, nil
}

// connection is one that has passed the handshake.
type connection struct {
	net.Conn
	credentials.TLSInfo

	raw      net.Conn
	release  func()
	noStream *time.Timer
}

func connectionOf(call context.Context) *connection {
	p, _ := peer.FromContext(call) // Every call has one.
	return p.AuthInfo.(*connection)
}

// Close also stops counting the connection against its caller's limit.
func (c *connection) Close() error {
	c.noStream.Stop()
	c.release()
	return c.Conn.Close()
}

// CloseWrite tells a buyer that its provider has no more to send.
func (c *connection) CloseWrite() error { return c.Conn.(*tls.Conn).CloseWrite() }

// keepForStream keeps the connection open until its stream has ended. It is closed then, because gRPC
// would otherwise hold unsent messages for as long as the spoke does not read them.
func (c *connection) keepForStream() (ended func()) {
	c.noStream.Stop()
	return func() { time.AfterFunc(closeDelay, c.abort) }
}

// abort closes the TCP connection directly, because closing TLS would wait to send an alert.
func (c *connection) abort() {
	c.release()
	c.raw.Close()
}

// meteredConn fails once its allowance has been read.
type meteredConn struct {
	net.Conn

	allowance int
	exempt    bool
}

func (c *meteredConn) Read(p []byte) (int, error) {
	if c.exempt {
		return c.Conn.Read(p)
	}
	if c.allowance <= 0 {
		return 0, limit.MessageSize.Refuse("a caller with no certificate may send %d bytes", maxUnauthenticatedBytes)
	}
	n, err := c.Conn.Read(p)
	c.allowance -= n
	return n, err
}

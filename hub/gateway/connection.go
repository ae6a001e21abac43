package gateway

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/wire"
)

const (
	// maxStrangers bounds the connections that have no valid certificate. It is
	// as many clusters as one token may admit.
	maxStrangers = 10_000

	// maxStrangerBytes is all that one of them may send. An enrolment takes
	// 4 KiB, and a refused stream one flow-control window.
	maxStrangerBytes = 128 << 10

	maxConnectionsPerSpoke = 64

	// streamlessFor is how long a connection may go without a stream.
	streamlessFor = wire.EnrollTimeout + 30*time.Second

	// lingerFor lets a spoke read why its stream has ended.
	lingerFor = 5 * time.Second
)

// doorkeeper ends TLS, and bounds the number, the lives and the traffic of
// connections.
type doorkeeper struct {
	credentials.TransportCredentials

	trusted *trust.Credentials
	open    limit.Counts
}

func newDoorkeeper(trusted *trust.Credentials) *doorkeeper {
	return &doorkeeper{TransportCredentials: credentials.NewTLS(trusted.TLSConfig()), trusted: trusted}
}

// ServerHandshake gives each call a *connection as its peer's AuthInfo.
func (d *doorkeeper) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	metered := &meteredConn{Conn: raw, allowance: maxStrangerBytes}
	secure, info, err := d.TransportCredentials.ServerHandshake(metered)
	if err != nil {
		return nil, nil, err
	}
	c := &connection{Conn: secure, TLSInfo: info.(credentials.TLSInfo), raw: raw}
	account, most := "", maxStrangers
	if who, err := authenticate(c.State.PeerCertificates, d.trusted.Current()); err == nil {
		account, most, metered.exempt = who.account(), maxConnectionsPerSpoke, true
	}
	var ok bool
	if c.release, ok = d.open.Take(account, most); !ok {
		return nil, nil, limit.Connections.Refuse("the caller has %d connections already", most)
	}
	c.streamless = time.AfterFunc(streamlessFor, c.cut)
	return c, c, nil
}

// connection is one that has passed the handshake.
type connection struct {
	net.Conn
	credentials.TLSInfo

	raw        net.Conn
	release    func()
	streamless *time.Timer
}

func connectionOf(call context.Context) *connection {
	p, _ := peer.FromContext(call) // Every call has one.
	return p.AuthInfo.(*connection)
}

// Close frees the connection's place.
func (c *connection) Close() error {
	c.streamless.Stop()
	c.release()
	return c.Conn.Close()
}

// carry keeps the connection for a stream. It goes with that stream, or gRPC
// would hold what is unsent for as long as the spoke does not read it.
func (c *connection) carry() (ended func()) {
	c.streamless.Stop()
	return func() { time.AfterFunc(lingerFor, c.cut) }
}

// cut goes beneath TLS, which would wait to say goodbye.
func (c *connection) cut() {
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
		return 0, limit.MessageSize.Refuse("a caller with no certificate may send %d bytes", maxStrangerBytes)
	}
	n, err := c.Conn.Read(p)
	c.allowance -= n
	return n, err
}

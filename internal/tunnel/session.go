package tunnel

import (
	"context"
	"io"
	"math"
	"net"

	"github.com/libp2p/go-yamux/v5"

	"github.com/hubward/hubward/internal/wire"
)

// maxWindowBytes bounds what is buffered of a connection that is not being read. A window starts at a
// quarter of this, and grows only while its reader keeps up.
const maxWindowBytes = 1 << 20

// Session is the hub's end of one cluster's tunnel: many connections inside one, each with flow control
// of its own.
type Session struct{ *yamux.Session }

// NewSession starts the hub's end. A spoke cannot open connections through it.
func NewSession(conn net.Conn) (Session, error) {
	session, err := yamux.Client(conn, sessionConfig(0), nil)
	return Session{session}, err
}

// Listen starts a spoke's end, on which the hub's connections arrive.
func Listen(conn net.Conn) (net.Listener, error) {
	return yamux.Server(conn, sessionConfig(math.MaxUint32), nil)
}

// sessionConfig gives up on a silent peer as soon as the link does.
func sessionConfig(incoming uint32) *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout = wire.HeartbeatInterval, wire.SilenceTimeout-wire.HeartbeatInterval
	config.MaxIncomingStreams, config.MaxStreamWindowSize, config.LogOutput = incoming, maxWindowBytes, io.Discard
	return config
}

// Open returns a new connection to the spoke.
func (s Session) Open(ctx context.Context) (net.Conn, error) {
	opened, err := s.OpenStream(ctx)
	if err != nil {
		return nil, err
	}
	return stream{opened}, nil
}

// stream is reset when the hub closes it. Otherwise a spoke that is in the middle of an answer would wait
// for ever to send the rest.
type stream struct{ *yamux.Stream }

func (s stream) Close() error { return s.Reset() }

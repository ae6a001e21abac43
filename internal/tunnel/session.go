package tunnel

import (
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/hubward/hubward/internal/wire"
)

// windowBytes bounds what is buffered of a connection that is not being read.
const windowBytes = 1 << 20

// Session is one cluster's tunnel: many connections inside one, each with flow control of its own. The
// hub opens them, and the spoke uses it as a net.Listener.
type Session struct{ *yamux.Session }

// HubSession starts the hub's end. A spoke cannot open connections through it.
func HubSession(conn net.Conn) (Session, error) {
	session, err := yamux.Client(conn, sessionConfig())
	if err == nil {
		err = session.GoAway()
	}
	return Session{session}, err
}

// SpokeSession starts a spoke's end.
func SpokeSession(conn net.Conn) (Session, error) {
	session, err := yamux.Server(conn, sessionConfig())
	return Session{session}, err
}

// sessionConfig gives up on a silent peer as soon as the link does.
func sessionConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	config.KeepAliveInterval, config.ConnectionWriteTimeout = wire.HeartbeatInterval, wire.SilenceTimeout-wire.HeartbeatInterval
	config.MaxStreamWindowSize, config.LogOutput = windowBytes, io.Discard
	return config
}

// Open returns a new connection to the spoke.
func (s Session) Open() (net.Conn, error) { return wholeConn(s.Session.Open()) }

// Accept returns the next connection from the hub.
func (s Session) Accept() (net.Conn, error) { return wholeConn(s.Session.Accept()) }

// stream closes in both directions at once. yamux closes only the sending half, which would leave a
// reader blocked on this side, and a writer on the other.
type stream struct{ net.Conn }

func wholeConn(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return stream{conn}, nil
}

func (s stream) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		_ = s.SetWriteDeadline(time.Now()) // yamux returns no error here.
	}
	return n, err
}

func (s stream) Close() error { return errors.Join(s.SetDeadline(time.Now()), s.Conn.Close()) }

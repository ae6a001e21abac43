// Package link is a TCP proxy on loopback that fails as a network does.
package link

import (
	"context"
	"maps"
	"net"
	"slices"
	"sync"
)

// End is one end of a connection.
type End int

// The spoke dials, and the hub listens.
const (
	Spoke End = iota
	Hub
)

// Link carries one spoke's connections.
type Link struct {
	listener net.Listener
	upstream string

	mu          sync.Mutex
	flowing     *sync.Cond
	cut         bool
	stalled     bool
	connections map[*connection]struct{}
}

type connection struct {
	ends [2]net.Conn

	// halfOpen is true once the end of one is kept from the other.
	halfOpen bool

	// done is closed once both ends are.
	done chan struct{}
}

// Start forwards to upstream until ctx ends.
func Start(ctx context.Context, upstream string) (*Link, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	l := &Link{listener: listener, upstream: upstream, connections: map[*connection]struct{}{}}
	l.flowing = sync.NewCond(&l.mu)
	context.AfterFunc(ctx, func() {
		listener.Close()
		l.Mend()
		l.Cut()
	})
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go l.serve(conn)
		}
	}()
	return l, nil
}

// Address is what the spoke must dial.
func (l *Link) Address() string { return l.listener.Addr().String() }

// InUse reports whether the link carries a whole connection.
func (l *Link) InUse() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.whole()) > 0
}

// Cut closes the whole connections, and every new one until Mend.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut = true
	for _, c := range l.whole() {
		c.ends[Spoke].Close()
		c.ends[Hub].Close()
	}
}

// Stall holds back all bytes, and the news that an end has closed, until Mend.
// They then arrive late.
func (l *Link) Stall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stalled = true
}

// Mend undoes Cut and Stall.
func (l *Link) Mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut, l.stalled = false, false
	l.flowing.Broadcast()
}

// HalfOpen closes the whole connections at one end, as a NAT that forgets them.
// The other end, left, is never told, and what it sends is lost. New connections
// work. Each channel is closed once left has hung up by itself.
func (l *Link) HalfOpen(left End) []<-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	var hungUp []<-chan struct{}
	for _, c := range l.whole() {
		c.halfOpen = true
		c.ends[1-left].Close()
		hungUp = append(hungUp, c.done)
	}
	return hungUp
}

// whole returns the connections that are not half open. The caller holds mu.
func (l *Link) whole() []*connection {
	return slices.DeleteFunc(slices.Collect(maps.Keys(l.connections)), func(c *connection) bool { return c.halfOpen })
}

func (l *Link) serve(spoke net.Conn) {
	defer spoke.Close()
	hub, err := net.Dial("tcp", l.upstream)
	if err != nil {
		return
	}
	defer hub.Close()

	c := &connection{ends: [2]net.Conn{spoke, hub}, done: make(chan struct{})}
	l.mu.Lock()
	if l.cut {
		l.mu.Unlock()
		return
	}
	l.connections[c] = struct{}{}
	l.mu.Unlock()

	var both sync.WaitGroup
	both.Go(func() { l.carry(c, spoke, hub) })
	both.Go(func() { l.carry(c, hub, spoke) })
	both.Wait()

	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.connections, c)
	close(c.done)
}

// carry copies one way, until from ends.
func (l *Link) carry(c *connection, from, to net.Conn) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		l.mu.Lock()
		for l.stalled && !c.halfOpen {
			l.flowing.Wait()
		}
		lost := c.halfOpen
		l.mu.Unlock()

		if !lost {
			_, _ = to.Write(buffer[:n]) // The other direction learns of a failure.
		}
		if err != nil {
			if !lost {
				to.Close()
			}
			return
		}
	}
}

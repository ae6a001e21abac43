package access_test

import (
	"bytes"
	"errors"
	"net"
	"sync"

	"github.com/hubward/hubward/internal/tunnel"
)

// firewall stands between provider and the gateway, and can stop tunnels while streams pass.
var firewall struct {
	sync.Mutex

	closed  bool
	tunnels []net.Conn
}

// stopTunnels ends the tunnels that are open, and refuses new ones until allow is called.
func stopTunnels() (allow func()) {
	firewall.Lock()
	defer firewall.Unlock()
	for _, conn := range firewall.tunnels {
		conn.Close()
	}
	firewall.closed, firewall.tunnels = true, nil
	return func() {
		firewall.Lock()
		defer firewall.Unlock()
		firewall.closed = false
	}
}

// inspected is a connection to the gateway. Its TLS handshake names its protocol in the clear.
type inspected struct{ net.Conn }

func (c *inspected) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte(tunnel.Protocol)) {
		firewall.Lock()
		defer firewall.Unlock()
		if firewall.closed {
			return 0, errors.Join(errors.New("the firewall allows no tunnel"), c.Close())
		}
		firewall.tunnels = append(firewall.tunnels, c)
	}
	return c.Conn.Write(data)
}

// Package dashboard serves a read-only, live page about a hub's fleet.
//
// It watches the hub's objects, evaluates them in a fleet.Model, and sends the
// page only the types of view.go, never an object. The page is in web/: plain ES
// modules, served as they are.
package dashboard

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/hubward/hubward/cli/fleet"
)

// Dashboard is the page's server.
type Dashboard struct {
	listener net.Listener
	mirror   *mirror

	// secret begins every path. Loopback is open to the machine's other users,
	// and a cookie would also go to their servers on other ports.
	secret string
}

// Listen opens a port on loopback, or any free one for zero. The caller must call Serve.
func Listen(ctx context.Context, hub fleet.Hub, config Kubeconfig, port uint16) (*Dashboard, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return nil, fmt.Errorf("opening the dashboard's port; choose another with --port: %w", err)
	}
	return &Dashboard{listener: listener, mirror: newMirror(hub, config, hub.IsTenant(ctx)), secret: rand.Text()}, nil
}

// URL returns the page's address. Whoever has it can see the page.
func (d *Dashboard) URL() string {
	return "http://" + d.listener.Addr().String() + "/" + d.secret + "/"
}

// Serve follows the hub and serves the page until ctx ends.
func (d *Dashboard) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d.mirror.start(ctx)

	server := &http.Server{Handler: guard(d.secret, routes(d.mirror.hub.Config, d.mirror.current)), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // It only closes connections.
	if err := server.Serve(d.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving the dashboard: %w", err)
	}
	return nil
}

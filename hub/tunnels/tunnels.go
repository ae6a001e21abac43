// Package tunnels holds the tunnels that spokes have opened to this replica, and makes connections to
// any cluster through them, or through the replica that has the cluster's tunnel.
package tunnels

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/tunnel"
)

const (
	// dialTimeout lets a cluster that has just connected open its tunnel.
	dialTimeout, dialInterval = 3 * time.Second, 200 * time.Millisecond

	idleConnections, idleTimeout = 16, time.Minute
)

var errNoTunnel = tunnel.Errorf(http.StatusNotFound, "this replica has no tunnel to that cluster")

// Options are the dependencies of Tunnels.
type Options struct {
	// Spoke returns nil if the hub has none of that name.
	Spoke     func(name string) *hubv1.Spoke
	Contracts client.Reader

	// Peers returns the addresses of the other replicas, and Key the secret that all of them have.
	Peers func() []string
	Key   func() []byte
}

// Tunnels is an http.RoundTripper, for which a URL's host is the name of a cluster.
type Tunnels struct {
	http.RoundTripper

	opts   Options
	peers  *peers
	relays limit.Counts

	// sessions maps a cluster's name to its tunnel.Session.
	sessions sync.Map
}

// New returns Tunnels that hold none yet.
func New(opts Options) *Tunnels {
	t := &Tunnels{opts: opts, peers: newPeers(opts.Peers, opts.Key)}
	t.RoundTripper = &http.Transport{DialContext: t.dial, DisableCompression: true, MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: idleTimeout}
	return t
}

// Find returns a cluster's Spoke, or an error that tells a user why no tunnel can lead there.
func (t *Tunnels) Find(cluster string) (*hubv1.Spoke, error) {
	switch spoke := t.opts.Spoke(cluster); {
	case spoke == nil, spoke.DeletionTimestamp != nil:
		return nil, tunnel.Errorf(http.StatusNotFound, "the hub has no cluster %q; hubward status lists them", cluster)
	case spoke.Spec.Revoked:
		return nil, tunnel.Errorf(http.StatusForbidden, "the cluster %s is revoked on the hub", cluster)
	case !placement.IsConnected(spoke):
		return nil, tunnel.Errorf(http.StatusServiceUnavailable, "the cluster %s is offline: it is not connected to the hub", cluster)
	default:
		return spoke, nil
	}
}

// ServeSpoke implements gateway.TunnelHandler.
func (t *Tunnels) ServeSpoke(w http.ResponseWriter, r *http.Request, spoke string) {
	if contract, ok := strings.CutPrefix(r.URL.Path, tunnel.RelayPath); ok {
		t.relay(w, r, spoke, contract)
	} else if r.URL.Path == tunnel.SessionPath {
		t.hold(w, r, spoke)
	} else {
		tunnel.Fail(w, tunnel.Errorf(http.StatusNotFound, "the gateway does not serve this path; upgrade the hub"))
	}
}

// hold keeps a cluster's tunnel until it ends, or a newer one replaces it.
func (t *Tunnels) hold(w http.ResponseWriter, r *http.Request, cluster string) {
	conn, err := tunnel.Accept(w, r)
	if err != nil {
		return
	}
	defer conn.Close()
	session, err := tunnel.HubSession(conn)
	if err != nil {
		return
	}
	if older, ok := t.sessions.Swap(cluster, session); ok {
		older.(tunnel.Session).Close()
	}
	defer t.sessions.CompareAndDelete(cluster, session)
	select {
	case <-r.Context().Done():
	case <-session.CloseChan():
	}
}

func (t *Tunnels) dial(ctx context.Context, _, address string) (conn net.Conn, _ error) {
	cluster, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	var cause error
	_ = wait.PollUntilContextTimeout(ctx, dialInterval, dialTimeout, true, func(ctx context.Context) (bool, error) {
		if conn, err = t.dialHere(cluster); err != nil {
			conn, err = t.peers.dial(ctx, cluster)
		}
		// A try that the timeout cut short says less than an earlier one.
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		return err == nil, nil
	})
	switch {
	case err == nil:
		return conn, nil
	case errors.Is(cause, errNoTunnel):
		return nil, tunnel.Errorf(http.StatusServiceUnavailable, "the cluster %s is offline: no replica of the hub has a tunnel to it", cluster)
	default:
		return nil, tunnel.Errorf(http.StatusServiceUnavailable, "the cluster %s is out of reach: %v", cluster, cause)
	}
}

func (t *Tunnels) dialHere(cluster string) (net.Conn, error) {
	session, ok := t.sessions.Load(cluster)
	if !ok {
		return nil, errNoTunnel
	}
	return session.(tunnel.Session).Open()
}

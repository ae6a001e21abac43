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

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/access"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tunnel"
	"github.com/hubward/hubward/internal/wake"
)

const (
	// A cluster that has just connected has half of dialTimeout to open its tunnel.
	dialTimeout, dialInterval = 6 * time.Second, 200 * time.Millisecond

	idleConnections, idleTimeout = 16, time.Minute

	maxHeaderBytes = 64 << 10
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

// Tunnels lead to the hub's clusters.
type Tunnels struct {
	opts      Options
	transport *http.Transport
	peers     *peers
	relays    limit.Counts

	// sessions maps a cluster's name to its tunnel.Session.
	sessions sync.Map
}

// New returns Tunnels that hold none yet.
func New(opts Options) *Tunnels {
	t := &Tunnels{opts: opts, peers: newPeers(opts.Peers, opts.Key)}
	t.transport = &http.Transport{
		DialContext: t.dial, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConnsPerHost: idleConnections, IdleConnTimeout: idleTimeout,
	}
	return t
}

// RoundTrip sends a request to the cluster that its URL's host names. Its errors tell a user what is in the way.
func (t *Tunnels) RoundTrip(request *http.Request) (*http.Response, error) {
	switch cluster, spoke := request.URL.Host, t.opts.Spoke(request.URL.Host); {
	case spoke == nil, spoke.DeletionTimestamp != nil:
		return nil, tunnel.Errorf(http.StatusNotFound, "the hub has no cluster %q; hubward status lists them", cluster)
	case spoke.Spec.Revoked:
		return nil, tunnel.Errorf(http.StatusForbidden, "the cluster %s is revoked on the hub", cluster)
	default:
		return t.transport.RoundTrip(request)
	}
}

// ServeSpoke implements gateway.TunnelHandler.
func (t *Tunnels) ServeSpoke(w http.ResponseWriter, r *http.Request, spoke string) {
	if contract, ok := strings.CutPrefix(r.URL.Path, tunnel.RelayPath); ok {
		t.relay(w, r, spoke, contract)
	} else if r.URL.Path == tunnel.SessionPath {
		t.hold(w, r, spoke)
	} else {
		tunnel.Fail(w, r, tunnel.Errorf(http.StatusNotFound, "the gateway does not serve this path; upgrade the hub"))
	}
}

// hold keeps a cluster's tunnel until it ends, or a newer one replaces it.
func (t *Tunnels) hold(w http.ResponseWriter, r *http.Request, cluster string) {
	conn, err := tunnel.Accept(w, r)
	if err != nil {
		return
	}
	defer conn.Close()
	session, err := tunnel.NewSession(conn)
	if err != nil {
		return
	}
	if older, ok := t.sessions.Swap(cluster, session); ok {
		go older.(tunnel.Session).Close() // That waits for a spoke which may be gone.
	}
	defer t.sessions.CompareAndDelete(cluster, session)
	select {
	case <-r.Context().Done():
	case <-session.CloseChan():
	}
}

// dial looks for a tunnel whatever the Spoke's status says, since that may lag. The status only explains why
// there is none, and says whether to wait for one.
func (t *Tunnels) dial(ctx context.Context, _, address string) (net.Conn, error) {
	cluster, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	for last := time.Now().Add(dialTimeout / 2); ; wake.Sleep(ctx, dialInterval) {
		conn, err := t.dialHere(ctx, cluster)
		if err != nil {
			conn, err = t.peers.dial(ctx, cluster)
		}
		switch spoke := t.opts.Spoke(cluster); {
		case err == nil:
			return conn, nil
		case spoke == nil, !placement.IsConnected(spoke):
			return nil, tunnel.Errorf(http.StatusServiceUnavailable, "the cluster %s is offline: it is not connected to the hub", cluster)
		case !errors.Is(err, errNoTunnel):
			return nil, tunnel.Errorf(http.StatusServiceUnavailable, "the cluster %s is out of reach: %v", cluster, err)
		case meta.IsStatusConditionFalse(spoke.Status.Conditions, hubv1.TunnelOpenCondition):
			return nil, tunnel.Errorf(http.StatusServiceUnavailable, "the cluster %s has no tunnel to the hub; hubward describe spoke %[1]s says why", cluster)
		case !spoke.Status.Access:
			return nil, access.NotOptedIn(cluster)
		case time.Now().After(last):
			return nil, tunnel.Errorf(http.StatusServiceUnavailable,
				"the cluster %s has no tunnel to the hub: it has just gone offline, or the events of its ConfigMap %s say why", cluster, names.SpokeConfigMap)
		}
	}
}

func (t *Tunnels) dialHere(ctx context.Context, cluster string) (net.Conn, error) {
	session, ok := t.sessions.Load(cluster)
	if !ok {
		return nil, errNoTunnel
	}
	return session.(tunnel.Session).Open(ctx)
}

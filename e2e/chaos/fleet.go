package chaos

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hubward/hubward/e2e/chaos/internal/link"
	"github.com/hubward/hubward/e2e/lab"
)

// certificateLifetime has every spoke renew all through a run.
const certificateLifetime = 20 * time.Second

var nodeNames = []string{"node-a", "node-b"}

func spokeName(index int) string { return fmt.Sprint("edge-", index+1) }

// spoke is a cluster, and its link to the hub.
type spoke struct {
	*lab.Cluster

	link *link.Link

	// restoring is held for reading by each trade, and for writing while a fault replaces objects.
	restoring sync.RWMutex

	// watched is closed when the watch of its etcd is over.
	watched <-chan struct{}
}

// hub is the hub as it is between two restores.
type hub struct {
	*lab.Cluster

	// number counts the restores before it.
	number int
}

// startFleet returns once every spoke is connected.
func (r *run) startFleet(ctx context.Context) error {
	names := []string{"hub"}
	for i := range r.Clusters {
		names = append(names, spokeName(i))
	}
	clusters, err := r.lab.StartClusters(ctx, names...)
	if err != nil {
		return err
	}
	first := &hub{Cluster: clusters[0]}
	r.hub.Store(first)
	// Nobody confirms a withdrawal, so in a larger fleet the brake would look stuck.
	values := lab.Values{"replicas": 2, "clientCertificateDuration": certificateLifetime.String(), "brake.clusters": r.Clusters}
	if err := first.InstallHub(ctx, values); err != nil {
		return err
	}
	for _, name := range []string{loginName, guardedLoginName} {
		if err := first.Client.Create(ctx, login(name, password)); err != nil {
			return err
		}
	}
	if err := first.Client.Create(ctx, broker()); err != nil {
		return err
	}

	var joining errgroup.Group
	for _, cluster := range clusters[1:] {
		s := &spoke{Cluster: cluster}
		if s.link, err = link.Start(ctx, first.GatewayAddress()); err != nil {
			return err
		}
		r.spokes = append(r.spokes, s)
		go s.rollOutFunctions(ctx)
		joining.Go(func() error {
			values := acceptBundles.With(lab.Values{"hub.address": s.link.Address()})
			if err := s.Join(ctx, first.Cluster, map[string]string{"name": s.Name, steadyLabel: "true"}, values); err != nil {
				return err
			}
			return s.AddNodes(ctx, lab.Node{Name: nodeNames[0]}, lab.Node{Name: nodeNames[1]})
		})
	}
	return joining.Wait()
}

func (r *run) spokeNames() []string {
	names := make([]string, len(r.spokes))
	for i, s := range r.spokes {
		names[i] = s.Name
	}
	return names
}

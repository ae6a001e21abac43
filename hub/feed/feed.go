// Package feed fills a placement.Catalog from the hub's cache, and has the barrier
// that waits until the catalog is as new as the API server.
package feed

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
)

// SharedCache is how the hub's cache must restrict Secrets and ConfigMaps.
func SharedCache() cache.ByObject { return cache.ByObject{Label: placement.Cached} }

// Feed passes every change in the hub's cache to a Catalog. It runs on every replica.
type Feed struct {
	// All covers every kind in the catalog. Revisions covers only the ControllerRevisions,
	// so that the leader, which needs no more, does not list every Spoke.
	All, Revisions *Barrier

	catalog   *placement.Catalog
	informers cache.Informers
	filled    chan struct{}
}

// New returns a feed, which the caller starts. api must not be cached.
func New(catalog *placement.Catalog, informers cache.Informers, api client.Client) *Feed {
	shared := client.MatchingLabelsSelector{Selector: placement.Cached}
	revisions := newInput(&appsv1.ControllerRevision{}, client.InNamespace(catalog.Namespace()), client.MatchingLabelsSelector{Selector: revision.Selector()})
	inputs := []*input{
		newInput(&corev1.Secret{}, shared), newInput(&corev1.ConfigMap{}, shared),
		newInput(&hubv1.Spoke{}), newInput(&hubv1.Tombstone{}), newInput(&hubv1.Contract{}), newInput(&hubv1.MaintenanceWindow{}),
		newInput(&hubv1.ClusterGrant{}), revisions,
	}
	for _, kind := range kinds.All {
		inputs = append(inputs, newInput(kind.NewPolicy()))
	}
	return &Feed{
		All: &Barrier{api: api, inputs: inputs}, Revisions: &Barrier{api: api, inputs: []*input{revisions}},
		catalog: catalog, informers: informers, filled: make(chan struct{}),
	}
}

// Start fills the catalog, which from then on follows the cache.
func (f *Feed) Start(ctx context.Context) error {
	for _, in := range f.All.inputs {
		if err := kube.Follow(ctx, f.informers, in.example, func(obj client.Object, deleted bool) {
			f.catalog.Set(obj, deleted)
			in.observe(obj, deleted) // Only now may a barrier open.
		}); err != nil {
			return err
		}
	}
	close(f.filled)
	return nil
}

// WaitUntilFilled returns once the catalog has had every informer's first list.
func (f *Feed) WaitUntilFilled(ctx context.Context) error {
	select {
	case <-f.filled:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Package feed fills a placement.Catalog from the hub's cache, and can wait until
// it has caught up with the API server.
package feed

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/wake"
)

// catchUpTimeout bounds one round of catching up.
const catchUpTimeout = 20 * time.Second

// SharedCache is how the hub's cache must restrict Secrets and ConfigMaps.
func SharedCache() cache.ByObject { return cache.ByObject{Label: placement.Shared} }

// Feed fills a Catalog from the hub's cache, and can prove it current. It runs
// on every replica.
type Feed struct {
	catalog *placement.Catalog
	hub     cluster.Cluster
	inputs  []*input
	synced  chan struct{}
	wanted  wake.Signal

	revisions revisionProof

	mu   sync.Mutex
	next *round

	// currentAt is when the last round that succeeded began.
	currentAt time.Time
}

// round is one proof that the catalog is current, shared by all who asked for
// one before it began.
type round struct {
	done chan struct{}
	err  error
}

// New returns a feed, which the caller starts.
func New(catalog *placement.Catalog, hub cluster.Cluster) *Feed {
	return &Feed{catalog: catalog, hub: hub, synced: make(chan struct{}), wanted: wake.New()}
}

// NeedLeaderElection returns false.
func (*Feed) NeedLeaderElection() bool { return false }

// Start fills the catalog, and serves CatchUp until ctx ends.
func (f *Feed) Start(ctx context.Context) error {
	shared := client.MatchingLabelsSelector{Selector: placement.Shared}
	errs := []error{
		follow(ctx, f, &corev1.Secret{}, shared),
		follow(ctx, f, &corev1.ConfigMap{}, shared),
		follow(ctx, f, &hubv1.Spoke{}),
		follow(ctx, f, &hubv1.Tombstone{}),
		follow(ctx, f, &hubv1.Contract{}),
		follow(ctx, f, &appsv1.ControllerRevision{},
			client.InNamespace(f.catalog.Namespace()), client.MatchingLabelsSelector{Selector: revision.Selector()}),
	}
	f.revisions.input = f.inputs[len(f.inputs)-1] // They were followed last.
	for _, kind := range kinds.All {
		errs = append(errs, follow(ctx, f, kind.NewPolicy()))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	close(f.synced)
	f.serveRounds(ctx)
	return nil
}

func (f *Feed) serveRounds(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-f.wanted:
			f.mu.Lock()
			current := f.next
			f.next = nil
			f.mu.Unlock()
			current.err = f.catchUp(ctx)
			close(current.done)
		}
		select {
		case <-ctx.Done():
		case <-time.After(restAfter(f.inputs...)):
		}
	}
}

// WaitForSync returns once the catalog has been filled.
func (f *Feed) WaitForSync(ctx context.Context) error {
	select {
	case <-f.synced:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// CatchUp returns once the catalog holds everything that was written to the
// API server before the call. A cache can lag by minutes without knowing it,
// and would then downgrade a spoke that another replica has served.
func (f *Feed) CatchUp(ctx context.Context) error {
	f.mu.Lock()
	if f.next == nil {
		f.next = &round{done: make(chan struct{})}
		f.wanted.Raise()
	}
	current := f.next
	f.mu.Unlock()

	select {
	case <-current.done:
		return current.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// CurrentAt returns a moment before which every write is known to be in the catalog.
func (f *Feed) CurrentAt() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.currentAt
}

func (f *Feed) catchUp(ctx context.Context) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	for _, in := range f.inputs {
		if err := in.catchUp(ctx, f.hub.GetAPIReader()); err != nil {
			return fmt.Errorf("catching up with the API server's %s: %w", in.list.Kind, err)
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.currentAt = began
	return nil
}

// follow passes one kind's objects to the catalog, and notes their versions.
func follow(ctx context.Context, f *Feed, example client.Object, opts ...client.ListOption) error {
	gvk, err := f.hub.GetClient().GroupVersionKindFor(example)
	if err != nil {
		return err
	}
	in := &input{list: gvk.GroupVersion().WithKind(gvk.Kind + "List"), opts: opts, versions: map[types.NamespacedName]string{}}
	f.inputs = append(f.inputs, in)
	return kube.Follow(ctx, f.hub.GetCache(), example, func(obj client.Object, deleted bool) {
		f.catalog.Set(obj, deleted)
		in.saw(obj, deleted)
	})
}

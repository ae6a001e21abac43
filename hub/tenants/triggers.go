package tenants

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/hub/reports"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/fleet/view"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/kube/fair"
	"github.com/hubward/hubward/internal/names"
)

const (
	workers     = 2
	callTimeout = 30 * time.Second

	// A change waits batchFactor times as long as the views that it concerns last took to build, within
	// these bounds. The wait also lets the catalog see a change that another watch has brought.
	batchFactor        = 20
	minDelay, maxDelay = 300 * time.Millisecond, 10 * time.Second
)

// publisher writes the FleetViews.
type publisher struct {
	view.Builder

	cache cache.Cache
	api   client.Writer
	queue workqueue.TypedDelayingInterface[kinds.Key]

	mu sync.Mutex

	// costs has the namespaces that have a grant or a policy, with how long their view took to build.
	costs map[string]time.Duration

	// leased has the namespaces whose Lease is renewed.
	leased sets.Set[string]

	// namespaces has that of each namespaced policy, by the ID of its key.
	namespaces map[names.Digest]string
}

// SetupViews adds the leader's controller of FleetViews to the manager.
func SetupViews(mgr manager.Manager, catalog *placement.Catalog, catalogFeed *feed.Feed, reported *reports.Store, brake rollout.Brake) error {
	p := &publisher{
		Builder: view.Builder{Catalog: catalog, Reports: reported.Of, Brake: brake}, cache: mgr.GetCache(), api: mgr.GetClient(),
		costs: map[string]time.Duration{}, leased: sets.New[string](), namespaces: map[names.Digest]string{},
	}
	changes := source.TypedFunc[kinds.Key](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[kinds.Key]) error {
		p.queue = queue
		if err := catalogFeed.WaitUntilFilled(ctx); err != nil {
			return err
		}
		catalog.Listen(p)
		for _, key := range catalog.Keys() {
			p.PolicyChanged(key, true)
		}
		go p.renewLeases(ctx)
		return p.follow(ctx, reported)
	})
	return builder.TypedControllerManagedBy[kinds.Key](mgr).
		Named("fleet-view").
		WatchesRawSource(changes).
		WithOptions(controller.TypedOptions[kinds.Key]{
			MaxConcurrentReconciles: workers, ReconciliationTimeout: callTimeout,
			NewQueue: fair.Options[kinds.Key]{Workers: workers, NamespaceOf: kinds.Key.GetNamespace}.NewQueue,
		}).
		Complete(p)
}

// follow watches the inputs of which the catalog tells no listener.
func (p *publisher) follow(ctx context.Context, reported *reports.Store) error {
	return errors.Join(
		reported.Follow(ctx, p.cache, p.reportChanged),
		kube.Follow(ctx, p.cache, &hubv1.ClusterGrant{}, func(grant *hubv1.ClusterGrant, _ bool) {
			p.add(grant.Spec.Namespaces...)
			p.queueKnown(nil) // It may have named others before.
		}),
		kube.Follow(ctx, p.cache, &hubv1.MaintenanceWindow{}, func(*hubv1.MaintenanceWindow, bool) { p.queueKnown(nil) }),
		kube.Follow(ctx, p.cache, &corev1.Secret{}, func(obj *corev1.Secret, _ bool) { p.queueKnown(sets.New(obj.Namespace)) }),
		kube.Follow(ctx, p.cache, &corev1.ConfigMap{}, func(obj *corev1.ConfigMap, _ bool) { p.queueKnown(sets.New(obj.Namespace)) }),
		kube.Follow(ctx, p.cache, metadataOf(namespaceKind), func(obj *metav1.PartialObjectMetadata, _ bool) { p.add(obj.Name) }),
		kube.Follow(ctx, p.cache, metadataOf(viewKind), func(obj *metav1.PartialObjectMetadata, _ bool) {
			if key, ok := kinds.ParseKey(obj.Annotations[policyAnnotation]); ok && key.Namespace == obj.Namespace {
				p.queue.AddAfter(key, minDelay)
			} else {
				p.add(obj.Namespace)
			}
		}),
	)
}

// PolicyChanged implements placement.Listener.
func (p *publisher) PolicyChanged(key kinds.Key, _ bool) {
	if key.Namespace == "" {
		return
	}
	p.queue.AddAfter(key, minDelay)
	p.mu.Lock()
	p.namespaces[key.ID()] = key.Namespace
	p.mu.Unlock()
	p.add(key.Namespace)
}

// SpokeChanged implements placement.Listener.
func (p *publisher) SpokeChanged(_, _ *hubv1.Spoke) { p.queueKnown(nil) }

// ContractChanged implements placement.Listener.
func (p *publisher) ContractChanged(*hubv1.Contract) { p.queueKnown(nil) }

func (p *publisher) reportChanged(change reports.Change) {
	// Most entries are not a tenant's. Those in a lent namespace are, but their IDs are not known here.
	if change.ChangesStream() || change.ChangesRoom() || p.Catalog.Lends(change.Cluster) {
		p.queueKnown(nil)
		return
	}
	concerned := sets.New[string]()
	p.mu.Lock()
	for _, reported := range []*report.Unpacked{change.Before, change.After} {
		for id := range reported.Entries.IDs() {
			if namespace, ok := p.namespaces[id]; ok {
				concerned.Insert(namespace)
			}
		}
	}
	p.mu.Unlock()
	for _, problem := range slices.Concat(change.Before.Problems(), change.After.Problems()) {
		concerned.Insert(problem.Namespace)
	}
	p.queueKnown(concerned)
}

// delayFor is how long a change waits whose views last took so long to build.
func delayFor(cost time.Duration) time.Duration {
	return min(maxDelay, max(minDelay, batchFactor*cost))
}

// add queues the views of namespaces that may not have had one.
func (p *publisher) add(namespaces ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, namespace := range namespaces {
		p.queue.AddAfter(fleetOf(namespace), delayFor(p.costs[namespace]))
	}
}

// queueKnown queues the views of these namespaces, or of all if that is nil.
func (p *publisher) queueKnown(only sets.Set[string]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var (
		keys []kinds.Key
		cost time.Duration
	)
	for namespace, own := range p.costs {
		if only == nil || only.Has(namespace) {
			keys, cost = append(keys, fleetOf(namespace)), cost+own
		}
	}
	for _, key := range keys {
		p.queue.AddAfter(key, delayFor(cost))
	}
}

// note records how long a namespace's view took to build, or that it has none.
func (p *publisher) note(namespace string, cost time.Duration, hasView bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.costs[namespace] = cost; !hasView {
		delete(p.costs, namespace)
	}
}

// forget drops a policy that has neither an object nor a Tombstone.
func (p *publisher) forget(key kinds.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.namespaces, key.ID())
}

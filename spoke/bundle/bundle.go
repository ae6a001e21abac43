// Package bundle is the spoke's part in bundles: it receives their archives from the hub, keeps them
// on the cluster, and runs the engine, which is the process that applies them. It imports none of
// the engine's packages, so a spoke with no bundle does not pay for them in memory.
package bundle

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/provider"
)

const (
	downloads = 2

	// keepUnused is how long an archive stays after its last use, so that a rollback needs no download.
	keepUnused = 24 * time.Hour
)

type request = mcreconcile.WithCluster[kinds.Key]

// wholeCluster is the request that stands for all of a cluster's bundles.
var wholeCluster = mcreconcile.Request{}

// Bundles looks after the bundles of one cluster.
type Bundles struct {
	cluster *provider.Cluster
	engine  *Engine
	store   source.Store
	sweeper source.Sweeper
	each    *controller.Typed[request]

	// swept has the archives that were in use at the last sweep, if that found no other.
	swept sets.Set[string]

	// dial opens a connection to the hub. It is nil until the hub has accepted the cluster.
	dial atomic.Pointer[func() (*grpc.ClientConn, error)]

	downloader

	// life ends when the cluster is disengaged.
	life context.Context
}

// Start serves a cluster's bundles until ctx ends.
func Start(ctx context.Context, cl *provider.Cluster, engine *Engine) (*Bundles, error) {
	store := source.Store{Writer: cl.GetClient(), API: cl.GetAPIReader(), Namespace: cl.Namespace}
	b := &Bundles{
		cluster: cl, engine: engine, store: store, sweeper: source.Sweeper{Store: store, Delay: keepUnused}, life: ctx,
		each: controller.NewTyped[request](ctx, cl, controller.Options{Name: "bundle-source", Workers: downloads, Timeout: downloadTimeout}),
	}
	context.AfterFunc(ctx, func() { engine.use(b, false) })
	all := controller.New(ctx, cl, controller.Options{Name: "bundles"})
	for _, kind := range kinds.Bundles() {
		b.each.Watch(kind.New(), mchandler.TypedEnqueueRequestsFromMapFunc[client.Object, request](func(_ context.Context, obj client.Object) []request {
			return []request{{Request: kind.Key(obj)}}
		}))
		all.Watch(kind.New(), mchandler.TypedEnqueueRequestsFromMapFunc[client.Object, mcreconcile.Request](func(context.Context, client.Object) []mcreconcile.Request {
			return []mcreconcile.Request{wholeCluster}
		}), predicate.GenerationChangedPredicate{})
	}
	all.Enqueue(wholeCluster)
	return b, cmp.Or(all.Start(ctx, reconcile.TypedFunc[mcreconcile.Request](b.reconcileAll)), b.each.Start(ctx, b))
}

// Welcomed is link.Link's function of that name.
func (b *Bundles) Welcomed(dial func() (*grpc.ClientConn, error)) {
	b.dial.Store(&dial)
	b.enqueueAll()
}

func (b *Bundles) enqueueAll() {
	bundles, _ := kinds.ListBundles(b.life, b.cluster.GetClient()) // The cache fails only once it has stopped.
	for _, obj := range bundles {
		b.each.Enqueue(request{Request: kinds.Named(kube.KindOf(obj)).Key(obj)})
	}
}

// reconcileAll says whether the cluster needs the engine, and deletes the archives that it no longer needs.
func (b *Bundles) reconcileAll(ctx context.Context, _ mcreconcile.Request) (reconcile.Result, error) {
	bundles, err := kinds.ListBundles(ctx, b.cluster.GetClient())
	if err != nil {
		return reconcile.Result{}, err
	}
	b.engine.use(b, len(bundles) > 0)
	inUse := sets.New[string]()
	for _, obj := range bundles {
		if ref := source.Of(obj.GetBundleSpec()); ref != nil {
			inUse.Insert(ref.Digest, obj.GetBundleStatus().SourceDigest)
		}
	}
	// A sweep has the API server read every Secret of the namespace, and most changes concern no archive.
	if b.swept != nil && b.swept.Equal(inUse) {
		return reconcile.Result{}, nil
	}
	again, err := b.sweeper.Sweep(ctx, inUse, time.Now())
	if b.swept = nil; err == nil && again == 0 {
		b.swept = inUse
	}
	return controller.Result(again, err)
}

// Reconcile downloads one bundle's archive. It tells the hub what the bundle's status cannot: that
// the download fails, or that the engine does not run.
func (b *Bundles) Reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	key := req.Request
	obj := kinds.Named(key.Kind).New().(spokev1.AnyBundle)
	if err := b.cluster.GetClient().Get(ctx, key.NamespacedName(), obj, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
		b.partial.Delete(key)
		b.cluster.Failures.Post(key, failures.Entry{})
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	entry := failures.Entry{UID: obj.GetUID(), Generation: obj.GetGeneration()}
	if down := b.engine.failure(); down != nil {
		entry.Problems = append(entry.Problems, spokev1.NodeProblem{State: spokev1.StateProgressing, Reason: reasons.EngineFailed, Message: down.Error()})
	}
	err := b.ensureArchive(ctx, key, obj)
	if err != nil {
		entry.Problems = append(entry.Problems, downloadProblem(err))
	}
	b.cluster.Failures.Post(key, entry)
	return reconcile.Result{}, err
}

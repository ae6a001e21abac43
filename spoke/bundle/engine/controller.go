package engine

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/apply"
	"github.com/hubward/hubward/spoke/bundle/inventory"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/provider"
)

// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=bundles;clusterbundles;bundles/status;clusterbundles/status,verbs=patch

const (
	workers = 8

	// reconcileTimeout allows for a fetch, a render, and the writes of the largest bundle.
	reconcileTimeout = 15 * time.Minute
)

type request = mcreconcile.WithCluster[kinds.Key]

var handle = mchandler.TypedEnqueueRequestsFromMapFunc[client.Object, request]

// reconciler reconciles the bundles of one cluster.
type reconciler struct {
	cluster  *provider.Cluster
	resync   time.Duration
	kinds    *access.Kinds
	watches  *access.Watches
	registry *inventory.Registry

	// syncers maps a bundle's key to its *syncer.
	syncers sync.Map
}

func start(ctx context.Context, cl *provider.Cluster, resync time.Duration) error {
	c := controller.NewTyped[request](ctx, cl, controller.Options{Name: "bundle", Workers: workers, Timeout: reconcileTimeout})
	enqueue := func(key kinds.Key) { c.Enqueue(request{Request: key}) }
	api, err := discovery.NewDiscoveryClientForConfigAndClient(cl.GetConfig(), cl.GetHTTPClient())
	if err != nil {
		return err
	}
	r := &reconciler{cluster: cl, resync: resync, kinds: &access.Kinds{Discovery: api}, watches: access.NewWatches(ctx, enqueue)}
	if r.registry, err = inventory.Load(ctx, cl.GetAPIReader(), cl.GetClient(), cl.Namespace, enqueue); err != nil {
		return err
	}
	for _, kind := range kinds.Bundles() {
		c.Watch(kind.New(), handle(func(_ context.Context, obj client.Object) []request { return []request{{Request: kind.Key(obj)}} }),
			predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}, predicate.AnnotationChangedPredicate{}))
	}
	for _, kind := range kinds.All {
		c.Watch(kind.New(), handle(func(ctx context.Context, obj client.Object) []request {
			return r.requestsWhere(ctx, func(b spokev1.AnyBundle) bool { return slices.Contains(dependenciesOf(b), kind.Key(obj)) })
		}))
	}
	return c.Watch(secretMetadata(), handle(r.requestsForSecret)).Start(ctx, r)
}

// requestsForSecret returns the bundles that read a Secret, wait for it as their archive, or have it as their release.
func (r *reconciler) requestsForSecret(ctx context.Context, secret client.Object) []request {
	return r.requestsWhere(ctx, func(b spokev1.AnyBundle) bool {
		if id, marked := secret.GetLabels()[spokev1.BundleLabel]; marked && id == keyOf(b).ID().String() {
			return true
		}
		ref := source.Of(b.GetBundleSpec())
		return (ref != nil && client.ObjectKeyFromObject(secret) == r.store().FirstChunk(ref.Digest)) ||
			(secret.GetNamespace() == r.secretsNamespace(b) && slices.Contains(secretsOf(b), secret.GetName()))
	})
}

func (r *reconciler) requestsWhere(ctx context.Context, matches func(spokev1.AnyBundle) bool) (requests []request) {
	for _, b := range r.bundles(ctx) {
		if matches(b) {
			requests = append(requests, request{Request: keyOf(b)})
		}
	}
	return requests
}

// bundles returns the cache's own objects, which must not be modified.
func (r *reconciler) bundles(ctx context.Context) []spokev1.AnyBundle {
	all, err := kinds.ListBundles(ctx, r.cluster.GetClient())
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list the bundles")
	}
	return all
}

func keyOf(b spokev1.AnyBundle) kinds.Key { return kinds.Named(kube.KindOf(b)).Key(b) }

// secretsNamespace is where the Secrets lie that a bundle names.
func (r *reconciler) secretsNamespace(b spokev1.AnyBundle) string {
	return cmp.Or(b.GetNamespace(), r.cluster.Namespace)
}

// Reconcile brings one bundle's objects in line with it, or removes them.
func (r *reconciler) Reconcile(ctx context.Context, req request) (reconcile.Result, error) {
	key := req.Request
	b := kinds.Named(key.Kind).New().(spokev1.AnyBundle)
	if err := r.cluster.GetClient().Get(ctx, key.NamespacedName(), b); apierrors.IsNotFound(err) {
		return controller.Result(r.forget(ctx, key))
	} else if err != nil {
		return reconcile.Result{}, err
	}
	s, err := r.syncerFor(key)
	if err != nil {
		return reconcile.Result{}, err
	}
	return controller.Result(s.reconcile(ctx, b))
}

func (r *reconciler) syncerFor(key kinds.Key) (*syncer, error) {
	if s, ok := r.syncers.Load(key); ok {
		return s.(*syncer), nil
	}
	identity, err := access.NewClient(r.cluster.GetConfig(), r.cluster.Namespace, key, r.kinds, r.watches)
	if err != nil {
		return nil, err
	}
	s := &syncer{reconciler: r}
	s.target = &apply.Cluster{Client: identity, Registry: r.registry, Repaired: func(id inventory.ID) {
		s.event(corev1.EventTypeWarning, reasons.DriftRepaired, "Repair-"+names.DigestOf(id.String()).Short(), "The %s was changed on the cluster, and was put back", id)
	}}
	r.syncers.Store(key, s)
	return s, nil
}

// forget drops what is known of a bundle that is gone. If its finalizer did not run, its objects stay.
func (r *reconciler) forget(ctx context.Context, key kinds.Key) (requeueAfter time.Duration, _ error) {
	if expected, err := r.hubExpects(ctx, key); err != nil || expected {
		return time.Minute, err
	}
	if err := r.registry.Delete(ctx, key); err != nil {
		return 0, err
	}
	s, known := r.syncers.Load(key)
	if !known {
		return 0, nil
	}
	s.(*syncer).target.WatchOnly(nil)
	if err := r.unbind(ctx, key.Namespace); err != nil {
		return 0, err
	}
	r.syncers.Delete(key)
	return 0, nil
}

// hubExpects reports whether delivery will create a bundle again if it is deleted. For a
// withdrawal, delivery deletes its record first.
func (r *reconciler) hubExpects(ctx context.Context, key kinds.Key) (bool, error) {
	err := r.cluster.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: r.cluster.Namespace, Name: key.RecordName()}, secretMetadata())
	return err == nil && r.cluster.Settings.Hub.Address != "", client.IgnoreNotFound(err)
}

// isFromHub reports whether the hub decides a bundle's spec, and sends its archive.
func (r *reconciler) isFromHub(b spokev1.AnyBundle) bool {
	return r.cluster.Settings.Hub.Address != "" && b.GetAnnotations()[spokev1.DeliveredAsAnnotation] == keyOf(b).String() &&
		b.GetLabels()[spokev1.OrphanedLabel] != "true" && !spokev1.IsPaused(b)
}

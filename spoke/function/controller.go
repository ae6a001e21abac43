// Package function runs a cluster's Functions: it keeps the objects that
// package render describes, says in each Function's status how they fare, and
// cleans up after one that is deleted.
package function

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"
	mcsource "sigs.k8s.io/multicluster-runtime/pkg/source"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/provider"
)

// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=functions,verbs=patch
// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=functions/status;functions/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=statefulsets,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=services,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=autoscaling.k8s.io,resources=verticalpodautoscalers,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups="",resources=events,verbs=list

const (
	workers     = 16
	passTimeout = 30 * time.Second

	// pollInterval is for what no watch shows: a missing API, a refusal, and an
	// object of someone else's that is in the way.
	pollInterval = 5 * time.Second

	// behindDelay is the net under the event that a lagging cache still owes.
	behindDelay = time.Second
)

// AddToScheme registers the kinds that Functions are made of.
func AddToScheme(scheme *runtime.Scheme) error {
	types := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme, vpav1.AddToScheme)
	return types.AddToScheme(scheme)
}

type reconciler struct {
	manager mcmanager.Manager
	queue   workqueue.TypedRateLimitingInterface[mcreconcile.Request]

	mu    sync.Mutex
	sites map[multicluster.ClusterName]*site
}

// site is a cluster, and what is remembered about it.
type site struct {
	*provider.Cluster
	contents contents
	vpas     vpaWatch
}

// Setup adds the controller to the manager. Clusters' caches must have the
// kinds of Cache, and Functions, Pods, Namespaces, Secrets and ConfigMaps.
func Setup(mgr mcmanager.Manager) error {
	r := &reconciler{manager: mgr, sites: map[multicluster.ClusterName]*site{}}
	sources := []mcsource.Source{
		mcsource.Kind[client.Object](&spokev1.Function{}, mchandler.EnqueueRequestForObject),
		mcsource.Kind[client.Object](&corev1.Pod{}, enqueue(owners)),
		mcsource.Kind[client.Object](&corev1.Secret{}, enqueue(readers)),
		mcsource.Kind[client.Object](&corev1.ConfigMap{}, enqueue(readers)),
	}
	for obj := range Cache() {
		sources = append(sources, mcsource.Kind(obj, enqueue(owners)))
	}
	c, err := provider.NewController(mgr, "function", controller.TypedOptions[mcreconcile.Request]{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   passTimeout,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[mcreconcile.Request](100*time.Millisecond, 15*time.Second),
	}, sources...)
	if err != nil {
		return err
	}
	// Sources start before workers do.
	return c.Watch(source.TypedFunc[mcreconcile.Request](func(_ context.Context, queue workqueue.TypedRateLimitingInterface[mcreconcile.Request]) error {
		r.queue = queue
		return nil
	}))
}

// Reconcile makes one pass over a Function.
func (r *reconciler) Reconcile(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
	s, err := r.site(ctx, req.ClusterName)
	if err != nil {
		return reconcile.Result{}, err
	}
	p := &pass{site: s, function: &spokev1.Function{}}
	key := kinds.Key{Kind: spokev1.FunctionKind, Namespace: req.Namespace, Name: req.Name}
	if err := s.GetClient().Get(ctx, req.NamespacedName, p.function); err != nil {
		s.contents.forget(req.NamespacedName)
		s.Failures.Post(key, failures.Entry{})
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	before := p.function.Status.DeepCopy()
	if p.function.DeletionTimestamp == nil {
		err = p.run(ctx)
	} else if slices.Contains(p.function.Finalizers, spokev1.FunctionFinalizer) {
		err = p.finalize(ctx)
	}
	if kube.Outdated(err) {
		return reconcile.Result{RequeueAfter: behindDelay}, nil
	}
	s.Failures.Post(key, failures.EntryOf(p.function, err))
	if err != nil {
		return reconcile.Result{}, errors.Join(err, p.showFailure(ctx, before, err))
	}
	return reconcile.Result{RequeueAfter: p.again}, nil
}

// pass is one reconciliation.
type pass struct {
	*site
	function *spokev1.Function

	// again is when to come back though no event says so, or zero.
	again time.Duration
}

func (p *pass) comeBack(after time.Duration) { p.again = wake.Sooner(p.again, after) }

// run keeps a live Function's parts, and reports on them.
func (p *pass) run(ctx context.Context) error {
	if err := kube.AddFinalizer(ctx, p.GetClient(), p.function, spokev1.FunctionFinalizer); err != nil {
		return fmt.Errorf("adding the Function's finalizer: %w", err)
	}
	before := p.function.Status.DeepCopy()
	verdicts, err := p.keepParts(ctx)
	if err != nil {
		return err
	}
	conclude(p.function, verdicts)
	return p.writeStatus(ctx, before)
}

// showFailure puts the error that ended a pass in the Function's status.
func (p *pass) showFailure(ctx context.Context, before *spokev1.FunctionStatus, err error) error {
	v := verdict{severityWaiting, failures.Reason, failures.Message(&spokev1.Function{Status: *before}, fluxmeta.ReadyCondition, err)}
	if failures.IsRefusal(err) {
		v.severity = severityFailed
	}
	// What the pass concluded may be the very thing that it could not write.
	p.function.Status.Conditions = slices.Clone(before.Conditions)
	conclude(p.function, []verdict{v})
	return p.writeStatus(ctx, before)
}

func (p *pass) writeStatus(ctx context.Context, before *spokev1.FunctionStatus) error {
	if equality.Semantic.DeepEqual(before, &p.function.Status) {
		return nil
	}
	if err := p.GetClient().Status().Update(ctx, p.function); err != nil {
		return fmt.Errorf("writing the Function's status: %w", err)
	}
	was := meta.FindStatusCondition(before.Conditions, fluxmeta.StalledCondition)
	if is := meta.FindStatusCondition(p.function.Status.Conditions, fluxmeta.StalledCondition); is != nil && (was == nil || was.Reason != is.Reason) {
		p.GetEventRecorder(names.Manager).Eventf(p.function, nil, corev1.EventTypeWarning, is.Reason, "Reconcile", "%s", text.Line(is.Message, wire.MaxMessageBytes))
	}
	return nil
}

func (r *reconciler) site(ctx context.Context, name multicluster.ClusterName) (*site, error) {
	engaged, err := r.manager.GetCluster(ctx, name)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sites[name] == nil {
		s := &site{Cluster: engaged.(*provider.Cluster)}
		s.vpas.enqueue = func(req reconcile.Request) { r.queue.Add(mcreconcile.Request{ClusterName: name, Request: req}) }
		r.sites[name] = s
		s.OnClose(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.sites, name)
		})
	}
	return r.sites[name], nil
}

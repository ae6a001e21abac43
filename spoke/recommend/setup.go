// Package recommend runs RecommendationRules: it finds their targets, reads the
// history, and writes a Recommendation for each target and recommender.
//
// Runs are rare, so it caches nothing but the rules. Everything else is listed
// in pages, and only what the recommenders need of it is kept for the run.
package recommend

import (
	"context"
	"errors"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"
	mcsource "sigs.k8s.io/multicluster-runtime/pkg/source"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/adoption"
	"github.com/hubward/hubward/spoke/recommend/oom"
)

// The rights to change workloads are in the chart, behind recommendations.allowAdoption.
// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=recommendationrules/status,verbs=patch
// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=recommendations,verbs=get;list;create;update;patch;delete
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets;daemonsets;replicasets,verbs=list
// +kubebuilder:rbac:groups="",resources=namespaces;nodes;pods;persistentvolumes;replicationcontrollers;services,verbs=list
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list

const (
	// rulesAtOnce is how many of a cluster's rules one controller works on. With
	// that many workers a cluster, none waits for another.
	rulesAtOnce = 2

	turnPoll = 500 * time.Millisecond
)

// AddToScheme registers the kinds that only this package reads.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(autoscalingv2.AddToScheme(scheme), discoveryv1.AddToScheme(scheme))
}

// Setup adds two controllers to the manager, so that a long run delays no undo.
// Clusters' caches must have RecommendationRules, and slimmed Pods.
func Setup(mgr mcmanager.Manager) error {
	all := &sites{byName: map[multicluster.ClusterName]*site{}}
	build := func(name string, maxBackoff time.Duration, filter predicate.Predicate, pick func(*site) *worker) (*provider.Controller, error) {
		return provider.NewController(mgr, name, controller.TypedOptions[mcreconcile.Request]{
			Reconciler: mcreconcile.Func(func(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
				s := all.get(req.ClusterName)
				if s == nil {
					// The cluster is either gone, or about to be engaged here.
					_, err := mgr.GetCluster(ctx, req.ClusterName)
					return reconcile.Result{RequeueAfter: turnPoll}, err
				}
				again, err := pick(s).work(ctx, s.lifetime, req.Name)
				return reconcile.Result{RequeueAfter: again}, err
			}),
			MaxConcurrentReconciles: rulesAtOnce * provider.MaxClusters,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[mcreconcile.Request](time.Second, maxBackoff),
		}, mcsource.Kind[client.Object](&spokev1.RecommendationRule{}, mchandler.EnqueueRequestForObject, filter))
	}
	edited := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	runs, err := build("recommend", 5*time.Minute, edited, func(s *site) *worker { return s.runs })
	if err != nil {
		return err
	}
	requeues := make(chan event.TypedGenericEvent[mcreconcile.Request], 1024)
	all.requeue = func(req mcreconcile.Request) { requeues <- event.TypedGenericEvent[mcreconcile.Request]{Object: req} }
	_, err = build("adoption", 30*time.Second, predicate.Funcs{}, func(s *site) *worker { return s.adoptions })
	return errors.Join(err, mgr.Add(all), runs.Watch(source.TypedChannel(requeues, handler.TypedEnqueueRequestsFromMapFunc(
		func(_ context.Context, req mcreconcile.Request) []mcreconcile.Request {
			return []mcreconcile.Request{req}
		}))))
}

// sites holds the engaged clusters.
type sites struct {
	// requeue has a rule reconciled by the controller of runs.
	requeue func(mcreconcile.Request)

	mu     sync.Mutex
	byName map[multicluster.ClusterName]*site
}

// site is what the controllers keep of one cluster.
type site struct {
	lifetime        context.Context
	runs, adoptions *worker
}

// Start has nothing to do but for Engage.
func (*sites) Start(context.Context) error { return nil }

// Engage starts noting the cluster's OOM kills, if it has a Prometheus.
func (all *sites) Engage(ctx context.Context, name multicluster.ClusterName, engaged cluster.Cluster) error {
	cl := engaged.(*provider.Cluster)
	kills := oom.New()
	between := &background{rules: cl.GetClient(), adoption: map[string]error{}, requeue: func(rule string) {
		all.requeue(mcreconcile.Request{ClusterName: name, Request: reconcile.Request{NamespacedName: types.NamespacedName{Name: rule}}})
	}}
	adopter := adoption.New(cl, kills)
	if cl.Settings.Prometheus.Address != "" {
		go func() {
			if err := kills.Keep(ctx, cl, cl.Namespace, func(err error) { between.saved(ctx, err) }); err != nil {
				cl.Restart(err)
			}
		}()
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	all.byName[name] = &site{
		lifetime: ctx,
		runs:     newWorker((&runner{cluster: cl, kills: kills, background: between}).reconcile),
		adoptions: newWorker(func(ctx context.Context, rule string) (time.Duration, error) {
			again, err := adopter.Reconcile(ctx, rule)
			between.adopted(rule, err)
			return again, err
		}),
	}
	runs := all.byName[name].runs
	cl.OnClose(func() {
		all.mu.Lock()
		delete(all.byName, name)
		all.mu.Unlock()
		// A request would otherwise stay in the shared queue until its rule's next run,
		// which may be days away. Brought forward, it finds no cluster and is dropped.
		for rule := range runs.waiting.Range {
			between.requeue(rule.(string))
		}
	})
	return nil
}

func (all *sites) get(name multicluster.ClusterName) *site {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byName[name]
}

// worker reconciles a few of one cluster's rules at a time.
type worker struct {
	turns     chan struct{}
	reconcile func(ctx context.Context, rule string) (again time.Duration, err error)

	// waiting has the names of the rules that asked to be reconciled again later.
	waiting sync.Map
}

func newWorker(reconcile func(context.Context, string) (time.Duration, error)) *worker {
	return &worker{turns: make(chan struct{}, rulesAtOnce), reconcile: reconcile}
}

// work stops when the cluster is disengaged.
func (w *worker) work(ctx, lifetime context.Context, rule string) (time.Duration, error) {
	select {
	case w.turns <- struct{}{}:
		defer func() { <-w.turns }()
	default:
		return turnPoll, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(lifetime, cancel)()
	again, err := w.reconcile(ctx, rule)
	if again > 0 {
		w.waiting.Store(rule, true)
	} else if err == nil {
		w.waiting.Delete(rule)
	}
	return again, err
}

// Package recommend runs RecommendationRules: it finds their targets, reads the
// history, and writes a Recommendation for each target and recommender.
//
// Runs are rare, so it caches nothing but the rules. Everything else is listed
// in pages, and only what the recommenders need of it is kept for the run.
package recommend

import (
	"context"
	"errors"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/recommend/adoption"
	"github.com/hubward/hubward/spoke/recommend/oom"
)

// The rights to change workloads are in the chart, behind recommendations.allowAdoption.
// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=recommendationrules/status,verbs=patch
// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=recommendations,verbs=get;list;create;update;patch;delete
// +kubebuilder:rbac:groups=apps,resources=deployments;statefulsets;daemonsets;replicasets,verbs=list
// +kubebuilder:rbac:groups="",resources=limitranges;namespaces;nodes;pods;persistentvolumes;replicationcontrollers;resourcequotas;services,verbs=list
// +kubebuilder:rbac:groups=autoscaling,resources=horizontalpodautoscalers,verbs=list
// +kubebuilder:rbac:groups=discovery.k8s.io,resources=endpointslices,verbs=list
// +kubebuilder:rbac:groups=batch,resources=cronjobs,verbs=list
// +kubebuilder:rbac:groups=autoscaling.k8s.io,resources=verticalpodautoscalers,verbs=list

// An Argo Rollout, and the pod template that it refers to.
// +kubebuilder:rbac:groups=argoproj.io,resources=rollouts,verbs=list
// +kubebuilder:rbac:groups=apps,resources=deployments;replicasets,verbs=get
// +kubebuilder:rbac:groups="",resources=podtemplates,verbs=get

// workers is how many of a cluster's rules each controller works on at once.
const workers = 2

// AddToScheme registers the kinds that only this package reads.
func AddToScheme(scheme *runtime.Scheme) error {
	return errors.Join(autoscalingv2.AddToScheme(scheme), batchv1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme))
}

// Start runs the cluster's rules until ctx ends. Adoption has a controller of its own,
// so that a long run delays no undo. The cluster's cache must have RecommendationRules,
// and slimmed Pods.
func Start(ctx context.Context, cl *provider.Cluster) error {
	edited := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	// An attempt times out by itself, and must then still be able to write its status.
	runs := controller.New(ctx, cl, controller.Options{
		Name: "recommend", Workers: workers, Timeout: runTimeout + time.Minute, MinBackoff: time.Second, MaxBackoff: 5 * time.Minute,
	}).Watch(&spokev1.RecommendationRule{}, mchandler.EnqueueRequestForObject, edited)
	adoptions := controller.New(ctx, cl, controller.Options{
		Name: "adoption", Workers: workers, Timeout: 5 * time.Minute, MinBackoff: time.Second, MaxBackoff: 30 * time.Second,
	}).Watch(&spokev1.RecommendationRule{}, mchandler.EnqueueRequestForObject)

	kills := oom.New()
	background := &backgroundErrors{rules: cl.GetClient(), adoption: map[string]error{}, requeue: func(rule string) { runs.Enqueue(controller.Request("", rule)) }}
	adopter := adoption.New(cl, kills)
	err := errors.Join(
		runs.Start(ctx, byName((&runner{cluster: cl, kills: kills, background: background, openHistory: openPrometheus}).reconcile)),
		adoptions.Start(ctx, byName(func(ctx context.Context, rule string) (time.Duration, error) {
			requeueAfter, err := adopter.Reconcile(ctx, rule)
			background.setAdoption(rule, err)
			return requeueAfter, err
		})),
	)
	if err != nil || cl.Settings.Prometheus.Address == "" {
		return err
	}
	return kills.Run(ctx, cl, cl.Namespace, func(err error) { background.setJournal(ctx, err) })
}

// byName is a reconciler that takes a rule's name, and returns when to call it again.
type byName func(ctx context.Context, rule string) (time.Duration, error)

func (f byName) Reconcile(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
	requeueAfter, err := f(ctx, req.Name)
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: requeueAfter}, nil
}

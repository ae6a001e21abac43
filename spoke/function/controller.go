// Package function runs a cluster's Functions: it creates the objects that
// package render describes, reports their state in the Function's status, and
// cleans up after one that is deleted.
package function

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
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
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	"github.com/hubward/hubward/spoke/controller"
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
// +kubebuilder:rbac:groups="",resources=pods,verbs=delete
// +kubebuilder:rbac:groups="",resources=events,verbs=list

// pollInterval is for what no watch shows: a missing API, a refused write, and
// somebody else's object with a part's name.
const pollInterval = 5 * time.Second

// AddToScheme registers the kinds that Functions are made of.
func AddToScheme(scheme *runtime.Scheme) error {
	types := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme, vpav1.AddToScheme)
	return types.AddToScheme(scheme)
}

// reconciler runs one cluster's Functions.
type reconciler struct {
	*provider.Cluster
	controller   *controller.Controller
	contents     contents
	watchingVPAs atomic.Bool
}

// Start runs the cluster's Functions until ctx ends. The cluster's cache must have the
// kinds of Cache, and Functions, Pods, Namespaces, Secrets and ConfigMaps.
func Start(ctx context.Context, cl *provider.Cluster) error {
	c := controller.New(ctx, cl, controller.Options{Name: "function", Workers: 8})
	r := &reconciler{Cluster: cl, controller: c}
	owners, readers := mchandler.TypedEnqueueRequestsFromMapFunc(r.owners), mchandler.TypedEnqueueRequestsFromMapFunc(r.readers)
	c.Watch(&spokev1.Function{}, mchandler.EnqueueRequestForObject).
		Watch(&corev1.Pod{}, owners).
		Watch(&corev1.Secret{}, readers).
		Watch(&corev1.ConfigMap{}, readers)
	for obj := range Cache() {
		c.Watch(obj, owners)
	}
	return c.Start(ctx, r)
}

// Reconcile brings one Function's parts in line with its spec, or cleans up after it.
func (r *reconciler) Reconcile(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
	s := &syncer{reconciler: r, function: &spokev1.Function{}}
	key := kinds.Key{Kind: spokev1.FunctionKind, Namespace: req.Namespace, Name: req.Name}
	err := r.GetClient().Get(ctx, req.NamespacedName, s.function)
	if err != nil {
		r.contents.forget(req.NamespacedName)
		r.Failures.Post(key, failures.Entry{})
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	before := s.function.Status.DeepCopy()
	if s.function.DeletionTimestamp == nil {
		err = s.run(ctx)
	} else if slices.Contains(s.function.Finalizers, spokev1.FunctionFinalizer) {
		err = s.finalize(ctx)
	}
	if kube.IsStale(err) {
		return reconcile.Result{RequeueAfter: kube.StaleRetry}, nil
	}
	r.Failures.Post(key, failures.EntryOf(s.function, err))
	if err != nil {
		return reconcile.Result{}, errors.Join(err, s.reportFailure(ctx, before, err))
	}
	return reconcile.Result{RequeueAfter: s.requeueAfter}, nil
}

// syncer reconciles one Function once.
type syncer struct {
	*reconciler
	function *spokev1.Function

	// requeueAfter is when to reconcile again without an event, or zero.
	requeueAfter time.Duration

	// deferred is true if the pods were left as another version of Hubward or its chart made them.
	deferred bool
}

func (s *syncer) requeue(after time.Duration) { s.requeueAfter = wake.Sooner(s.requeueAfter, after) }

// run syncs a live Function's parts, and reports on them.
func (s *syncer) run(ctx context.Context) error {
	if err := kube.AddFinalizer(ctx, s.GetClient(), s.function, spokev1.FunctionFinalizer); err != nil {
		return fmt.Errorf("adding the Function's finalizer: %w", err)
	}
	before := s.function.Status.DeepCopy()
	statuses, err := s.syncParts(ctx)
	if err != nil {
		return err
	}
	setReady(s.function, statuses)
	return s.writeStatus(ctx, before)
}

// reportFailure puts the error that ended a reconcile in the Function's status.
func (s *syncer) reportFailure(ctx context.Context, before *spokev1.FunctionStatus, err error) error {
	st := partStatus{severityWaiting, reasons.WriteFailed, failures.Message(&spokev1.Function{Status: *before}, fluxmeta.ReadyCondition, err)}
	if failures.IsRefusal(err) {
		st.severity = severityFailed
	}
	// The new conditions may be the very thing that could not be written.
	s.function.Status.Conditions = slices.Clone(before.Conditions)
	setReady(s.function, []partStatus{st})
	return s.writeStatus(ctx, before)
}

func (s *syncer) writeStatus(ctx context.Context, before *spokev1.FunctionStatus) error {
	if equality.Semantic.DeepEqual(before, &s.function.Status) {
		return nil
	}
	if err := s.GetClient().Status().Update(ctx, s.function); err != nil {
		return fmt.Errorf("writing the Function's status: %w", err)
	}
	log.FromContext(ctx).V(1).Info("The Function's status has changed", "conditions", s.function.Status.Conditions)
	was := meta.FindStatusCondition(before.Conditions, fluxmeta.StalledCondition)
	if is := meta.FindStatusCondition(s.function.Status.Conditions, fluxmeta.StalledCondition); is != nil && (was == nil || was.Reason != is.Reason) {
		s.GetEventRecorder(names.Manager).Eventf(s.function, nil, corev1.EventTypeWarning, is.Reason, "Reconcile", "%s", text.Line(is.Message, wire.MaxMessageBytes))
	}
	return nil
}

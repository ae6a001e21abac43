// Package upgrade is the spoke's part in its own upgrade. It starts the Job that replaces it, tells
// that Job whether it is connected, and writes the status of SpokeUpgrades. Helm is only in the Job.
package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/provider"
	"github.com/hubward/hubward/spoke/upgrade/attempt"
)

// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=spokeupgrades/status,verbs=update
// +kubebuilder:rbac:groups="",resources=podtemplates,verbs=get
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;create

const (
	defaultTimeout = 5 * time.Minute
	defaultSettle  = 30 * time.Second

	// reportInterval is how often a running attempt hears of the links.
	reportInterval = time.Second

	// recheckInterval is for what no watch shows: the Job's pod, the PodTemplate, and hosted clusters' links.
	recheckInterval = 15 * time.Second

	// containerName is that of the spoke in the chart's Deployment.
	containerName = "spoke"
)

// Upgrades serves the SpokeUpgrades of one process.
type Upgrades struct {
	podName string
	links   links
}

// New returns the Upgrades of the process in this pod.
func New(podName string) *Upgrades { return &Upgrades{podName: podName} }

// Start serves a cluster until ctx ends. It returns link.Link's function Changed.
func (u *Upgrades) Start(ctx context.Context, cl *provider.Cluster) (func(error), error) {
	r := &reconciler{Upgrades: u, cluster: cl}
	every := func(ctx context.Context, _ client.Object) []mcreconcile.Request {
		return controller.Requests(ctx, cl.GetClient(), &spokev1.SpokeUpgradeList{})
	}
	isRecord := predicate.NewPredicateFuncs(func(obj client.Object) bool {
		return obj.GetNamespace() == cl.Namespace && obj.GetName() == attempt.Name
	})
	objects := controller.New(ctx, cl, controller.Options{Name: "upgrade"}).
		Watch(&spokev1.SpokeUpgrade{}, mchandler.TypedEnqueueRequestsFromMapFunc[client.Object, mcreconcile.Request](every))

	if cl.Settings.Hub.Address == "" {
		u.links.set(cl, nil, time.Now()) // A cluster that stands alone has only to be served.
	}
	context.AfterFunc(ctx, func() { u.links.forget(cl) })
	linkChanged := func(err error) {
		// ctx is checked last, so that a cluster which is disengaged meanwhile is not left behind.
		if changed := u.links.set(cl, err, time.Now()); ctx.Err() != nil {
			u.links.forget(cl)
		} else if changed {
			objects.Enqueue(every(ctx, nil)...)
		}
	}
	if cl.IsHome() && cl.Settings.Upgrades.Enabled {
		objects.Watch(&corev1.ConfigMap{}, mchandler.TypedEnqueueRequestsFromMapFunc[client.Object, mcreconcile.Request](every), isRecord)
		attempts := controller.New(ctx, cl, controller.Options{Name: "upgrade-attempt"}).Watch(&corev1.ConfigMap{}, mchandler.EnqueueRequestForObject, isRecord)
		if err := attempts.Start(ctx, reconcile.TypedFunc[mcreconcile.Request](r.reconcileAttempt)); err != nil {
			return nil, err
		}
	}
	return linkChanged, objects.Start(ctx, &controller.ObjectReconciler[*spokev1.SpokeUpgrade]{Cluster: cl, Sync: r.sync})
}

type reconciler struct {
	*Upgrades

	cluster *provider.Cluster
}

func (r *reconciler) sync(ctx context.Context, u *spokev1.SpokeUpgrade) (time.Duration, error) {
	d, err := r.advance(ctx, u)
	if err != nil {
		return 0, staleIfOutdated(err)
	}
	u.Status.ObservedGeneration = u.Generation
	switch d.reason {
	case reasons.Upgraded:
		u.Status.ReachedGeneration = u.Generation
		kube.MarkReady(u, d.reason, d.message)
		return 0, nil
	case reasons.Upgrading:
		kube.MarkReconciling(u, d.reason, d.message)
	default:
		kube.MarkStalled(u, d.reason, d.message)
	}
	return recheckInterval, nil
}

// advance begins an attempt if one is due.
func (r *reconciler) advance(ctx context.Context, u *spokev1.SpokeUpgrade) (decision, error) {
	cl := r.cluster
	if !cl.IsHome() {
		return because(reasons.UpgradeRefused, "another cluster's spoke serves this one; upgrade its chart with Helm, and leave it out of the policy"), nil
	}
	if !cl.Settings.Upgrades.Enabled {
		return because(reasons.NotAccepted, "the cluster's owner does not let its spoke be upgraded; set upgrades.enabled in its spoke chart"), nil
	}
	var all spokev1.SpokeUpgradeList
	record, recordErr := attempt.Load(ctx, cl.GetClient(), cl.Namespace)
	template, templateErr := attempt.Template(ctx, cl.GetAPIReader(), cl.Namespace)
	image, imageErr := r.ownImage(ctx)
	if err := cmp.Or(recordErr, templateErr, imageErr, cl.GetClient().List(ctx, &all)); err != nil {
		return decision{}, err
	}
	slices.SortFunc(all.Items, func(a, b spokev1.SpokeUpgrade) int { return cmp.Compare(a.Name, b.Name) })
	if !slices.ContainsFunc(all.Items, func(listed spokev1.SpokeUpgrade) bool {
		return listed.UID == u.UID && listed.Generation == u.Generation
	}) {
		return decision{}, kube.ErrStale
	}
	f := facts{
		all: all.Items, last: record.Attempt, links: r.links.bySource(), chartRevision: template.Annotations[attempt.RevisionAnnotation],
		running: attempt.Tag(image), installed: attempt.Tag(template.Template.Spec.Containers[0].Image),
	}

	d := decide(u, f)
	if d.try > 0 {
		return d, record.Begin(ctx, cl.GetClient(), attempt.Attempt{
			ID: rand.String(8), Request: f.request(), Try: d.try, Phase: attempt.Pending, Version: u.Spec.Version,
			Timeout: ptr.Deref(u.Spec.Timeout, metav1.Duration{Duration: defaultTimeout}),
			Settle:  ptr.Deref(u.Spec.Settle, metav1.Duration{Duration: defaultSettle}),
			Image:   image, Clusters: f.links.connected(), ChartRevision: f.chartRevision,
		}, template)
	}
	if !f.last.Running() {
		return d, nil
	}
	// A Job that does not start, or has been stopped, cannot say why.
	if err := r.ensureJob(ctx, f.last); err != nil {
		return d, err
	}
	pods, err := f.last.Pods(ctx, cl.GetAPIReader(), cl.Namespace, attempt.UpgradeTask)
	if problem, _ := attempt.PodProblem(pods); problem != "" {
		d.message += "; the Job does not run: " + problem
	}
	return d, err
}

// reconcileAttempt serves a running attempt, also one whose SpokeUpgrade has gone.
func (r *reconciler) reconcileAttempt(ctx context.Context, _ mcreconcile.Request) (reconcile.Result, error) {
	record, err := attempt.Load(ctx, r.cluster.GetClient(), r.cluster.Namespace)
	if err != nil || !record.Attempt.Running() {
		return reconcile.Result{}, err
	}
	image, err := r.ownImage(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	since, problem := r.links.bySource().check(record.Attempt.Clusters...)
	link := attempt.Link{Version: attempt.Tag(image), Problem: problem, Settled: problem == "" && time.Since(since) >= record.Attempt.Settle.Duration}
	if record.Link != link {
		record.Link = link
		err = staleIfOutdated(record.Save(ctx, r.cluster.GetClient()))
	}
	return controller.Result(reportInterval, cmp.Or(err, r.ensureJob(ctx, record.Attempt)))
}

// ensureJob also replaces a Job that somebody has deleted.
func (r *reconciler) ensureJob(ctx context.Context, a attempt.Attempt) error {
	cl, name := r.cluster, a.JobName(attempt.UpgradeTask)
	err := cl.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: cl.Namespace, Name: name}, &batchv1.Job{})
	if apierrors.IsNotFound(err) {
		var template *corev1.PodTemplate
		if template, err = attempt.Template(ctx, cl.GetAPIReader(), cl.Namespace); err == nil {
			err = client.IgnoreAlreadyExists(cl.GetClient().Create(ctx, a.Job(template, attempt.UpgradeTask, a.Image)))
		}
	}
	if err != nil {
		return fmt.Errorf("starting the Job %s: %w", name, err)
	}
	return nil
}

// ownImage asks the API server, since the cache keeps no images.
func (r *reconciler) ownImage(ctx context.Context) (string, error) {
	var pods corev1.PodList
	if err := r.cluster.GetAPIReader().List(ctx, &pods, client.InNamespace(r.cluster.Namespace), client.MatchingFields{metav1.ObjectNameField: r.podName}); err != nil {
		return "", fmt.Errorf("reading the spoke's own pod: %w", err)
	}
	for _, pod := range pods.Items {
		for _, container := range pod.Spec.Containers {
			if container.Name == containerName {
				return container.Image, nil
			}
		}
	}
	return "", errors.New("the spoke does not run in a pod of its chart, so it cannot tell its version")
}

func staleIfOutdated(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return kube.ErrStale
	}
	return err
}

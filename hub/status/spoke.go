package status

import (
	"context"
	"fmt"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/replica"
)

// spokeReconciler keeps each Spoke's status, and clears away expired Spokes
// and the reports of deleted ones.
type spokeReconciler struct {
	client   client.Client
	api      client.Reader
	replicas *replica.Set
	started  time.Time
}

// SetupSpokes adds the controller of Spokes' status to the manager.
func SetupSpokes(mgr manager.Manager, catalog *placement.Catalog, replicas *replica.Set) error {
	lapses := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		go func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-replicas.Changed():
					for _, spoke := range catalog.Spokes() {
						queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(spoke)})
					}
				}
			}
		}()
		return nil
	})
	return builder.ControllerManagedBy(mgr).
		Named("spoke-status").
		For(&hubv1.Spoke{}).
		Watches(&hubv1.SpokeReport{}, &handler.EnqueueRequestForObject{}).
		WatchesRawSource(lapses).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, ReconciliationTimeout: callTimeout}).
		Complete(&spokeReconciler{client: mgr.GetClient(), api: mgr.GetAPIReader(), replicas: replicas, started: time.Now()})
}

// Reconcile brings one Spoke's status in line with its report.
func (r *spokeReconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	report := &hubv1.SpokeReport{}
	if err := r.client.Get(ctx, req.NamespacedName, report); client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	spoke := &hubv1.Spoke{}
	if err := r.client.Get(ctx, req.NamespacedName, spoke); apierrors.IsNotFound(err) {
		return reconcile.Result{}, r.deleteReport(ctx, report)
	} else if err != nil {
		return reconcile.Result{}, err
	}

	before := spoke.Status.DeepCopy()
	spoke.Status.ObservedGeneration, spoke.Status.Versions = spoke.Generation, report.Versions
	condition := connection(spoke, report.Stream, r.replicas.Lost)
	// The time that a Spoke was revoked for must not count towards its expiry.
	if old := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition); old != nil && old.Reason != condition.Reason {
		spoke.Status.Conditions = nil
	}
	for _, name := range []string{hubv1.ConnectedCondition, fluxmeta.ReadyCondition} {
		condition.Type = name
		meta.SetStatusCondition(&spoke.Status.Conditions, condition)
	}
	if !equality.Semantic.DeepEqual(before, &spoke.Status) {
		// Either way, an event for the Spoke brings us back.
		if err := r.client.Status().Update(ctx, spoke); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return reconcile.Result{}, fmt.Errorf("writing the status of the Spoke %s: %w", spoke.Name, err)
		}
		return reconcile.Result{}, nil
	}

	at, expires := expiry(spoke, r.started)
	if !expires {
		return reconcile.Result{}, nil
	}
	if wait := time.Until(at); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	log.FromContext(ctx).Info("Deleting an expired Spoke")
	return reconcile.Result{}, client.IgnoreNotFound(r.client.Delete(ctx, spoke, client.Preconditions{ResourceVersion: &spoke.ResourceVersion}))
}

func (r *spokeReconciler) deleteReport(ctx context.Context, report *hubv1.SpokeReport) error {
	if report.Name == "" {
		return nil
	}
	// A new Spoke's report can reach the cache before the Spoke does.
	if err := r.api.Get(ctx, client.ObjectKeyFromObject(report), &hubv1.Spoke{}); !apierrors.IsNotFound(err) {
		return err
	}
	return client.IgnoreNotFound(r.client.Delete(ctx, report))
}

// connection returns the Connected condition, less its type. stream is zero if
// the Spoke has no report.
func connection(spoke *hubv1.Spoke, stream hubv1.Stream, lost func(replica string) bool) metav1.Condition {
	c := metav1.Condition{Status: metav1.ConditionFalse, ObservedGeneration: spoke.Generation}
	switch {
	case spoke.Spec.Revoked:
		c.Reason, c.Message = "Revoked", "spec.revoked is true"
	case spoke.Annotations[hubv1.KeyAnnotation] == "":
		c.Reason, c.Message = "NotEnrolled", "the cluster has not enrolled; run: hubward token create "+spoke.Name
	case stream.ID == "":
		c.Reason, c.Message = "NoStream", "the cluster has enrolled, but not connected yet"
	case stream.ClosedAt != nil:
		c.Reason, c.Message = "Disconnected", fmt.Sprintf("disconnected at %s: %s", stream.ClosedAt.UTC().Format(time.RFC3339), stream.CloseReason)
	case lost(stream.Replica):
		c.Reason, c.Message = "GatewayLost", "its gateway replica is gone, and it has not connected to another"
	default:
		c.Status, c.Reason, c.Message = metav1.ConditionTrue, "Streaming", "connected"
	}
	return c
}

// wasLost reports whether a Connected condition is that of a cluster which had a
// stream, and may have one again.
func wasLost(c *metav1.Condition) bool {
	return c.Reason == "Disconnected" || c.Reason == "GatewayLost"
}

// expiry says when a Spoke is to be deleted. A revoked one stays, or its name
// could be claimed again; one that has not enrolled was never connected.
func expiry(spoke *hubv1.Spoke, hubStarted time.Time) (at time.Time, expires bool) {
	c := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition)
	after := spoke.Spec.ExpireAfterDisconnected
	if after == nil || c == nil || !wasLost(c) {
		return time.Time{}, false
	}
	// A cluster cannot come back while the hub is away.
	at = c.LastTransitionTime.Add(after.Duration)
	if earliest := hubStarted.Add(min(after.Duration, time.Minute)); at.Before(earliest) {
		return earliest, true
	}
	return at, true
}

package status

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrlevent "sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/replica"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kube"
)

// SpokeInputs are what a Spoke's status depends on, besides its report.
type SpokeInputs struct {
	Catalog     *placement.Catalog
	Replicas    *replica.Set
	Credentials *trust.Credentials
	Events      *announce.Recorder
}

// spokeReconciler writes each Spoke's status. It deletes expired Spokes, and the reports of deleted
// ones.
type spokeReconciler struct {
	SpokeInputs

	client  client.Client
	api     client.Reader
	started time.Time
}

// SetupSpokes adds the controller of Spokes' status to the manager.
func SetupSpokes(mgr manager.Manager, in SpokeInputs) error {
	if err := metrics.Registry.Register(certificateCollector(in.Catalog.Spokes)); err != nil {
		return err
	}
	fleetWide := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		material := in.Credentials.Current()
		go func() {
			for {
				select {
				case <-ctx.Done():
					return
				case <-in.Replicas.Changed():
				case <-material.Replaced():
					material = in.Credentials.Current()
				}
				for _, spoke := range in.Catalog.Spokes() {
					queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(spoke)})
				}
			}
		}()
		return nil
	})
	r := &spokeReconciler{SpokeInputs: in, client: mgr.GetClient(), api: mgr.GetAPIReader(), started: time.Now()}
	return builder.ControllerManagedBy(mgr).
		Named("spoke-status").
		For(&hubv1.Spoke{}).
		Watches(&hubv1.SpokeReport{}, &handler.EnqueueRequestForObject{}, builder.WithPredicates(predicate.Funcs{UpdateFunc: concernsSpoke})).
		WatchesRawSource(fleetWide).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers, ReconciliationTimeout: callTimeout}).
		Complete(r)
}

// concernsSpoke reports whether a report's new version gives its Spoke another status. Most writes change only the entries.
func concernsSpoke(e ctrlevent.UpdateEvent) bool {
	a, b := e.ObjectOld.(*hubv1.SpokeReport), e.ObjectNew.(*hubv1.SpokeReport)
	return a.UID != b.UID || a.Versions != b.Versions || !equality.Semantic.DeepEqual(a.Stream, b.Stream) || !equality.Semantic.DeepEqual(a.Capacity, b.Capacity)
}

// Reconcile brings one Spoke's status in line with its report, and deletes a Spoke that has expired.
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
	// A hub that has just started gives a replica the benefit of the doubt, but not one that was lost before.
	wasLost := ptr.Deref(meta.FindStatusCondition(before.Conditions, hubv1.ConnectedCondition), metav1.Condition{}).Reason == reasons.GatewayLost
	condition := connection(spoke, report.Stream, func(id string) bool { return r.Replicas.Lost(id) || (wasLost && !r.Replicas.Alive(id)) })
	if condition.Reason == reasons.GatewayLost && !wasLost {
		if wait := timeToReconnect(r.Catalog.CountSpokes()) - time.Since(r.started); wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
	}
	describeSpoke(spoke, report, condition, r.Credentials.Current().StateOfCA)
	if equality.Semantic.DeepEqual(before, &spoke.Status) {
		return kube.RequeueIfStale(r.deleteIfExpired(ctx, spoke))
	}
	if err := r.client.Status().Update(ctx, spoke); err != nil {
		return kube.RequeueIfStale(reconcile.Result{}, r.writeFailed(spoke, "writing the Spoke's status", err))
	}
	r.announce(spoke, before, condition)
	return reconcile.Result{}, nil
}

func (r *spokeReconciler) deleteIfExpired(ctx context.Context, spoke *hubv1.Spoke) (reconcile.Result, error) {
	at, expires := expiry(spoke, r.started)
	if !expires {
		return reconcile.Result{}, nil
	}
	if wait := time.Until(at); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if err := r.client.Delete(ctx, spoke, client.Preconditions{ResourceVersion: &spoke.ResourceVersion}); err != nil {
		return reconcile.Result{}, r.writeFailed(spoke, "deleting the expired Spoke", err)
	}
	log.FromContext(ctx).Info("Deleted an expired Spoke")
	r.Events.Record(spoke, announce.Expired, "deleted after it was disconnected for "+spoke.Spec.ExpireAfterDisconnected.Duration.String())
	return reconcile.Result{}, nil
}

// writeFailed returns err with what was being done, and records it unless the cache was only stale.
func (r *spokeReconciler) writeFailed(spoke *hubv1.Spoke, doing string, err error) error {
	if err = fmt.Errorf("%s: %w", doing, err); !kube.IsStale(err) {
		r.Events.Record(spoke, announce.WriteFailed, err.Error())
	}
	return err
}

// announce records an event if the reason of the Connected condition has changed.
func (r *spokeReconciler) announce(spoke *hubv1.Spoke, before *hubv1.SpokeStatus, now metav1.Condition) {
	was := ptr.Deref(meta.FindStatusCondition(before.Conditions, hubv1.ConnectedCondition), metav1.Condition{})
	switch {
	case was.Reason == now.Reason:
	case spoke.Spec.Revoked:
		r.Events.Record(spoke, announce.Revoked, "the cluster is cut off, and keeps what it holds")
	case now.Status == metav1.ConditionTrue:
		r.Events.Record(spoke, announce.Connected, "the cluster has a stream")
	case was.Status == metav1.ConditionTrue:
		r.Events.Record(spoke, announce.Disconnected, now.Message)
	}
}

func (r *spokeReconciler) deleteReport(ctx context.Context, report *hubv1.SpokeReport) error {
	if report.Name == "" {
		return nil
	}
	// A new Spoke's report can reach the cache before the Spoke does.
	if err := r.api.Get(ctx, client.ObjectKeyFromObject(report), &hubv1.Spoke{}); !apierrors.IsNotFound(err) {
		return err
	}
	return client.IgnoreNotFound(r.client.Delete(ctx, report, client.Preconditions{UID: &report.UID}))
}

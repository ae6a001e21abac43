package controller

import (
	"context"
	"errors"
	"sync"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/provider"
)

// ObjectReconciler does what most reconcilers share: it fetches the object, calls
// Sync, and writes the status if that changed. An error becomes an event, and shows
// in the object's conditions and on the hub.
type ObjectReconciler[T client.Object] struct {
	Cluster *provider.Cluster

	// Sync acts on an object, and returns when to call it again, or zero. It either
	// changes only the status in memory, or writes the object itself and returns. It
	// never sees a version older than one that it wrote.
	Sync func(context.Context, T) (time.Duration, error)

	// Cleanup, if set, replaces Sync for an object that is gone or being deleted.
	Cleanup func(context.Context, client.ObjectKey) error

	// written maps an object's key to the last resource version that Sync left.
	written sync.Map
}

// Reconcile implements mcreconcile.Reconciler.
func (r *ObjectReconciler[T]) Reconcile(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
	obj := kube.NewObject[T]()
	obj.SetNamespace(req.Namespace)
	obj.SetName(req.Name)

	var requeueAfter time.Duration
	err := r.Cluster.GetClient().Get(ctx, req.NamespacedName, obj)
	switch gone := apierrors.IsNotFound(err); {
	case gone, r.Cleanup != nil && obj.GetDeletionTimestamp() != nil:
		r.written.Delete(req.NamespacedName)
		if err = nil; r.Cleanup != nil {
			err = r.Cleanup(ctx, req.NamespacedName)
		}
	case err == nil:
		requeueAfter, err = r.sync(ctx, obj)
	}
	if kind := kinds.Named(kube.KindOf(obj)); kind != nil && !kube.IsStale(err) {
		r.Cluster.Failures.Post(kind.Key(obj), failures.EntryOf(obj, err))
	}
	return Result(requeueAfter, Warn(r.Cluster, obj, err))
}

func (r *ObjectReconciler[T]) sync(ctx context.Context, obj T) (time.Duration, error) {
	key := client.ObjectKeyFromObject(obj)
	if version, ok := r.written.Load(key); ok && kube.Behind(obj.GetResourceVersion(), version.(string)) {
		return 0, kube.ErrStale
	}
	before := obj.DeepCopyObject().(T)
	requeueAfter, err := r.Sync(ctx, obj)
	if conditioned, ok := client.Object(obj).(conditions.Setter); ok {
		setSynced(conditioned, err)
	}
	if obj.GetResourceVersion() == before.GetResourceVersion() && !equality.Semantic.DeepEqual(before, obj) {
		err = errors.Join(err, kube.UpdateStatus(ctx, r.Cluster.GetClient(), obj))
	}
	r.written.Store(key, obj.GetResourceVersion())
	return requeueAfter, err
}

// setSynced shows an error in the Synced condition. It changes Ready only while the
// object is reconciling, because a final outcome, such as why a contract ended,
// could not be restored afterwards.
func setSynced(obj conditions.Setter, err error) {
	switch {
	case err == nil:
		if conditions.Has(obj, spokev1.SyncedCondition) {
			conditions.Delete(obj, spokev1.SyncedCondition)
		}
	case !kube.IsStale(err):
		message := failures.Message(obj, spokev1.SyncedCondition, err)
		conditions.MarkFalse(obj, spokev1.SyncedCondition, reasons.WriteFailed, "%s", message)
		if !conditions.Has(obj, fluxmeta.ReadyCondition) || conditions.IsReconciling(obj) {
			kube.MarkReconciling(obj, reasons.WriteFailed, message)
		}
	}
}

// Warn records an event on obj for a failed write, and returns err, which may be nil.
func Warn(cl *provider.Cluster, obj client.Object, err error) error {
	if err != nil && !kube.IsStale(err) {
		cl.GetEventRecorder(names.Spoke).Eventf(obj, nil, corev1.EventTypeWarning, reasons.WriteFailed, "Reconcile", "%s", failures.Of(err).Message)
	}
	return err
}

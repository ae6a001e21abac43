package deletion

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

const callTimeout = 30 * time.Second

type queue = workqueue.TypedRateLimitingInterface[request]

// Setup adds the controllers that write and expire Tombstones to the manager.
func Setup(mgr manager.Manager, namespace string) error {
	// There must be only one worker, because two different requests can name the same policy.
	policies := builder.TypedControllerManagedBy[request](mgr).
		Named("tombstone").
		WithOptions(controller.TypedOptions[request]{ReconciliationTimeout: callTimeout}).
		Watches(&hubv1.Tombstone{}, handler.TypedEnqueueRequestsFromMapFunc(policyOfTombstone))
	for _, kind := range kinds.All {
		policies = policies.Watches(kind.NewPolicy(), policyEvents(kind))
	}
	return errors.Join(
		policies.Complete(&reconciler{hub: mgr, namespace: namespace, failingSince: map[types.UID]time.Time{}}),
		builder.ControllerManagedBy(mgr).
			Named("tombstone-expiry").
			For(&hubv1.Tombstone{}).
			WithOptions(controller.Options{ReconciliationTimeout: callTimeout}).
			Complete(reconcile.AsReconciler(mgr.GetClient(), expirer{mgr.GetClient()})),
	)
}

func policyOfTombstone(_ context.Context, obj client.Object) []request {
	key := kinds.Key(obj.(*hubv1.Tombstone).Spec.ObjectReference)
	if kinds.Named(key.Kind) == nil {
		return nil
	}
	return []request{{key: key}}
}

func policyEvents(kind *kinds.Kind) handler.TypedEventHandler[client.Object, request] {
	return handler.TypedFuncs[client.Object, request]{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { q.Add(request{key: kind.Key(e.Object)}) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { q.Add(request{key: kind.Key(e.ObjectNew)}) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) {
			// If the informer only found the policy missing from a new list, that is no evidence of a
			// deletion.
			if policy := e.Object.(hubv1.Policy); !e.DeleteStateUnknown && escapedFinalizer(policy) {
				q.Add(request{key: kind.Key(policy), missedFinalizer: true})
			}
		},
	}
}

// escapedFinalizer reports whether a policy was deleted without waiting for its Tombstone. It may have
// the finalizer all the same: the API server reads an object before it deletes it, and ignores a
// finalizer that is added in between.
func escapedFinalizer(policy hubv1.Policy) bool {
	return policy.GetDeletionTimestamp() == nil && policy.GetPolicySpec().DeletionPolicy != hubv1.DeletionOrphan
}

type expirer struct {
	client client.Client
}

// Reconcile deletes a Tombstone that has expired.
func (e expirer) Reconcile(ctx context.Context, tombstone *hubv1.Tombstone) (reconcile.Result, error) {
	if wait := time.Until(tombstone.Spec.ExpiresAt.Time); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	err := e.client.Delete(ctx, tombstone, client.Preconditions{ResourceVersion: &tombstone.ResourceVersion})
	return reconcile.Result{}, client.IgnoreNotFound(err)
}

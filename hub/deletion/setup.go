package deletion

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/hub/reports"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube/fair"
	"github.com/hubward/hubward/internal/names"
)

const (
	workers     = 4
	callTimeout = 30 * time.Second
)

type queue = workqueue.TypedRateLimitingInterface[kinds.Key]

// Setup adds the controllers that write and hold Tombstones to the manager. api must not be cached.
func Setup(mgr manager.Manager, api client.Client, catalog *placement.Catalog, catalogFeed *feed.Feed, reported *reports.Store, brake rollout.Brake) error {
	r := &reconciler{hub: mgr, api: api, catalog: catalog, reports: reported, brake: brake}
	policies := builder.TypedControllerManagedBy[kinds.Key](mgr).
		Named("tombstone").
		WithOptions(controller.TypedOptions[kinds.Key]{
			MaxConcurrentReconciles: workers, ReconciliationTimeout: callTimeout,
			NewQueue: fair.Options[kinds.Key]{Workers: workers, NamespaceOf: kinds.Key.GetNamespace}.NewQueue,
		}).
		WatchesRawSource(ctrlsource.TypedFunc[kinds.Key](func(ctx context.Context, _ queue) error {
			return errors.Join(catalogFeed.WaitUntilFilled(ctx), reported.Fill(ctx, mgr.GetCache()))
		})).
		Watches(&hubv1.Tombstone{}, handler.TypedEnqueueRequestsFromMapFunc(policyOfTombstone))
	for _, kind := range kinds.All {
		policies = policies.Watches(kind.NewPolicy(), r.policyEvents(kind))
	}
	return errors.Join(
		policies.Complete(r),
		builder.ControllerManagedBy(mgr).
			Named("mass-deletion").
			Watches(&hubv1.Tombstone{}, handler.EnqueueRequestsFromMapFunc(ifPending)).
			WithOptions(controller.Options{ReconciliationTimeout: callTimeout}).
			Complete(&holder{client: api, events: mgr.GetEventRecorder(names.Hub), catalog: catalog, waitForAll: catalogFeed.All.Wait}),
	)
}

func policyOfTombstone(_ context.Context, obj client.Object) []kinds.Key {
	key := kinds.Key(obj.(*hubv1.Tombstone).Spec.ObjectReference)
	if kinds.Named(key.Kind) == nil {
		return nil
	}
	return []kinds.Key{key}
}

func (r *reconciler) policyEvents(kind *kinds.Kind) handler.TypedEventHandler[client.Object, kinds.Key] {
	return handler.TypedFuncs[client.Object, kinds.Key]{
		CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { q.Add(kind.Key(e.Object)) },
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { q.Add(kind.Key(e.ObjectNew)) },
		DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) {
			// If the informer only found the policy missing from a new list, that is no evidence of a
			// deletion.
			if policy := e.Object.(hubv1.Policy); !e.DeleteStateUnknown && escapedFinalizer(policy) {
				r.missedFinalizer.Store(kind.Key(policy), true)
				q.Add(kind.Key(policy))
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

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
	ctrlsource "sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube/fair"
	"github.com/hubward/hubward/internal/names"
)

const callTimeout = 30 * time.Second

type queue = workqueue.TypedRateLimitingInterface[request]

// Setup adds the controllers that write and hold Tombstones to the manager. api must not be cached.
func Setup(mgr manager.Manager, api client.Client, catalog *placement.Catalog, catalogFeed *feed.Feed, brake rollout.Brake) error {
	// There must be only one worker, because two different requests can name the same policy.
	policies := builder.TypedControllerManagedBy[request](mgr).
		Named("tombstone").
		WithOptions(controller.TypedOptions[request]{
			ReconciliationTimeout: callTimeout,
			NewQueue:              fair.Options[request]{Workers: 1, NamespaceOf: func(r request) string { return r.key.Namespace }}.NewQueue,
		}).
		WatchesRawSource(ctrlsource.TypedFunc[request](func(ctx context.Context, _ queue) error { return catalogFeed.WaitUntilFilled(ctx) })).
		Watches(&hubv1.Tombstone{}, handler.TypedEnqueueRequestsFromMapFunc(policyOfTombstone))
	for _, kind := range kinds.All {
		policies = policies.Watches(kind.NewPolicy(), policyEvents(kind))
	}
	return errors.Join(
		policies.Complete(&reconciler{hub: mgr, api: api, catalog: catalog, brake: brake, failingSince: map[types.UID]time.Time{}}),
		builder.ControllerManagedBy(mgr).
			Named("mass-deletion").
			Watches(&hubv1.Tombstone{}, handler.EnqueueRequestsFromMapFunc(ifPending)).
			WithOptions(controller.Options{ReconciliationTimeout: callTimeout}).
			Complete(&holder{client: api, events: mgr.GetEventRecorder(names.Hub), catalog: catalog, waitForAll: catalogFeed.All.Wait}),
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

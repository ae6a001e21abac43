// Package status is the leader's view of the fleet: it aggregates SpokeReports into
// each policy's status, moves its rollout on, and says on each Spoke whether it is
// connected.
package status

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
)

const (
	// progressInterval is how often a status is rewritten for its counts alone, and
	// how long a first one waits to be an outcome.
	progressInterval = 2 * time.Second

	// behindDelay is the net under the event that a lagging catalog still owes.
	behindDelay = time.Second

	workers     = 4
	callTimeout = 30 * time.Second
)

// policyReconciler writes the status of policies of every kind.
type policyReconciler struct {
	client    client.Client
	api       client.Reader
	events    events.EventRecorder
	namespace string
	brake     rollout.Brake
	catalog   *placement.Catalog
	reports   *reports
	queue     workqueue.TypedDelayingInterface[kinds.Key]

	catchUpRevisions func(ctx context.Context, moment time.Time) (wait time.Duration, _ error)

	// since is when this replica began to lead.
	since time.Time

	mu       sync.Mutex
	policies map[names.Digest]*tracked

	// tenants are the policies that name contracts, and those names.
	tenants map[kinds.Key][]string
}

// tracked is what the reconciler remembers of a policy between passes.
type tracked struct {
	key kinds.Key

	// written is the policy as the last status write left it.
	written   hubv1.Policy
	writtenAt time.Time

	// checked is the policy's UID while its revisions are known to be current.
	checked types.UID

	// saved is its UID once this leader has written any of them.
	saved types.UID

	// history is that of the last pass, unless it failed to save it.
	history rollout.History
}

// SetupPolicies adds the controller of policies' status to the manager.
func SetupPolicies(mgr manager.Manager, catalog *placement.Catalog, catalogFeed *feed.Feed, namespace string, brake rollout.Brake) error {
	r := &policyReconciler{
		client:    mgr.GetClient(),
		api:       mgr.GetAPIReader(),
		events:    mgr.GetEventRecorder(names.Hub),
		namespace: namespace,
		brake:     brake,
		catalog:   catalog,
		reports:   &reports{bySpoke: map[string]unpacked{}},
		policies:  map[names.Digest]*tracked{},
		tenants:   map[kinds.Key][]string{},

		catchUpRevisions: catalogFeed.CatchUpRevisions,
	}
	changes := source.TypedFunc[kinds.Key](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[kinds.Key]) error {
		r.queue, r.since = queue, time.Now()
		if err := catalogFeed.WaitForSync(ctx); err != nil {
			return err
		}
		catalog.Listen(r)
		for _, key := range catalog.Keys() {
			r.PolicyChanged(key, true)
		}
		return kube.Follow(ctx, mgr.GetCache(), &hubv1.SpokeReport{}, r.reportChanged)
	})
	return builder.TypedControllerManagedBy[kinds.Key](mgr).
		Named("policy-status").
		WatchesRawSource(changes).
		WithOptions(controller.TypedOptions[kinds.Key]{MaxConcurrentReconciles: workers, ReconciliationTimeout: callTimeout}).
		Complete(r)
}

// Reconcile folds the reports into one policy's status.
func (r *policyReconciler) Reconcile(ctx context.Context, key kinds.Key) (reconcile.Result, error) {
	policy, state := r.catalog.Policy(key), r.track(key)
	if policy == nil || policy.Object.GetDeletionTimestamp() != nil {
		r.forget(key.ID())
		r.setContracts(key, nil)
		if r.catalog.HasLeftovers(key) {
			return reconcile.Result{}, r.purge(ctx, key)
		}
		return reconcile.Result{}, nil
	}
	r.setContracts(key, policy.Object.GetPolicySpec().Placement.Contracts)
	if state.written != nil && kube.Behind(policy.Object.GetResourceVersion(), state.written.GetResourceVersion()) &&
		state.written.GetUID() == policy.Object.GetUID() {
		return reconcile.Result{}, nil // The event for that write brings us back.
	}

	clusters := r.reports.join(policy, r.catalog.Targets(policy))
	if wait := progressInterval - time.Since(policy.Seen); wait > 0 && hasJustSetOut(policy, clusters) {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	if wait := r.vouch(ctx, policy, state); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	clearance := r.brake.Clear(policy.Object, func() rollout.Impact { return r.census(policy, len(clusters)) })
	policy, again, err := r.advance(ctx, policy, clusters, clearance.Held != nil, state)
	if state.history = nil; err == nil && policy.Plan != nil {
		state.history = policy.Plan.History
	}
	if errors.Is(err, errBehind) {
		return reconcile.Result{RequeueAfter: behindDelay}, nil
	}
	// Only stages depend on the revisions having been saved.
	if err != nil && policy.Plan.Staged() {
		return reconcile.Result{}, err
	}
	wait, writeErr := r.report(ctx, policy, clusters, clearance, state)
	if err := errors.Join(err, writeErr); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wake.Sooner(again, wait)}, nil
}

// hasJustSetOut reports whether a new policy is merely on its way, with no need of
// the leader. Most are ready in a moment, and then take half the writes.
func hasJustSetOut(policy *placement.Policy, clusters []health.Cluster) bool {
	if policy.Object.GetPolicySpec().Rollout != nil || policy.Object.GetPolicyStatus().Clusters != nil || len(policy.Revisions) > 0 {
		return false
	}
	return conditions.GetReason(health.Aggregate(policy, clusters, rollout.Clearance{}), fluxmeta.ReadyCondition) == health.ReasonProgressing
}

// report writes the status if it has changed, or says how long that can wait.
func (r *policyReconciler) report(ctx context.Context, policy *placement.Policy, clusters []health.Cluster, clearance rollout.Clearance, state *tracked) (time.Duration, error) {
	next := health.Aggregate(policy, clusters, clearance)
	if equality.Semantic.DeepEqual(next.GetPolicyStatus(), policy.Object.GetPolicyStatus()) {
		return 0, nil
	}
	if wait := progressInterval - time.Since(state.writtenAt); wait > 0 && !turningPoint(policy.Object, next) {
		return wait, nil
	}
	if err := r.write(ctx, next); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return 0, nil // The event for the newer version brings us back.
	} else if err != nil {
		return 0, announce.Failure(r.events, policy.Object, fmt.Errorf("writing the status of the policy for %s: %w", policy.Key, err))
	}
	state.written, state.writtenAt = next, time.Now()
	r.announce(policy, next, clusters)
	return 0, nil
}

// turningPoint reports whether a status says something new, and not only in
// other numbers.
func turningPoint(before, after hubv1.Policy) bool {
	was, is := before.GetPolicyStatus(), after.GetPolicyStatus()
	return was.ObservedGeneration != is.ObservedGeneration || was.ClearedGeneration != is.ClearedGeneration ||
		conditions.GetReason(before, fluxmeta.ReadyCondition) != conditions.GetReason(after, fluxmeta.ReadyCondition) ||
		!equality.Semantic.DeepEqual(was.Rollout, is.Rollout)
}

// write replaces the status, which only the leader writes. Its precondition is
// the UID, so it does not conflict with edits to the rest of the policy. Gateways
// act on a cursor through stages, so that follows only from the newest version.
func (r *policyReconciler) write(ctx context.Context, policy hubv1.Policy) error {
	patch := kube.StatusOfSameObject(policy.GetPolicyStatus())
	if policy.GetPolicySpec().Rollout != nil {
		patch = kube.StatusOfSameVersion(policy.GetPolicyStatus())
	}
	return r.client.Status().Patch(ctx, policy, patch)
}

func (r *policyReconciler) track(key kinds.Key) *tracked {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := key.ID()
	if r.policies[id] == nil {
		r.policies[id] = &tracked{key: key}
	}
	return r.policies[id]
}

func (r *policyReconciler) forget(id names.Digest) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.policies, id)
}

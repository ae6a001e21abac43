// Package status is the leader's view of the fleet: it aggregates SpokeReports into
// each policy's status, moves its rollout on, and says on each Spoke whether it is
// connected.
package status

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/feed"
	"github.com/hubward/hubward/hub/reports"
	"github.com/hubward/hubward/internal/fleet/pick"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/kube/fair"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
)

const (
	// progressInterval is how often a status is rewritten when only its counts change, and
	// how long a single new policy may go without a status while it is progressing.
	progressInterval = 2 * time.Second

	// A new policy takes several calls in a row, so fewer workers would trail behind a burst.
	workers     = 8
	callTimeout = 30 * time.Second
)

// policyReconciler writes the status of policies of every kind.
type policyReconciler struct {
	client  client.Client
	api     client.Reader
	events  events.EventRecorder
	brake   rollout.Brake
	catalog *placement.Catalog
	reports *reports.Store
	picker  *pick.Picker
	queue   workqueue.TypedDelayingInterface[kinds.Key]

	// waitForRevisions is the barrier for the catalog's revisions, and waitForAll for all of it.
	waitForRevisions, waitForAll func(context.Context, time.Time) error

	leaderSince time.Time

	mu       sync.Mutex
	policies map[names.Digest]*policyState

	// contracts has the names in each policy's placement.contracts, and the Contracts of its Solvers.
	contracts map[kinds.Key][]string

	// delayed has the new policies whose first status waits.
	delayed sets.Set[kinds.Key]

	// approvals has the Approvals of each policy.
	approvals map[kinds.Key][]*hubv1.Approval
}

// policyState is what the reconciler remembers of a policy from one reconcile to the next.
type policyState struct {
	key kinds.Key

	// written is the policy as the last status write left it.
	written   hubv1.Policy
	writtenAt time.Time

	// savedAt is when this leader last wrote revisions under this key, and savedFor is the
	// UID of the policy that it wrote them for.
	savedAt  time.Time
	savedFor types.UID

	// saved is what it wrote at savedAt. It is nil if the outcome is not known.
	saved *revision.Wanted

	// burst is the most policies that have waited for their first status along with this one.
	burst int

	// awaitsLabelsSince is when it began to wait for unchecked labels, if it does.
	awaitsLabelsSince time.Time

	// surveyed is the last survey, if that has a tally. changes are what it lacks.
	surveyed survey
	changes  changes

	// spent is how long this reconcile has computed, without its requests. lastSpent has the nanoseconds of the last one.
	spent     time.Duration
	lastSpent atomic.Int64

	// awaitsWord is true while a soak has ended, and the rollout waits to hear from its clusters.
	awaitsWord atomic.Bool

	// picks is true if the policy has placement.pick, and wantsRoom while no cluster fits.
	picks, wantsRoom atomic.Bool
}

// SetupPolicies adds the controller of policies' status to the manager.
func SetupPolicies(mgr manager.Manager, catalog *placement.Catalog, catalogFeed *feed.Feed, reported *reports.Store, brake rollout.Brake) error {
	r := &policyReconciler{
		client:    mgr.GetClient(),
		api:       mgr.GetAPIReader(),
		events:    mgr.GetEventRecorder(names.Hub),
		brake:     brake,
		catalog:   catalog,
		reports:   reported,
		policies:  map[names.Digest]*policyState{},
		contracts: map[kinds.Key][]string{},
		delayed:   sets.New[kinds.Key](),
		approvals: map[kinds.Key][]*hubv1.Approval{},

		waitForRevisions: catalogFeed.Revisions.Wait,
		waitForAll:       catalogFeed.All.Wait,
	}
	changes := source.TypedFunc[kinds.Key](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[kinds.Key]) error {
		r.queue, r.leaderSince = queue, time.Now()
		if err := catalogFeed.WaitUntilFilled(ctx); err != nil {
			return err
		}
		r.picker = pick.NewPicker(catalog, reported.Of, r.leaderSince)
		catalog.Listen(r)
		for _, key := range slices.Concat(catalog.Keys(), catalog.DeletedKeys()) {
			r.PolicyChanged(key, true)
		}
		queue.Add(everySpoke)
		return errors.Join(
			kube.Follow(ctx, mgr.GetCache(), &hubv1.Approval{}, r.approvalChanged),
			reported.Follow(ctx, mgr.GetCache(), r.reportChanged),
		)
	})
	return builder.TypedControllerManagedBy[kinds.Key](mgr).
		Named("policy-status").
		WatchesRawSource(changes).
		WithOptions(controller.TypedOptions[kinds.Key]{
			MaxConcurrentReconciles: workers, ReconciliationTimeout: callTimeout,
			NewQueue: fair.Options[kinds.Key]{Workers: workers, NamespaceOf: kinds.Key.GetNamespace}.NewQueue,
		}).
		Complete(r)
}

// Reconcile moves one policy's rollout on, and writes its status.
func (r *policyReconciler) Reconcile(ctx context.Context, key kinds.Key) (reconcile.Result, error) {
	if key == everySpoke {
		wait, err := r.checkLabels(ctx)
		return kube.RequeueIfStale(reconcile.Result{RequeueAfter: wait}, err)
	}
	logger := log.FromContext(ctx).WithValues("policy", key.String())
	wait, err := r.reconcile(log.IntoContext(ctx, logger), key)
	if kube.IsStale(err) {
		logger.V(1).Info("The policy's status waits", "why", err.Error())
	}
	return kube.RequeueIfStale(reconcile.Result{RequeueAfter: wait}, err)
}

func (r *policyReconciler) reconcile(ctx context.Context, key kinds.Key) (requeueAfter time.Duration, _ error) {
	policy, state := r.catalog.Policy(key), r.stateOf(key)
	if policy == nil || policy.Object.GetDeletionTimestamp() != nil {
		r.setContracts(key, nil)
		if r.picker.Forget(key) {
			r.queueWantingRoom()
		}
		return r.reconcileDeleted(ctx, state)
	}
	state.spent = 0
	defer func() { state.lastSpent.Store(int64(state.spent)) }()
	obj := policy.Object
	r.setContracts(key, r.catalog.ContractsNamedBy(policy))
	if last := state.written; last != nil && last.GetUID() == obj.GetUID() && kube.Behind(obj.GetResourceVersion(), last.GetResourceVersion()) {
		return 0, fmt.Errorf("%w: it lacks the last status", kube.ErrStale)
	}

	if wait := r.awaitLabelCheck(policy, state); wait > 0 {
		return wait, nil
	}

	policy, clearance, pickAfter, err := r.place(ctx, policy, state)
	if err != nil {
		return 0, err
	}
	surveyed := r.survey(policy, state)
	if wait := r.delayFirstStatus(policy, surveyed, state); wait > 0 {
		return wait, nil
	}
	policy, stepAfter, stepErr := r.stepRollout(ctx, policy, surveyed, clearance.Held != nil, state)
	// A policy without stages gets its status even if its revisions cannot be saved.
	if kube.IsStale(stepErr) || (stepErr != nil && policy.Plan.Staged()) {
		return 0, stepErr
	}

	writeAfter, err := r.updateStatus(ctx, policy, surveyed, clearance, state)
	if err := errors.Join(stepErr, err); err != nil {
		return 0, err
	}
	return wake.Sooner(wake.Sooner(stepAfter, writeAfter), wake.Sooner(pickAfter, surveyed.untilNextChange())), nil
}

func (s *policyState) aggregate(policy *placement.Policy, surveyed survey, clearance rollout.Clearance) hubv1.Policy {
	defer s.timed(time.Now())
	return surveyed.aggregate(policy, clearance)
}

// timed counts the time since began for queueBatch.
func (s *policyState) timed(began time.Time) { s.spent += time.Since(began) }

// updateStatus writes the status if it has changed, or says how long that can wait.
func (r *policyReconciler) updateStatus(ctx context.Context, policy *placement.Policy, surveyed survey, clearance rollout.Clearance, state *policyState) (time.Duration, error) {
	next := state.aggregate(policy, surveyed, clearance)
	if equality.Semantic.DeepEqual(next.GetPolicyStatus(), policy.Object.GetPolicyStatus()) {
		return 0, nil
	}
	if wait := progressInterval - time.Since(state.writtenAt); wait > 0 && !isTransition(policy.Object, next) {
		return wait, nil
	}
	if err := r.write(ctx, next); err != nil {
		return 0, announce.Failure(r.events, policy.Object, fmt.Errorf("writing the status of the policy for %s: %w", policy.Key, err))
	}
	state.written, state.writtenAt = next, time.Now()
	r.announce(policy, next, surveyed.clusters)
	return 0, nil
}

// isTransition reports whether a status has changed in more than its counts and problems.
func isTransition(before, after hubv1.Policy) bool {
	was, is := before.GetPolicyStatus(), after.GetPolicyStatus()
	return was.ObservedGeneration != is.ObservedGeneration || was.ClearedGeneration != is.ClearedGeneration ||
		conditions.GetReason(before, fluxmeta.ReadyCondition) != conditions.GetReason(after, fluxmeta.ReadyCondition) ||
		!equality.Semantic.DeepEqual(was.Rollout, is.Rollout) || !maps.Equal(was.ClearedGrants, is.ClearedGrants) || !picksAlike(was.Picks, is.Picks)
}

// steersGateways reports whether gateways deliver a policy as its status says.
func steersGateways(policy hubv1.Policy) bool {
	return policy.GetPolicySpec().Rollout != nil || policy.GetPolicySpec().Placement.Pick != nil
}

// write replaces the status, which only the leader writes. The precondition is the UID, so that edits
// of the policy cause no conflict. For a policy with stages or picks it is the resourceVersion, because
// gateways act on those, which must follow from the newest version.
func (r *policyReconciler) write(ctx context.Context, policy hubv1.Policy) error {
	patch := kube.StatusOfSameObject(policy.GetPolicyStatus())
	if steersGateways(policy) {
		patch = kube.StatusOfSameVersion(policy.GetPolicyStatus())
	}
	return r.client.Status().Patch(ctx, policy, patch)
}

func (r *policyReconciler) stateOf(key kinds.Key) *policyState {
	r.mu.Lock()
	defer r.mu.Unlock()
	id := key.ID()
	if r.policies[id] == nil {
		r.policies[id] = &policyState{key: key}
	}
	return r.policies[id]
}

func (r *policyReconciler) forget(key kinds.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.policies, key.ID())
	r.delayed.Delete(key)
}

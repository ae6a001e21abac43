package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// maxLogged bounds the clusters that one debug line names.
const maxLogged = 5

var (
	errRevisionsStale = fmt.Errorf("%w: it may lack a change to the policy's revisions", kube.ErrStale)
	errPolicyStale    = fmt.Errorf("%w: it lacks the policy's last edit", kube.ErrStale)
)

// stepRollout moves the policy's rollout on, and saves its revisions. They are saved before the
// status is written, so that a crash cannot forget a failure that gateways have acted on. It
// returns the policy as the next status has it, and when to step again.
func (r *policyReconciler) stepRollout(ctx context.Context, policy *placement.Policy, surveyed survey, braked bool, state *policyState) (*placement.Policy, time.Duration, error) {
	if policy.Plan == nil {
		return policy, 0, nil
	}
	if err := r.syncRevisions(ctx, policy, state); err != nil {
		return policy, 0, err
	}
	if err := r.welcomeBack(ctx, policy, state); err != nil {
		return policy, 0, err
	}
	if err := r.awaitRestore(ctx, policy, state); err != nil {
		return policy, 0, err
	}
	stored := policy
	policy, err := r.snapshot(ctx, policy, surveyed)
	if err != nil {
		return stored, 0, r.updateRevisionsSaved(ctx, stored, err)
	}
	// The brake freezes the rollout too. With a typo in its placement, a revision could pass
	// every stage on a few clusters, and reach all others at once when the typo is corrected.
	inputs := rollout.Inputs{Frozen: braked || policy.Object.GetPolicySpec().Suspend || policy.Fault() != nil, Now: time.Now(), LeaderSince: r.leaderSince}
	approvals := r.approvalsOf(policy)
	inputs.Approved = approved(policy, approvals)
	inputs.Renewed = len(policy.Snapshots[policy.Plan.Head].ChangedSince(stored.Snapshots[policy.Plan.Head])) > 0
	began := time.Now()
	inputs.Clusters = surveyed.forRollout(policy)
	inputs.Frozen = inputs.Frozen || slices.ContainsFunc(surveyed.clusters, func(c health.Cluster) bool {
		return c.Fault == nil && policy.Head().LostSource(c.Spoke) != nil
	})
	plan, stepAfter := policy.Plan.Step(inputs)
	if plan.Cursor.Phase.RollsBack() {
		plan = plan.WithRollback(health.RollbackOf(policy.WithPlan(plan), surveyed.clusters).Phase())
	}
	state.timed(began)
	r.logStep(ctx, policy, plan, inputs.Frozen, stepAfter)

	state.awaitsWord.Store(plan.Cursor.SoakEndedAt != nil)

	var saveErr error
	wanted := revision.Wanted{
		History: plan.History, Snapshots: policy.Snapshots, Decisions: newDecisions(policy, plan, approvals, inputs.Now),
		Content: policy.Head().Content(), Spec: policy.Spec, Pins: policy.Head().Pins(),
	}
	if !wanted.IsStored(policy.Revisions) {
		if saveErr = r.saveRevisions(ctx, policy, wanted, state); saveErr == nil {
			r.announceContent(stored, policy)
		}
	}
	if err := r.updateRevisionsSaved(ctx, policy, saveErr); err != nil {
		return policy, 0, err
	}
	return policy.WithPlan(plan), stepAfter, nil
}

// logStep says at debug level where a rollout has moved, or what it waits for.
func (r *policyReconciler) logStep(ctx context.Context, policy *placement.Policy, after *rollout.Plan, frozen bool, stepAfter time.Duration) {
	debug, was, cursor := log.FromContext(ctx).V(1), ptr.Deref(policy.Plan.Cursor, hubv1.RolloutStatus{}), after.Cursor
	moved := was.ID != cursor.ID || was.Phase != cursor.Phase || was.Stage != cursor.Stage
	if !debug.Enabled() || (!moved && cursor.Phase == hubv1.RolloutComplete) {
		return
	}
	var notReady []string
	for _, c := range r.surveyAll(policy).forRollout(policy) {
		if len(notReady) < maxLogged && after.Reached(c.Spoke) && (c.State != linkv1.State_STATE_READY || !c.Connected) {
			notReady = append(notReady, fmt.Sprintf("%s (%s, connected: %t) %s", c.Spoke.Name, c.State, c.Connected, cmp.Or(c.Cause.Message, c.Awaited)))
		}
	}
	debug.Info("Stepped the rollout", "moved", moved, "rollout", cursor.ID, "stage", cursor.Stage, "phase", cursor.Phase,
		"frozen", frozen, "notReady", notReady, "failure", cursor.Failure, "timerEndsIn", stepAfter.String())
}

// syncRevisions returns nil if policy has all of its stored revisions. They have a watch of their
// own, and a step from older ones would start a failed revision again. They were last written by
// a restore or a deleted policy of the same name, by the previous leader, or by this one.
func (r *policyReconciler) syncRevisions(ctx context.Context, policy *placement.Policy, state *policyState) error {
	// A sync lists the revisions of all policies. The leader's own save needs none once it shows.
	if state.saved != nil && state.saved.IsStored(policy.Revisions) {
		state.savedAt, state.saved = time.Time{}, nil
	}
	// A watch that lags must not hold up the workers, which other policies need.
	ctx, cancel := context.WithTimeoutCause(ctx, kube.StaleRetry, errRevisionsStale)
	defer cancel()
	if err := r.waitForRevisions(ctx, slices.MaxFunc([]time.Time{policy.Seen, r.leaderSince, state.savedAt}, time.Time.Compare)); err != nil {
		return err
	}
	same := func(a, b revision.Stored) bool { return a.Object == b.Object }
	if now := r.catalog.Policy(policy.Key); now == nil || now.Plan == nil || !slices.EqualFunc(now.Revisions, policy.Revisions, same) {
		return errRevisionsStale
	}
	return nil
}

// saveRevisions stores a history only if it follows from the newest version of the policy.
// An older spec would become the latest revision, and the present one would then start a
// new rollout, even if it has failed. A new policy without stages has nothing that could be
// overtaken in that way, which spares each of a burst a request.
func (r *policyReconciler) saveRevisions(ctx context.Context, policy *placement.Policy, wanted revision.Wanted, state *policyState) error {
	if len(policy.Revisions) > 0 || policy.Plan.Cursor != nil || policy.Plan.Staged() {
		version, err := r.liveVersion(ctx, policy.Key)
		if err != nil {
			return err
		}
		if version != policy.Object.GetResourceVersion() {
			return errPolicyStale
		}
	}
	err := revision.Save(ctx, r.client, r.catalog.Namespace(), policy.Key, policy.Revisions, wanted)
	state.savedAt, state.savedFor, state.saved = time.Now(), policy.Object.GetUID(), nil // A save that failed may have written some.
	if err == nil {
		state.saved = &wanted
	}
	return err
}

// liveVersion asks the API server for a policy's resourceVersion, which is "" if
// there is none.
func (r *policyReconciler) liveVersion(ctx context.Context, key kinds.Key) (string, error) {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(hubv1.GroupVersion.WithKind(kinds.Named(key.Kind).PolicyName))
	if err := r.api.Get(ctx, key.NamespacedName(), live); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading the policy for %s: %w", key, err)
	}
	return live.ResourceVersion, nil
}

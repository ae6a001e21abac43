package status

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/pick"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// maxPickEvents bounds the events of one decision.
const maxPickEvents = 10

// place returns the policy with its next picks, what the brake makes of its placement, and when to
// pick again.
func (r *policyReconciler) place(ctx context.Context, stored *placement.Policy, state *policyState) (*placement.Policy, rollout.Clearance, time.Duration, error) {
	defer state.timed(time.Now())
	isGone := func(cluster string) bool { return r.catalog.Spoke(cluster) == nil }
	if slices.ContainsFunc(stored.Picks.Picked, isGone) && r.mayBeRestoringSpokes(stored.Object) {
		return nil, rollout.Clearance{}, 0, errSpokesMissing
	}
	state.picks.Store(stored.Pick() != nil)
	state.wantsRoom.Store(stored.Pick() != nil) // Room that comes during the decision must not be missed.
	restored := stored.Object.GetPolicyStatus().Clusters == nil && state.isRestored(stored)
	next := r.picker.Decide(stored, restored, time.Now())
	state.wantsRoom.Store(next.Pick != nil && next.Pick.Problem != nil)
	if next.FreesRoom {
		r.queueWantingRoom()
	}

	policy := stored.WithPicks(next.Picks)
	clearance := r.brake.Clear(policy.Object, policy.Grants.IDs, func(ofGrantsOnly bool) rollout.Impact { return r.impact(ctx, stored, policy, ofGrantsOnly) })
	if clearance.Held != nil && stored.Pick() != nil {
		// Once the slip is corrected, the policy must find the clusters that it had.
		if policy = stored.WithoutReleases(); restored {
			policy = stored.WithPicks(hubv1.Picks{Pick: &hubv1.PickStatus{Recovering: true, Restored: true}})
		}
		r.picker.Revert(policy)
	}
	clearance.Leaving = r.leaving(policy)
	if clearance.Relabel = r.catalog.HeldRelabel(policy); clearance.Relabel != nil {
		r.queue.AddAfter(everySpoke, recheckHolds) // This version of the policy may end the hold.
	}
	return policy, clearance, next.RequeueAfter, nil
}

// impact counts the clusters that have a policy's object, and those that would lose it.
func (r *policyReconciler) impact(ctx context.Context, stored, policy *placement.Policy, ofGrantsOnly bool) rollout.Impact {
	impact, id := rollout.Impact{Selected: len(r.catalog.Targets(policy))}, policy.Key.ID()
	if policy.MissingGrant() != nil {
		return impact
	}
	lacksGrant := len(policy.Grants.IDs) > 0 && r.catalog.LacksClearedGrant(policy)
	for _, spoke := range r.catalog.Spokes() {
		view, reported := r.catalog.ViewOf(policy, spoke), r.reports.Of(spoke.Name)
		granted, has := policy.IsGranted(view), reported.Observed(id).Exists
		if has {
			impact.Delivered++
		}
		if granted && (ofGrantsOnly || policy.Selects(view) || leavesAnyway(stored, policy, spoke.Name)) {
			continue
		}
		if has {
			impact.Losing++
			impact.InDoubt = impact.InDoubt || (!granted && lacksGrant)
		} else if isUnheard(spoke, reported) && !policy.Matches(view) {
			impact.Unreported++
			impact.MayBeInDoubt = impact.MayBeInDoubt || (!granted && lacksGrant && len(policy.Revisions) > 0)
		}
	}
	log.FromContext(ctx).V(1).Info("The brake checks a new placement", "selected", impact.Selected, "delivered", impact.Delivered, "losing", impact.Losing, "unreported", impact.Unreported)
	return impact
}

func isUnheard(spoke *hubv1.Spoke, reported *report.Unpacked) bool {
	return reported.Object == nil && placement.IsEnrolled(spoke) && !spoke.Spec.Revoked
}

// leavesAnyway reports whether a cluster loses its pick for another cause than the placement's change.
func leavesAnyway(stored, next *placement.Policy, cluster string) bool {
	leaving := next.LeavingOf(cluster)
	return stored.LeavingOf(cluster) != nil || (leaving != nil && leaving.Cause != hubv1.MoveSurplus && leaving.Cause != hubv1.MoveDeselected)
}

// leaving returns the clusters whose withdrawal is still to come. One that is offline does not count,
// or no policy would be ready after a failover.
func (r *policyReconciler) leaving(policy *placement.Policy) []hubv1.Problem {
	problems := r.catalog.AwaitingWindow(policy, r.reports.Observed)
	if policy.Object.GetPolicySpec().Suspend && len(policy.Grants.IDs) > 0 {
		for _, spoke := range r.catalog.Spokes() {
			if !policy.IsGranted(spoke) && r.reports.Observed(spoke.Name, policy.Key).Exists {
				cause := hubv1.Cause{Reason: reasons.Suspended, Message: "it is no longer granted, and keeps its copy until the policy is resumed"}
				problems = append(problems, hubv1.Problem{Cluster: spoke.Name, Cause: cause})
			}
		}
	}
	for _, l := range policy.Leaving() {
		spoke := r.catalog.Spoke(l.Name)
		if spoke == nil || !placement.IsConnected(spoke) || slices.ContainsFunc(problems, func(p hubv1.Problem) bool { return p.Cluster == l.Name }) {
			continue
		}
		cause := hubv1.Cause{Reason: reasons.Moving, Message: pick.DescribeLeaving(l)}
		if causes := r.reports.Of(l.Name).Entries.Get(policy.Key.ID()).Causes; l.Withdraw && len(causes) > 0 {
			cause = causes[0]
		}
		problems = append(problems, hubv1.Problem{Cluster: l.Name, Cause: cause})
	}
	return problems
}

// picksAlike reports whether two decisions differ at most in why no cluster fits.
func picksAlike(a, b hubv1.Picks) bool {
	was, is := ptr.Deref(a.Pick, hubv1.PickStatus{}), ptr.Deref(b.Pick, hubv1.PickStatus{})
	return equality.Semantic.DeepEqual(was.Clusters, is.Clusters) && equality.Semantic.DeepEqual(was.Leaving, is.Leaving)
}

// pickEvents reports each new pick, but not those of a policy's first decision.
func pickEvents(before, after hubv1.Picks) (events []event) {
	if before.Pick == nil || after.Pick == nil {
		return nil
	}
	for _, c := range after.Pick.Clusters {
		if len(events) < maxPickEvents && !slices.Contains(before.Picked, c.Name) {
			events = append(events, event{corev1.EventTypeNormal, reasons.Picked, c.Name + ": " + c.Why})
		}
	}
	return events
}

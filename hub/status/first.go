package status

import (
	"slices"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// perNewPolicy is about how much longer clusters take for each further policy of a burst.
const perNewPolicy = 100 * time.Millisecond

// delayFirstStatus returns how much longer a new policy that is progressing may go without a status and
// a revision. Most are ready in a moment, and then need one write of each and not two. Those of a
// burst take longer, so they also wait longer.
func (r *policyReconciler) delayFirstStatus(policy *placement.Policy, surveyed survey, state *policyState) (wait time.Duration) {
	age := time.Since(policy.Seen)
	isNew := age < maxBatchDelay && state.isNewAndProgressing(policy, surveyed)
	r.mu.Lock()
	defer r.mu.Unlock()
	if isNew {
		r.delayed.Insert(policy.Key)
		state.burst = max(state.burst, r.delayed.Len())
		wait = max(0, min(maxBatchDelay, progressInterval+time.Duration(state.burst-1)*perNewPolicy)-age)
	}
	if wait == 0 {
		r.delayed.Delete(policy.Key)
	}
	return wait
}

// isNewAndProgressing reports whether a new policy is only on its way to its clusters, and
// needs nothing from the leader.
func (s *policyState) isNewAndProgressing(policy *placement.Policy, surveyed survey) bool {
	if steersGateways(policy.Object) || policy.Object.GetPolicyStatus().Clusters != nil || len(policy.Revisions) > 0 {
		return false
	}
	next := s.aggregate(policy, surveyed, rollout.Clearance{})
	// A source is fetched only once the leader has saved the revision that will pin it.
	awaitsSource := slices.ContainsFunc(next.GetPolicyStatus().Problems, func(p hubv1.Problem) bool { return p.Reason == reasons.SourcePending })
	return conditions.GetReason(next, fluxmeta.ReadyCondition) == reasons.Progressing && !awaitsSource
}

package drain

import (
	"slices"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/placement"
)

// progress is how far one policy's move has come.
type progress int

const (
	ended progress = iota
	moving
	stuck
)

// stepOf describes the move of a policy that was on a drained cluster. The line is empty until the move begins.
func stepOf(policy *placement.Policy, cluster string, connected bool) (line string, _ progress) {
	status, leaving := policy.Object.GetPolicyStatus(), policy.LeavingOf(cluster)
	switch picked := slices.Contains(policy.Picks.Picked, cluster); {
	case policy.Object.GetDeletionTimestamp() != nil:
		return "is being deleted", ended
	case policy.Pick() == nil:
		return "no longer has placement.pick, so a drain does not move it", ended
	case !picked && leaving == nil:
		return "has moved", ended
	case isFrozen(policy), picked && lacksReplacement(policy):
		return "cannot move: " + whyBlocked(policy), stuck
	case picked:
		return "", moving
	case leaving.Withdraw:
		return "is ready elsewhere, and its old copy is being removed", moving
	case !connected && isReplaced(status):
		return "has moved" + destination(leaving) + "; the old copy runs until the cluster connects again", ended
	default:
		return "is moving" + destination(leaving) + describeProblem(status, leaving.ReplacedBy), moving
	}
}

// isFrozen reports whether the hub changes none of a policy's picks at present.
func isFrozen(policy *placement.Policy) bool {
	status := policy.Object.GetPolicyStatus()
	ready := fleet.Condition(status.Conditions, fluxmeta.ReadyCondition, policy.Object.GetGeneration())
	return policy.Plan == nil || policy.Object.GetPolicySpec().Suspend || status.HeldWithdrawal != nil || ready.Reason == reasons.NoClusterGrant
}

// lacksReplacement reports whether the hub has found no cluster to pick instead. If it is short of
// picks already, it has none to spare.
func lacksReplacement(policy *placement.Policy) bool {
	if policy.Picks.Pick == nil || policy.Picks.Pick.Problem == nil {
		return false
	}
	problem := policy.Picks.Pick.Problem
	return problem.Reason == reasons.NotEnoughClusters || problem.Reason == reasons.NoReplacement || len(policy.Picks.Pick.RuledOut) > 0
}

// isReplaced reports whether every pick is ready, which the replacement then is too.
func isReplaced(status *hubv1.PolicyStatus) bool {
	return status.Clusters != nil && status.Clusters.Ready == status.Clusters.Selected && status.Clusters.Ready > 0
}

func whyBlocked(policy *placement.Policy) string {
	status := policy.Object.GetPolicyStatus()
	switch {
	case policy.Object.GetPolicySpec().Suspend:
		return "it is suspended"
	case !isFrozen(policy) && policy.Picks.Pick != nil && policy.Picks.Pick.Problem != nil:
		return policy.Picks.Pick.Problem.Message
	default:
		return fleet.Condition(status.Conditions, fluxmeta.ReadyCondition, policy.Object.GetGeneration()).Message
	}
}

func destination(leaving *hubv1.LeavingCluster) string {
	if leaving == nil || leaving.ReplacedBy == "" {
		return ""
	}
	return " to " + leaving.ReplacedBy
}

// describeProblem says what a replacement is waiting for, if the status does.
func describeProblem(status *hubv1.PolicyStatus, cluster string) string {
	if i := slices.IndexFunc(status.Problems, func(p hubv1.Problem) bool { return p.Cluster == cluster }); i >= 0 {
		return ": " + status.Problems[i].Message
	}
	return ""
}

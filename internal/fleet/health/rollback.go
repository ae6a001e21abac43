package health

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/text"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Rollback has the clusters that have not yet rolled back from a failed revision.
type Rollback struct {
	// blocked clusters need somebody to act, and the others only need time.
	blocked, underWay []hubv1.Problem
}

// RollbackOf evaluates a policy whose cursor calls for a rollback. A rollback that has ended begins
// again only if a cluster reports a failed revision. Otherwise every new node, cluster or password
// would restart it.
func RollbackOf(policy *placement.Policy, clusters []Cluster) (r Rollback) {
	ended := policy.Plan.History.Latest().Outcome == hubv1.RolloutRolledBack
	for _, c := range clusters {
		if c.Fault != nil {
			continue // Nothing runs under a contract that cannot be used.
		}
		has := policy.ObservedRevision(c.Spoke, c.observed())
		if !has.Outcome.RollsBack() && !c.cannotWithdraw() && (ended || c.hasReturned(policy, has)) {
			continue
		}
		cause, blocked := c.whyNotReturned(policy, has)
		if problem := (hubv1.Problem{Cluster: c.Cluster, Cause: cause}); blocked {
			r.blocked = append(r.blocked, problem)
		} else {
			r.underWay = append(r.underWay, problem)
		}
	}
	return r
}

// Phase says how far the rollback has come.
func (r Rollback) Phase() hubv1.RolloutPhase {
	switch {
	case len(r.blocked) > 0:
		return hubv1.RolloutRollbackBlocked
	case len(r.underWay) > 0:
		return hubv1.RolloutRollingBack
	default:
		return hubv1.RolloutRolledBack
	}
}

// describe says how far an unfinished rollback has come.
func (r Rollback) describe(stable string) string {
	what := "its rollback to " + stable
	if stable == "" {
		what = "its withdrawal"
	}
	switch {
	case len(r.blocked) > 0:
		return fmt.Sprintf("%s is blocked on %s; %s", what, text.Count(len(r.blocked), "cluster"), describe(r.blocked[0]))
	case len(r.underWay) > 0:
		return fmt.Sprintf("%s is under way on %s; %s", what, text.Count(len(r.underWay), "cluster"), describe(r.underWay[0]))
	default:
		return what + " is yet to be recorded"
	}
}

// hasReturned reports whether a cluster that does not report a failed revision is known to be free of
// it. A spoke reports a revision as soon as it has received it, so only a ready object shows what is
// on the nodes.
func (c Cluster) hasReturned(policy *placement.Policy, has rollout.Revision) bool {
	switch plan := policy.Plan; {
	case !plan.Reached(c.Spoke):
		return true
	case c.unsavedReport() != nil:
		return false
	case c.Unreported:
		return !placement.IsEnrolled(c.Spoke)
	case c.offline() && c.Cluster == plan.Cursor.Failure.Cluster:
		return false // The revision may have cut it off before it could report.
	case !c.observed().Exists:
		return true
	case c.Entry.GetState() != linkv1.State_STATE_READY:
		return false
	case has.Name == "":
		return plan.Staged() // Every hash that a staged policy delivers names its revision, so this one is older.
	default:
		return has.IsGood() || plan.Cursor.StableRevision == ""
	}
}

func (c Cluster) cannotWithdraw() bool {
	return slices.ContainsFunc(c.Entry.Causes, func(cause hubv1.Cause) bool { return cause.Reason == reasons.WithdrawalBlocked })
}

func (c Cluster) offline() bool {
	connection := c.connection()
	return connection != nil && connection.Status != metav1.ConditionTrue
}

// whyNotReturned says what the cluster's rollback waits for, and whether that needs
// somebody to act.
func (c Cluster) whyNotReturned(policy *placement.Policy, has rollout.Revision) (_ hubv1.Cause, blocked bool) {
	state, causes, _ := c.evaluate(policy, nil)
	desired, reported := policy.Plan.Serve(c.Spoke, c.observed()), c.Entry.GetState()
	received := has.Name == desired.Revision && !desired.Withdraw
	var cause hubv1.Cause
	switch {
	case c.cannotWithdraw():
		return c.failures()[0], true
	case state == Failed:
		return causes[0], true
	case c.offline():
		return hubv1.Cause{Message: "it returns once it is connected: " + c.connection().Message}, true
	case reported == linkv1.State_STATE_PAUSED, received && reported == linkv1.State_STATE_FAILED:
		return c.failures()[0], true
	case !received && policy.Object.GetPolicySpec().Suspend:
		return hubv1.Cause{Message: "the policy is suspended; set spec.suspend to false"}, true
	case !received && desired == rollout.Desired{}:
		return hubv1.Cause{Message: "it got the revision before the policy had stages; remove spec.rollout, or edit the template"}, true
	case !received && state == Waiting && len(causes) > 0:
		return causes[0], false
	case !received:
		return hubv1.Cause{Message: awaitingReport}, false
	case c.Entry.GetHash() == 0 && desired.Revision == "":
		return hubv1.Cause{Message: "waiting for the cluster to undo it"}, false
	case len(c.Entry.Causes) > 0:
		cause = c.Entry.Causes[0]
	}
	parts := slices.DeleteFunc([]string{c.awaited(), cause.Message}, func(part string) bool { return part == "" })
	cause.Message = cmp.Or(strings.Join(parts, "; "), awaitingReport)
	return bounded(cause), false
}

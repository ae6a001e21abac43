package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// whyNotGranted says why a policy's namespace may not use a cluster, or returns "".
func whyNotGranted(policy *placement.Policy, spoke *hubv1.Spoke) string {
	switch {
	case policy.IsGranted(spoke):
		return ""
	case len(policy.Grants.IDs) == 0:
		return "no ClusterGrant names the namespace " + policy.Key.Namespace
	default:
		return fmt.Sprintf("none of the namespace's ClusterGrants selects it (%s)", strings.Join(slices.Sorted(maps.Keys(policy.Grants.IDs)), ", "))
	}
}

// whyMoving says what becomes of a copy that is no longer picked, or returns "". policy may be nil.
func whyMoving(policy *placement.Policy, cluster string) string {
	if policy == nil || policy.Object.GetPolicySpec().Suspend || policy.Object.GetDeletionTimestamp() != nil {
		return ""
	}
	switch leaving := policy.LeavingOf(cluster); {
	case leaving == nil:
		return ""
	case leaving.Withdraw:
		return "withdraws it, because its replacement is ready"
	default:
		return "lets it run until its replacement is ready"
	}
}

// whyPlaced names the field that selects a Spoke, or each that fails to.
func whyPlaced(p hubv1.Placement, spoke *hubv1.Spoke) string {
	if slices.Contains(p.ClusterNames, spoke.Name) {
		return "clusterNames lists it"
	}
	var misses []string
	if p.ClusterSelector != nil {
		selector, err := metav1.LabelSelectorAsSelector(p.ClusterSelector)
		switch {
		case err != nil:
			return "clusterSelector is invalid: " + err.Error()
		case selector.Empty():
			return "clusterSelector is {}, which selects every cluster"
		case selector.Matches(labels.Set(spoke.Labels)):
			return "its labels match the clusterSelector " + selector.String()
		}
		misses = unmet(selector, spoke.Labels)
	}
	if len(p.ClusterNames) > 0 {
		misses = append(misses, "clusterNames does not list it")
	}
	if len(p.Contracts) > 0 {
		misses = append(misses, "it provides none of the contracts")
	}
	return strings.Join(misses, "; ")
}

func unmet(selector labels.Selector, has labels.Set) (misses []string) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if r.Matches(has) {
			continue
		}
		actual := "no label " + r.Key()
		if has.Has(r.Key()) {
			actual = r.Key() + "=" + has.Get(r.Key())
		}
		misses = append(misses, fmt.Sprintf("clusterSelector wants %s, and the Spoke has %s", r.String(), actual))
	}
	return misses
}

// revisionOf returns the revision that a cluster gets. If the rollout names none, the
// cluster keeps the stable revision.
func revisionOf(policy *placement.Policy, desired rollout.Desired) string {
	return cmp.Or(desired.Revision, policy.Plan.History.Stable())
}

// whyWaiting says that a change waits for a maintenance window, or returns "".
func whyWaiting(decision placement.Decision, state health.State) string {
	if decision.Window == nil || state == fleet.Unknown {
		return ""
	}
	return "leaves it as it is for now, because " + decision.Window.Message
}

// whyServed says what the hub does for a cluster that a valid policy selects.
func whyServed(policy *placement.Policy, action placement.Action, desired rollout.Desired, state health.State) string {
	switch {
	case policy.Object.GetDeletionTimestamp() != nil:
		return whyLeft(policy, action)
	case policy.Object.GetPolicySpec().Suspend:
		return "sends nothing, because the policy is suspended"
	case action == placement.Withdraw:
		return "withdraws it, because the policy's first revision has failed, or was undone"
	case action == placement.Apply && desired.Revision == policy.Plan.Head:
		return "sends revision " + desired.Revision
	case action == placement.Apply:
		return fmt.Sprintf("sends the earlier revision %s, because %s", revisionOf(policy, desired), whyHeldBack(policy))
	case state == fleet.Unknown:
		return "cannot be worked out with your rights"
	case desired.Revision != "":
		return "sends nothing, because of the problem below"
	default:
		return "sends nothing, because " + whyHeldBack(policy)
	}
}

// whyHeldBack says why a rollout does not call for the spec's revision.
func whyHeldBack(policy *placement.Policy) string {
	plan, cursor := policy.Plan, policy.Plan.Cursor
	switch {
	case cursor == nil || cursor.Revision != plan.Head:
		return "the hub has not begun to roll out revision " + plan.Head
	case cursor.Phase.HasFailed():
		return fmt.Sprintf("the rollout of revision %s is %s; see hubward rollout history", plan.Head, cursor.Phase)
	}
	why := fmt.Sprintf("the rollout of revision %s has not reached this cluster: it is %s at the stage %s", plan.Head, cursor.Phase, cursor.Stage)
	if cursor.Phase == hubv1.RolloutAwaitingApproval {
		why += "; see " + health.ApproveCommand(policy.Object, cursor)
	}
	return why
}

// whyLeft says what the hub does with an object that no policy calls for. policy
// may be nil.
func whyLeft(policy *placement.Policy, action placement.Action) string {
	gone := policy == nil || policy.Object.GetDeletionTimestamp() != nil
	switch {
	case action == placement.Withdraw && gone:
		return "withdraws it, because the policy was deleted"
	case action == placement.Withdraw:
		return "withdraws it, because the policy no longer selects the cluster"
	case policy == nil && action == placement.Keep:
		return "leaves it, because the brake holds the policy's deletion; see hubward status"
	case gone:
		return "leaves it, because it has no Tombstone for it; see hubward prune"
	case policy.Object.GetPolicySpec().Suspend:
		return "leaves it, because the policy is suspended"
	case policy.Plan == nil:
		return "leaves it, because the policy is invalid: " + policy.Fault().Message
	case policy.MissingGrant() != nil:
		return "leaves it, because the namespace has no ClusterGrant"
	case policy.Object.GetPolicyStatus().HeldWithdrawal != nil:
		return "leaves it, because the brake holds the withdrawal; see hubward rollout confirm"
	default:
		return "leaves it until the hub's leader has seen this generation of the policy"
	}
}

// stateNames has the reported states other than Progressing.
var stateNames = map[linkv1.State]string{linkv1.State_STATE_READY: "Ready", linkv1.State_STATE_FAILED: "Failed", linkv1.State_STATE_PAUSED: "Paused"}

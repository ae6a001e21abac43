package health

import (
	"fmt"
	"path"
	"strings"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/text"
)

// MaxConditionBytes bounds a condition's message, and so an event's.
const MaxConditionBytes = 900

func setConditions(obj hubv1.Policy, policy *placement.Policy, clusters []Cluster, fault *hubv1.Cause) {
	status, spec := obj.GetPolicyStatus(), obj.GetPolicySpec()
	n, cursor, summary := status.Clusters, status.Rollout, Summarize(status)
	underWay := spec.Rollout != nil && cursor != nil && cursor.Phase != hubv1.RolloutComplete

	var reason string
	set, message := kube.MarkStalled, summary
	switch {
	case status.HeldWithdrawal != nil:
		reason, message = reasons.WithdrawalHeld, describeHeld(obj)
	case fault != nil && stateOf(fault) == Progressing:
		set, reason, message = kube.MarkReconciling, fault.Reason, fault.Message
	case fault != nil:
		reason, message = fault.Reason, fault.Message
	case cursor != nil && cursor.Phase.HasFailed():
		reason, message = string(cursor.Phase), DescribeFailure(policy, clusters)
	case n.Selected == 0:
		reason, message = reasons.NoClusterSelected, "spec.placement selects no cluster; see: kubectl get spokes --show-labels"
	case n.Failed > 0 && (!underWay || cursor.Phase == hubv1.RolloutPending):
		reason = reasons.ClustersFailed
	case spec.Suspend && (n.Waiting > 0 || underWay):
		reason, message = reasons.Suspended, "the policy is suspended; "+summary
	case underWay:
		reason, message = string(cursor.Phase), DescribeStage(policy)+"; "+summary
		if cursor.Phase != hubv1.RolloutUnanswered {
			set = kube.MarkReconciling
		}
	case n.Progressing > 0:
		set, reason = kube.MarkReconciling, reasons.Progressing
	case n.Waiting > 0:
		set, reason = kube.MarkReconciling, reasons.ClustersWaiting
	case n.Unreachable > 0:
		set, reason = kube.MarkReconciling, reasons.ClustersUnreachable
	default:
		set, reason = kube.MarkReady, reasons.ClustersReady
	}
	set(obj, reason, text.Line(message, MaxConditionBytes))
}

// Summarize says how many clusters are ready and, unless all are, what the first problem is.
func Summarize(status *hubv1.PolicyStatus) string {
	n := status.Clusters
	summary := fmt.Sprintf("%d of %s ready", n.Ready, text.Count(n.Selected, "cluster"))
	if n.Ready < n.Selected && len(status.Problems) > 0 {
		summary += "; " + describe(status.Problems[0])
	}
	return summary
}

func describe(problem hubv1.Problem) string {
	if where := path.Join(problem.Cluster, problem.Node); where != "" {
		return where + ": " + problem.Message
	}
	return problem.Message
}

func describeHeld(obj hubv1.Policy) string {
	held := obj.GetPolicyStatus().HeldWithdrawal
	return fmt.Sprintf("this edit would withdraw the policy from %d of %s; correct spec.placement, or confirm with: kubectl annotate --overwrite %s %s=%d",
		held.Clusters, text.Count(held.Of, "cluster"), kubectlName(obj), hubv1.ConfirmWithdrawalAnnotation, obj.GetGeneration())
}

// DescribeFailure says why a revision has failed, and how far its rollback has got.
// What stops the rollback comes first, since the message may be cut.
func DescribeFailure(policy *placement.Policy, clusters []Cluster) string {
	cursor := policy.Plan.Cursor
	message, cause := fmt.Sprintf("revision %s failed in stage %s", cursor.Revision, cursor.Stage), "; "+describe(*cursor.Failure)
	if cursor.Failure.Reason == reasons.Undone {
		message, cause = fmt.Sprintf("revision %s was undone", cursor.Revision), ""
	}
	switch {
	case cursor.Phase == hubv1.RolloutHalted:
		return message + ", and is halted" + cause
	case cursor.Phase == hubv1.RolloutRolledBack && cursor.StableRevision == "":
		return message + ", and is withdrawn, since there is no good revision to return to" + cause
	case cursor.Phase == hubv1.RolloutRolledBack:
		return message + ", and is rolled back to " + cursor.StableRevision + cause
	case cause != "":
		cause = "; it failed on " + describe(*cursor.Failure)
	}
	return message + ", and " + RollbackOf(policy, clusters).describe(cursor.StableRevision) + cause
}

// DescribeStage says what a rollout that is under way waits for.
func DescribeStage(policy *placement.Policy) string {
	switch cursor := policy.Plan.Cursor; cursor.Phase {
	case hubv1.RolloutAwaitingApproval:
		return fmt.Sprintf("stage %s waits for: hubward rollout approve %s", cursor.Stage, kubectlName(policy.Object))
	case hubv1.RolloutSoaking:
		return fmt.Sprintf("stage %s soaks until %s", cursor.Stage, cursor.Since.Add(policy.Plan.Soak()).UTC().Format(time.RFC3339))
	case hubv1.RolloutAwaitingAnswer, hubv1.RolloutUnanswered:
		return fmt.Sprintf("stage %s waits for one of its clusters, which are all offline or paused", cursor.Stage)
	default:
		return fmt.Sprintf("stage %s is under way", cursor.Stage)
	}
}

// kubectlName returns the arguments that name a policy.
func kubectlName(obj hubv1.Policy) string {
	name := strings.ToLower(kinds.OfPolicy(obj).PolicyName) + "/" + obj.GetName()
	if obj.GetNamespace() != "" {
		name += " -n " + obj.GetNamespace()
	}
	return name
}

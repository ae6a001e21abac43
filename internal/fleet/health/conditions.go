package health

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"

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
	switch stop := cmp.Or(heldByBrake(obj), policy.MissingGrant(), fault); {
	case stop != nil:
		if reason, message = stop.Reason, stop.Message; stateOf(stop) == Progressing {
			set = kube.MarkReconciling
		}
	case cursor != nil && cursor.Phase.HasFailed():
		reason, message = string(cursor.Phase), DescribeFailure(policy, clusters)
	case status.Pick != nil && status.Pick.Problem != nil:
		set, reason, message = byPickProblem(status.Pick.Problem), status.Pick.Problem.Reason, status.Pick.Problem.Message+"; "+summary
	case n.Selected == 0:
		reason, message = reasons.NoClusterSelected, describeNoCluster(obj)
	case n.Failed > 0 && (!underWay || cursor.Since == nil): // A rollout that is pending or frozen has no clock.
		reason = reasons.ClustersFailed
	case spec.Suspend && (n.Waiting+n.Leaving > 0 || underWay):
		reason, message = reasons.Suspended, "the policy is suspended; "+summary
	case slices.ContainsFunc(status.Problems, func(p hubv1.Problem) bool { return p.Reason == reasons.InvalidWindow }):
		reason = reasons.InvalidWindow
	case underWay:
		set, reason, message = byPhase(cursor.Phase), string(cursor.Phase), DescribeStage(policy)+"; "+summary
	default:
		set, reason = byCounts(status)
	}
	if _, lack := NodesWithout(obj); reason == reasons.ClustersReady && lack != "" {
		message += "; " + lack
	}
	set(obj, reason, text.Line(message, MaxConditionBytes))
}

func describeNoCluster(obj hubv1.Policy) string {
	if namespace := obj.GetNamespace(); namespace != "" {
		return "spec.placement selects no cluster that is granted to the namespace; see: hubward status -n " + namespace
	}
	return "spec.placement selects no cluster; see: kubectl get spokes --show-labels"
}

// mark sets a policy's conditions.
type mark = func(obj conditions.Setter, reason, message string)

func byPhase(phase hubv1.RolloutPhase) mark {
	if phase.IsStalled() {
		return kube.MarkStalled
	}
	return kube.MarkReconciling
}

func byPickProblem(problem *hubv1.Cause) mark {
	if problem.Reason == reasons.FailoverHeld || problem.Reason == reasons.RecoveringPicks {
		return kube.MarkReconciling
	}
	return kube.MarkStalled
}

// byCounts returns the condition of a policy that has not failed, and has no rollout under way.
func byCounts(status *hubv1.PolicyStatus) (_ mark, reason string) {
	switch n := status.Clusters; {
	case n.Progressing > 0:
		return kube.MarkReconciling, reasons.Progressing
	case n.Waiting == 0 && n.Leaving > 0 && status.Pick != nil:
		return kube.MarkReconciling, reasons.Moving
	case n.Waiting > 0, n.Leaving > 0:
		return kube.MarkReconciling, reasons.ClustersWaiting
	case n.Unreachable > 0:
		return kube.MarkReconciling, reasons.ClustersUnreachable
	default:
		return kube.MarkReady, reasons.ClustersReady
	}
}

// Summarize says how many clusters are ready and, unless all are, what the first problem is.
func Summarize(status *hubv1.PolicyStatus) string {
	n := status.Clusters
	summary := fmt.Sprintf("%d of %s ready", n.Ready, text.Count(n.Selected, "cluster"))
	if (n.Ready < n.Selected || n.Leaving > 0) && len(status.Problems) > 0 {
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

// heldByBrake says what the brake holds of a policy, or returns nil.
func heldByBrake(obj hubv1.Policy) *hubv1.Cause {
	if held := obj.GetPolicyStatus().HeldWithdrawal; held != nil {
		cause, fix := "this edit", "correct spec.placement"
		if held.ByGrants {
			cause, fix = "the namespace's ClusterGrants", "have them corrected"
		}
		return &hubv1.Cause{Reason: reasons.WithdrawalHeld, Message: fmt.Sprintf(
			"%s would withdraw the policy from %d of %s; %s, or confirm with: kubectl annotate --overwrite %s %s=%s",
			cause, held.Clusters, text.Count(held.Of, "cluster"), fix, kubectlName(obj), hubv1.ConfirmWithdrawalAnnotation, held.ID)}
	}
	if held := obj.GetPolicyStatus().HeldRelabel; held != nil {
		return &hubv1.Cause{Reason: reasons.RelabelHeld, Message: fmt.Sprintf(
			"new labels would withdraw or alter the policy on too many clusters, so it stays as it was on %d; "+
				"correct the labels, or confirm with: hubward rollout confirm --labels; %s", held.Clusters, strings.Join(held.Examples, "; "))}
	}
	return nil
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
		return fmt.Sprintf("stage %s waits for: %s", cursor.Stage, ApproveCommand(policy.Object, cursor))
	case hubv1.RolloutStageEmpty:
		return fmt.Sprintf("the clusterSelector of stage %s matches none of the policy's clusters; correct it or the Spokes' labels, or make the stage optional", cursor.Stage)
	case hubv1.RolloutUnproven:
		return fmt.Sprintf("stage %s has proved nothing, since the revision is in effect on no node of its clusters; "+
			"add a cluster that has such nodes, correct the nodeSelector, or make the stage optional", cursor.Stage)
	case hubv1.RolloutAwaitingWindow:
		return fmt.Sprintf("stage %s waits for the maintenance window of %s", cursor.Stage, text.Count(cursor.OutsideWindow, "cluster"))
	case hubv1.RolloutSoaking:
		if cursor.SoakEndedAt != nil {
			return fmt.Sprintf("stage %s has soaked, and waits to hear from its clusters once more", cursor.Stage)
		}
		return fmt.Sprintf("stage %s soaks until %s", cursor.Stage, cursor.Since.Add(policy.Plan.Soak()).UTC().Format(time.RFC3339))
	case hubv1.RolloutAwaitingAnswer, hubv1.RolloutUnanswered:
		return fmt.Sprintf("stage %s waits for one of its clusters, which are all offline or paused", cursor.Stage)
	default:
		return fmt.Sprintf("stage %s is under way", cursor.Stage)
	}
}

// ApproveCommand returns the command that approves the stage at which a cursor waits, and no other.
func ApproveCommand(policy hubv1.Policy, cursor *hubv1.RolloutStatus) string {
	return fmt.Sprintf("hubward rollout approve %s --revision %s --stage %s", kubectlName(policy), cursor.Revision, cursor.Stage)
}

// kubectlName returns the arguments that name a policy.
func kubectlName(obj hubv1.Policy) string {
	name := strings.ToLower(kinds.OfPolicy(obj).PolicyName) + "/" + obj.GetName()
	if obj.GetNamespace() != "" {
		name += " -n " + obj.GetNamespace()
	}
	return name
}

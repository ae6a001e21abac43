package dashboard

import (
	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/kinds"
)

var notObserved = hubv1.Cause{Reason: reasons.NotObservedYet, Message: "the hub has not seen this version yet"}

// stateByReason has the reasons of Ready for which a policy is neither failed nor
// progressing.
var stateByReason = map[string]health.State{
	reasons.Suspended:                     health.Waiting,
	reasons.ClustersWaiting:               health.Waiting,
	reasons.ClustersUnreachable:           health.Unreachable,
	string(hubv1.RolloutAwaitingApproval): health.Waiting,
	string(hubv1.RolloutAwaitingWindow):   health.Waiting,
	string(hubv1.RolloutAwaitingAnswer):   health.Unreachable,
}

func (c column) view(rows map[string]int, hubStopped bool) policyView {
	s := c.Object.GetPolicyStatus()
	view := policyView{
		ID: fleet.PolicyName(c.Key), Kind: kinds.Named(c.Key.Kind).PolicyName, Delivers: c.Key.Kind, Namespace: c.Key.Namespace, Name: c.Key.Name,
		Cells: string(c.cells(rows)), State: health.Progressing, Reason: notObserved.Reason, Message: notObserved.Message,
		Revision: s.Revision, Suspended: c.Object.GetPolicySpec().Suspend,
		Problems: s.Problems, Nodes: s.Nodes, Replicas: s.Replicas, Rollout: c.rollout(rows),
	}
	if hubStopped {
		view.State, view.Reason, view.Message = fleet.Unknown, reasons.HubNotRunning, "no replica of the hub keeps its status up to date"
		view.Nodes, view.Replicas = nil, nil
		return view
	}
	ready := meta.FindStatusCondition(s.Conditions, fluxmeta.ReadyCondition)
	if ready == nil || ready.ObservedGeneration != c.Object.GetGeneration() {
		return view
	}
	view.Reason, view.Message = ready.Reason, ready.Message
	switch state, special := stateByReason[ready.Reason]; {
	case special:
		view.State = state
	case ready.Status == metav1.ConditionTrue:
		view.State = health.Ready
	case meta.IsStatusConditionTrue(s.Conditions, fluxmeta.StalledCondition):
		view.State = health.Failed
	}
	return view
}

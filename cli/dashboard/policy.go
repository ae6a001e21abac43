package dashboard

import (
	"maps"
	"path"
	"slices"
	"strings"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/pick"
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
		Problems: s.Problems, Nodes: s.Nodes, Replicas: s.Replicas, Rollout: c.rollout(rows), Pick: c.pick(), Sources: c.sources(),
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

// pick returns nil for a policy that has no placement.pick.
func (c column) pick() *pickView {
	spec := c.Pick()
	if spec == nil {
		return nil
	}
	view := &pickView{Count: spec.Count, SpreadBy: spec.SpreadBy}
	if status := c.Picks.Pick; status != nil {
		view.RuledOut = status.RuledOut
		for _, picked := range status.Clusters {
			view.Picked = append(view.Picked, groundsView{picked.Name, picked.Why})
		}
		for _, leaving := range status.Leaving {
			view.Leaving = append(view.Leaving, groundsView{leaving.Name, pick.DescribeLeaving(leaving)})
		}
	}
	return view
}

// sources returns the charts and artifacts of a bundle's newest revision. Each has only the end of
// its address, since the rest may hold a credential.
func (c column) sources() (sources []sourceView) {
	for _, stored := range c.Revisions {
		if c.Plan == nil || stored.Name != c.Plan.Head {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(stored.Pins)) {
			address, _, _ := strings.Cut(id, " ")
			address, _, _ = strings.Cut(address, "?")
			sources = append(sources, sourceView{Name: path.Base(address), Digest: stored.Pins[id].Digest})
		}
	}
	return sources
}

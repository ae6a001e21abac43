package dashboard

import (
	"fmt"
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// detail returns the places of one cluster, which is one row of the grid. The page asks
// for it on demand, because the causes of a whole fleet would be too much to stream.
func (s *snapshot) detail(cluster string) detailView {
	view := detailView{Cluster: cluster, Places: []placeView{}, Leftovers: s.model.Leftovers(cluster), Picks: map[string]string{}}
	spoke := s.model.Catalog.Spoke(cluster)
	if spoke == nil {
		return view
	}
	view.Capacity, view.Cordoned, view.Drained = spoke.Status.Capacity, spoke.Spec.Unschedulable, spoke.Spec.Drain
	view.Maintenance = s.maintenanceOf(spoke)
	for _, c := range s.columns {
		for _, p := range c.places {
			if p.Spoke != nil && p.Spoke.Name == cluster {
				view.Places = append(view.Places, s.viewPlace(c, p, c.explain(s.model, p)))
			}
		}
		for _, p := range c.leaving {
			if p.Cluster == cluster {
				view.Places = append(view.Places, s.viewPlace(c, p.Place, p.why))
			}
		}
		if c.Pick() != nil && c.Plan != nil && c.Matches(s.model.Catalog.ViewOf(c.Policy, spoke)) {
			view.Picks[fleet.PolicyName(c.Key)] = s.model.ExplainPick(c.Policy, cluster)
		}
	}
	// A cell shows its worst place, and the page explains it with the first in this list.
	slices.SortStableFunc(view.Places, func(a, b placeView) int { return severityOf(b.State) - severityOf(a.State) })
	return view
}

// explain says why a place has its state, or returns "" if the state or its causes say enough.
func (c column) explain(m *fleet.Model, p fleet.Place) string {
	failed := c.failedRollout()
	switch {
	case len(p.Causes) > 0:
		return ""
	case p.State == stable:
		return fmt.Sprintf("The cluster is ready on the last good revision, %s. Revision %s has failed, or was undone.", failed.StableRevision, failed.Revision)
	case p.State == health.Failed && c.isOnStable(m, p):
		return fmt.Sprintf("Revision %s failed here. The cluster is ready again on the last good revision, %s.", failed.Revision, failed.StableRevision)
	case p.State == health.Failed && failed != nil:
		return fmt.Sprintf("Revision %s failed here.", failed.Revision)
	case p.State != health.Waiting:
		return ""
	case c.Object.GetPolicySpec().Suspend:
		return "The policy is suspended."
	case failed != nil:
		return "The policy's newest revision has failed, or was undone."
	default:
		return c.explainStage(p.Cluster)
	}
}

// explainStage says what a cluster waits for in a rollout that is under way.
func (c column) explainStage(cluster string) string {
	stages := c.stages()
	i := slices.IndexFunc(stages, func(s rollout.Members) bool {
		return slices.ContainsFunc(s.Spokes, func(spoke *hubv1.Spoke) bool { return spoke.Name == cluster })
	})
	if i < 0 {
		return ""
	}
	if cursor := c.cursor(); cursor.Phase == hubv1.RolloutAwaitingApproval && cursor.Stage == stages[i].Name {
		return fmt.Sprintf("Its stage, %s, waits for an approval.", stages[i].Name)
	}
	return fmt.Sprintf("The rollout has not reached its stage, %s.", stages[i].Name)
}

func (s *snapshot) viewPlace(c column, p fleet.Place, why string) placeView {
	view := placeView{Policy: fleet.PolicyName(c.Key), Namespace: p.Key.Namespace, State: p.State, Inferred: p.Inferred, Causes: p.Causes}
	if p.Entry.PackedObjectStatus != nil {
		view.Object = p.Key.Name
	}
	if p.State == fleet.Unknown {
		return view
	}
	view.Why, view.Contents = why, s.model.Contents(p.Cluster, p.Key)
	if !p.Current && !c.isOnStable(s.model, p) {
		return view
	}
	for _, n := range p.Entry.GetNodes() {
		view.Nodes = append(view.Nodes, spokev1.NodeCount{
			Runtime: n.GetRuntime(), Total: n.GetReady() + n.GetProgressing() + n.GetFailed() + n.GetUnsupported(),
			Ready: n.GetReady(), Progressing: n.GetProgressing(), Failed: n.GetFailed(), Unsupported: n.GetUnsupported(), Outranked: n.GetOutranked(),
		})
	}
	if replicas := p.Entry.GetReplicas(); replicas != nil {
		view.Replicas = &hubv1.ReplicaCount{Desired: replicas.GetDesired(), Ready: replicas.GetReady()}
	}
	return view
}

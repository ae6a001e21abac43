package dashboard

import (
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/wire"
)

// detail returns what lies behind one row of the grid. The page asks for it
// when it is wanted, since all causes of a large fleet would be too much.
func (s *snapshot) detail(cluster string) detailView {
	view := detailView{Cluster: cluster, Places: []placeView{}}
	for _, c := range s.columns {
		for _, p := range c.places {
			if p.spoke != nil && p.spoke.Name == cluster {
				view.Places = append(view.Places, p.view(c.id()))
			}
		}
	}
	// A cell is the worst of its places, so the page explains it by the first.
	slices.SortStableFunc(view.Places, func(a, b placeView) int { return gravity(b.State) - gravity(a.State) })
	if report, ok := s.reports[cluster]; ok {
		for _, problem := range report.Problems {
			problem.Causes = slices.DeleteFunc(slices.Clone(problem.Causes), func(c hubv1.Cause) bool {
				return c.Reason != wire.ReasonOrphaned && c.Reason != wire.ReasonWithdrawalBlocked
			})
			if len(problem.Causes) > 0 {
				view.Leftovers = append(view.Leftovers, problem)
			}
		}
	}
	return view
}

func (p place) view(policy string) placeView {
	view := placeView{Policy: policy, Namespace: p.namespace, State: p.State, Inferred: p.inferred, Causes: p.Causes}
	if !p.Current || p.State == unknown {
		return view
	}
	for _, n := range p.entry.GetNodes() {
		view.Nodes = append(view.Nodes, spokev1.NodeCount{
			Runtime: n.GetRuntime(), Total: n.GetReady() + n.GetProgressing() + n.GetFailed() + n.GetUnsupported(),
			Ready: n.GetReady(), Progressing: n.GetProgressing(), Failed: n.GetFailed(), Unsupported: n.GetUnsupported(),
		})
	}
	if replicas := p.entry.GetReplicas(); replicas != nil {
		view.Replicas = &hubv1.ReplicaCount{Desired: replicas.GetDesired(), Ready: replicas.GetReady()}
	}
	return view
}

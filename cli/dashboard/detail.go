package dashboard

import (
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
)

// detail returns the places of one cluster, which is one row of the grid. The page asks
// for it on demand, because the causes of a whole fleet would be too much to stream.
func (s *snapshot) detail(cluster string) detailView {
	view := detailView{Cluster: cluster, Places: []placeView{}, Leftovers: s.model.Leftovers(cluster)}
	for _, c := range s.columns {
		for _, p := range c.places {
			if p.Spoke != nil && p.Spoke.Name == cluster {
				place := viewPlace(p, fleet.PolicyName(c.Key))
				if p.State != fleet.Unknown {
					place.Contents = s.model.Contents(cluster, p.Key)
				}
				view.Places = append(view.Places, place)
			}
		}
	}
	// A cell shows its worst place, and the page explains it with the first in this list.
	slices.SortStableFunc(view.Places, func(a, b placeView) int { return severityOf(b.State) - severityOf(a.State) })
	return view
}

func viewPlace(p fleet.Place, policy string) placeView {
	view := placeView{Policy: policy, Namespace: p.Key.Namespace, State: p.State, Inferred: p.Inferred, Causes: p.Causes}
	if !p.Current || p.State == fleet.Unknown {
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

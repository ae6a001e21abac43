package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

// Pick returns the policy's placement.pick, or nil.
func (p *Policy) Pick() *hubv1.Pick { return p.Object.GetPolicySpec().Placement.Pick }

// WithPicks returns the policy as it will be once these picks are recorded.
func (p *Policy) WithPicks(picks hubv1.Picks) *Policy {
	next := *p
	next.setPicks(picks)
	return &next
}

func (p *Policy) setPicks(picks hubv1.Picks) {
	if p.Pick() == nil {
		return
	}
	p.Picks, p.picked, p.released = picks, sets.New(picks.Picked...), sets.New[string]()
	for _, leaving := range p.Leaving() {
		if leaving.Withdraw {
			p.released.Insert(leaving.Name)
		}
	}
}

// Leaving returns the clusters that are no longer picked, and still have a copy.
func (p *Policy) Leaving() []hubv1.LeavingCluster {
	if p.Picks.Pick == nil {
		return nil
	}
	return p.Picks.Pick.Leaving
}

// LeavingOf returns the item of Leaving for a cluster, or nil.
func (p *Policy) LeavingOf(cluster string) *hubv1.LeavingCluster {
	if i := slices.IndexFunc(p.Leaving(), func(l hubv1.LeavingCluster) bool { return l.Name == cluster }); i >= 0 {
		return &p.Leaving()[i]
	}
	return nil
}

// awaitsRelease reports whether a cluster that is not picked must keep any copy that it has. The
// leader releases one only after it has seen the replacement ready. A cluster that the
// namespace may no longer use does not wait for that.
func (p *Policy) awaitsRelease(spoke *hubv1.Spoke) bool {
	return p.Pick() != nil && p.IsGranted(spoke) && !p.released.Has(spoke.Name)
}

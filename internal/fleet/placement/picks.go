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
	p.Picks, p.picked, p.released = picks, sets.New(picks.Picked...), map[string]bool{}
	for _, leaving := range p.Leaving() {
		p.released[leaving.Name] = leaving.Withdraw
	}
}

// HasLostPicks reports whether the policy may have run on clusters that its status does not name, as after a restore.
func (p *Policy) HasLostPicks() bool {
	if status := p.Picks.Pick; status != nil {
		return status.Recovering
	}
	return p.Pick() != nil && len(p.Revisions) > 0
}

// mayRunOn is Selects, unless the policy has lost its picks. Any cluster that it could pick may then have a copy.
func (p *Policy) mayRunOn(spoke *hubv1.Spoke) bool {
	if p.HasLostPicks() {
		return p.Matches(spoke)
	}
	return p.Selects(spoke)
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

// awaitsRelease reports whether a cluster that is not picked must keep any copy that it has, until
// the leader has seen its replacement ready.
func (p *Policy) awaitsRelease(spoke *hubv1.Spoke) bool {
	return p.Pick() != nil && !p.released[spoke.Name]
}

// stillServes reports whether a leaving cluster goes on getting changes. Its copy may be the only one
// that works, and so needs rollbacks and renewed certificates. One that is no longer selected does not.
func (p *Policy) stillServes(spoke *hubv1.Spoke) bool {
	released, leaving := p.released[spoke.Name]
	return leaving && !released && p.Matches(spoke)
}

// WithoutReleases returns the policy with its picks as they are, but with no withdrawal.
func (p *Policy) WithoutReleases() *Policy {
	picks := *p.Picks.DeepCopy()
	for i := range p.Leaving() {
		picks.Pick.Leaving[i].Withdraw = false
	}
	return p.WithPicks(picks)
}

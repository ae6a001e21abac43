package tuning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/nodes"
)

// maxOutranked is the most that the API takes in status.outranked.
const maxOutranked = 10

// planner builds the plans of one reconcile.
type planner struct {
	tunings []*spokev1.Tuning
	pool    *pool
	rules   rules

	plans []nodes.Plan

	// outranked counts each Tuning's lost nodes by winner; the keys' Nodes are 0.
	outranked []map[spokev1.Outranked]int32

	// shares are worked out once for all nodes that are alike.
	shares map[shareKey]map[int]nodes.Share
}

// shareKey is everything that a node's shares depend on.
type shareKey struct {
	selectedBy, outranked, why string
}

func newPlanner(tunings []*spokev1.Tuning) *planner {
	p := &planner{tunings: tunings, pool: newPool(tunings), rules: newRules(tunings), shares: map[shareKey]map[int]nodes.Share{}}
	for i := range tunings {
		p.plans = append(p.plans, nodes.Plan{Shares: map[string]nodes.Share{}, Fault: p.pool.faults[i]})
		p.outranked = append(p.outranked, map[spokev1.Outranked]int32{})
	}
	return p
}

func (p *planner) planNode(s *selection) {
	c := p.rules.choose(s)
	key := shareKey{selectedBy: fmt.Sprint(s.tunings), outranked: fmt.Sprint(c.profiles), why: c.why}
	if p.shares[key] == nil {
		p.shares[key] = p.share(s.tunings, c)
	}
	for i, share := range p.shares[key] {
		p.plans[i].Shares[s.node.Name] = share
	}
	for _, i := range c.outranked {
		p.outranked[i][spokev1.Outranked{Tuning: p.tunings[c.winner.tuning].Name, Profile: c.winner.Profile}]++
	}
}

// share returns what each Tuning asks of a node, if the node concerns it.
func (p *planner) share(selectedBy []int, c choice) map[int]nodes.Share {
	shares := mergeSysctls(p.tunings, selectedBy)
	if c.winner == nil {
		return shares
	}
	profile := p.pool.reach(c.winner.Profile)

	for _, i := range c.outranked {
		share := shares[i]
		share.Outranked = c.profiles[i] != c.winner.Profile && !profile.defines(c.profiles[i])
		if profile.conflict != nil {
			// The node's current profile may be this Tuning's, so the node keeps its entry. That also holds
			// back the Tuning's sysctls, so they must be reported as failed.
			share = nodes.Share{Keep: true}
			if len(p.tunings[i].Spec.Sysctls) > 0 {
				share.Fault = profile.conflict
			}
		}
		shares[i] = share
	}

	// A Tuning that only provides a definition gets an entry too, so that its status and its rollout show
	// what an edit of the definition breaks.
	choices := map[int]*spokev1.ProfileChoice{}
	for i, provided := range profile.byTuning {
		why := fmt.Sprintf("Tuning %s chose the profile, and this Tuning defines %s", p.tunings[c.winner.tuning].Name, names(provided))
		choices[i] = &spokev1.ProfileChoice{Name: c.winner.Profile, Why: why, Definitions: provided}
	}
	choices[c.winner.tuning] = &spokev1.ProfileChoice{Name: c.winner.Profile, Why: c.why, Definitions: profile.definitions}
	for i, choice := range choices {
		share := shares[i]
		if share.Entry == nil {
			share.Entry = &spokev1.NodeEntry{}
		}
		share.Entry.Profile = choice
		if profile.conflict != nil {
			share = nodes.Share{Keep: true, Fault: profile.conflict}
		}
		shares[i] = share
	}
	return shares
}

func (p *planner) finish() []nodes.Plan {
	for i, counts := range p.outranked {
		var list []spokev1.Outranked
		for winner, count := range counts {
			winner.Nodes = count
			list = append(list, winner)
		}
		slices.SortFunc(list, func(a, b spokev1.Outranked) int {
			return cmp.Or(cmp.Compare(b.Nodes, a.Nodes), cmp.Compare(a.Tuning, b.Tuning), cmp.Compare(a.Profile, b.Profile))
		})
		p.plans[i].Describe = func(object spokev1.NodeConfig) {
			object.(*spokev1.Tuning).Status.Outranked = list[:min(len(list), maxOutranked)]
		}
	}
	return p.plans
}

func names(profiles []spokev1.Profile) string {
	list := make([]string, len(profiles))
	for i, profile := range profiles {
		list[i] = string(profile.Name)
	}
	return strings.Join(list, ", ")
}

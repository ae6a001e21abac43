package tuning

import (
	"cmp"
	"fmt"
	"slices"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// rule is an item of a Tuning's recommend.
type rule struct {
	spokev1.Recommend
	tuning     int
	title      string
	conditions conditions
}

// rules are those of all Tunings, in the Node Tuning Operator's order: by priority, then by the Tuning's
// name, then as written.
type rules []*rule

// choice is what the rules make of one node.
type choice struct {
	// winner is nil if no rule matches.
	winner *rule
	why    string

	// outranked are the other Tunings that have a matching rule.
	outranked []int

	// profiles has the profile of each Tuning's best matching rule.
	profiles map[int]spokev1.ProfileName
}

func newRules(tunings []*spokev1.Tuning) rules {
	var rs rules
	for i, tuning := range tunings {
		for n, recommend := range tuning.Spec.Recommend {
			rs = append(rs, &rule{
				Recommend:  recommend,
				tuning:     i,
				title:      fmt.Sprintf("recommend[%d] of Tuning %s, with priority %d,", n, tuning.Name, recommend.Priority),
				conditions: newConditions(recommend.Match),
			})
		}
	}
	slices.SortStableFunc(rs, func(a, b *rule) int { return cmp.Compare(a.Priority, b.Priority) })
	return rs
}

func (rs rules) choose(s *selection) choice {
	c := choice{profiles: map[int]spokev1.ProfileName{}}
	for _, r := range rs {
		if _, selects := slices.BinarySearch(s.tunings, r.tuning); !selects || c.profiles[r.tuning] != "" || !r.conditions.hold(s.node) {
			continue
		}
		c.profiles[r.tuning] = r.Profile
		if c.winner == nil {
			c.winner, c.why = r, r.title+" matches "+r.conditions.explain(s.node)
		} else {
			c.outranked = append(c.outranked, r.tuning)
		}
	}
	return c
}

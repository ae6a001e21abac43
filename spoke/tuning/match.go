package tuning

import (
	"fmt"
	"slices"
	"strings"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/nodes"
)

// maxAlternatives is how many ways to match an explanation names.
const maxAlternatives = 3

// conditions hold if there are none, or if any one does.
type conditions []condition

// condition holds if its label matches and its nested conditions hold.
type condition struct {
	spokev1.LabelMatch
	nested conditions
}

func newConditions(matches []spokev1.Match) conditions {
	return convert(matches, func(m spokev1.Match) condition {
		return condition{m.LabelMatch, convert(m.Match, func(m spokev1.SecondMatch) condition {
			return condition{m.LabelMatch, convert(m.Match, func(m spokev1.ThirdMatch) condition {
				return condition{m.LabelMatch, convert(m.Match, func(m spokev1.LabelMatch) condition {
					return condition{LabelMatch: m}
				})}
			})}
		})}
	})
}

func convert[M any](matches []M, one func(M) condition) conditions {
	cs := make(conditions, len(matches))
	for i, m := range matches {
		cs[i] = one(m)
	}
	return cs
}

func (cs conditions) hold(node *nodes.Node) bool {
	return len(cs) == 0 || slices.ContainsFunc(cs, func(c condition) bool { return matches(node, c.LabelMatch) && c.nested.hold(node) })
}

// explain says why conditions that hold do so. It ignores the actual pods, so that the text does not
// change as they come and go. Unless the node's labels suffice, it lists every way in which pods could
// match.
func (cs conditions) explain(node *nodes.Node) string {
	if len(cs) == 0 {
		return "every node that the Tuning selects"
	}
	ways := cs.ways(node, false)
	if len(ways) > 0 {
		return ways[0]
	}
	ways = cs.ways(node, true)
	if more := len(ways) - maxAlternatives; more > 0 {
		ways = append(ways[:maxAlternatives], fmt.Sprintf("%d more", more))
	}
	return strings.Join(ways, ", or ")
}

// ways describes each path through the conditions that the node's labels allow,
// supposing that every condition on pods holds, or that none does.
func (cs conditions) ways(node *nodes.Node, podsMatch bool) []string {
	var ways []string
	for _, c := range cs {
		text, holds := "node label "+c.Label, matches(node, c.LabelMatch)
		if c.Type == spokev1.MatchPod {
			text, holds = "a pod with label "+c.Label, podsMatch
		}
		if !holds {
			continue
		}
		if c.Value != nil {
			text += "=" + *c.Value
		}
		if len(c.nested) == 0 {
			ways = append(ways, text)
		}
		for _, rest := range c.nested.ways(node, podsMatch) {
			ways = append(ways, text+" and "+rest)
		}
	}
	return ways
}

func matches(node *nodes.Node, m spokev1.LabelMatch) bool {
	if m.Type == spokev1.MatchPod {
		values := node.PodLabel(m.Label)
		return len(values) > 0 && (m.Value == nil || slices.Contains(values, *m.Value))
	}
	value, found := node.Labels[m.Label]
	return found && (m.Value == nil || value == *m.Value)
}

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

func (cs conditions) collectPodLabels(into map[string]bool) {
	for _, c := range cs {
		if c.Type == spokev1.MatchPod {
			into[c.Label] = true
		}
		c.nested.collectPodLabels(into)
	}
}

func (cs conditions) hold(l labels) bool {
	return len(cs) == 0 || slices.ContainsFunc(cs, func(c condition) bool { return l.match(c.LabelMatch) && c.nested.hold(l) })
}

// explain says how conditions that hold do so. It does not look at the pods, so
// that their coming and going cannot change it: unless the node's own labels
// suffice, it names each way in which pods could make the conditions hold.
func (cs conditions) explain(l labels) string {
	if len(cs) == 0 {
		return "every node that the Tuning selects"
	}
	ways := cs.ways(l, false)
	if len(ways) > 0 {
		return ways[0]
	}
	ways = cs.ways(l, true)
	if more := len(ways) - maxAlternatives; more > 0 {
		ways = append(ways[:maxAlternatives], fmt.Sprintf("%d more", more))
	}
	return strings.Join(ways, ", or ")
}

// ways describes each path through the conditions that the node's labels allow,
// supposing that every condition on pods holds, or that none does.
func (cs conditions) ways(l labels, podsMatch bool) []string {
	var ways []string
	for _, c := range cs {
		text, holds := "node label "+c.Label, l.match(c.LabelMatch)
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
		for _, rest := range c.nested.ways(l, podsMatch) {
			ways = append(ways, text+" and "+rest)
		}
	}
	return ways
}

// labels are those of a node, and those of its pods that some rule looks for.
type labels struct {
	node map[string]string
	pods map[string][]string
}

func newLabels(node *nodes.Node, podLabels map[string]bool) labels {
	l := labels{node: node.Labels, pods: map[string][]string{}}
	if len(podLabels) == 0 {
		return l
	}
	for _, pod := range node.Pods {
		for key, value := range pod.Labels {
			if podLabels[key] {
				l.pods[key] = append(l.pods[key], value)
			}
		}
	}
	return l
}

func (l labels) match(m spokev1.LabelMatch) bool {
	if m.Type == spokev1.MatchPod {
		values, found := l.pods[m.Label]
		return found && (m.Value == nil || slices.Contains(values, *m.Value))
	}
	value, found := l.node[m.Label]
	return found && (m.Value == nil || value == *m.Value)
}

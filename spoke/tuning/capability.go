// Package tuning decides what each node gets from a cluster's Tunings: their
// sysctls, merged key by key, and the one profile whose rule wins there.
package tuning

import (
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/nodes"
)

// Capability plans Tunings.
type Capability struct{}

// Kind implements nodes.Capability.
func (Capability) Kind() string { return spokev1.TuningKind }

// Plan implements nodes.Capability.
func (Capability) Plan(objects []nodes.Selection) []nodes.Plan {
	tunings := make([]*spokev1.Tuning, len(objects))
	selected := map[string]*selection{}
	for i, object := range objects {
		tunings[i] = object.Object.(*spokev1.Tuning)
		for _, node := range object.Nodes {
			if selected[node.Name] == nil {
				selected[node.Name] = &selection{node: node}
			}
			selected[node.Name].tunings = append(selected[node.Name].tunings, i)
		}
	}

	p := newPlanner(tunings)
	for _, s := range selected {
		p.planNode(s)
	}
	return p.finish()
}

// selection is a node and the Tunings that select it. Throughout the package a
// Tuning is its index in Plan's argument, so a lower one comes first by name.
type selection struct {
	node    *nodes.Node
	tunings []int
}

// Package registry turns RegistryConfigs into entries for nodes. It decides which config gets each
// registry on each node.
package registry

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/nodes"
)

var knownRuntimes = []string{spokev1.RuntimeContainerd, spokev1.RuntimeCRIO, spokev1.RuntimeDocker}

// Capability implements nodes.Capability.
type Capability struct{}

// Kind returns RegistryConfig.
func (Capability) Kind() string { return spokev1.RegistryConfigKind }

// nodeRegistry is one registry on one node.
type nodeRegistry struct {
	node, registry string
}

// Plan gives each registry on a node to the first config by name. Names, unlike
// ages, give the same winner on every cluster and after a restore.
func (Capability) Plan(objects []nodes.Selection) []nodes.Plan {
	winners := map[nodeRegistry]string{}
	plans := make([]nodes.Plan, len(objects))
	for i, selection := range objects {
		config := selection.Object.(*spokev1.RegistryConfig)
		whole := &spokev1.NodeEntry{Registries: config.Spec.Registries}
		plans[i].Shares = make(map[string]nodes.Share, len(selection.Nodes))
		for _, node := range selection.Nodes {
			plans[i].Shares[node.Name] = share(config.Name, whole, node, winners)
		}
	}
	return plans
}

// share gives a config those of its registries that no earlier config has on the node.
func share(config string, whole *spokev1.NodeEntry, node *nodes.Node, winners map[nodeRegistry]string) nodes.Share {
	if !slices.Contains(knownRuntimes, node.Info.Runtime) {
		return nodes.Share{Fault: &nodes.Fault{
			State:   spokev1.StateUnsupported,
			Reason:  reasons.UnknownRuntime,
			Message: fmt.Sprintf("the container runtime %q is none of %s", node.Info.Runtime, strings.Join(knownRuntimes, ", ")),
		}}
	}

	var conflict *nodes.Fault
	for _, registry := range whole.Registries {
		key := nodeRegistry{node.Name, registry.Name}
		if winner, taken := winners[key]; !taken {
			winners[key] = config
		} else if conflict == nil {
			conflict = nodes.Failed(reasons.Conflict,
				"the RegistryConfig %s also names %s, and wins as the first by name; remove the registry from one of them", winner, registry.Name)
		}
	}
	if conflict == nil {
		return nodes.Share{Entry: whole}
	}
	won := slices.DeleteFunc(slices.Clone(whole.Registries), func(r spokev1.Registry) bool {
		return winners[nodeRegistry{node.Name, r.Name}] != config
	})
	if len(won) == 0 {
		return nodes.Share{Fault: conflict}
	}
	return nodes.Share{Entry: &spokev1.NodeEntry{Registries: won}, Fault: conflict}
}

package join

import (
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
)

const bindingsPath = "access.bindings"

// grant is one --access-group. Without a role, it takes the group's roles away.
type grant struct{ group, role string }

func parseGrants(flags []string) (grants []grant, _ error) {
	for _, given := range flags {
		// A group from a directory may have equals signs of its own.
		i := strings.LastIndex(given, "=")
		if i < 0 || strings.TrimSpace(given[:i]) == "" {
			return nil, fmt.Errorf("--access-group %q must be a group of the hub and a ClusterRole, as in platform=view", given)
		}
		grants = append(grants, grant{group: strings.TrimSpace(given[:i]), role: strings.TrimSpace(given[i+1:])})
	}
	return grants, nil
}

// withGrants sets the cluster-wide roles of the groups that the flags name. Helm replaces a list as a
// whole, so this repeats every other binding: those of v if it has the list, or else the installed ones.
func (v chartValues) withGrants(flags []string, installed chartValues) (chartValues, error) {
	grants, err := parseGrants(flags)
	if len(grants) == 0 {
		return v, err
	}
	found, err := common.Values(v).PathValue(bindingsPath)
	if err != nil {
		found, _ = common.Values(installed).PathValue(bindingsPath)
	}
	earlier, _ := found.([]any)

	bindings := []any{} // Helm checks only JSON's own types against the chart's schema.
	for _, item := range earlier {
		binding, _ := item.(map[string]any)
		namespace, _ := binding["namespace"].(string)
		if namespace != "" || !slices.ContainsFunc(grants, func(g grant) bool { return g.group == binding["group"] }) {
			bindings = append(bindings, item)
		}
	}
	for _, g := range grants {
		if g.role != "" {
			bindings = append(bindings, map[string]any{"group": g.group, "clusterRole": g.role})
		}
	}
	return v.with(bindingsPath, bindings), nil
}

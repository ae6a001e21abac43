package status

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/kinds"
)

// narrow keeps what concerns the selected clusters. A problem of a policy as a whole concerns all of its clusters.
func (o *overview) narrow(m *fleet.Model, selector *command.ClusterSelector) {
	o.Selector = selector.String()
	o.Spokes = slices.DeleteFunc(o.Spokes, func(s spokeRow) bool { return !selector.Matches(s.Labels) })
	chosen, elsewhere := sets.New[string](), sets.New[string]()
	for _, spoke := range o.Spokes {
		chosen.Insert(spoke.Name)
	}
	for _, policy := range m.Policies {
		if !isOnAny(m, policy, chosen) {
			elsewhere.Insert(fleet.PolicyName(kinds.OfPolicy(policy).Key(policy)))
		}
	}
	o.Versions = spread(o.Spokes)
	o.Policies = slices.DeleteFunc(o.Policies, func(p policyRow) bool { return elsewhere.Has(p.Name) })
	o.Offers = slices.DeleteFunc(o.Offers, func(offer offerRow) bool { return !chosen.Has(offer.Provider) })
	o.Contracts = slices.DeleteFunc(o.Contracts, func(c contractRow) bool { return !chosen.HasAny(c.Buyer, c.Provider) })
	o.Problems = slices.DeleteFunc(o.Problems, func(p problem) bool {
		return !chosen.Has(p.Cluster) && (p.Cluster != "" || elsewhere.Has(p.With))
	})
}

// isOnAny reports whether a policy is placed on one of some clusters, or one still has its object.
func isOnAny(m *fleet.Model, policy hubv1.Policy, clusters sets.Set[string]) bool {
	key, spec, status := kinds.OfPolicy(policy).Key(policy), policy.GetPolicySpec().Placement, policy.GetPolicyStatus()
	selection, err := render.Select(spec.ClusterSelector, spec.ClusterNames)
	if err != nil {
		return true // It may be meant for any cluster.
	}
	for name := range clusters {
		if m.Observed(name, key).Exists || selection.Has(m.Catalog.Spoke(name)) && (spec.Pick == nil || slices.Contains(status.Picked, name)) {
			return true
		}
	}
	compiled := m.Catalog.Policy(key)
	return slices.ContainsFunc(status.Problems, func(p hubv1.Problem) bool { return clusters.Has(p.Cluster) }) ||
		compiled != nil && slices.ContainsFunc(m.Catalog.Targets(compiled), func(t placement.Target) bool { return clusters.Has(t.Cluster) })
}

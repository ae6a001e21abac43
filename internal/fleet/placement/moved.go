package placement

import (
	"slices"
	"strings"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

// livesElsewhere reports whether the policy of an object that a spoke is losing still
// has a place. The caller holds mu.
func (c *Catalog) livesElsewhere(key kinds.Key, spoke string) bool {
	contract := c.byProvider[spoke][key.Namespace]
	if contract == nil {
		return c.hasPlace(c.policies[key])
	}
	// The key does not say which namespace's policy the object came from.
	for other, policy := range c.policies {
		mayOwn := other.Kind == key.Kind && other.Name == key.Name &&
			(policy.namesContract(contract) || slices.Contains(contract.Spec.FunctionNamespaces, other.Namespace))
		if mayOwn && c.hasPlace(policy) {
			return true
		}
	}
	return false
}

// hasPlace reports whether a policy, which may be nil, selects any cluster or may use any contract.
func (c *Catalog) hasPlace(policy *Policy) bool {
	if policy == nil || policy.Object.GetDeletionTimestamp() != nil {
		return false
	}
	if policy.Object.GetPolicySpec().Suspend || policy.invalid != nil || policy.MissingGrant() != nil {
		return true // Clusters keep what they have, whatever it selects.
	}
	return slices.ContainsFunc(c.spokes, func(spoke *hubv1.Spoke) bool { return policy.Matches(c.viewOf(policy, spoke)) }) ||
		slices.ContainsFunc(policy.Object.GetPolicySpec().Placement.Contracts, func(name string) bool {
			// A Solver that has no contract now may buy the next.
			contract := c.contracts[name]
			return strings.Contains(name, "/") ||
				(contract != nil && !contract.Status.Phase.IsFinal() && slices.Contains(contract.Spec.FunctionNamespaces, policy.Key.Namespace))
		})
}

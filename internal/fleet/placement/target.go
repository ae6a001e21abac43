package placement

import (
	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

// Target is one place in which a policy's object belongs.
type Target struct {
	// Cluster is the Spoke's name. It is empty for an unknown contract.
	Cluster string

	// Spoke may be nil if Fault is not.
	Spoke *hubv1.Spoke

	// Key is the object's key there.
	Key kinds.Key

	// Fault says why the object cannot go there.
	Fault *hubv1.Cause
}

// Targets returns the spokes that a policy selects, by name, and then its
// contracts.
func (c *Catalog) Targets(policy *Policy) []Target {
	c.mu.RLock()
	defer c.mu.RUnlock()
	targets := make([]Target, 0, len(c.spokes))
	for _, spoke := range c.spokes {
		if policy.Selects(spoke) {
			targets = append(targets, Target{Cluster: spoke.Name, Spoke: spoke, Key: policy.Key})
		}
	}
	for _, contract := range policy.Object.GetPolicySpec().Placement.Contracts {
		targets = append(targets, c.boughtTarget(policy, contract))
	}
	return targets
}

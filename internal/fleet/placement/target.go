package placement

import (
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/window"
	"github.com/hubward/hubward/internal/kinds"
)

// Target is one place in which a policy's object belongs.
type Target struct {
	// Cluster is the Spoke's name. It is empty for an unknown contract.
	Cluster string

	// Spoke has the labels that the policy goes by. It may be nil if Fault is not.
	Spoke *hubv1.Spoke

	// Key is the object's key there.
	Key kinds.Key

	// Fault says why the object cannot go there.
	Fault *hubv1.Cause

	// Calendar has the maintenance windows that the policy must respect there, and Window
	// is their state now.
	Calendar window.Calendar
	Window   window.State

	// joining is true if the cluster is new, and found the policy there. returning is true if the
	// policy has just come back after its deletion. Both are set only while Window is closed.
	joining, returning bool

	// exemptUntil is when the first of those two ends, if either is set.
	exemptUntil time.Time
}

// NextChange returns when the target will be different although nothing was edited, or the zero time.
func (t Target) NextChange() time.Time {
	if !t.exemptUntil.IsZero() && (t.Window.Until.IsZero() || t.exemptUntil.Before(t.Window.Until)) {
		return t.exemptUntil
	}
	return t.Window.Until
}

// Targets returns the spokes that a policy selects, by name, and then its
// contracts.
func (c *Catalog) Targets(policy *Policy) []Target {
	c.mu.RLock()
	defer c.mu.RUnlock()
	room := len(c.spokes)
	if policy.Pick() != nil {
		room = len(policy.picked)
	}
	targets := make([]Target, 0, room)
	for _, spoke := range c.spokes {
		if spoke = c.viewOf(policy, spoke); policy.Selects(spoke) {
			targets = append(targets, c.target(policy, policy.Key, spoke))
		}
	}
	return append(targets, c.boughtTargets(policy)...)
}

// TargetOn returns the place that a policy's own object would have on a spoke.
func (c *Catalog) TargetOn(policy *Policy, spoke *hubv1.Spoke) Target {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.target(policy, policy.Key, c.viewOf(policy, spoke))
}

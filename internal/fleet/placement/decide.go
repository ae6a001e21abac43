package placement

import hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"

// Action is what a spoke should do with one object.
type Action int

const (
	// Keep leaves the spoke with whatever it has.
	Keep Action = iota

	// Orphan is Keep, for an object whose policy the hub does not know.
	Orphan

	// Apply gives the spoke the policy's content.
	Apply

	// Withdraw removes the object.
	Withdraw
)

// decide says what a spoke should do with the object of a policy, which is nil
// if the hub has none by that name. Withdrawal needs positive evidence; every
// doubt ends in Keep. For Apply, the rollout has the last word.
func decide(policy *Policy, hasTombstone, selected bool) Action {
	if policy == nil {
		if hasTombstone {
			return Withdraw
		}
		return Orphan
	}
	spec := policy.Object.GetPolicySpec()
	switch {
	case policy.Object.GetDeletionTimestamp() != nil:
		// Another finalizer may hold the policy long after its Tombstone is written.
		if hasTombstone && spec.DeletionPolicy != hubv1.DeletionOrphan {
			return Withdraw
		}
	case spec.Suspend, policy.invalid != nil:
	case !selected:
		if policy.cleared() {
			return Withdraw
		}
	default:
		return Apply
	}
	return Keep
}

func (p *Policy) cleared() bool {
	return p.Object.GetPolicyStatus().ClearedGeneration == p.Object.GetGeneration()
}

// decidesLike reports whether decide treats p and other alike, as it does when
// only the counts in their status differ.
func (p *Policy) decidesLike(other *Policy) bool {
	if p == nil || other == nil {
		return p == other
	}
	return p.Object.GetUID() == other.Object.GetUID() &&
		p.Object.GetGeneration() == other.Object.GetGeneration() &&
		p.Object.GetDeletionTimestamp().Equal(other.Object.GetDeletionTimestamp()) &&
		p.cleared() == other.cleared() &&
		(p.Plan == nil || other.Plan == nil || p.Plan.ServesLike(other.Plan))
}

package placement

import (
	"maps"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// Action is what a spoke should do with one object.
type Action string

const (
	// Keep leaves the spoke with whatever it has.
	Keep Action = "Keep"

	// Orphan is Keep, for an object whose policy the hub does not know.
	Orphan Action = "Orphan"

	// Apply gives the spoke the policy's content.
	Apply Action = "Apply"

	// Withdraw removes the object.
	Withdraw Action = "Withdraw"
)

// Decision is an Action with its grounds.
type Decision struct {
	Action Action

	// Why is a sentence for the debug log.
	Why string

	// Apply is the content, for the action Apply.
	Apply *linkv1.Apply
}

func (a Action) because(why string) Decision { return Decision{Action: a, Why: why} }

// decide says what a spoke should do with the object of a policy, which is nil if the hub
// has none by that name. Withdrawal needs positive evidence, and every doubt ends in Keep.
// The caller passes an Apply on to the rollout, which has the last word.
func decide(policy *Policy, hasTombstone, selected bool) Decision {
	if policy == nil {
		if hasTombstone {
			return Withdraw.because("the policy was deleted, and has a Tombstone")
		}
		return Orphan.because("the hub has neither a policy nor a Tombstone")
	}
	spec, deleting := policy.Object.GetPolicySpec(), policy.Object.GetDeletionTimestamp() != nil
	switch {
	case deleting && hasTombstone && spec.DeletionPolicy != hubv1.DeletionOrphan:
		// Another finalizer may hold the policy long after its Tombstone is written.
		return Withdraw.because("the policy is being deleted, and has a Tombstone")
	case deleting:
		return Keep.because("the policy is being deleted, but orphans its objects or has no Tombstone yet")
	case spec.Suspend:
		return Keep.because("the policy is suspended")
	case policy.invalid != nil:
		return Keep.because(policy.invalid.Message)
	case selected:
		return Apply.because("the policy selects the cluster")
	case policy.cleared():
		return Withdraw.because("the policy does not select the cluster")
	default:
		return Keep.because("the policy does not select the cluster, but the brake has not cleared this generation")
	}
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
		maps.EqualFunc(pinsOf(p.Revisions), pinsOf(other.Revisions), maps.Equal) &&
		(p.Plan == nil || other.Plan == nil || p.Plan.ServesLike(other.Plan))
}

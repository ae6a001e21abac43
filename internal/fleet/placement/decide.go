package placement

import (
	"cmp"
	"maps"
	"slices"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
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

	// Moved is true if the action is Withdraw, and the policy may still have a place elsewhere.
	Moved bool

	// Window is set if a change waits for the cluster's maintenance window. The action is
	// then Keep, and Renew may have what must not wait.
	Window *hubv1.Cause
	Renew  *linkv1.Renew

	// Until is when that window opens, and the decision must be made again.
	Until time.Time

	// SoakEndedAt is set if a rollout waits to hear from the spoke after that moment.
	SoakEndedAt time.Time
}

func (a Action) because(why string) Decision { return Decision{Action: a, Why: why} }

// Decide says what the spoke should do with one object, given what it has of that object.
// For Apply it also returns the content.
func (c *Catalog) Decide(key kinds.Key, spoke *hubv1.Spoke, observed rollout.Observed) (Action, *linkv1.Apply) {
	d := c.Explain(key, spoke, observed)
	return d.Action, d.Apply
}

// Explain is Decide, with the grounds for the decision.
func (c *Catalog) Explain(key kinds.Key, spoke *hubv1.Spoke, observed rollout.Observed) Decision {
	c.mu.RLock()
	defer c.mu.RUnlock()
	// The caller's version may have labels that were never checked, and are mended by now.
	if i, found := c.findSpoke(spoke.Name); found {
		spoke = c.spokes[i]
	}
	policy := c.policyFor(key, spoke.Name)
	d := c.explain(key, c.viewOf(policy, spoke), observed)
	if d.Action == Withdraw && !d.Moved {
		// An absent object is not worth the search, but a report may show it before this is sent.
		d.Moved = !observed.Exists || c.livesElsewhere(key, spoke.Name)
	}
	switch {
	case d.Action != Orphan && c.labels[spoke.Name].isUnchecked():
		return Keep.because("the leader has not checked the Spoke's new labels against the brake yet")
	case (d.Action == Apply || d.Renew != nil) && policy.Key == key && !policy.IsGranted(spoke):
		// A tenant sets its own brake, which may keep a copy but must not keep the cluster.
		return Keep.because("the Spoke's new labels take it out of the namespace's grants")
	default:
		return d
	}
}

// explain decides by the labels that spoke has. The caller holds mu.
func (c *Catalog) explain(key kinds.Key, spoke *hubv1.Spoke, observed rollout.Observed) Decision {
	var d Decision
	policy, contract := c.policyFor(key, spoke.Name), c.byProvider[spoke.Name][key.Namespace]
	switch {
	case contract == nil:
		d = decideOwn(policy, c.evidenceFor(key), spoke, observed)
	case contract.Status.Phase.IsFinal():
		return Withdraw.because("the Contract is over")
	default:
		d = c.decideBought(key, policy, contract)
	}
	target := c.target(policy, key, spoke)
	if d.Action == Apply {
		d = policy.serve(target, observed)
	}
	d = policy.awaitWindow(d, target, observed)
	if d.Action == Keep && policy != nil {
		if apply := policy.rekey(spoke, observed); apply != nil {
			d.Action, d.Why, d.Apply, d.Renew = Apply, "the cluster gets what it has again, under a keyed hash", apply, nil
		}
	}
	if apply := cmp.Or(d.Apply, d.Renew.GetApply()); apply != nil && contract != nil {
		apply.Key, apply.Contract, apply.CreateNamespace = wire.Key(key), contract.Name, false
	}
	return d
}

// policyFor returns the policy for one of a spoke's objects, or nil.
func (c *Catalog) policyFor(key kinds.Key, spoke string) *Policy {
	if contract := c.byProvider[spoke][key.Namespace]; contract != nil {
		return c.contractPolicy(key, contract)
	}
	return c.policies[key]
}

// decideOwn is decide for an object under the policy's own key, where grants and picks count.
func decideOwn(policy *Policy, tombstone evidence, spoke *hubv1.Spoke, observed rollout.Observed) Decision {
	// A copy has no hash once its withdrawal has begun, and a change would then create it again.
	d := decide(policy, tombstone, policy != nil && (policy.Selects(spoke) || (observed.Hash != 0 && policy.stillServes(spoke))))
	switch {
	case d.Action != Withdraw, policy == nil, policy.Object.GetDeletionTimestamp() != nil:
	case policy.MissingGrant() != nil:
		return Keep.because("the policy's namespace has no ClusterGrant")
	case !policy.IsGranted(spoke) && !policy.grantsCleared():
		return Keep.because("the cluster is not granted, but the brake has not cleared the namespace's grants")
	case policy.awaitsRelease(spoke):
		return Keep.because("the policy has not picked the cluster, and any copy there stays until its replacement is ready")
	default:
		d.Moved = policy.Pick() != nil
	}
	return d
}

// decide says what a spoke should do with the object of a policy, which is nil if the hub
// has none by that name. Withdrawal needs positive evidence, and every doubt ends in Keep.
// The caller passes an Apply on to the rollout, which has the last word.
func decide(policy *Policy, tombstone evidence, selected bool) Decision {
	if policy == nil {
		switch tombstone {
		case clearedTombstone:
			return Withdraw.because("the policy was deleted, and has a Tombstone")
		case heldTombstone:
			return Keep.because("the policy was deleted, but the brake holds its Tombstone")
		default:
			return Orphan.because("the hub has neither a policy nor a Tombstone")
		}
	}
	spec, deleting := policy.Object.GetPolicySpec(), policy.Object.GetDeletionTimestamp() != nil
	switch {
	case deleting && tombstone == clearedTombstone && spec.DeletionPolicy != hubv1.DeletionOrphan:
		// Another finalizer may hold the policy long after its Tombstone is written.
		return Withdraw.because("the policy is being deleted, and has a Tombstone")
	case deleting:
		return Keep.because("the policy is being deleted, but orphans its objects or has no cleared Tombstone yet")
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
		p.cleared() == other.cleared() && p.returnedAt().Equal(other.returnedAt()) &&
		maps.Equal(p.Grants.IDs, other.Grants.IDs) && p.grantsCleared() == other.grantsCleared() &&
		p.picked.Equal(other.picked) && maps.Equal(p.released, other.released) &&
		maps.EqualFunc(pinsOf(p.Revisions), pinsOf(other.Revisions), maps.Equal) &&
		maps.EqualFunc(p.Snapshots, other.Snapshots, maps.Equal) &&
		(p.Plan == nil || other.Plan == nil || p.Plan.ServesLike(other.Plan))
}

// EvaluatesLike reports whether two versions of a policy give each cluster the same state, as long
// as nothing else in the catalog changes.
func (p *Policy) EvaluatesLike(other *Policy) bool {
	if p.Plan == nil || other.Plan == nil || !p.decidesLike(other) || p.Plan.Head != other.Plan.Head || !maps.Equal(p.renderers, other.renderers) {
		return false
	}
	// Beyond what decidesLike compares, a history matters only if a cluster may have to leave one of its revisions.
	rollsBack := func(r rollout.Revision) bool { return r.Outcome.RollsBack() }
	return slices.Equal(p.Plan.History, other.Plan.History) || !slices.ContainsFunc(slices.Concat(p.Plan.History, other.Plan.History), rollsBack)
}

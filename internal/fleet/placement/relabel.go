package placement

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/labelrecord"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// relabelWindow is how long a change of labels counts towards the brake.
const relabelWindow = 10 * time.Minute

// LabelCheck is the outcome of CheckLabels.
type LabelCheck struct {
	// Spokes are copies of those whose record must change, with the new record.
	Spokes []*hubv1.Spoke

	// MayEscalate is true if a change passes that the brake would hold along with more of its kind.
	MayEscalate bool
}

// LabelInputs are what CheckLabels depends on besides the catalog.
type LabelInputs struct {
	Brake rollout.Brake
	Now   time.Time

	// Observed returns what a cluster last reported of an object.
	Observed func(cluster string, key kinds.Key) rollout.Observed
}

// relabelled is an enrolled Spoke with the record that it will have.
type relabelled struct {
	spoke               *hubv1.Spoke
	record              labelrecord.Record
	recorded, unchecked bool
}

func readLabels(spoke *hubv1.Spoke) *relabelled {
	record, recorded := labelrecord.Of(spoke)
	return &relabelled{spoke: spoke, record: record, recorded: recorded, unchecked: recorded && !maps.Equal(record.Checked, spoke.Labels)}
}

func (r *relabelled) needsCheck() bool {
	return r.unchecked || len(r.record.Held) > 0 || (!r.recorded && IsEnrolled(r.spoke))
}

// NeedsLabelCheck reports whether CheckLabels may change a Spoke's record.
func NeedsLabelCheck(spoke *hubv1.Spoke) bool { return readLabels(spoke).needsCheck() }

// CheckLabels decides which policies follow the Spokes' new labels, and which of them the
// brake holds. It also ends the holds that are mended or confirmed.
func (c *Catalog) CheckLabels(in LabelInputs) (check LabelCheck) {
	var all, open []*relabelled
	for _, spoke := range c.Spokes() {
		r := readLabels(spoke)
		if !r.recorded && !IsEnrolled(spoke) {
			continue
		}
		maps.DeleteFunc(r.record.Passed, func(_ names.Digest, change labelrecord.Change) bool {
			return in.Now.Sub(time.UnixMilli(change.At)) > relabelWindow
		})
		if all = append(all, r); r.needsCheck() {
			open = append(open, r)
		}
	}
	if len(open) == 0 {
		return check
	}
	for _, key := range c.Keys() {
		if policy := c.Policy(key); policy != nil && policy.Plan != nil && policy.Object.GetDeletionTimestamp() == nil {
			check.MayEscalate = c.checkPolicy(policy, all, open, in) || check.MayEscalate
		}
	}

	withdrawn := c.withdrawnPolicies()
	for _, r := range open {
		maps.DeleteFunc(r.record.Held, func(id names.Digest, hold labelrecord.Change) bool {
			return withdrawn.Has(id) || maps.Equal(hold.From, r.spoke.Labels)
		})
		next := r.spoke.DeepCopy()
		r.record.Checked = next.Labels
		if r.record.Set(next); !PlacedAlike(r.spoke, next) {
			check.Spokes = append(check.Spokes, next)
		}
	}
	return check
}

// withdrawnPolicies returns the IDs of those that are gone for good. The mere absence of a
// policy, as during a restore, ends no hold.
func (c *Catalog) withdrawnPolicies() sets.Set[names.Digest] {
	c.mu.RLock()
	defer c.mu.RUnlock()
	ids := sets.New[names.Digest]()
	for key := range c.tombstones {
		if _, mayReturn := c.deleted[key]; !mayReturn && c.policies[key] == nil && c.evidenceFor(key) == clearedTombstone {
			ids.Insert(key.ID())
		}
	}
	return ids
}

// checkPolicy updates the records of the open Spokes for one policy.
func (c *Catalog) checkPolicy(policy *Policy, all, open []*relabelled, in LabelInputs) (mayEscalate bool) {
	confirmed, _ := strconv.ParseInt(policy.Object.GetAnnotations()[hubv1.ConfirmRelabelAnnotation], 10, 64) // Anything else confirms nothing.
	disturbed := sets.New[*relabelled]()
	for _, r := range open {
		if c.checkSpoke(policy, r, confirmed, in) {
			disturbed.Insert(r)
		}
	}
	if disturbed.Len() == 0 {
		return false
	}

	var affected, of int
	for _, r := range all {
		_, held := r.record.Held[policy.id]
		if held || disturbed.Has(r) || r.record.Passed[policy.id].At > confirmed {
			affected, of = affected+1, of+1
		} else if c.places(policy, withLabels(r.spoke, r.record.Checked)) {
			of++
		}
	}
	holds := in.Brake.Holds(policy.Object, affected, of)
	for r := range disturbed {
		change := labelrecord.Change{From: r.record.Checked, At: max(in.Now.UnixMilli(), confirmed+1)}
		if holds {
			r.record.Held[policy.id] = change
			continue
		}
		// A cluster that is relabelled twice is mended by the labels that it had at first.
		if earlier := r.record.Passed[policy.id]; earlier.At > confirmed {
			change.From = earlier.From
		}
		r.record.Passed[policy.id] = change
	}
	return !holds && in.Brake.Holds(policy.Object, of, of)
}

// checkSpoke ends or renews a policy's hold on one Spoke. It reports whether new labels
// disturb the policy on a cluster that has no hold.
func (c *Catalog) checkSpoke(policy *Policy, r *relabelled, confirmed int64, in LabelInputs) bool {
	id := policy.id
	if r.record.Held[id].At <= confirmed {
		delete(r.record.Held, id)
	}
	hold, held := r.record.Held[id]
	if !held && !r.unchecked {
		return false
	}
	disturbs := func(from labels.Set) bool {
		return c.disturbs(policy, withLabels(r.spoke, from), r.spoke, in.Observed(r.spoke.Name, policy.Key))
	}
	switch passed := r.record.Passed[id]; {
	case r.unchecked && passed.At > confirmed && c.places(policy, withLabels(r.spoke, passed.From)) && !disturbs(passed.From):
		delete(r.record.Passed, id)
		delete(r.record.Held, id)
	case !held:
		return disturbs(r.record.Checked)
	case !disturbs(hold.From) && policy.Plan.IsRecorded() && policy.cleared():
		delete(r.record.Held, id)
	case r.unchecked && disturbs(r.record.Checked):
		// A confirmation must not cover labels that its author has not seen.
		r.record.Held[id] = labelrecord.Change{From: hold.From, At: max(in.Now.UnixMilli(), hold.At+1)}
	}
	return false
}

// places reports whether a policy has a place on a cluster, of its own or under a contract.
func (c *Catalog) places(policy *Policy, spoke *hubv1.Spoke) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return policy.mayRunOn(spoke) || c.provides(policy, spoke)
}

// provides reports whether a cluster provides one of a policy's contracts. The caller holds mu.
func (c *Catalog) provides(policy *Policy, spoke *hubv1.Spoke) bool {
	for _, contract := range c.byProvider[spoke.Name] {
		if policy.namesContract(contract) {
			return true
		}
	}
	return false
}

// disturbs reports whether a cluster would lose a policy under its new labels, have it rendered
// differently, move to an earlier stage, or lose its maintenance windows. To gain a policy disturbs nothing.
func (c *Catalog) disturbs(policy *Policy, before, after *hubv1.Spoke, observed rollout.Observed) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if len(c.windows) > 0 && !c.target(policy, policy.Key, after).Window.Closed && c.explain(policy.Key, before, observed).Window != nil {
		return true
	}
	selected, provides := policy.mayRunOn(before), c.provides(policy, before)
	switch {
	case !selected && !provides:
		return false
	case !provides && !observed.Exists && policy.Head().Check(before).Fault != nil:
		return false // The old labels gave it nothing.
	case selected && !policy.mayRunOn(after), policy.Plan.MovesAhead(before, after):
		return true
	case len(c.target(policy, policy.Key, before).Calendar) > 0 && len(c.target(policy, policy.Key, after).Calendar) == 0:
		return true
	}
	desired := policy.Plan.Serve(before, observed)
	rendersDifferently := func(revision string) bool {
		renderer := policy.renderers[revision]
		return renderer != nil && renderer.Variant(before) != renderer.Variant(after)
	}
	return desired != policy.Plan.Serve(after, observed) ||
		slices.ContainsFunc([]string{policy.Plan.Head, policy.Plan.History.Stable(), desired.Revision}, rendersDifferently)
}

package diff

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/yamltext"
)

// verbs are what can happen to a cluster, in the order shown.
var verbs = []string{"gain", "change", "lose", "fail"}

// outcome is what a policy has for one place: a spec as JSON, or a fault.
type outcome struct {
	spec, fault string

	// pending is true if the fault is only that the hub has yet to fetch a source.
	pending bool
	origin  origin
}

// change is one way in which clusters are affected. Clusters with equal changes are shown
// together.
type change struct {
	verb          string
	before, after outcome

	// namespace is one that was bought, where a bundle renders differently.
	namespace string
}

func (f *forecast) effects(ctx context.Context) effects {
	all := effects{Hub: f.now.Hub, Policies: []effect{}}
	for _, key := range slices.SortedFunc(slices.Values(f.after.Keys()), kinds.Key.Compare) {
		if e := f.effect(ctx, key); len(e.Changes) > 0 {
			all.Policies = append(all.Policies, e)
		}
		if warning := f.placementWarning(key); warning != "" {
			all.Warnings = append(all.Warnings, fleet.PolicyName(key)+": "+warning)
		}
		for _, stage := range f.unmatchedStages(key) {
			all.Warnings = append(all.Warnings, fmt.Sprintf(
				"the clusterSelector of stage %s of %s matches none of its clusters, so a rollout stalls there; correct it, or make the stage optional", stage, fleet.PolicyName(key)))
		}
	}
	return all
}

// effect returns what happens to the clusters of one policy. It has no Changes if the
// policy stays as it is everywhere.
func (f *forecast) effect(ctx context.Context, key kinds.Key) effect {
	was, is := f.now.Catalog.Policy(key), f.after.Policy(key)
	if is.MissingGrant() != nil && len(is.Object.GetPolicySpec().Placement.Contracts) == 0 {
		return effect{} // Clusters keep what they have.
	}
	revised := was == nil || was.Plan == nil || is.Plan == nil || was.Plan.Head != is.Plan.Head
	before, after := f.outcomes(f.now.Catalog, was, revised), f.outcomes(f.after, is, false)

	var (
		e        = effect{Policy: fleet.PolicyName(key)}
		changes  []change
		places   = map[change][]place{}
		stages   = f.stages(is, revised)
		closed   = f.closedClusters(was, is)
		anywhere = maps.Clone(after)
		isBundle = kinds.Named(key.Kind).IsBundle

		pinBefore, pinAfter = f.pinner(f.now.Catalog, was), f.pinner(f.after, is)
	)
	maps.Copy(anywhere, before)
	for _, where := range slices.Sorted(maps.Keys(anywhere)) {
		var p place
		p.Cluster, p.Namespace, _ = strings.Cut(where, "/")
		old, current := before[where], after[where]
		if revised || old != current {
			old, current = pinBefore.settle(ctx, old, p.Cluster), pinAfter.settle(ctx, current, p.Cluster)
		}
		c := compare(old, current)
		if c.verb == "" {
			e.Unchanged++
			continue
		}
		if closed.Has(p.Cluster) {
			e.OutsideWindow++
		}
		if isBundle {
			c.namespace = p.Namespace
		}
		if places[c] == nil {
			changes = append(changes, c)
		}
		if c.verb != "lose" {
			p.Stage = stages[p.Cluster]
		}
		places[c] = append(places[c], p)
	}
	describe := describeSpec
	if isBundle {
		describe = (&bundleChanges{forecast: f, was: was, is: is}).describe
	}
	e.Changes = group(changes, places, func(c change) changeOf { return describe(ctx, c) })
	spec := is.Object.GetPolicySpec()
	e.Suspended, e.RelabelHeld = spec.Suspend, f.holdsLabels(key)
	e.Braked, e.Picked = f.holdsWithdrawal(was, is, e.count("lose"), len(before)), f.picks[key].Picked
	return e
}

// describeSpec returns a change with the diff of its spec.
func describeSpec(_ context.Context, c change) changeOf {
	described := changeOf{Verb: c.verb, Fault: c.after.fault}
	if c.verb != "lose" {
		described.Diff = specDiff(c.before.spec, c.after.spec)
	}
	return described
}

// group describes the changes, in the order of their verbs. Those that read the same are shown
// once, as when clusters differ only in an object that does not change.
func group(changes []change, places map[change][]place, describe func(change) changeOf) (groups []changeOf) {
	indexes := map[string]int{}
	for _, c := range changes {
		described := describe(c)
		text, _ := json.Marshal(described) // It has only strings.
		i, known := indexes[string(text)]
		if !known {
			i, indexes[string(text)], groups = len(groups), len(groups), append(groups, described)
		}
		groups[i].Places = append(groups[i].Places, places[c]...)
	}
	for _, g := range groups {
		slices.SortFunc(g.Places, func(a, b place) int { return strings.Compare(a.String(), b.String()) })
	}
	slices.SortStableFunc(groups, func(a, b changeOf) int { return slices.Index(verbs, a.Verb) - slices.Index(verbs, b.Verb) })
	return groups
}

// outcomes returns what a policy has for each cluster, and for each bought namespace. With
// asRolledOut, that is the revision that its rollout calls for, and otherwise the spec's.
func (f *forecast) outcomes(catalog *placement.Catalog, policy *placement.Policy, asRolledOut bool) map[string]outcome {
	outcomes := map[string]outcome{}
	if policy == nil || policy.Plan == nil {
		return outcomes
	}
	stable := f.stableRenderer(policy)
	for _, target := range catalog.Targets(policy) {
		place := target.Cluster
		if target.Key != policy.Key {
			place += "/" + target.Key.Namespace
		}
		if target.Fault != nil {
			outcomes[place] = outcome{fault: target.Fault.Message}
			continue
		}
		apply, fault := policy.Head().Render(target.Spoke)
		if asRolledOut {
			observed := f.now.Observed(target.Cluster, target.Key)
			if action, sent := catalog.Decide(target.Key, target.Spoke, observed); action == placement.Apply {
				apply, fault = sent, nil
			} else if !observed.Exists {
				apply = nil
				if fault != nil && failed(fault).pending {
					continue
				}
			} else if fault != nil && stable != nil {
				if kept, stableFault := stable.Render(target.Spoke); stableFault == nil {
					apply, fault = kept, nil
				}
			}
		}
		if fault != nil {
			outcomes[place] = failed(fault)
		} else if apply != nil {
			outcomes[place] = outcome{spec: string(apply.GetSpec()), origin: originOf(policy.Head().Source(target.Spoke))}
		}
	}
	return outcomes
}

// stages returns each cluster's stage, if the policy is to be rolled out anew.
func (f *forecast) stages(policy *placement.Policy, revised bool) map[string]string {
	if !revised || policy.Plan == nil || policy.Plan.Head == policy.Plan.History.Stable() {
		return nil
	}
	return policy.Plan.Forecast(spokesOf(f.after, policy))
}

func compare(before, after outcome) change {
	switch {
	case before.spec == after.spec && before.fault == after.fault:
		return change{}
	case after == outcome{}:
		return change{verb: "lose", before: outcome{spec: before.spec, origin: before.origin}}
	case after.fault != "":
		return change{verb: "fail", after: after}
	case before.spec == "":
		return change{verb: "gain", after: after}
	default:
		return change{verb: "change", before: before, after: after}
	}
}

// specDiff compares two specs, of which either may be empty.
func specDiff(before, after string) string {
	asYAML := func(spec string) (data []byte) {
		if spec != "" {
			data, _ = yamltext.FromJSON([]byte(spec)) // It cannot fail for a spec that the hub's code has rendered.
		}
		return data
	}
	return output.Diff(asYAML(before), asYAML(after))
}

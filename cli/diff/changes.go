package diff

import (
	"maps"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
)

// verbs are what can happen to a cluster, in the order shown.
var verbs = []string{"gain", "change", "lose", "fail"}

// outcome is what a policy has for one place: a spec as JSON, or a fault.
type outcome struct {
	spec, fault string
}

// change is one way in which clusters are affected. Clusters with equal changes are shown
// together.
type change struct {
	verb          string
	before, after outcome
}

func (f *forecast) effects() effects {
	all := effects{Hub: f.now.Hub, Policies: []effect{}}
	for _, key := range slices.SortedFunc(slices.Values(f.after.Keys()), kinds.Key.Compare) {
		if e := f.effect(key); len(e.Changes) > 0 {
			all.Policies = append(all.Policies, e)
		}
	}
	return all
}

// effect returns what happens to the clusters of one policy. It has no Changes if the
// policy stays as it is everywhere.
func (f *forecast) effect(key kinds.Key) effect {
	was, is := f.now.Catalog.Policy(key), f.after.Policy(key)
	revised := was == nil || was.Plan == nil || is.Plan == nil || was.Plan.Head != is.Plan.Head
	before, after := f.outcomes(f.now.Catalog, was, revised), f.outcomes(f.after, is, false)

	var (
		e        = effect{Policy: fleet.PolicyName(key)}
		changes  []change
		places   = map[change][]place{}
		stages   = f.stages(is, revised)
		anywhere = maps.Clone(after)
	)
	maps.Copy(anywhere, before)
	for _, where := range slices.Sorted(maps.Keys(anywhere)) {
		c := compare(before[where], after[where])
		if c.verb == "" {
			e.Unchanged++
			continue
		}
		if places[c] == nil {
			changes = append(changes, c)
		}
		var p place
		if p.Cluster, p.Namespace, _ = strings.Cut(where, "/"); c.verb != "lose" {
			p.Stage = stages[p.Cluster]
		}
		places[c] = append(places[c], p)
	}
	slices.SortStableFunc(changes, func(a, b change) int { return slices.Index(verbs, a.verb) - slices.Index(verbs, b.verb) })
	for _, c := range changes {
		e.Changes = append(e.Changes, changeOf{Verb: c.verb, Places: places[c], Fault: c.after.fault, Diff: c.diff()})
	}
	spec := is.Object.GetPolicySpec()
	e.Suspended = spec.Suspend
	e.Braked = was != nil && !equality.Semantic.DeepEqual(was.Object.GetPolicySpec().Placement, spec.Placement) && f.brake.Holds(is.Object, e.count("lose"), len(before))
	return e
}

// outcomes returns what a policy has for each cluster, and for each bought namespace. With
// asRolledOut, that is the revision that its rollout calls for, and otherwise the spec's.
func (f *forecast) outcomes(catalog *placement.Catalog, policy *placement.Policy, asRolledOut bool) map[string]outcome {
	outcomes := map[string]outcome{}
	if policy == nil || policy.Plan == nil {
		return outcomes
	}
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
			}
		}
		if fault != nil {
			outcomes[place] = outcome{fault: fault.Message}
		} else if apply != nil {
			outcomes[place] = outcome{spec: string(apply.GetSpec())}
		}
	}
	return outcomes
}

// stages returns each cluster's stage, if the policy is to be rolled out anew.
func (f *forecast) stages(policy *placement.Policy, revised bool) map[string]string {
	if !revised || policy.Plan == nil || policy.Plan.Head == policy.Plan.History.Stable() {
		return nil
	}
	var spokes []*hubv1.Spoke
	for _, target := range f.after.Targets(policy) {
		if target.Fault == nil {
			spokes = append(spokes, target.Spoke)
		}
	}
	return policy.Plan.Forecast(spokes)
}

func compare(before, after outcome) change {
	switch {
	case before == after:
		return change{}
	case after == outcome{}:
		return change{verb: "lose"}
	case after.fault != "":
		return change{verb: "fail", after: after}
	case before.spec == "":
		return change{verb: "gain", after: after}
	default:
		return change{verb: "change", before: before, after: after}
	}
}

func (c change) diff() string {
	// Neither conversion can fail for a spec that the hub's code has rendered.
	lines := func(spec string) []string {
		if spec == "" {
			return nil
		}
		data, _ := yaml.JSONToYAML([]byte(spec))
		return slices.Collect(strings.Lines(string(data)))
	}
	unified, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: lines(c.before.spec), B: lines(c.after.spec), Context: 3})
	return unified
}

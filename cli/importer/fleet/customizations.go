package fleet

import (
	"encoding/json"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// maxCustomizations is the limit of a policy's overrides.
const maxCustomizations = 100

// customization is the whole spec that Fleet gives some clusters.
type customization struct {
	target

	field       manifest.Field
	spec        bundles.Values
	doNotDeploy bool

	// own has only what the customization itself says.
	own bundles.Values
}

type customizations struct {
	items []customization

	// allMatch is true if every match counts, and not only the first.
	allMatch bool
}

func (c *converter) customizations(o *manifest.Object, d *bundles.Draft, base options) (all customizations) {
	switch mode := o.At("targetCustomizationMode"); manifest.Take[string](mode) {
	case "", "FirstMatch":
	case "AllMatches":
		all.allMatch = true
	default:
		mode.Refuse("must be FirstMatch or AllMatches")
	}
	items := slices.Concat(o.At("targets").Items(), o.At("targetCustomizations").Items())
	if len(items) > maxCustomizations {
		o.LeaveOut("it has over %d customizations, which is a policy's limit; put what differs in the clusters' labels", maxCustomizations)
		return all
	}
	for _, item := range items {
		item.At("name").Strip()
		t, why := c.target(item)
		doNotDeploy := manifest.Take[bool](item.At("doNotDeploy"))
		switch {
		case why != "" && doNotDeploy:
			d.Hold(item, why)
		case why != "":
			item.Drop("%s", why)
		case t.name != "" && doNotDeploy:
			d.Hold(item, "a placement cannot leave out a cluster by its name")
		default:
			own := c.options(o, item, d, base)
			own.literal = own.literal || base.literal
			all.items = append(all.items, customization{
				target: t, field: item, doNotDeploy: doNotDeploy,
				spec: treeOf(base.with(own).spec(o, d.Spec)), own: treeOf(own.spec(o, spokev1.ClusterBundleSpec{})),
			})
		}
	}
	return all
}

// excluded returns the selectors of the clusters for which doNotDeploy counts. It fails if there would be too many.
func (all customizations) excluded(d *bundles.Draft) (excluded []*metav1.LabelSelector, _ bool) {
	var earlier []*metav1.LabelSelector
	named := len(d.Policy.Placement.ClusterNames) > 0
	for _, custom := range all.items {
		switch {
		case custom.doNotDeploy:
			pieces, ok := bundles.Subtract([]*metav1.LabelSelector{custom.selector}, earlier)
			if !ok {
				return nil, false
			}
			if excluded = append(excluded, pieces...); named {
				custom.field.Warn("the import cannot tell whether the clusters that are named have these labels; check the policy's placement, and its clusterNames")
			}
		case all.allMatch:
		case custom.name != "":
			named = true
		default:
			earlier = append(earlier, custom.selector)
		}
	}
	return excluded, true
}

// overrides returns overrides that give each cluster what Fleet gives it. Every override that selects a
// cluster applies, while in Fleet the first match wins. So they come in reverse order, and each undoes
// what those before it may have done.
func overrides(base spokev1.ClusterBundleSpec, all customizations) (list []hubv1.Override) {
	items := slices.DeleteFunc(slices.Clone(all.items), func(c customization) bool { return c.doNotDeploy })
	if !all.allMatch {
		slices.Reverse(items)
	}
	template := treeOf(base)
	for i, custom := range items {
		before := []bundles.Values{template}
		for _, other := range items[:i] {
			if custom.overlaps(other.target) {
				before = append(before, other.spec)
			}
		}
		patch := custom.patch(before, custom.spec)
		if all.allMatch {
			patch = bundles.Merge(custom.patch(before[:1], custom.spec), custom.restrict(patch, custom.own, len(before) > 1))
		}
		if len(patch) == 0 {
			continue
		}
		override := hubv1.Override{ClusterSelector: custom.selector, Patch: runtime.RawExtension{Raw: bundles.Raw(patch).Raw}}
		if custom.name != "" {
			override.ClusterNames = []string{custom.name}
		}
		list = append(list, override)
	}
	return list
}

// patch returns one merge patch that turns any of before into after.
func (c customization) patch(before []bundles.Values, after bundles.Values) bundles.Values {
	patch := bundles.Values{}
	for _, tree := range before {
		for key := range tree {
			if _, stays := after[key]; !stays {
				patch[key] = nil
			}
		}
	}
	for key, want := range after {
		same, below := true, make([]bundles.Values, len(before))
		for i, tree := range before {
			has, found := tree[key]
			same = same && found && reflect.DeepEqual(has, want)
			below[i], _ = has.(bundles.Values)
		}
		switch mapping, isMapping := want.(bundles.Values); {
		case same:
		case isMapping:
			patch[key] = c.patch(below, mapping)
		case want == nil:
			c.field.Warn("a null in an override removes the policy's value, and no longer the chart's default; give these clusters a policy of their own")
			fallthrough
		default:
			patch[key] = want
		}
	}
	return patch
}

// restrict returns the part of a patch that sets what the customization itself names.
func (c customization) restrict(patch, own bundles.Values, overlaps bool) bundles.Values {
	kept := bundles.Values{}
	for key, value := range patch {
		mine, says := own[key]
		inner, isMapping := value.(bundles.Values)
		switch mineInner, _ := mine.(bundles.Values); {
		case !says || mine == "":
		case isMapping:
			if inner = c.restrict(inner, mineInner, overlaps); len(inner) > 0 {
				kept[key] = inner
			}
		default:
			if overlaps && (key == "ignoreFields" || key == "valuesFrom") {
				c.field.Warn("its %s replace those of an earlier customization, which Fleet adds up; add an override for the clusters that match both", key)
			}
			kept[key] = value
		}
	}
	return kept
}

func treeOf(spec spokev1.ClusterBundleSpec) (tree bundles.Values) {
	data, _ := json.Marshal(spec) // It came from JSON.
	_ = kjson.UnmarshalCaseSensitivePreserveInts(data, &tree)
	return tree
}

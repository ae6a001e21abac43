package fleet

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// target is one cluster's name, or else a selector.
type target struct {
	name     string
	selector *metav1.LabelSelector
}

// target reads which clusters an item is for. Fleet asks that all of its criteria hold. If they
// do not carry over, the string says why.
func (c *converter) target(item manifest.Field) (target, string) {
	t := target{name: manifest.Take[string](item.At("clusterName")), selector: bundles.TakeSelector(item.At("clusterSelector"))}
	if item.At("clusterGroupSelector").Present() {
		return t, "Hubward has no cluster groups; label the clusters, and use clusterSelector"
	}
	if name := manifest.Take[string](item.At("clusterGroup")); name != "" {
		group := bundles.Find(c.objects, "ClusterGroup", "", name)
		if group == nil {
			return t, "the ClusterGroup " + name + " is not in the input; import the two together, or use clusterSelector"
		}
		if _, read := c.groups[group]; !read {
			c.groups[group] = bundles.TakeSelector(group.At("spec", "selector"))
		}
		if c.groups[group] == nil {
			return t, "the ClusterGroup " + name + " has no selector; give it one"
		}
		t.selector = bundles.And(t.selector, c.groups[group])
	}
	switch {
	case t.name == "" && t.selector == nil:
		return t, "it selects no cluster; write clusterSelector: {} for all"
	case t.name != "" && t.selector.Size() > 0:
		item.Warn("Hubward cannot ask for both a name and labels, so the name alone counts; remove the item if that cluster lacks the labels")
	}
	if t.name != "" {
		t.selector = nil
	}
	return t, ""
}

// overlaps reports whether one cluster could be in both targets.
func (t target) overlaps(other target) bool {
	if t.name != "" && other.name != "" {
		return t.name == other.name
	}
	return bundles.Possible(bundles.And(t.selector, other.selector))
}

// placement returns the selectors of the clusters that get the bundle, which are none if the file does not say.
func (c *converter) placement(o *manifest.Object, d *bundles.Draft, all customizations) ([]*metav1.LabelSelector, bool) {
	var selectors []*metav1.LabelSelector
	placement, items := &d.Policy.Placement, o.At("overrideTargets").Items()
	for _, item := range items {
		item.At("name").Strip()
		switch t, why := c.target(item); {
		case why != "":
			item.Drop("%s", why)
		case t.name == "":
			selectors = append(selectors, t.selector)
		case !slices.Contains(placement.ClusterNames, t.name):
			placement.ClusterNames = append(placement.ClusterNames, t.name)
			item.Note("a cluster that is named gets the policy, whatever its labels and --cluster-selector say")
		}
	}
	if len(items) > 0 && len(selectors)+len(placement.ClusterNames) == 0 {
		o.LeaveOut("none of its overrideTargets carries over; select the clusters with clusterSelector")
		return nil, false
	}
	excluded, ok := all.excluded(d)
	if len(items) == 0 && len(excluded) > 0 {
		selectors = []*metav1.LabelSelector{{}}
	}
	union, unionOK := bundles.Union(selectors)
	rest, restOK := bundles.Subtract(union, excluded)
	switch {
	case !ok || !unionOK || !restOK:
		o.LeaveOut(bundles.TooManySelectors)
	case len(selectors) > 0 && len(rest)+len(placement.ClusterNames) == 0:
		o.LeaveOut("doNotDeploy leaves it no cluster that labels select; list its clusters in overrideTargets")
	}
	return rest, !o.Discarded()
}

// rollout returns a stage for each partition.
func (c *converter) rollout(strategy manifest.Field) *hubv1.Rollout {
	const paced = "a stage changes all of its clusters at once; pace the rollout with stages that have a size, and with maxFailed"
	for _, key := range []string{"maxUnavailable", "maxUnavailablePartitions", "autoPartitionSize", "autoPartitionThreshold", "maxNew"} {
		strategy.At(key).Drop(paced)
	}
	var stages []hubv1.Stage
	for i, item := range strategy.At("partitions").Items() {
		name := manifest.Take[string](item.At("name"))
		if len(validation.IsDNS1123Label(name)) > 0 || name == hubv1.LastStage {
			name = fmt.Sprintf("partition-%d", i+1)
		}
		switch t, why := c.target(item); {
		case why != "":
			item.Drop("%s", why)
		case t.name != "":
			item.Drop("a stage selects by labels alone; label this cluster, and use clusterSelector")
		default:
			item.At("maxUnavailable").Drop(paced)
			stages = append(stages, hubv1.Stage{Name: name, ClusterSelector: t.selector})
		}
	}
	if len(stages) == 0 {
		return nil
	}
	strategy.At("partitions").Note("each becomes a stage, which waits until all clusters of the one before it are ready; the clusters in none come last")
	return &hubv1.Rollout{Stages: stages, OnFailure: hubv1.FailureHalt}
}

package ocm

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

const (
	clusterSetLabel = "cluster.open-cluster-management.io/clusterset"

	onlyLabels = "a policy selects by the Spokes' labels alone"
)

// placement is what carries over of a Placement.
type placement struct {
	// selectors select the union of their clusters.
	selectors []*metav1.LabelSelector

	// widened is true if they may select clusters that the Placement does not.
	widened bool

	groups []group

	// groupSize is the most clusters in one decision group, or nil for all.
	groupSize *intstr.IntOrString
}

// group is one of a Placement's named decision groups.
type group struct {
	name     string
	selector *metav1.LabelSelector
}

// placement returns nil if the input lacks the Placement.
func (c *converter) placement(namespace, name string) *placement {
	o := bundles.Find(c.objects, placementKind, namespace, name)
	if o != nil && c.placements[o] == nil {
		c.placements[o] = readPlacement(o.At("spec"))
	}
	return c.placements[o]
}

func readPlacement(spec manifest.Field) *placement {
	var held bundles.Draft
	p, sets := &placement{}, clusterSets(spec.At("clusterSets"))
	for _, predicate := range spec.At("predicates").Items() {
		required := predicate.At("requiredClusterSelector")
		p.selectors = append(p.selectors, bundles.And(sets, bundles.TakeSelector(required.At("labelSelector"))))
		held.Hold(required.At("claimSelector", "matchExpressions"), onlyLabels)
		held.Hold(required.At("celSelector", "celExpressions"), onlyLabels)
	}
	if len(p.selectors) == 0 {
		p.selectors = append(p.selectors, bundles.And(sets))
	}
	if number := spec.At("numberOfClusters"); number.Present() {
		number.Warn("dropped: a policy goes to every cluster that it selects; it is suspended, so name the clusters in its placement, and then remove suspend")
		number.Strip()
		p.widened = true
	}
	p.widened = p.widened || held.Policy.Suspend
	for _, key := range []string{"prioritizerPolicy", "spreadPolicy", "sortBy", "scoreRateLimit"} {
		spec.At(key).Dismiss("it ranks clusters, and a policy goes to all that it selects")
	}
	spec.At("tolerations").Dismiss("Spokes have no taints, and a cluster that is offline stays selected")

	strategy := spec.At("decisionStrategy", "groupStrategy")
	for _, item := range strategy.At("decisionGroups").Items() {
		selector := item.At("groupClusterSelector")
		if selector.At("claimSelector", "matchExpressions").Set() {
			item.Drop("a stage selects by labels alone; label these clusters, and add a stage for them")
			continue
		}
		p.groups = append(p.groups, group{manifest.Take[string](item.At("groupName")), bundles.And(bundles.TakeSelector(selector.At("labelSelector")))})
	}
	p.groupSize = takeSize(strategy.At("clustersPerDecisionGroup"))
	return p
}

func clusterSets(field manifest.Field) *metav1.LabelSelector {
	switch names := manifest.Take[[]string](field); {
	case len(names) == 0:
		field.Note("OCM chose among the cluster sets that are bound to the namespace, and a policy chooses among all clusters; narrow it with --cluster-selector")
	case !slices.Contains(names, "global"):
		field.Note("becomes a selector on the label %s; give it to the Spokes of these sets", clusterSetLabel)
		return bundles.In(clusterSetLabel, names...)
	}
	return nil
}

// Package ocm imports Open Cluster Management's ManifestWorkReplicaSets, with their Placements.
package ocm

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

const (
	replicaSet    = "ManifestWorkReplicaSet"
	placementKind = "Placement"
)

// Claims reports whether a kind is one of OCM's for work or for clusters.
func Claims(kind schema.GroupKind) bool {
	return kind.Group == "work.open-cluster-management.io" || kind.Group == "cluster.open-cluster-management.io"
}

// converter has the input, and the Placements that have been read, which sets share.
type converter struct {
	objects    []*manifest.Object
	placements map[*manifest.Object]*placement
}

// Convert decides what becomes of each object.
func Convert(objects []*manifest.Object) {
	c := converter{objects: objects, placements: map[*manifest.Object]*placement{}}
	namesakes := map[string]int{}
	for _, o := range objects {
		if o.Kind == replicaSet {
			namesakes[o.Name]++
		}
	}
	for _, o := range objects {
		switch {
		case o.Kind != replicaSet:
		case namesakes[o.Name] > 1:
			c.convert(o, bundles.New(bundles.QualifiedName(o.Namespace, o.Name)))
		default:
			c.convert(o, bundles.New(o.Name))
		}
	}
	for _, o := range objects {
		switch {
		case o.Kind == replicaSet || c.placements[o] != nil:
		case o.Kind == placementKind:
			o.LeaveOut("no ManifestWorkReplicaSet in the input names it")
		case o.Kind == "PlacementDecision" || o.Kind == "AppliedManifestWork" ||
			o.At("metadata", "labels", "work.open-cluster-management.io/manifestworkreplicaset").Present():
			o.Dismiss("it is a controller's result")
		case o.Kind == "ManifestWork":
			o.LeaveOut("it is for one cluster; run hubward bundle create on its manifests")
		default:
			o.LeaveOut("Hubward selects clusters by their Spokes' labels alone; enrol each with hubward join, and label it")
		}
	}
}

func (c *converter) convert(o *manifest.Object, d *bundles.Draft) {
	spec := o.At("spec")
	spec.At("cascadeDeletionPolicy").Dismiss("a deleted policy is withdrawn from each cluster as that connects")
	work(o, spec.At("manifestWorkTemplate"), d)

	refs := spec.At("placementRefs").Items()
	if len(refs) == 0 {
		spec.At("placementRefs").Refuse("is required")
	}
	var selectors []*metav1.LabelSelector
	for i, ref := range refs {
		name := manifest.Take[string](ref.At("name"))
		p := c.placement(o.Namespace, name)
		if p == nil {
			ref.Warn("the Placement %s is not in the input, so the policy is suspended; import the two together, or check its placement and remove suspend", name)
			p = &placement{widened: true}
		}
		selectors, d.Policy.Suspend = append(selectors, p.selectors...), d.Policy.Suspend || p.widened
		if rollout := rolloutOf(ref.At("rolloutStrategy"), p); i == 0 {
			d.Policy.Rollout = rollout
		} else if !reflect.DeepEqual(rollout, d.Policy.Rollout) {
			ref.Warn("a policy has one rollout, which is that of the first placement; add stages for this one's clusters")
		}
	}
	selectors, ok := bundles.Union(selectors)
	if !ok {
		o.LeaveOut(bundles.TooManySelectors)
	}
	d.ProduceForFleet(o, selectors)
}

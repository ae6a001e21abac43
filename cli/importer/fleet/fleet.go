// Package fleet imports the fleet.yaml of Rancher's Fleet.
package fleet

import (
	"cmp"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
)

// Claims reports whether a kind is Fleet's.
func Claims(kind schema.GroupKind) bool { return kind.Group == manifest.FleetYAML.Group }

// converter has the input, and the cluster groups that have been read.
type converter struct {
	objects []*manifest.Object
	groups  map[*manifest.Object]*metav1.LabelSelector
}

// Convert decides what becomes of each object. It reads the Secrets and ConfigMaps among them.
func Convert(objects []*manifest.Object) {
	c := converter{objects: objects, groups: map[*manifest.Object]*metav1.LabelSelector{}}
	for _, o := range objects {
		if o.GroupVersionKind == manifest.FleetYAML {
			c.convert(o)
		}
	}
	for _, o := range objects {
		switch _, used := c.groups[o]; {
		case used || !Claims(o.GroupKind()) || o.GroupVersionKind == manifest.FleetYAML:
		case o.Kind == "GitRepo":
			o.LeaveOut("Hubward reads no Git; import a checkout with -R, and give this object's targets as --cluster-selector")
		case o.Kind == "ClusterGroup":
			o.LeaveOut("no fleet.yaml in the input names it")
		default:
			o.LeaveOut("of Fleet, only a fleet.yaml carries over; import that, and enrol each cluster with hubward join")
		}
	}
}

// bundleName returns the name of the policy that a fleet.yaml becomes.
func bundleName(o *manifest.Object) string {
	_, chart := bundles.SplitChartURL(manifest.Peek[string](o.At("helm", "chart")))
	name := cmp.Or(manifest.Peek[string](o.At("name")), manifest.Peek[string](o.At("helm", "releaseName")), folderName(o), chart, "fleet")
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return names.Child(name)
	}
	return name
}

func folderName(o *manifest.Object) string {
	if !manifest.IsFleetFile(o.File) {
		return ""
	}
	folder, _ := filepath.Abs(filepath.Dir(o.File)) // Without a working directory, there is no name.
	return strings.Trim(filepath.Base(folder), "./")
}

func (c *converter) convert(o *manifest.Object) {
	d, root := bundles.New(bundleName(o)), o.At()
	switch SourceOf(o) {
	case Unreadable:
		o.LeaveOut("its chart or Kustomization is in Git; " + bundles.PushInstead)
		return
	case Manifests:
		if len(o.Folder.Manifests) == 0 {
			o.LeaveOut("it names no chart, and its manifests are not in the input; name its folder with -R -f")
			return
		}
		if err := d.Inline(o.Folder.Manifests); err != nil {
			root.Refuse("%v", err)
		}
	case Chart:
	}
	name := manifest.Take[string](root.At("name"))
	root.At("labels").Dismiss("they are for Fleet's dependsOn, which the import resolves")
	root.At("imageScans").Drop("Hubward does not write to Git; update the images with another tool")
	d.Policy.Suspend = manifest.Take[bool](root.At("paused"))
	if manifest.Take[bool](root.At("keepResources")) {
		d.Policy.DeletionPolicy = hubv1.DeletionOrphan
		root.At("keepResources").Note("becomes deletionPolicy: Orphan; a cluster that the placement no longer selects still loses the objects")
	}
	c.dependsOn(o, d)
	d.Policy.Rollout = c.rollout(root.At("rolloutStrategy"))

	base := c.options(o, root, d, options{})
	if base.releaseName == "" && SourceOf(o) == Chart {
		if base.releaseName = name; name == "" || len(name) > 53 || len(validation.IsDNS1123Label(name)) > 0 {
			base.releaseName = names.Label(d.Name)
			root.At("helm", "releaseName").Warn("is not set, and Fleet derives it from the GitRepo's name and the path; " +
				"write the name that helm list shows, or Hubward installs a second release")
		}
	}
	d.Spec = base.spec(o, d.Spec)
	customizations := c.customizations(o, d, base)
	d.Policy.Overrides = overrides(d.Spec, customizations)
	d.NeedsSelector = !root.At("overrideTargets").Set() // The GitRepo has the targets.
	if selectors, ok := c.placement(o, d, customizations); ok {
		d.ProduceForFleet(o, selectors)
	}
}

func (c *converter) dependsOn(o *manifest.Object, d *bundles.Draft) {
	for _, item := range o.At("dependsOn").Items() {
		item.At("acceptedStates").Drop("a bundle waits until the other is Ready; define that in the other's healthChecks")
		name := manifest.Take[string](item.At("name"))
		selector, _ := metav1.LabelSelectorAsSelector(bundles.TakeSelector(item.At("selector"))) // It is valid.
		found := c.named(name, o)
		for _, other := range c.objects {
			if other != o && other.GroupVersionKind == manifest.FleetYAML && selector.Matches(labels.Set(manifest.Peek[map[string]string](other.At("labels")))) {
				found = append(found, other)
			}
		}
		for _, other := range found {
			d.DependOn(bundleName(other))
		}
		switch {
		case len(found) > 0:
		case name != "":
			d.DependOn(name)
			item.Warn("no fleet.yaml in the input has this name; the bundle waits for a ClusterBundle %s, so correct that if the other's policy gets another name", name)
		default:
			item.Warn("dropped: no fleet.yaml in the input has these labels; import them together, or name the bundles in dependsOn")
		}
	}
}

// named returns the fleet.yaml whose bundle has this name in Fleet. Unless the file gives one, that is
// the GitRepo's name and the path, so the file whose path fits the longest end of the name is meant.
func (c *converter) named(name string, asker *manifest.Object) (found []*manifest.Object) {
	longest := 0
	for _, o := range c.objects {
		if name == "" || o == asker || o.GroupVersionKind != manifest.FleetYAML {
			continue
		}
		if own := manifest.Peek[string](o.At("name")); own == name {
			return []*manifest.Object{o}
		} else if own != "" || folderName(o) == "" {
			continue
		}
		steps := strings.Split(strings.ToLower(filepath.ToSlash(filepath.Dir(o.File))), "/")
		for i := range steps {
			if end := "-" + strings.Join(steps[i:], "-"); strings.HasSuffix("-"+name, end) && len(end) > longest {
				found, longest = []*manifest.Object{o}, len(end)
			}
		}
	}
	return found
}

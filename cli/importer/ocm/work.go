package ocm

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// workload is the manifests of a work.
type workload []*unstructured.Unstructured

// work gives the draft the manifests of a ManifestWork's spec.
func work(o *manifest.Object, spec manifest.Field, d *bundles.Draft) {
	var objects workload
	for _, item := range spec.At("workload", "manifests").Items() {
		obj := &unstructured.Unstructured{Object: bundles.TakeValues(item)}
		if obj.GetAPIVersion() == "" || obj.GetKind() == "" || obj.GetName() == "" {
			item.Refuse("needs an apiVersion, a kind and a metadata.name")
			continue
		}
		objects = append(objects, obj)
	}
	spec.At("executor").Drop(bundles.NoServiceAccount)
	objects.deleteOption(spec.At("deleteOption"), d)
	for _, config := range spec.At("manifestConfigs").Items() {
		objects = objects.configure(config, d)
	}
	if len(objects) == 0 && !o.Failed() {
		o.LeaveOut("it has no manifests to apply")
	} else if err := d.Inline(objects); err != nil {
		spec.At("workload", "manifests").Refuse("%v", err)
	}
}

// identified returns the manifests that a resource identifier names.
func (w workload) identified(field manifest.Field) (found workload) {
	take := func(key string) string { return manifest.Take[string](field.At(key)) }
	group, resource, namespace, name := take("group"), take("resource"), take("namespace"), take("name")
	for _, obj := range w {
		guessed, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
		if guessed.Group == group && guessed.Resource == resource && (namespace == "*" || namespace == obj.GetNamespace()) && (name == "*" || name == obj.GetName()) {
			found = append(found, obj)
		}
	}
	if len(found) == 0 {
		field.Warn("dropped: no manifest is found by this name; if it means one, write the rule into the bundle by hand")
	}
	return found
}

func (w workload) deleteOption(option manifest.Field, d *bundles.Draft) {
	option.At("ttlSecondsAfterFinished").Drop("a bundle stays until its policy is deleted; delete that when the work is done")
	switch policy := option.At("propagationPolicy"); manifest.Take[string](policy) {
	case "", "Foreground":
	case "Orphan":
		d.Policy.DeletionPolicy = hubv1.DeletionOrphan
		policy.Note(`becomes deletionPolicy: Orphan; an object that leaves the bundle, or whose cluster leaves the placement, stays only with the annotation %s: "false"`, spokev1.PruneAnnotation)
	case "SelectivelyOrphan":
		for _, rule := range option.At("selectivelyOrphans", "orphaningRules").Items() {
			for _, obj := range w.identified(rule) {
				obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{spokev1.PruneAnnotation: "false"}))
				rule.Note(`becomes the annotation %s: "false"; add it in OCM first, so that taking the object over changes nothing`, spokev1.PruneAnnotation)
			}
		}
	default:
		policy.Refuse("must be Foreground, Orphan or SelectivelyOrphan")
	}
	if rules := option.At("selectivelyOrphans"); manifest.Peek[string](option.At("propagationPolicy")) != "SelectivelyOrphan" {
		rules.Dismiss("the propagationPolicy is another")
	}
}

// configure carries over one item of manifestConfigs, and returns the manifests that are still to be applied.
func (w workload) configure(config manifest.Field, d *bundles.Draft) workload {
	config.At("feedbackRules").Drop("the hub gets each object's health and no other field; see hubward explain, and healthChecks")
	config.At("feedbackScrapeType").Dismiss("Hubward watches the objects")
	config.At("conditionRules").Drop("a bundle is only Ready or not; define that in healthChecks")

	objects, strategy := w.identified(config.At("resourceIdentifier")), config.At("updateStrategy")
	apply := strategy.At("serverSideApply")
	apply.At("force").Strip() // Hubward always takes the fields that it sets.
	apply.At("fieldManager").Dismiss("Hubward has a field manager of its own")
	var pointers []string
	for _, item := range apply.At("ignoreFields").Items() {
		if condition := item.At("condition"); manifest.Take[string](condition) == "OnSpokeChange" {
			condition.Warn("Hubward sets an ignored field only when it creates the object, and not when the manifest changes; remove it from ignoreFields to change it")
		}
		pointers = slices.Concat(pointers, manifest.Take[[]string](item.At("jsonPointers")), bundles.TakePaths(item.At("jsonPaths")), bundles.TakePaths(item.At("jqPathExpressions")))
	}
	kind := manifest.Take[string](strategy.At("type"))
	switch kind {
	case "", "Update", "ServerSideApply":
	case "CreateOnly":
		strategy.Note("becomes ignoreFields for all but the metadata")
	case "ReadOnly":
		strategy.Warn("OCM only reads this object, so it is not in the bundle; to wait for it, deliver it in another bundle and name that in dependsOn")
		return slices.DeleteFunc(w, func(obj *unstructured.Unstructured) bool { return slices.Contains(objects, obj) })
	default:
		strategy.At("type").Refuse("must be Update, CreateOnly, ServerSideApply or ReadOnly")
	}
	for _, obj := range objects {
		if kind == "CreateOnly" {
			pointers = contentOf(obj)
		}
		d.Ignore(bundles.Target(obj.GroupVersionKind().Group, obj.GetKind(), obj.GetNamespace(), obj.GetName()), pointers)
	}
	return w
}

// contentOf returns the pointers of an object's top-level fields, other than those that all objects have.
func contentOf(obj *unstructured.Unstructured) (pointers []string) {
	for _, key := range slices.Sorted(maps.Keys(obj.Object)) {
		switch key {
		case "apiVersion", "kind", "metadata", "status":
		case "stringData":
			pointers = append(pointers, "/data")
		default:
			pointers = append(pointers, "/"+bundles.EscapePointer(key))
		}
	}
	return pointers
}

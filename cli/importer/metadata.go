package importer

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hubward/hubward/cli/importer/manifest"
)

// serverSet is the metadata that describes one cluster's copy of an object.
var serverSet = []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"}

// tracking are the labels and annotations by which a tool would take a new object
// for one of its own that has left Git, and delete it.
var tracking = []string{
	"argocd.argoproj.io/instance", "argocd.argoproj.io/tracking-id", "applyset.kubernetes.io/part-of",
	"kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/namespace",
	"meta.helm.sh/release-name", "meta.helm.sh/release-namespace", "objectset.rio.cattle.io/hash", "objectset.rio.cattle.io/applied",
	"objectset.rio.cattle.io/id", "kapp.k14s.io/app", "kapp.k14s.io/association", "kapp.k14s.io/identity", "kapp.k14s.io/original",
}

const (
	whyNoStatus = "it is what a controller observed, and is written anew"
	whyNoOwners = "a cluster deletes an object whose owners it does not have"
)

// carriedMetadata accounts for a converted object's metadata and status, and
// returns what its products get.
func carriedMetadata(o *manifest.Object) (labels, annotations map[string]string) {
	meta := o.At("metadata")
	for _, key := range serverSet {
		meta.At(key).Strip()
	}
	meta.At("annotations", corev1.LastAppliedConfigAnnotation).Strip()
	meta.At("finalizers").Dismiss("nothing would remove them from the new object")
	meta.At("ownerReferences").Dismiss(whyNoOwners)
	o.At("status").Dismiss(whyNoStatus)

	take := func(marks manifest.Field) map[string]string {
		if len(o.Products) == 0 {
			marks.Dismiss("no object is made that could have them")
		}
		for _, key := range tracking {
			marks.At(key).Dismiss("the tool that set it would take the new object for its own")
		}
		return manifest.Take[map[string]string](marks)
	}
	return take(meta.At("labels")), take(meta.At("annotations"))
}

// passThrough returns any other object as it is, but for what a server set.
func passThrough(o *manifest.Object) []*output {
	owners := o.Owners()
	if i := slices.IndexFunc(owners, func(ref metav1.OwnerReference) bool {
		return claimed(systems, schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind())
	}); i >= 0 && referenceKind(o.GroupKind()) == "" {
		o.Dismiss("it is a result of the %s %s", owners[i].Kind, owners[i].Name)
	} else if o.Group == "kustomize.config.k8s.io" {
		o.LeaveOut(notBuilt)
	}
	if o.Discarded() {
		return nil
	}
	meta := o.At("metadata")
	if o.Name == "" && !meta.At("generateName").Set() {
		if o.At("items").Present() {
			o.At().Refuse("it has items and no name; if it is a list, write its kind as List")
		} else {
			meta.At("name").Refuse("is required")
		}
	}
	// A label that is no string would cost the object all of its labels when it is shared.
	manifest.Take[map[string]string](meta.At("labels"))

	obj := &unstructured.Unstructured{Object: o.Content()}
	if obj.GetResourceVersion() != "" || obj.GetUID() != "" {
		meta.At("finalizers").Dismiss("they belong to the controllers of the cluster that it was read from")
		obj.SetFinalizers(nil)
	}
	for _, key := range serverSet {
		unstructured.RemoveNestedField(obj.Object, "metadata", key)
	}
	if meta.At("annotations", corev1.LastAppliedConfigAnnotation).Present() {
		removeMetadataKeys(obj, corev1.LastAppliedConfigAnnotation)
	}
	meta.At("ownerReferences").Dismiss(whyNoOwners)
	obj.SetOwnerReferences(nil)
	o.At("status").Dismiss(whyNoStatus)
	delete(obj.Object, "status")
	warnOfNested(o, obj.Object)
	obj.SetNamespace(o.Namespace)
	return []*output{{Product: manifest.Product{Resource: obj}, source: o}}
}

// removeMetadataKeys removes the labels and annotations that have these keys.
func removeMetadataKeys(obj *unstructured.Unstructured, keys ...string) {
	for _, field := range []string{"labels", "annotations"} {
		for _, key := range keys {
			unstructured.RemoveNestedField(obj.Object, "metadata", field, key)
		}
		if marks, found, _ := unstructured.NestedMap(obj.Object, "metadata", field); found && len(marks) == 0 {
			unstructured.RemoveNestedField(obj.Object, "metadata", field)
		}
	}
}

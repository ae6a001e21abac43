// Package inline turns objects into the manifests of a bundle policy, and moves the
// content of their Secrets into shared Secrets.
package inline

import (
	"bytes"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/fleet/render"
)

// maxSecrets is the limit of a bundle's secrets field.
const maxSecrets = 100

// Split returns a policy's manifests and secrets fields, and the shared Secrets in secretNamespace
// that the latter names. Text that looks like a placeholder is escaped, so it reaches the clusters
// as it is. The objects are not changed. There is at least one manifest if there is an object.
func Split(objects []*unstructured.Unstructured, policyName, secretNamespace string) (manifests []runtime.RawExtension, refs []spokev1.BundleSecret, secrets []*corev1.Secret, err error) {
	manifests, refs, secrets, err = SplitWithPlaceholders(objects, policyName, secretNamespace)
	for i := range manifests {
		manifests[i].Raw = bytes.ReplaceAll(manifests[i].Raw, []byte(render.Opening), []byte("$"+render.Opening))
	}
	return manifests, refs, secrets, err
}

// SplitWithPlaceholders is Split for objects whose placeholders are meant to be filled.
func SplitWithPlaceholders(objects []*unstructured.Unstructured, policyName, secretNamespace string) (manifests []runtime.RawExtension, refs []spokev1.BundleSecret, secrets []*corev1.Secret, err error) {
	var kept, bare []*unstructured.Unstructured
	seen := map[string]bool{}
	for _, original := range objects {
		obj := withoutServerFields(original)
		id := obj.GroupVersionKind().Group + " " + bundle.Describe(obj)
		if seen[id] {
			return nil, nil, nil, fmt.Errorf("%s is given twice; remove one", bundle.Describe(obj))
		}
		seen[id] = true

		shared, err := takeData(obj, policyName, secretNamespace)
		if err != nil {
			return nil, nil, nil, fmt.Errorf("%s: %w", bundle.Describe(obj), err)
		}
		if shared != nil {
			secrets = append(secrets, shared)
			refs = append(refs, spokev1.BundleSecret{Name: shared.Name, TargetName: obj.GetName(), TargetNamespace: obj.GetNamespace()})
		}
		if shared == nil || saysMore(obj) {
			kept = append(kept, obj)
		} else {
			bare = append(bare, obj)
		}
	}
	if len(refs) > maxSecrets {
		return nil, nil, nil, fmt.Errorf("there are %d Secrets with data, and a bundle can have %d; split it", len(refs), maxSecrets)
	}
	// A bundle needs a source, even if it has nothing but Secrets.
	if len(kept) == 0 {
		kept = bare
	}
	for _, obj := range kept {
		data, err := json.Marshal(obj.Object)
		if err != nil {
			return nil, nil, nil, fmt.Errorf("%s: %w", bundle.Describe(obj), err)
		}
		manifests = append(manifests, runtime.RawExtension{Raw: data})
	}
	return manifests, refs, secrets, nil
}

// withoutServerFields returns a copy without the fields that belong to the cluster from which
// an object was exported. On another cluster, an owner's UID would get the object collected.
func withoutServerFields(original *unstructured.Unstructured) *unstructured.Unstructured {
	obj := original.DeepCopy()
	if obj.GetUID() != "" && obj.GetAPIVersion() == "v1" && obj.GetKind() == "Service" {
		if address, _, _ := unstructured.NestedString(obj.Object, "spec", "clusterIP"); address != corev1.ClusterIPNone {
			unstructured.RemoveNestedField(obj.Object, "spec", "clusterIP")
			unstructured.RemoveNestedField(obj.Object, "spec", "clusterIPs")
		}
	}
	delete(obj.Object, "status")
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "selfLink", "managedFields", "ownerReferences",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	// The first of these can hold a Secret's data.
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, "deployment.kubernetes.io/revision"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", key)
	}
	if annotations, found, _ := unstructured.NestedMap(obj.Object, "metadata", "annotations"); found && len(annotations) == 0 {
		obj.SetAnnotations(nil)
	}
	return obj
}

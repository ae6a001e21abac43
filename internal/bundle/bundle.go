// Package bundle renders a bundle's source into objects. The spoke applies them, and the
// CLI compares them. Rendering reads nothing outside the source, except that a chart may
// look up objects on the cluster for which it is rendered.
package bundle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	kjson "sigs.k8s.io/json"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// MaxObjects bounds the objects of one bundle.
const MaxObjects = 5000

// Object is an object of any kind.
type Object = unstructured.Unstructured

// Manifests returns the patched objects of a bundle that has manifests or an artifact.
// namespace is its target namespace, which patches take for that of an object with none.
func Manifests(spec *spokev1.BundleSpec, archive []byte, namespace string) (objects []*Object, err error) {
	if spec.Artifact != nil {
		if objects, err = fromArchive(archive, spec.Artifact.Path); err != nil {
			return nil, fmt.Errorf("artifact: %w", err)
		}
	}
	for i, manifest := range spec.Manifests {
		parsed, err := decode(manifest.Raw)
		if err != nil {
			return nil, fmt.Errorf("manifests[%d]: %w", i, err)
		}
		objects = append(objects, parsed...)
	}
	patches, err := compilePatches(spec.Patches, namespace)
	if err != nil {
		return nil, err
	}
	if objects, _, err = patches.apply(objects); err != nil {
		return nil, err
	}
	if err := errors.Join(patches.checkUsed(), checkCount(len(objects))); err != nil {
		return nil, err
	}
	return objects, nil
}

func checkCount(objects int) error {
	switch {
	case objects == 0:
		return errors.New("the source renders to no object; to remove everything, delete the policy or the bundle")
	case objects > MaxObjects:
		return fmt.Errorf("the source renders to %d objects, and the limit is %d; split it", objects, MaxObjects)
	}
	return nil
}

// Parse returns the objects of a YAML or JSON file, with each list replaced by its items.
func Parse(data []byte) (objects []*Object, _ error) {
	documents := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(plainText(data)), 4096)
	for {
		var document runtime.RawExtension
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if len(document.Raw) == 0 {
			continue
		}
		parsed, err := decode(document.Raw)
		if err != nil {
			return nil, err
		}
		objects = append(objects, parsed...)
	}
}

func decode(data []byte) ([]*Object, error) {
	obj := &Object{}
	if kjson.UnmarshalCaseSensitivePreserveInts(data, &obj.Object) != nil {
		return nil, errors.New("a document is not an object")
	}
	return flatten(obj)
}

func flatten(obj *Object) (objects []*Object, _ error) {
	items, hasItems := obj.Object["items"]
	switch {
	case len(obj.Object) == 0:
		return nil, nil
	case hasItems && strings.HasSuffix(obj.GetKind(), "List") && obj.GetName() == "":
		if items == nil {
			return nil, nil
		} else if !obj.IsList() {
			return nil, fmt.Errorf("the items of a %s must be a list", obj.GetKind())
		}
		err := obj.EachListItem(func(item runtime.Object) error {
			items, err := flatten(item.(*Object))
			objects = append(objects, items...)
			return err
		})
		return objects, err
	case obj.GroupVersionKind().Version == "" || obj.GetKind() == "":
		return nil, fmt.Errorf("the object %q needs an apiVersion and a kind", obj.GetName())
	case obj.GetName() == "" && (obj.GetGenerateName() == "" || obj.GetAnnotations()[hookAnnotation] == ""):
		return nil, fmt.Errorf("a %s needs a metadata.name, as a string", obj.GetKind())
	}
	if namespace, _, _ := unstructured.NestedFieldNoCopy(obj.Object, "metadata", "namespace"); namespace != nil && namespace != obj.GetNamespace() {
		return nil, fmt.Errorf("%s: metadata.namespace must be a string; quote a number", Describe(obj))
	}
	// The accessors drop a whole map in which one value is no string.
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedNullCoercingStringMap(obj.Object, "metadata", field); err != nil {
			return nil, fmt.Errorf("%s: each of metadata.%s must be a string; quote numbers and booleans", Describe(obj), field)
		}
	}
	return []*Object{obj}, nil
}

// Describe names an object for people, as in "Deployment shop/web".
func Describe(obj *Object) string {
	return obj.GetKind() + " " + path.Join(obj.GetNamespace(), obj.GetName())
}

// holdData are the kinds whose deletion destroys more than the object.
var holdData = sets.New(
	schema.GroupKind{Kind: "Namespace"},
	schema.GroupKind{Kind: "PersistentVolumeClaim"},
	schema.GroupKind{Kind: "PersistentVolume"},
	schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"},
)

// HoldsData reports whether deleting an object destroys more than the object.
func HoldsData(obj *Object) bool { return holdData.Has(obj.GroupVersionKind().GroupKind()) }

// Stays reports whether an object stays on the cluster when it leaves its bundle.
func Stays(obj *Object) bool {
	annotations := obj.GetAnnotations()
	if prune, says := annotations[spokev1.PruneAnnotation]; says {
		return prune != "true"
	}
	return HoldsData(obj) || strings.EqualFold(strings.TrimSpace(annotations["helm.sh/resource-policy"]), "keep")
}

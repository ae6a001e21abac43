package apply

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/names"
)

// Normalize removes what only the API server may set. It also moves a Secret's stringData into its
// data, since server-side apply would never remove a key that was given as a string.
func Normalize(obj *bundle.Object) error {
	delete(obj.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "managedFields", "creationTimestamp", "deletionTimestamp", "selfLink"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	strings, _ := obj.Object["stringData"].(map[string]any)
	if obj.GroupVersionKind().GroupKind() != (schema.GroupKind{Kind: "Secret"}) || strings == nil {
		return nil
	}
	data, _ := obj.Object["data"].(map[string]any)
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range strings {
		text, isString := value.(string)
		if !isString && value != nil {
			return fmt.Errorf("stringData.%s must be a string; quote it", key)
		}
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	obj.Object["data"] = data
	delete(obj.Object, "stringData")
	return nil
}

// withoutBookkeeping returns an object's fields, less its status and what every write changes.
// It shares their memory.
func withoutBookkeeping(obj *bundle.Object) map[string]any {
	fields := maps.Clone(obj.Object)
	metadata, _ := fields["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	for _, field := range []string{"resourceVersion", "generation", "managedFields"} {
		delete(metadata, field)
	}
	fields["metadata"] = metadata
	delete(fields, "status")
	return fields
}

func contentOf(obj *bundle.Object) names.Digest {
	data, _ := json.Marshal(withoutBookkeeping(obj)) // It came from JSON.
	return names.DigestOf(data)
}

// firstDifference returns the path of a field in which two versions of an object differ, or "".
// The marks of Hubward and Helm do not count.
func firstDifference(a, b *bundle.Object) string {
	unmarked := func(obj *bundle.Object) map[string]any {
		obj = obj.DeepCopy()
		for _, key := range []string{
			spokev1.BundleLabel, spokev1.PruneAnnotation, spokev1.RecreateAnnotation, spokev1.ChartAnnotation,
			"app.kubernetes.io/managed-by", bundle.ReleaseNameAnnotation, bundle.ReleaseNamespaceAnnotation,
		} {
			unstructured.RemoveNestedField(obj.Object, "metadata", "labels", key)
			unstructured.RemoveNestedField(obj.Object, "metadata", "annotations", key)
		}
		return withoutBookkeeping(obj)
	}
	return differenceAt("", unmarked(a), unmarked(b))
}

func differenceAt(path string, a, b any) string {
	aMap, aIsMap := a.(map[string]any)
	bMap, bIsMap := b.(map[string]any)
	if !aIsMap && !bIsMap {
		if reflect.DeepEqual(a, b) {
			return ""
		}
		return path
	}
	for _, key := range sets.List(sets.KeySet(aMap).Union(sets.KeySet(bMap))) {
		if found := differenceAt(path+"/"+key, aMap[key], bMap[key]); found != "" {
			return found
		}
	}
	return ""
}

// isSubset reports whether live has all that want has, as it does after defaulting.
func isSubset(want, live any) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := live.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(key string) bool { return !isSubset(want[key], fields[key]) })
	case []any:
		items, _ := live.([]any)
		return slices.EqualFunc(want, items, isSubset)
	default:
		return want == live
	}
}

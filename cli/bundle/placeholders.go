package bundle

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/names"
)

// maxPatches is the limit of a bundle's patches field.
const maxPatches = 100

// warnOfPlaceholders says so if a Secret seems to count on what the hub does not do.
func (c *creation) warnOfPlaceholders(secret *corev1.Secret) {
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		if bytes.Contains(secret.Data[key], []byte(render.Opening)) {
			fmt.Fprintf(c.notes, "The key %s of the Secret %s has a placeholder, which stays as it is: none is filled in a Secret's data.\n", key, secret.Name)
		}
	}
}

// placeholderPatches returns a patch for each object that has a placeholder, which sets those
// fields again. The hub fills the placeholders of a policy's patches, but not those of an artifact.
func (c *creation) placeholderPatches(objects []*bundle.Object) (patches []spokev1.BundlePatch, _ error) {
	for _, obj := range objects {
		operations := replacements("", obj.Object)
		if len(operations) == 0 {
			continue
		}
		patch, err := json.Marshal(operations)
		if err != nil {
			return nil, err
		}
		target := &spokev1.ObjectSelector{Group: regexp.QuoteMeta(obj.GroupVersionKind().Group), Kind: obj.GetKind(), Name: regexp.QuoteMeta(obj.GetName())}
		if c.namespace == "" {
			target.Namespace = regexp.QuoteMeta(cmp.Or(obj.GetNamespace(), c.targetNamespace, metav1.NamespaceDefault))
		}
		patches = append(patches, spokev1.BundlePatch{Name: names.Child(obj.GetKind(), obj.GetNamespace(), obj.GetName(), target.Group), Target: target, Patch: string(patch)})
	}
	if len(patches) > maxPatches {
		return nil, fmt.Errorf("%d objects have placeholders, and with --push a bundle can have %d that do; split it", len(patches), maxPatches)
	}
	return patches, nil
}

// operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// replacements finds the strings that have a placeholder, and the maps that have one in a key.
func replacements(path string, value any) (operations []operation) {
	hasPlaceholder := func(s string) bool { return strings.Contains(s, render.Opening) }
	switch typed := value.(type) {
	case string:
		if hasPlaceholder(typed) {
			return []operation{{"replace", path, value}}
		}
	case []any:
		for i, item := range typed {
			operations = append(operations, replacements(path+"/"+strconv.Itoa(i), item)...)
		}
	case map[string]any:
		keys := slices.Sorted(maps.Keys(typed))
		if slices.ContainsFunc(keys, hasPlaceholder) {
			return []operation{{"replace", path, value}}
		}
		for _, key := range keys {
			operations = append(operations, replacements(path+"/"+pointerEscapes.Replace(key), typed[key])...)
		}
	}
	return operations
}

package manifest

import (
	"errors"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// FleetYAML stands in for the kind of a fleet.yaml, which has none.
var FleetYAML = schema.GroupVersionKind{Group: "fleet.cattle.io", Version: "file", Kind: "fleet.yaml"}

// IsFleetFile reports whether a path has one of the names by which Fleet knows its file.
func IsFleetFile(path string) bool {
	return filepath.Base(path) == "fleet.yaml" || filepath.Base(path) == "fleet.yml"
}

// isFleetYAML also goes by the content, since standard input has no name.
func isFleetYAML(file string, tree map[string]any) bool {
	if tree["apiVersion"] != nil || tree["kind"] != nil {
		return false
	}
	return IsFleetFile(file) || slices.ContainsFunc([]string{"helm", "defaultNamespace", "targetCustomizations"}, func(key string) bool { return tree[key] != nil })
}

// Folder is what lies beside a fleet.yaml.
type Folder struct {
	// Manifests are the plain objects that it deploys.
	Manifests []*unstructured.Unstructured

	// ReadFile is nil unless the fleet.yaml was read from a folder.
	ReadFile func(name string) ([]byte, error)
}

// Read returns the content of a file in the folder.
func (f Folder) Read(name string) ([]byte, error) {
	if f.ReadFile == nil {
		return nil, errors.New("only a file that is named fleet.yaml has a folder to read it from")
	}
	return f.ReadFile(name)
}

// Has reports whether the folder has a file.
func (f Folder) Has(name string) bool {
	_, err := f.Read(name)
	return err == nil
}

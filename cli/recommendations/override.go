package recommendations

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/yamltext"
)

// override is an item of a policy's overrides that only adds patches to its bundle.
type override struct {
	ClusterNames []string `json:"clusterNames"`
	Patch        struct {
		// Order puts the template's patches first. Without it they would come last, and could overwrite the advice.
		Order   []patchName           `json:"$setElementOrder/patches,omitempty"`
		Patches []spokev1.BundlePatch `json:"patches"`
	} `json:"patch"`
}

type patchName struct {
	Name string `json:"name"`
}

// addToBundle adds a change to the file for its policy and cluster, or for its bundle, and returns the path.
func addToBundle(dir string, change *spokev1.BundleChange) (string, error) {
	source := change.Source
	path := filepath.Join(dir, names.Child(source.Name, change.Cluster, source.Kind, source.Namespace)+".yaml")
	earlier, err := readExport(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	field, add := "spec.overrides", withOverride
	if change.Cluster == "" {
		field, add = "spec.patches", withPatch
	}
	data, err := add(earlier, change)
	if err != nil {
		return "", fmt.Errorf("%s is not an earlier export; choose another --dir: %w", path, err)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	header := fmt.Sprintf("# Put this at the end of %s of the %s, in place of an earlier export.\n", field, output.Line(advice.Describe(source)))
	return path, os.WriteFile(path, append([]byte(header), data...), 0o644)
}

func withPatch(earlier []byte, change *spokev1.BundleChange) ([]byte, error) {
	var patches []spokev1.BundlePatch
	if err := yaml.UnmarshalStrict(earlier, &patches); err != nil {
		return nil, err
	}
	return yamltext.Marshal(replacePatch(patches, change.Patch))
}

func withOverride(earlier []byte, change *spokev1.BundleChange) ([]byte, error) {
	var list [1]override
	if err := yaml.UnmarshalStrict(earlier, &list); err != nil {
		return nil, err
	}
	o := &list[0]
	o.ClusterNames, o.Patch.Order, o.Patch.Patches = []string{change.Cluster}, nil, replacePatch(o.Patch.Patches, change.Patch)
	for _, name := range change.After {
		if !slices.ContainsFunc(o.Patch.Patches, func(p spokev1.BundlePatch) bool { return p.Name == name }) {
			o.Patch.Order = append(o.Patch.Order, patchName{name})
		}
	}
	if o.Patch.Order != nil {
		for _, p := range o.Patch.Patches {
			o.Patch.Order = append(o.Patch.Order, patchName{p.Name})
		}
	}
	return yamltext.Marshal(list)
}

func replacePatch(patches []spokev1.BundlePatch, patch spokev1.BundlePatch) []spokev1.BundlePatch {
	return append(slices.DeleteFunc(patches, func(p spokev1.BundlePatch) bool { return p.Name == patch.Name }), patch)
}

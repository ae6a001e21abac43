package bundle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	"sigs.k8s.io/kustomize/api/types"
)

// maxBuilds bounds the folders that one Kustomization builds. One that is included twice counts twice.
const maxBuilds = 10_000

var (
	// remote matches what Kustomize would download, or clone with git.
	remote = regexp.MustCompile(`(?i)^([a-z][a-z0-9+.-]*:|github\.com[/:]|[^/]+@[^/:]*[/:])`)

	// download matches what it would download where it expects a file or a patch.
	download = regexp.MustCompile(`(?i)^https?:/`)
)

// These are fields of a kustomization, or of a built-in plugin's configuration, in lower case.
var (
	// pathFields name files, and patchFields name files or hold patches.
	pathFields  = []string{"resources", "components", "crds", "configurations", "path", "files", "envs", "env", "targetfilepath"}
	patchFields = []string{"patchesstrategicmerge", "paths"}

	// plainFields have the user's own keys, or like any field specs, the paths of fields.
	plainFields = []string{"metadata", "labels", "annotations", "commonlabels", "commonannotations", "fields"}
)

// checkLocal refuses a kustomization that would read anything outside the archive, or that
// includes one which would. Kustomize has no option for that. So that both see the same paths,
// it reads each file with Kustomize's own parser. It records in builds how many folders each takes.
func (t tree) checkLocal(folder string, builds map[string]int) error {
	file := t.kustomizationOf(folder)
	if _, checked := builds[folder]; file == "" || checked {
		return nil
	}
	builds[folder] = 1
	var k types.Kustomization
	if err := k.Unmarshal(t[file]); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	k.FixKustomization()
	if len(k.HelmCharts) > 0 {
		return fmt.Errorf("%s has helmCharts; deliver each chart as a bundle of its own", file)
	}
	if err := checkConfiguration(folder, k); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	for _, plugin := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		if err := t.checkPlugin(folder, plugin); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	for _, included := range slices.Concat(k.Resources, k.Components) {
		included = path.Join(folder, included)
		if err := t.checkLocal(included, builds); err != nil {
			return err
		}
		if builds[folder] += builds[included]; builds[folder] > maxBuilds {
			return fmt.Errorf("%s includes more than %d folders, with those that they include; flatten it", file, maxBuilds)
		}
	}
	return nil
}

// checkPlugin takes an entry for a configuration if it parses as one, and otherwise for a
// path, as Kustomize does.
func (t tree) checkPlugin(folder, entry string) error {
	factory := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory())
	configurations, err := factory.NewResMapFromBytes([]byte(entry))
	if err != nil {
		data, isFile := t[path.Join(folder, entry)]
		if !isFile {
			// A folder's build could put any path into a configuration that it makes.
			return fmt.Errorf("the generator, transformer or validator %s must be a file of the source", entry)
		}
		if err := cmp.Or(checkPath(folder, entry), checkAliases(data)); err != nil {
			return err
		}
		if configurations, err = factory.NewResMapFromBytes(data); err != nil {
			return fmt.Errorf("%s: %w", entry, err)
		}
	}
	for _, configuration := range configurations.Resources() {
		if err := checkConfiguration(folder, configuration); err != nil {
			return err
		}
	}
	return nil
}

func checkConfiguration[T any](folder string, configuration T) error {
	data, err := json.Marshal(configuration)
	if err != nil {
		return err
	}
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	return checkField(folder, "", value)
}

func checkField(folder, field string, value any) error {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := checkField(folder, field, item); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			// Kustomize reads keys in any case, and so takes the long s for an s.
			if field := strings.ToLower(strings.ToUpper(key)); !slices.Contains(plainFields, field) && !strings.HasSuffix(field, "fieldspecs") {
				if err := checkField(folder, field, value[key]); err != nil {
					return err
				}
			}
		}
	case string:
		isInline := strings.ContainsAny(value, " \n{") && !download.MatchString(value)
		if slices.Contains(pathFields, field) || (slices.Contains(patchFields, field) && !isInline) {
			return checkPath(folder, value)
		}
		return checkAliases([]byte(value))
	}
	return nil
}

func checkPath(folder, named string) error {
	// A generator's file may be given as key=path.
	_, value, _ := strings.Cut(named, "=")
	for _, file := range []string{named, value} {
		if remote.MatchString(file) || path.IsAbs(file) || strings.HasPrefix(path.Join(folder, file)+"/", "../") {
			return fmt.Errorf("%s lies outside the source; copy it in", named)
		}
	}
	return nil
}

package bundle

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/kio"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	"sigs.k8s.io/kustomize/kyaml/yaml"
)

// kustomizing guards Kustomize's OpenAPI schema, which is global.
var kustomizing sync.Mutex

// remote matches what Kustomize would download, or clone with git.
var remote = regexp.MustCompile(`(?i)^([a-z][a-z0-9+.-]*:|github\.com[/:]|[^/]+@)`)

// pathFields are the fields in which a kustomization, or the configuration of a built-in
// plugin, names a file.
var pathFields = []string{
	"resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge",
	"path", "paths", "files", "envs", "env", "targetFilePath", "generators", "transformers", "validators",
}

// kustomizationOf returns the path of a folder's kustomization, or "".
func (t tree) kustomizationOf(folder string) string {
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		if _, ok := t[path.Join(folder, name)]; ok {
			return path.Join(folder, name)
		}
	}
	return ""
}

// kustomize builds a folder on a file system that has nothing but the archive.
func (t tree) kustomize(folder string) (_ []*Object, err error) {
	if err := t.checkLocal(folder, sets.New[string]()); err != nil {
		return nil, err
	}
	files := filesys.MakeFsInMemory()
	for name, data := range t {
		// It takes only plain names. A build that needs another says that the file is missing.
		_ = files.WriteFile("/"+name, data)
	}
	kustomizing.Lock()
	defer kustomizing.Unlock()
	defer openapi.ResetOpenAPI()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("building %s: %v", t.kustomizationOf(folder), cause)
		}
	}()
	options := krusty.MakeDefaultOptions()
	options.LoadRestrictions = types.LoadRestrictionsNone
	built, err := krusty.MakeKustomizer(options).Run(files, path.Join("/", folder))
	if err != nil {
		return nil, fmt.Errorf("building %s: %w", t.kustomizationOf(folder), err)
	}
	data, err := built.AsYaml()
	if err != nil {
		return nil, err
	}
	return Parse(data)
}

// checkLocal refuses a kustomization that would read anything outside the archive, or that
// includes one which would. Kustomize has no option for that.
func (t tree) checkLocal(folder string, checked sets.Set[string]) error {
	file := t.kustomizationOf(folder)
	if file == "" || checked.Has(file) {
		return nil
	}
	checked.Insert(file)
	var k types.Kustomization
	if err := k.Unmarshal(t[file]); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	k.FixKustomization()
	if len(k.HelmCharts) > 0 {
		return fmt.Errorf("%s has helmCharts; deliver each chart as a bundle of its own", file)
	}
	configurations := [][]byte{t[file]}
	for _, plugin := range slices.Concat(k.Generators, k.Transformers, k.Validators) {
		data, isFile := t[path.Join(folder, plugin)]
		switch {
		case isFile:
			configurations = append(configurations, data)
		case strings.Contains(plugin, "kind"):
			configurations = append(configurations, []byte(plugin))
		default:
			// A build could put any path into a configuration that it makes.
			return fmt.Errorf("%s: the generator, transformer or validator %s must be a file of the source", file, plugin)
		}
	}
	for _, data := range configurations {
		if err := checkPaths(folder, data); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	for _, included := range slices.Concat(k.Resources, k.Components) {
		if err := t.checkLocal(path.Join(folder, included), checked); err != nil {
			return err
		}
	}
	return nil
}

func checkPaths(folder string, configuration []byte) error {
	documents, err := kio.FromBytes(configuration)
	if err != nil {
		return err
	}
	for _, document := range documents {
		for _, named := range pathsIn(document.YNode(), false) {
			// A generator's file may be given as key=path.
			_, value, _ := strings.Cut(named, "=")
			for _, file := range []string{named, value} {
				if remote.MatchString(file) || path.IsAbs(file) || strings.HasPrefix(path.Join(folder, file)+"/", "../") {
					return fmt.Errorf("%s lies outside the source; copy it in", named)
				}
			}
		}
	}
	return nil
}

// pathsIn returns the strings that name a file. Those with a space or a line break are
// inline YAML, unless they begin as a URL does.
func pathsIn(node *yaml.Node, isPath bool) (paths []string) {
	if node.Kind == yaml.ScalarNode && isPath && (!strings.ContainsAny(node.Value, " \n") || isURL(node.Value)) {
		return []string{node.Value}
	}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode {
			paths = append(paths, pathsIn(child, isPath)...)
		} else if i%2 == 1 {
			// Kustomize reads keys in any case. Field specs have a path too, which names no file.
			key := node.Content[i-1].Value
			named := slices.ContainsFunc(pathFields, func(field string) bool { return strings.EqualFold(field, key) })
			if !strings.HasSuffix(strings.ToLower(key), "fieldspecs") && !strings.EqualFold(key, "fields") {
				paths = append(paths, pathsIn(child, named)...)
			}
		}
	}
	return paths
}

func isURL(value string) bool {
	first, _, _ := strings.Cut(value, " ")
	return !strings.Contains(value, "\n") && strings.Contains(first, "/") && (remote.MatchString(first) || strings.Contains(first, "://"))
}

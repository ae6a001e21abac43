package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/cli/userfile"
)

// identity is what no two objects of a cluster share.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

// parsedFile is a file's objects, or why it has none.
type parsedFile struct {
	name    string
	objects []*manifest.Object
	err     error
}

// read returns the files' objects, and a finding for each file that is broken.
// At a limit it stops, and returns no object.
func read(in input, opts options) (objects []*manifest.Object, findings []manifest.Finding) {
	var reader manifest.Reader
	files := make([]parsedFile, len(in.Files))
	for i, file := range in.Files {
		files[i].name = file.Name
		if files[i].objects, files[i].err = readFile(&reader, file); isLimit(files[i].err) {
			return nil, []manifest.Finding{{Level: manifest.Error, File: file.Name, Message: files[i].err.Error()}}
		}
	}
	findings = assignFleetFolders(in, files)
	for _, file := range files {
		if file.err != nil {
			findings = append(findings, manifest.Finding{Level: manifest.Error, File: file.name, Message: file.err.Error()})
		}
		objects = append(objects, file.objects...)
	}
	latest := map[identity]*manifest.Object{}
	for _, o := range objects {
		if claimed(systems, o.GroupKind()) || referenceKind(o.GroupKind()) != "" {
			o.Namespace = cmp.Or(o.Namespace, opts.Namespace)
		}
		id := identity{o.GroupKind(), o.Namespace, o.Name}
		switch earlier := latest[id]; {
		case earlier == nil || o.Name == "" || o.Discarded():
		case reflect.DeepEqual(earlier.Content(), o.Content()):
			earlier.Dismiss("it comes again, unchanged, in %s", o.File)
		default:
			earlier.LeaveOut("a later one in %s has its name and other content; the last counts, as it does for kubectl", o.File)
		}
		if !o.Discarded() {
			latest[id] = o
		}
		if hasMergeKey(o.Content()) {
			o.At().Refuse(`it has the key "<<", which would be written as one of YAML's merges; rename it`)
		}
		if o.At("metadata", "deletionTimestamp").Present() {
			o.Dismiss("it is being deleted")
		}
	}
	return objects, findings
}

func readFile(reader *manifest.Reader, file userfile.File) (objects []*manifest.Object, _ error) {
	found, err := reader.Read(file.Name, file.Data)
	if err != nil {
		return nil, err
	}
	for _, o := range found {
		held, err := unwrap(reader, o)
		if err != nil {
			return nil, fmt.Errorf("in the %s: %w", o, err)
		}
		objects = append(append(objects, o), held...)
	}
	return objects, nil
}

func isLimit(err error) bool {
	_, is := errors.AsType[userfile.LimitError](err)
	return is
}

func hasMergeKey(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, hasMergeKey)
	case map[string]any:
		_, found := value["<<"]
		return found || slices.ContainsFunc(slices.Collect(maps.Values(value)), hasMergeKey)
	}
	return false
}

// wrappedKinds come in ConfigMaps. That is how HyperShift keeps Tuneds, and Crane
// its recommenders' defaults.
var wrappedKinds = []string{"Tuned", "PerformanceProfile", "RecommendationConfiguration"}

// unwrap returns the objects that a ConfigMap holds, if it holds nothing else. Any
// other text is just a string, so the only error is a limit.
func unwrap(reader *manifest.Reader, o *manifest.Object) ([]*manifest.Object, error) {
	if o.GroupKind() != (schema.GroupKind{Kind: "ConfigMap"}) || o.At("binaryData").Set() {
		return nil, nil
	}
	data := slices.Collect(maps.Values(manifest.Peek[map[string]string](o.At("data"))))
	if len(data) != 1 || !slices.ContainsFunc(wrappedKinds, func(kind string) bool { return strings.Contains(data[0], kind) }) {
		return nil, nil
	}
	inner, err := reader.Read(o.File+", in the "+o.String(), []byte(data[0]))
	if isLimit(err) {
		return nil, err
	}
	if len(inner) == 0 || slices.ContainsFunc(inner, func(o *manifest.Object) bool {
		return !claimed(systems, o.GroupKind()) || !slices.Contains(wrappedKinds, o.Kind)
	}) {
		return nil, nil
	}
	o.Dismiss("the %s that it holds is read in its place", inner[0].Kind)
	for _, held := range inner {
		if held.Kind == "Tuned" {
			held.At().Warn("HyperShift applies it only to the NodePools that name this ConfigMap, and the Tuning is for all nodes; " +
				"give it a nodeSelector on the label hypershift.openshift.io/nodePool")
		}
	}
	return inner, nil
}

package importer

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hubward/hubward/internal/importer/manifest"
)

// identity is what no two objects of a cluster share.
type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

// read returns the files' objects, and a finding for each file that is broken.
func read(files []File, opts Options) (objects []*manifest.Object, findings []manifest.Finding) {
	for _, file := range files {
		found, err := manifest.Read(file.Name, file.Data)
		if err != nil {
			findings = append(findings, manifest.Finding{Level: manifest.Error, File: file.Name, Message: err.Error()})
		}
		for _, o := range found {
			objects = append(objects, unwrap(o)...)
		}
	}
	latest := map[identity]*manifest.Object{}
	for _, o := range objects {
		if claimed(systems, o.GroupKind()) || materialKind(o.GroupKind()) != "" {
			o.Namespace = cmp.Or(o.Namespace, opts.Namespace)
		}
		id := identity{o.GroupKind(), o.Namespace, o.Name}
		switch earlier := latest[id]; {
		case earlier == nil || o.Name == "":
		case reflect.DeepEqual(earlier.Content(), o.Content()):
			earlier.Dismiss("it comes again, unchanged, in %s", o.File)
		default:
			earlier.LeaveOut("a later one in %s has its name and other content; the last counts, as it does for kubectl", o.File)
		}
		latest[id] = o
		if hasMergeKey(o.Content()) {
			o.At().Refuse(`it has the key "<<", which would be written as one of YAML's merges; rename it`)
		}
		if o.At("metadata", "deletionTimestamp").Present() {
			o.Dismiss("it is being deleted")
		}
	}
	return objects, findings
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

// unwrap follows a ConfigMap with the objects that it holds, if it holds nothing
// else. That is how HyperShift keeps Tuneds, and Crane its recommenders' defaults.
func unwrap(o *manifest.Object) []*manifest.Object {
	alone := []*manifest.Object{o}
	if o.GroupKind() != (schema.GroupKind{Kind: "ConfigMap"}) || o.At("binaryData").Set() {
		return alone
	}
	data := slices.Collect(maps.Values(manifest.Peek[map[string]string](o.At("data"))))
	if len(data) != 1 {
		return alone
	}
	inner, err := manifest.Read(o.File+", in the "+o.String(), []byte(data[0]))
	if err != nil || len(inner) == 0 || slices.ContainsFunc(inner, func(o *manifest.Object) bool {
		return !claimed(systems, o.GroupKind()) || !slices.Contains([]string{"Tuned", "PerformanceProfile", "RecommendationConfiguration"}, o.Kind)
	}) {
		return alone
	}
	o.Dismiss("the %s that it holds is read in its place", inner[0].Kind)
	for _, held := range inner {
		if held.Kind == "Tuned" {
			held.At().Warn("HyperShift applies it only to the NodePools that name this ConfigMap, and the Tuning is for all nodes; " +
				"give it a nodeSelector on the label hypershift.openshift.io/nodePool")
		}
	}
	return append(alone, inner...)
}

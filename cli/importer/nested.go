package importer

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/cli/importer/manifest"
)

// warnOfNested tells of the systems' objects within one that passes through, as in
// an OpenShift Template, and of references to them, as in an autoscaler.
func warnOfNested(o *manifest.Object, content map[string]any) {
	held, named := sets.New[string](), sets.New[string]()
	var walk func(value any)
	walk = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				walk(item)
			}
		case map[string]any:
			apiVersion, _ := value["apiVersion"].(string)
			kind, _ := value["kind"].(string)
			switch {
			case kind == "" || !claimed(systems, schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()):
				for _, item := range value {
					walk(item)
				}
			case value["metadata"] != nil:
				held.Insert(kind)
			default:
				named.Insert(kind)
			}
		}
	}
	walk(content)

	fix := "import that by itself, and put the result in its place"
	if o.Kind == "Template" {
		fix = "import what oc process prints"
	}
	for _, kind := range sets.List(held) {
		o.At().Warn("passes through with a %s in it, which is not converted; %s", kind, fix)
	}
	for _, kind := range sets.List(named) {
		o.At().Warn("passes through, and still names the old system's %s; point it at what that becomes", kind)
	}
}

// Package functionmesh imports Function Mesh's Functions, Sources, Sinks and
// FunctionMeshes, with the BackendConfigs that apply to them.
package functionmesh

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
)

const (
	group = "compute.functionmesh.io"
	// firstGroup is that of the first releases. Other projects have kinds in it too.
	firstGroup = "cloud.streamnative.io"

	function, source, sink, mesh = "Function", "Source", "Sink", "FunctionMesh"
)

// Claims reports whether a kind is Function Mesh's.
func Claims(kind schema.GroupKind) bool {
	return kind.Group == group || kind.Group == firstGroup && slices.Contains([]string{function, source, sink, mesh}, kind.Kind)
}

// Convert decides what becomes of each object.
func Convert(objects []*manifest.Object) {
	backends := readBackends(objects)
	meshes := slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool { return o.Kind != mesh })
	for _, o := range objects {
		owner := o.Owner(mesh)
		switch {
		case o.Kind == backendConfig:
			continue
		case slices.ContainsFunc(meshes, func(m *manifest.Object) bool { return owner != "" && m.Name == owner && m.MayShareNamespace(o) }):
			o.Dismiss("it is a result of the FunctionMesh %s, which is imported", owner)
		case o.Kind == mesh:
			convertMesh(o, backends)
		case o.Kind == function || o.Kind == source || o.Kind == sink:
			if why := unsupported(o.Kind, o.At("spec")); why != "" {
				o.LeaveOut("%s", why)
			} else {
				produce(o, o.Kind, o.Name, o.At("spec"), backends)
			}
		default:
			o.LeaveOut("Function Mesh has no such kind")
		}
		dropPauses(o)
	}
	if backends.overLimit() {
		// The import has failed, and to validate such large functions would take long.
		for _, o := range objects {
			o.Products = nil
		}
		return
	}
	backends.leaveOutUnused()
}

func convertMesh(o *manifest.Object, backends *backends) {
	for _, kind := range []string{source, function, sink} {
		for _, item := range o.At("spec", strings.ToLower(kind)+"s").Items() {
			name := manifest.Peek[string](item.At("name"))
			if why := unsupported(kind, item); why != "" {
				item.Drop("%s", why)
			} else if name == "" {
				item.Refuse("needs a name")
			} else {
				produce(o, kind, names.Joined(o.Name, name), item, backends)
			}
		}
	}
	if len(o.Products)+len(o.Findings) == 0 {
		o.At("spec").Warn("left out: it has no functions, sources or sinks")
	}
}

func produce(o *manifest.Object, kind, name string, spec manifest.Field, backends *backends) {
	f := &spokev1.Function{Spec: convertSpec(kind, spec)}
	f.Name = name
	alias := ""
	if kind != function {
		// A connector may share its name with a function, and then gets another. Its
		// name in Pulsar, and so its subscription, must stay.
		alias, f.Spec.Name = names.Joined(name, strings.ToLower(kind)), cmp.Or(f.Spec.Name, name)
	}
	backends.applyTo(&f.Spec.Pod, o)
	noteChartValues(&f.Spec, spec.At("pod"))

	needCleanup := o.At("metadata", "annotations", group+"/need-cleanup")
	if f.Spec.CleanupSubscription && manifest.Peek[string](needCleanup) == "false" {
		f.Spec.CleanupSubscription = false
	}
	needCleanup.Dismiss(`"false" turns cleanupSubscription off, and it means nothing else`)
	if f.Spec.CleanupSubscription {
		spec.At("cleanupSubscription").Note("turn it off on the old object before you delete that, or the subscription and its backlog go with it")
	}
	o.Produce(f, alias)
}

// dropPauses drops the annotations that pause Function Mesh's controller.
func dropPauses(o *manifest.Object) {
	for _, pause := range []struct{ key, value string }{{"managed", "false"}, {"pause-rollout", "true"}} {
		if annotation := o.At("metadata", "annotations", group+"/"+pause.key); manifest.Peek[string](annotation) == pause.value {
			annotation.Drop("it pauses the old object, whose pods may differ from its spec; the new one runs its spec at once")
		} else {
			annotation.Dismiss("it pauses nothing")
		}
	}
}

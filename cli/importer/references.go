package importer

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/kinds"
)

// referenceKind is empty for every kind but Secret and ConfigMap.
func referenceKind(kind schema.GroupKind) spokev1.ReferenceKind {
	if name := spokev1.ReferenceKind(kind.Kind); kind.Group == "" && (name == spokev1.SecretReference || name == spokev1.ConfigMapReference) {
		return name
	}
	return ""
}

// referencePlacer works out in which namespaces the input's Secrets and ConfigMaps are
// needed.
type referencePlacer struct {
	options

	// byName has them under identities that lack the namespace.
	byName map[identity][]*output

	// needed has the namespaces in which each is looked for.
	needed map[*output][]string
}

// placeReferences puts each Secret and ConfigMap that a converted object names where
// Hubward looks for it, and for policies gives it the label that shares it.
func placeReferences(outputs []*output, opts options) []*output {
	p := referencePlacer{options: opts, byName: map[identity][]*output{}, needed: map[*output][]string{}}
	for _, out := range outputs {
		if id := out.identity(); referenceKind(id.kind) != "" {
			id.namespace = ""
			p.byName[id] = append(p.byName[id], out)
		}
	}
	for _, out := range outputs {
		// Without a hub, a namespaced object finds them in its own namespace, so nothing moves.
		if kind := out.deliverable(); kind != nil && (opts.policies() || !kind.Namespaced) {
			for _, ref := range kind.References(out.Resource.(spokev1.Object)) {
				p.resolve(out, kind, ref)
			}
		}
	}
	var placed []*output
	for _, out := range outputs {
		for _, namespace := range p.needed[out] {
			placed = append(placed, p.copyTo(out, namespace))
		}
		if p.needed[out] != nil {
			continue
		}
		placed = append(placed, out)
		if opts.policies() && !out.converted && out.source.Group != hubv1.GroupVersion.Group && out.GetLabels()[hubv1.ShareLabel] != "true" {
			out.source.At().Note("passes through to the hub, and no further: no imported policy takes it to the clusters")
		}
	}
	return placed
}

func (p *referencePlacer) resolve(user *output, kind *kinds.Kind, ref kinds.Reference) {
	namespace := p.ReferenceNamespace
	if kind.Namespaced {
		namespace = user.GetNamespace()
	}
	candidates := p.byName[identity{kind: schema.GroupKind{Kind: string(ref.Kind)}, name: *ref.Name}]
	for _, preferred := range []string{namespace, ""} {
		if i := slices.IndexFunc(candidates, func(out *output) bool { return out.GetNamespace() == preferred }); i >= 0 {
			p.need(candidates[i], namespace)
			return
		}
	}
	switch at := user.source.At(); {
	case len(candidates) == 0 || kind.Namespaced && namespace != "":
		at.Note("the %s %s is not in the input: %s", ref.Kind, *ref.Name, p.howToProvide(kind, namespace))
	case len(candidates) > 1:
		at.Refuse("the %s %s is in several namespaces of the input; keep the one that this object means", ref.Kind, *ref.Name)
	case kind.Namespaced:
		namespace = candidates[0].GetNamespace()
		at.Note("it names no namespace: apply it in %s, where the %s %s is", namespace, ref.Kind, *ref.Name)
		fallthrough
	default:
		p.need(candidates[0], namespace)
	}
}

func (p *referencePlacer) need(out *output, namespace string) {
	if !slices.Contains(p.needed[out], namespace) {
		p.needed[out] = append(p.needed[out], namespace)
	}
}

func (p *referencePlacer) howToProvide(kind *kinds.Kind, namespace string) string {
	how := "create it in " + cmp.Or(namespace, "the policy's namespace")
	if p.policies() {
		how += fmt.Sprintf(` on the hub, with the label %s: "true"`, hubv1.ShareLabel)
	}
	if kind.Namespaced {
		how += ", or list it under the policy's localReferences if each cluster has its own"
	}
	return how
}

func (p *referencePlacer) copyTo(out *output, namespace string) *output {
	placed := *out
	placed.Resource = out.DeepCopyObject().(manifest.Resource)
	if obj, passed := placed.Resource.(*unstructured.Unstructured); passed && namespace != obj.GetNamespace() {
		out.source.At().Note("goes into the namespace %s, where Hubward looks for it", namespace)
		removeMetadataKeys(obj, tracking...)
	}
	placed.SetNamespace(namespace)
	if p.policies() {
		if out.GetLabels()[hubv1.ShareLabel] == "false" {
			out.source.At("metadata", "labels", hubv1.ShareLabel).Note("stays false, so no policy can use it until it is true, or each cluster has its own")
			return &placed
		}
		placed.SetLabels(labels.Merge(placed.GetLabels(), map[string]string{hubv1.ShareLabel: "true"}))
	}
	return &placed
}

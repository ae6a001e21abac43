package importer

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/source"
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

	// travels has those that a policy takes to the clusters, unlike a source's credentials.
	travels sets.Set[*output]
}

// placeReferences puts each Secret and ConfigMap that a converted object names where
// Hubward looks for it, and for policies gives it the label that shares it.
func placeReferences(outputs []*output, opts options) []*output {
	p := referencePlacer{options: opts, byName: map[identity][]*output{}, needed: map[*output][]string{}, travels: sets.New[*output]()}
	for _, out := range outputs {
		if id := out.identity(); referenceKind(id.kind) != "" {
			id.namespace = ""
			p.byName[id] = append(p.byName[id], out)
		}
	}
	for _, out := range outputs {
		// Without a hub, a namespaced object finds them in its own namespace, so nothing moves.
		if kind := out.deliverable(); kind != nil && (opts.policies() || !kind.Namespaced) {
			for _, variant := range out.variants() {
				for _, ref := range referencesOf(kind, variant) {
					p.resolve(out, kind, ref)
				}
			}
		}
	}
	var placed []*output
	for _, out := range outputs {
		for _, namespace := range p.needed[out] {
			placed = append(placed, p.copyTo(out, namespace))
		}
		switch {
		case p.needed[out] != nil:
		case !out.converted && out.source.Copied:
			out.source.At().Note("not imported as it is: a bundle that reads it gets a copy; if a workload reads it too, import it by itself")
		default:
			placed = append(placed, out)
		}
	}
	return placed
}

// reference is a Secret or ConfigMap that an object names.
type reference struct {
	kinds.Reference

	// credentials is true of the login for a bundle's source, which stays on the hub.
	credentials bool
}

func referencesOf(kind *kinds.Kind, obj spokev1.Object) (refs []reference) {
	for _, ref := range kind.References(obj) {
		refs = append(refs, reference{Reference: ref})
	}
	if bundle, isBundle := obj.(spokev1.AnyBundle); isBundle {
		if from := source.Of(bundle.GetBundleSpec()); from != nil && from.CredentialsSecretRef != nil {
			refs = append(refs, reference{kinds.Reference{Kind: spokev1.SecretReference, Name: &from.CredentialsSecretRef.Name}, true})
		}
	}
	return refs
}

func (p *referencePlacer) resolve(user *output, kind *kinds.Kind, ref reference) {
	namespace := p.referenceNamespace()
	if kind.Namespaced {
		namespace = user.GetNamespace()
	}
	candidates := p.byName[identity{kind: schema.GroupKind{Kind: string(ref.Kind)}, name: *ref.Name}]
	for _, preferred := range []string{namespace, ""} {
		if i := slices.IndexFunc(candidates, func(out *output) bool { return out.GetNamespace() == preferred }); i >= 0 {
			p.need(candidates[i], namespace, ref)
			return
		}
	}
	switch at := user.source.At(); {
	case len(candidates) == 0 || kind.Namespaced && namespace != "":
		at.Note("the %s %s is not in the input: %s", ref.Kind, *ref.Name, p.howToProvide(kind, namespace, ref))
	case len(candidates) > 1:
		at.Refuse("the %s %s is in several namespaces of the input; keep the one that this object means", ref.Kind, *ref.Name)
	case kind.Namespaced:
		namespace = candidates[0].GetNamespace()
		at.Note("it names no namespace: apply it in %s, where the %s %s is", namespace, ref.Kind, *ref.Name)
		fallthrough
	default:
		p.need(candidates[0], namespace, ref)
	}
}

func (p *referencePlacer) need(out *output, namespace string, ref reference) {
	if !ref.credentials {
		p.travels.Insert(out)
	}
	if !slices.Contains(p.needed[out], namespace) {
		p.needed[out] = append(p.needed[out], namespace)
	}
}

func (p *referencePlacer) howToProvide(kind *kinds.Kind, namespace string, ref reference) string {
	how := "create it in " + cmp.Or(namespace, "the policy's namespace")
	if ref.credentials {
		return how
	}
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
	placed.named = true
	placed.Resource = out.DeepCopyObject().(manifest.Resource)
	if obj, passed := placed.Resource.(*unstructured.Unstructured); passed && namespace != obj.GetNamespace() {
		out.source.At().Note("goes into the namespace %s, where Hubward looks for it", namespace)
		removeMetadataKeys(obj, tracking...)
	}
	placed.SetNamespace(namespace)
	if p.policies() && p.travels.Has(out) {
		if out.GetLabels()[hubv1.ShareLabel] == "false" {
			out.source.At("metadata", "labels", hubv1.ShareLabel).Note("stays false, so no policy can use it until it is true, or each cluster has its own")
			return &placed
		}
		placed.SetLabels(labels.Merge(placed.GetLabels(), map[string]string{hubv1.ShareLabel: "true"}))
	}
	return &placed
}

package importer

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
	crds "github.com/hubward/hubward/cli/importer/schema"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
)

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

// bundlePlainObjects moves the objects that are not the hub's own into one policy. They are meant
// for the clusters, and would otherwise take effect on the hub when the output is applied there.
func bundlePlainObjects(ctx context.Context, outputs []*output, opts options) ([]*output, error) {
	referenced := namedByPolicies(outputs, opts)
	forHub := func(out *output) bool {
		id := out.identity()
		_, marked := out.GetLabels()[hubv1.ShareLabel]
		return out.converted || out.named || id.kind.Group == hubv1.GroupVersion.Group ||
			referenceKind(id.kind) != "" && (marked || id.namespace == opts.HubNamespace || referenced.Has(id))
	}
	onHub, onClusters := sets.New(opts.HubNamespace), sets.New[string]()
	for _, out := range outputs {
		if forHub(out) {
			onHub.Insert(out.GetNamespace())
		} else {
			onClusters.Insert(out.GetNamespace())
		}
	}
	var kept, plain []*output
	for _, out := range outputs {
		// The hub needs the namespaces in which its own objects lie.
		hubNeeds := out.identity().kind == namespaceKind && onHub.Has(out.GetName())
		if forHub(out) || hubNeeds {
			kept = append(kept, out)
		}
		if hubNeeds {
			out.source.At().Note("passes through to the hub, since policies or their Secrets lie in it")
		}
		if !forHub(out) && (!hubNeeds || onClusters.Has(out.GetName())) && deliverable(out) {
			plain = append(plain, out)
		}
	}
	if len(plain) == 0 {
		return kept, nil
	}
	made, err := bundleOf(ctx, plain, opts)
	return append(kept, made...), err
}

// namedByPolicies returns the Secrets and ConfigMaps that the input's own policies name.
func namedByPolicies(outputs []*output, opts options) sets.Set[identity] {
	named := sets.New[identity]()
	for _, out := range outputs {
		i := slices.IndexFunc(kinds.All, func(kind *kinds.Kind) bool {
			return out.identity().kind == hubv1.GroupVersion.WithKind(kind.PolicyName).GroupKind()
		})
		if i < 0 {
			continue
		}
		kind, namespace := kinds.All[i], opts.HubNamespace
		if kind.Namespaced {
			namespace = out.GetNamespace()
		}
		obj, err := kind.Decode(manifest.Peek[json.RawMessage](out.source.At("spec", "template")))
		if err != nil {
			continue // The hub says what is wrong with it.
		}
		for _, ref := range referencesOf(kind, obj) {
			named.Insert(identity{schema.GroupKind{Kind: string(ref.Kind)}, namespace, *ref.Name})
		}
	}
	return named
}

// deliverable reports whether a plain object belongs in a bundle, and says why not.
func deliverable(out *output) bool {
	o := out.source
	bundles.RefuseEncrypted(o)
	owners := o.Owners()
	switch i := slices.IndexFunc(owners, func(ref metav1.OwnerReference) bool { return ref.Controller != nil && *ref.Controller }); {
	case i >= 0:
		o.Dismiss("it is a result of the %s %s, which makes its own on each cluster", owners[i].Kind, owners[i].Name)
	case o.Kind == "Secret" && manifest.Peek[string](o.At("type")) == "helm.sh/release.v1", o.Kind == "ConfigMap" && o.Name == "kube-root-ca.crt":
		o.Dismiss("each cluster has its own")
	case o.Name == "" && !o.Failed():
		o.At("metadata", "generateName").Refuse("an object of a bundle needs a name; give it one")
	}
	return !o.Discarded() && !o.Failed()
}

// bundleOf returns the bundle of some plain objects, after its Secrets. The first object gets the findings about it.
func bundleOf(ctx context.Context, plain []*output, opts options) ([]*output, error) {
	var (
		objects    []*unstructured.Unstructured
		identities []string
	)
	for _, out := range plain {
		obj := out.Resource.(*unstructured.Unstructured).DeepCopy()
		removeMetadataKeys(obj, tracking...)
		obj.SetUID(manifest.Peek[metav1.ObjectMeta](out.source.At("metadata")).UID) // It tells inline that a cluster chose the addresses.
		objects, identities = append(objects, obj), append(identities, fmt.Sprint(out.identity()))
	}
	// With one name for all imports, applying a second would delete the objects of the first.
	slices.Sort(identities)
	d, first := bundles.New(opts.BundleName), plain[0].source
	if d.Name == "" {
		d.Name = "imported-" + names.DigestOf(strings.Join(identities, "\n")).Short()
	}
	d.Spec.TargetNamespace = opts.Namespace
	if err := d.Inline(objects); err != nil {
		first.At().Refuse("the plain objects make no bundle: %v", err)
		return nil, nil
	}
	for _, out := range plain {
		if opts.ClusterSelector != nil {
			out.source.At().Note("goes to the clusters, in the ClusterBundlePolicy %s", d.Name)
		}
	}

	var made []*output
	for _, secret := range d.Secrets {
		secret.Namespace = opts.HubNamespace
		secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
		made = append(made, &output{Product: manifest.Product{Resource: secret}, source: first, converted: true, named: true})
	}
	bundle := &spokev1.ClusterBundle{ObjectMeta: metav1.ObjectMeta{Name: d.Name}, Spec: d.Spec}
	bundle.SetGroupVersionKind(spokev1.GroupVersion.WithKind(kube.KindOf(bundle)))
	crd, err := crds.Of(bundle.Kind)
	if err != nil {
		return nil, err
	}
	out := &output{Product: manifest.Product{Resource: bundle}, source: first, converted: true}
	return append(made, out), out.check(ctx, crd, opts)
}

package recommend

import (
	"context"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/yamltext"
)

// noteBundle records the bundle that applies an object which a target's advice may patch, if there is one.
func (r *run) noteBundle(ctx context.Context, t *target, ref spokev1.TargetReference, obj metav1.Object) {
	key, _ := advice.BundleOf(obj)
	kind := kinds.Named(key.Kind)
	if kind == nil || !kind.IsBundle {
		return
	}
	bundle := kind.New().(spokev1.AnyBundle)
	if r.cluster.GetClient().Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: key.Name}, bundle) != nil {
		return // The cache has every bundle, so this one has left the object behind.
	}
	change := spokev1.BundleChange{Source: advice.RefOf(spokev1.GroupVersion.String(), key.Kind, bundle)}
	if bundle.GetAnnotations()[spokev1.DeliveredAsAnnotation] == key.String() {
		change.Source, change.Cluster = advice.RefOf(hubv1.GroupVersion.String(), key.Kind+"Policy", bundle), r.cluster.Settings.ClusterName
	}
	for _, patch := range bundle.GetBundleSpec().Patches {
		change.After = append(change.After, patch.Name)
	}
	if t.bundles == nil {
		t.bundles = map[spokev1.TargetReference]spokev1.BundleChange{}
	}
	t.bundles[ref] = change
}

// withBundle adds the advice's patch in the form of a bundle's, if a bundle applies the object to patch.
func (t *target) withBundle(name spokev1.RecommenderName, a spokev1.Advice) spokev1.Advice {
	if a.Action != spokev1.ActionPatch || a.Patch.Subresource != "" {
		return a
	}
	ref := a.Patch.Target
	change, found := t.bundles[ref]
	if !found {
		return a
	}
	data, _ := yamltext.FromJSON([]byte(a.Patch.Data)) // The recommender has just encoded it.
	change.Patch = spokev1.BundlePatch{
		Name: names.Child(ref.Name, string(name), ref.Kind, ref.Namespace), Patch: string(data),
		Target: &spokev1.ObjectSelector{
			Group: regexp.QuoteMeta(advice.GroupKind(ref.APIVersion, ref.Kind).Group), Kind: ref.Kind, Namespace: ref.Namespace, Name: regexp.QuoteMeta(ref.Name),
		},
	}
	change.After = slices.DeleteFunc(slices.Clone(change.After), func(other string) bool { return other == change.Patch.Name })
	a.Bundle = &change
	return a
}

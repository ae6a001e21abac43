package importer

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/cli/importer/schema"
	"github.com/hubward/hubward/internal/wire"
)

// variants returns a converted object, and what each of its overrides makes of it.
func (out *output) variants() []spokev1.Object {
	obj := out.Resource.(spokev1.Object)
	variants := []spokev1.Object{obj}
	if bundle, isBundle := obj.(*spokev1.ClusterBundle); isBundle && out.Policy != nil {
		kind := out.deliverable()
		spec, _ := json.Marshal(bundle.Spec) // It came from JSON.
		for _, override := range out.Policy.Overrides {
			variant := bundle.DeepCopy()
			variant.Spec = spokev1.ClusterBundleSpec{}
			patched, err := kind.Patch(spec, override.Patch.Raw)
			if err != nil || json.Unmarshal([]byte(bundles.Fill(string(patched), "x")), &variant.Spec) != nil {
				out.source.At().Refuse("what differs between its clusters is no valid override; a key of its values may not begin with $")
				continue
			}
			variants = append(variants, variant)
		}
	}
	return variants
}

// check refuses a converted object that a cluster would refuse, or whose policy a hub would.
func (out *output) check(ctx context.Context, crd *schema.Kind, opts options) error {
	faults := validation.ValidateObjectMetaAccessor(out, out.GetNamespace() != "", validation.NameIsDNSSubdomain, field.NewPath("metadata"))
	resources := []manifest.Resource{out.Resource}
	if out.Policy != nil {
		for _, variant := range out.variants()[1:] {
			resources = append(resources, variant)
		}
	}
	for _, resource := range resources {
		tree, err := treeOf(resource)
		if err != nil {
			return err
		}
		faults = append(faults, crd.Check(ctx, tree)...)
	}
	out.refuse("a cluster", out.identity().kind.Kind, faults)
	switch {
	case out.Policy == nil || len(faults) > 0:
	case opts.policies():
		return out.checkPolicy(ctx)
	case out.Policy.Suspend:
		out.source.At().Warn("it is suspended, and a bundle takes effect when it is applied; apply it only when the release may change")
	case out.Policy.DeletionPolicy == hubv1.DeletionOrphan:
		out.source.At().Note(`deleting it left its objects, and deleting a bundle removes those without the annotation %s: "false"`, spokev1.PruneAnnotation)
	}
	return nil
}

func (out *output) checkPolicy(ctx context.Context) error {
	kind := out.deliverable()
	crd, err := schema.Of(kind.PolicyName)
	if err != nil {
		return err
	}
	policy, err := policyOf(kind, out, &metav1.LabelSelector{})
	if err != nil {
		return err
	}
	tree, err := treeOf(policy)
	if err != nil {
		return err
	}
	out.refuse("a hub", kind.PolicyName, crd.Check(ctx, tree))
	return nil
}

func (out *output) refuse(who, kind string, faults field.ErrorList) {
	var messages []string
	for _, fault := range faults {
		messages = append(messages, schema.Describe(fault))
	}
	slices.Sort(messages) // The validators walk maps.
	for _, message := range messages {
		out.source.At().Refuse("%s would refuse the %s %s: %s", who, kind, out.GetName(), message)
	}
}

// checkPolicies refuses the policies that have no placement, and the bundles that are too large to deliver.
func checkPolicies(outputs []*output, opts options) {
	secretSizes := map[string]int{}
	for _, out := range outputs {
		if out.named && out.GetNamespace() == opts.HubNamespace {
			secretSizes[out.GetName()] = dataSize(out.Resource)
		}
	}
	for _, out := range outputs {
		kind, at := out.deliverable(), out.source.At()
		switch {
		case kind == nil:
			continue
		case opts.ClusterSelector != nil && out.Policy != nil && !bundles.Possible(bundles.And(opts.ClusterSelector, out.Policy.Placement.ClusterSelector)):
			at.Warn("no cluster can match both its own selector and --%s, so the policy %s selects none; use '{}' to keep its own", clusterSelectorFlag, out.GetName())
		case opts.ClusterSelector != nil || out.SelectsClusters:
		case out.NeedsHub:
			at.Refuse("the input does not say which clusters get it; give them with --%s, where '{}' is all", clusterSelectorFlag)
		default:
			at.Refuse("the %s makes this an import for a hub; say which clusters get this object with --%s, or import it by itself", opts.fleetWide, clusterSelectorFlag)
		}
		if isSource(out) {
			at.Note("the policy %s gets placement.pick, since a source on each cluster would publish every message again; remove that if each has its own data", out.GetName())
		}
		if bundle, isBundle := out.Resource.(*spokev1.ClusterBundle); isBundle {
			spec, _ := json.Marshal(bundle.Spec) // It came from JSON.
			size := len(spec)
			for _, ref := range kind.References(bundle) {
				size += secretSizes[*ref.Name]
			}
			if size > wire.MaxApplyBytes {
				at.Refuse("the policy %s takes %d KiB with its Secrets, and the limit is %d KiB; import fewer objects at a time, or store them with hubward bundle create --push",
					out.GetName(), size>>10, wire.MaxApplyBytes>>10)
			}
		}
	}
}

// dataSize returns the bytes that a Secret holds.
func dataSize(resource manifest.Resource) (size int) {
	var secret struct {
		Data       map[string][]byte `json:"data"`
		StringData map[string]string `json:"stringData"`
	}
	data, _ := json.Marshal(resource) // It came from JSON.
	_ = json.Unmarshal(data, &secret) // The hub refuses a Secret that does not fit.
	for _, value := range secret.Data {
		size += len(value)
	}
	for _, value := range secret.StringData {
		size += len(value)
	}
	return size
}

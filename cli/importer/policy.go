package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/kinds"
)

const noPolicy = "no policy delivers a %s, which is each cluster's own; import this without --cluster-selector, and apply it on that cluster"

// policyOf returns the policy that gives each selected cluster this very object.
func policyOf(kind *kinds.Kind, out *output, clusters *metav1.LabelSelector) (hubv1.Policy, error) {
	data, err := json.Marshal(out.Resource)
	if err != nil {
		return nil, err
	}
	var parts struct {
		Metadata json.RawMessage `json:"metadata"`
		Spec     json.RawMessage `json:"spec"`
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return nil, err
	}
	template := bundles.ForHub(parts.Spec)
	policy := kind.NewPolicy()
	if err := json.Unmarshal(fmt.Appendf(nil, `{"metadata": %s, "spec": {"template": %s}}`, parts.Metadata, template), policy); err != nil {
		return nil, err
	}
	policy.GetObjectKind().SetGroupVersionKind(hubv1.GroupVersion.WithKind(kind.PolicyName))
	spec := policy.GetPolicySpec()
	if out.Policy != nil {
		out.Policy.DeepCopyInto(spec)
	}
	for i := range spec.Overrides {
		spec.Overrides[i].Patch.Raw = bundles.ForHub(spec.Overrides[i].Patch.Raw)
	}
	if own := spec.Placement.ClusterSelector; own != nil {
		spec.Placement.ClusterSelector = bundles.And(own, clusters)
	} else if !out.SelectsClusters {
		spec.Placement.ClusterSelector = clusters
	}
	if isSource(out) {
		spec.Placement.Pick = &hubv1.Pick{Count: 1}
	}
	return policy, nil
}

// isSource is true of a source connector, every copy of which publishes the same messages.
func isSource(out *output) bool {
	f, ok := out.Resource.(*spokev1.Function)
	return ok && f.Spec.Source != nil
}

// spokeObjects makes Hubward's own spoke objects a source of policies, so that a
// cluster can be moved first, and the fleet later.
var spokeObjects = system{
	claims: func(kind schema.GroupKind) bool { return kind.Group == spokev1.GroupVersion.Group },
	convert: func(objects []*manifest.Object) {
		for _, o := range objects {
			kind := kinds.Named(o.Kind)
			switch {
			case kind == nil:
				o.LeaveOut(noPolicy, o.Kind)
			case o.At("metadata", "labels", spokev1.DeliveredLabel).Present():
				o.Dismiss("it is a result of a policy")
			default:
				decodeSpokeObject(kind, o)
			}
		}
	},
}

func decodeSpokeObject(kind *kinds.Kind, o *manifest.Object) {
	switch obj, err := kind.Decode(manifest.Take[json.RawMessage](o.At("spec"))); {
	case errors.Is(err, kinds.ErrUnknownField):
		o.At("spec").Refuse("%s; correct it, or upgrade hubward", strings.TrimPrefix(err.Error(), kinds.ErrUnknownField.Error()+": "))
	case err != nil:
		o.At("spec").Refuse("is not that of a %s; kubectl apply --dry-run=server says why", o.Kind)
	default:
		o.Produce(obj, "")
	}
}

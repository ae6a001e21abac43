package recommendations

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
)

// withRecorded makes up a Recommendation for each adoption that a workload records and
// whose own is gone. Users delete a rule that gives bad advice, and undo must still work
// then.
func (f *adviceFilter) withRecorded(ctx context.Context, c client.Client, recs []*spokev1.Recommendation) ([]*spokev1.Recommendation, error) {
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		err := advice.Each(ctx, c, advice.ListOf(spokev1.ResourceSelector{APIVersion: "apps/v1", Kind: kind}), func(obj *unstructured.Unstructured) error {
			for _, name := range advice.Adoptable {
				if rec := f.recorded(obj, name); rec != nil && !slices.ContainsFunc(recs, func(r *spokev1.Recommendation) bool {
					return r.Spec.TargetRef == rec.Spec.TargetRef && r.Spec.Recommender == name
				}) {
					recs = append(recs, rec)
				}
			}
			return nil
		}, client.InNamespace(*f.kube.Namespace), client.MatchingLabelsSelector{Selector: selector})
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, fmt.Errorf("listing the %ss: %w", kind, err)
		}
	}
	return recs, nil
}

// recorded returns the Recommendation for a workload's record, or nil if it has none that
// the filter matches.
func (f *adviceFilter) recorded(obj *unstructured.Unstructured, name spokev1.RecommenderName) *spokev1.Recommendation {
	record := advice.RecordOf(obj, name)
	if record == nil || (f.rule != "" && f.rule != record.Rule) || !f.wants(name) {
		return nil
	}
	rec := &spokev1.Recommendation{Spec: spokev1.RecommendationSpec{
		Rule: record.Rule, Recommender: name, TargetRef: advice.RefOf(obj.GetAPIVersion(), obj.GetKind(), obj),
	}}
	rec.Namespace, rec.Name = obj.GetNamespace(), advice.Name(rec.Spec)
	return rec
}

package recommendations

import (
	"context"
	"fmt"
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/cli/remote"
	"github.com/hubward/hubward/internal/advice"
)

// withRecorded makes up a Recommendation for each adoption that a workload or its autoscaler records and
// whose own is gone. Users delete a rule that gives bad advice, and undo must still work then. It also
// returns the kinds that the user may not list.
func (f *adviceFilter) withRecorded(ctx context.Context, c client.Client, recs []*spokev1.Recommendation) (_ []*spokev1.Recommendation, unlisted []string, _ error) {
	selector, err := labels.Parse(f.selector)
	if err != nil {
		return nil, nil, fmt.Errorf("--selector: %w", err)
	}
	add := func(rec *spokev1.Recommendation) {
		if rec != nil && !slices.ContainsFunc(recs, func(r *spokev1.Recommendation) bool {
			return r.Spec.TargetRef == rec.Spec.TargetRef && r.Spec.Recommender == rec.Spec.Recommender
		}) {
			recs = append(recs, rec)
		}
	}
	note := func(kind string, err error) error {
		if apierrors.IsForbidden(err) {
			unlisted = append(unlisted, kind+"s")
		} else if err != nil {
			return fmt.Errorf("listing the %ss: %w", kind, err)
		}
		return nil
	}

	autoscalers := map[scaled]*advice.Autoscaler{}
	if f.wants(spokev1.RecommenderHPA) {
		if err := note("HorizontalPodAutoscaler", advice.Each(ctx, c, &autoscalingv2.HorizontalPodAutoscalerList{}, func(hpa *advice.Autoscaler) error {
			autoscalers[scaled{hpa.Spec.ScaleTargetRef.Kind, hpa.Namespace, hpa.Spec.ScaleTargetRef.Name}] = hpa
			return nil
		}, client.InNamespace(*f.kube.Namespace))); err != nil {
			return nil, nil, err
		}
	}
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		if err := note(kind, advice.Each(ctx, c, advice.ListOf(spokev1.ResourceSelector{APIVersion: "apps/v1", Kind: kind}), func(obj *unstructured.Unstructured) error {
			for _, name := range advice.Adoptable {
				add(f.recorded(obj, advice.RecordOf(obj, name), name))
			}
			if hpa := autoscalers[scaled{kind, obj.GetNamespace(), obj.GetName()}]; hpa != nil {
				add(f.recorded(obj, advice.RecordOf(hpa, spokev1.RecommenderHPA), spokev1.RecommenderHPA))
			}
			return nil
		}, client.InNamespace(*f.kube.Namespace), client.MatchingLabelsSelector{Selector: selector})); err != nil {
			return nil, nil, err
		}
	}
	return recs, unlisted, nil
}

// scaled is a workload as an autoscaler names it.
type scaled struct{ kind, namespace, name string }

// unsearchedError says where undo could not look for adoptions, or is nil if it has looked everywhere.
func (s *survey) unsearchedError() error {
	var places []string
	for _, group := range output.GroupBy(s.unlisted, func(f remote.Failure) string { return f.Cause }) {
		place := group[0].Cause
		if s.local == nil {
			var clusters []string
			for _, one := range group {
				clusters = append(clusters, one.Cluster)
			}
			place += " on " + strings.Join(clusters, ", ")
		}
		places = append(places, place)
	}
	if len(places) == 0 {
		return nil
	}
	return fmt.Errorf("you may not list the %s, so adopted advice whose Recommendation is gone may be left; get that right, or narrow the search with --namespace",
		strings.Join(places, ", nor the "))
}

// recorded returns the Recommendation for a workload's record, or nil if it has none that
// the filter matches.
func (f *adviceFilter) recorded(obj *unstructured.Unstructured, record *advice.Record, name spokev1.RecommenderName) *spokev1.Recommendation {
	if record == nil || (f.rule != "" && f.rule != record.Rule) || !f.wants(name) {
		return nil
	}
	rec := &spokev1.Recommendation{Spec: spokev1.RecommendationSpec{
		Rule: record.Rule, Recommender: name, TargetRef: advice.RefOf(obj.GetAPIVersion(), obj.GetKind(), obj),
	}}
	rec.Namespace, rec.Name = obj.GetNamespace(), advice.Name(rec.Spec)
	return rec
}

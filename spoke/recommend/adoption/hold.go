package adoption

import (
	"fmt"
	"slices"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
)

// heldStatus returns the status to show instead of adopting the advice, or nil to go ahead. isAutomatic
// reports whether another rule adopts its advice.
func heldStatus(rule *spokev1.RecommendationRule, rec *spokev1.Recommendation, live *advice.Live, isAutomatic func(rule string) bool) *spokev1.AdoptionStatus {
	record := live.Record(rec.Spec.Recommender)
	switch {
	case record.Ended():
		return &spokev1.AdoptionStatus{Phase: record.Phase, Message: fmt.Sprintf("%s; it is left alone until advice is applied by hand, or its annotation %s is removed",
			record.Message, advice.RecordAnnotation(rec.Spec.Recommender))}
	case record != nil && record.Phase == spokev1.AdoptionRollingOut && record.Rule == rule.Name:
		// Only this rule's rollout counts, because that of a deleted rule would never be marked as done.
		return &record.AdoptionStatus
	}
	why := whyNotAdoptable(rule, rec.Spec.Recommender, live, isAutomatic)
	// Pods that are short of resources may never be ready without the change.
	if why == "" && isUnsettled(live) && !rec.Status.AtRisk {
		why = "it is rolling out, or has pods that are not ready, so a change could not be checked"
	}
	if why != "" {
		return &spokev1.AdoptionStatus{Phase: spokev1.AdoptionHeld, Message: why}
	}
	return nil
}

func whyNotAdoptable(rule *spokev1.RecommendationRule, name spokev1.RecommenderName, live *advice.Live, isAutomatic func(string) bool) string {
	sizes := slices.ContainsFunc(rule.Spec.Recommenders, func(r spokev1.Recommender) bool { return r.Name == spokev1.RecommenderResource })
	switch manager := live.Manager(name); {
	case manager != "":
		return manager + " manages it, and would revert the change or fail on it; make it at the source, with: hubward recommendations export"
	case isExempt(live):
		return `it has the annotation ` + spokev1.ManagedAnnotation + `: "false"`
	case name == spokev1.RecommenderReplicas && sizes:
		return "smaller pods and fewer pods free the same capacity, and this rule adopts Resource's advice"
	case name == spokev1.RecommenderReplicas && live.Ref.Kind == "StatefulSet":
		return "a StatefulSet's replicas may hold data or a quorum; scale it by hand"
	}
	for _, other := range advice.Adoptable {
		if record := advice.RecordOf(live.Object, other); record != nil && record.Rule != "" && record.Rule != rule.Name && isAutomatic(record.Rule) {
			return "the rule " + record.Rule + " adopts advice on it"
		}
	}
	return whyUnwatchable(live)
}

// isExempt reports whether the workload, or the object that has its pod template, asks to be left alone.
func isExempt(live *advice.Live) bool {
	return spokev1.IsPaused(live.Object) || spokev1.IsPaused(live.Template)
}

package recommend

import (
	"errors"
	"fmt"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/failures"
	"github.com/hubward/hubward/spoke/recommend/history"
)

const maxMessageBytes = 900

// runError is an error with the reason for the rule's condition.
type runError struct {
	reason string
	error
}

func (e runError) Unwrap() error { return e.error }

func historyError(err error) runError {
	switch {
	case errors.Is(err, history.ErrNotConfigured):
		return runError{reasons.PrometheusNotConfigured, err}
	case errors.Is(err, history.ErrShared):
		return runError{reasons.SharedPrometheus, err}
	case errors.Is(err, history.ErrPartial):
		return runError{reasons.PartialAnswer, err}
	}
	return runError{reasons.PrometheusFailed, err}
}

// setConditions sets the conditions of a rule whose run is complete, or has failed with err. background is
// an error of the work between runs.
func setConditions(rule *spokev1.RecommendationRule, err, background error, mayAdopt bool) {
	if err != nil {
		reason := reasons.RunFailed
		if f, ok := errors.AsType[runError](err); ok {
			reason = f.reason
		}
		kube.MarkStalled(rule, reason, shorten(err.Error()))
		return
	}
	s := rule.Status.Savings
	switch {
	case failures.IsRefusal(background):
		kube.MarkStalled(rule, reasons.WriteFailed, failures.Message(rule, fluxmeta.ReadyCondition, background))
	case background != nil:
		kube.MarkReconciling(rule, reasons.WriteFailed, failures.Message(rule, fluxmeta.ReadyCondition, background))
	case rule.Spec.Adoption == spokev1.AdoptionAuto && !mayAdopt:
		kube.MarkStalled(rule, reasons.AdoptionNotAllowed, "advice is only recorded, since adoption: Auto needs recommendations.allowAdoption: true in the spoke chart's values")
	case s == nil || s.Targets == 0:
		kube.MarkReady(rule, reasons.NoTargets, "the selectors match nothing")
	case s.WithoutData == s.Targets:
		kube.MarkReady(rule, reasons.NoData, fmt.Sprintf("no advice on %s: there is too little history. Each Recommendation says how much is needed; "+
			"if there is none at all, check that Prometheus scrapes cAdvisor, and prometheus.clusterLabel", text.Count(int(s.Targets), "target")))
	default:
		kube.MarkReady(rule, reasons.RunComplete, fmt.Sprintf("%s: %d to change, %d at risk, %d with too little history",
			text.Count(int(s.Targets), "target"), s.Changes, s.AtRisk, s.WithoutData))
	}
}

func shorten(message string) string { return text.Line(message, maxMessageBytes) }

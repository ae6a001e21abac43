package status

import (
	"slices"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/text"
)

// outcomes are the phases in which a rollout has ended.
var outcomes = []hubv1.RolloutPhase{hubv1.RolloutComplete, hubv1.RolloutHalted, hubv1.RolloutRolledBack}

var rollouts = newRollouts()

// newRollouts starts each series at zero, or a rate would miss its first rollout.
func newRollouts() *prometheus.CounterVec {
	counter := promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "hubward_rollouts_total",
		Help: "Rollouts that have ended, by kind and outcome: Complete, Halted or RolledBack.",
	}, []string{"kind", "outcome"})
	for _, kind := range kinds.All {
		for _, outcome := range outcomes {
			counter.WithLabelValues(kind.PolicyName, string(outcome))
		}
	}
	return counter
}

// event is a Kubernetes event that has yet to be recorded.
type event struct{ kind, reason, message string }

// announce records an event for each transition from a policy's old status to its new one.
func (r *policyReconciler) announce(policy *placement.Policy, after hubv1.Policy, clusters []health.Cluster) {
	for _, e := range slices.Concat(
		pickEvents(policy.Object.GetPolicyStatus().Picks, policy.Picks), stallEvents(policy.Object, after), rolloutEvents(policy, after, clusters),
	) {
		r.record(after, e)
	}
	old, cursor := ptr.Deref(policy.Object.GetPolicyStatus().Rollout, hubv1.RolloutStatus{}), ptr.Deref(after.GetPolicyStatus().Rollout, hubv1.RolloutStatus{})
	if slices.Contains(outcomes, cursor.Phase) && (old.ID != cursor.ID || old.Phase != cursor.Phase) {
		rollouts.WithLabelValues(kinds.OfPolicy(after).PolicyName, string(cursor.Phase)).Inc()
	}
}

func (r *policyReconciler) record(policy hubv1.Policy, e event) {
	r.events.Eventf(policy, nil, e.kind, e.reason, "Deliver", "%s", text.Line(e.message, health.MaxConditionBytes))
}

// stallEvents reports when a policy stalls and when it resumes. Ready gets no events, because in a
// large fleet it changes with every node that joins.
func stallEvents(before, after hubv1.Policy) []event {
	was, is := before.GetPolicyStatus(), after.GetPolicyStatus()
	edited := was.ObservedGeneration != is.ObservedGeneration
	old, reason := conditions.GetReason(before, fluxmeta.StalledCondition), conditions.GetReason(after, fluxmeta.StalledCondition)
	message := conditions.GetMessage(after, fluxmeta.ReadyCondition)
	switch {
	case old == reasons.WithdrawalHeld && is.HeldWithdrawal == nil && !edited:
		return []event{{corev1.EventTypeNormal, reasons.WithdrawalCleared, "clusters that the placement no longer selects may now withdraw the policy"}}
	case old != "" && reason == "":
		return []event{{corev1.EventTypeNormal, reasons.Resumed, "no longer stalled by " + old + "; " + message}}
	case reason == "", reason == old && (!edited || reason != reasons.WithdrawalHeld):
		return nil
	case is.Rollout != nil && reason == string(is.Rollout.Phase):
		return nil // The rollout has an event of its own.
	case reason == reasons.Suspended:
		return []event{{corev1.EventTypeNormal, reason, message}}
	default:
		return []event{{corev1.EventTypeWarning, reason, message}}
	}
}

// rolloutEvents reports each new phase and stage. For a policy without stages it reports only that an
// edit is complete, so that a thousand new policies do not make a thousand events.
func rolloutEvents(policy *placement.Policy, after hubv1.Policy, clusters []health.Cluster) []event {
	old, cursor := ptr.Deref(policy.Object.GetPolicyStatus().Rollout, hubv1.RolloutStatus{}), after.GetPolicyStatus().Rollout
	if cursor == nil {
		return nil
	}
	if old.ID != cursor.ID {
		old = hubv1.RolloutStatus{}
	}
	if old.Phase == cursor.Phase && old.Stage == cursor.Stage {
		return nil
	}
	e := event{kind: corev1.EventTypeNormal, reason: string(cursor.Phase)}
	switch staged := policy.Plan.Staged(); {
	case cursor.Phase.HasFailed():
		e.kind, e.message = corev1.EventTypeWarning, health.DescribeFailure(policy, clusters)
	case cursor.Phase == hubv1.RolloutComplete && staged:
		e.message = "revision " + cursor.Revision + " has passed every stage"
	case cursor.Phase == hubv1.RolloutComplete && len(policy.Plan.History) > 1:
		e.message = "revision " + cursor.Revision + " is the stable one; " + health.Summarize(after.GetPolicyStatus())
	case cursor.Phase == hubv1.RolloutPending, !staged:
		return nil
	case cursor.Phase.IsStalled():
		e.kind, e.message = corev1.EventTypeWarning, health.DescribeStage(policy)
	default:
		e.message = "revision " + cursor.Revision + ": " + health.DescribeStage(policy)
	}
	return []event{e}
}

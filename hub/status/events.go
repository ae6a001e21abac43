package status

import (
	"strings"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/internal/text"
)

// announce records an event for each turn that a new status has taken.
func (r *policyReconciler) announce(policy *placement.Policy, after hubv1.Policy, clusters []cluster) {
	event := func(kind, reason, message string) {
		r.events.Eventf(after, nil, kind, reason, "Deliver", "%s", text.Line(message, maxConditionBytes))
	}
	was, is := policy.Object.GetPolicyStatus(), after.GetPolicyStatus()
	if is.HeldWithdrawal != nil && (was.HeldWithdrawal == nil || was.ObservedGeneration != is.ObservedGeneration) {
		event(corev1.EventTypeWarning, reasonWithdrawalHeld, conditions.GetMessage(after, fluxmeta.ReadyCondition))
	}
	old, cursor := ptr.Deref(was.Rollout, hubv1.RolloutStatus{}), is.Rollout
	if cursor == nil || (!policy.Plan.Staged() && !cursor.Phase.HasFailed()) {
		return
	}
	if old.ID != cursor.ID {
		old = hubv1.RolloutStatus{}
	}
	if old.Phase == cursor.Phase && old.Stage == cursor.Stage {
		return
	}
	if empty := policy.Plan.Unmatched(spokesOf(clusters)); len(empty) > 0 && len(old.Begun) == 0 && len(cursor.Begun) > 0 {
		event(corev1.EventTypeWarning, "StageEmpty", "a stage whose selector matches none of the policy's clusters is skipped: "+strings.Join(empty, ", "))
	}
	switch cursor.Phase {
	case hubv1.RolloutHalted, hubv1.RolloutRolledBack:
		event(corev1.EventTypeWarning, string(cursor.Phase), describeFailure(cursor))
	case hubv1.RolloutUnanswered:
		event(corev1.EventTypeWarning, string(cursor.Phase), describeStage(policy))
	case hubv1.RolloutComplete:
		event(corev1.EventTypeNormal, string(cursor.Phase), "revision "+cursor.Revision+" has passed every stage")
	case hubv1.RolloutPending:
	default:
		event(corev1.EventTypeNormal, string(cursor.Phase), "revision "+cursor.Revision+": "+describeStage(policy))
	}
}

func spokesOf(clusters []cluster) []*hubv1.Spoke {
	var spokes []*hubv1.Spoke
	for _, c := range clusters {
		if c.Fault == nil {
			spokes = append(spokes, c.Spoke)
		}
	}
	return spokes
}

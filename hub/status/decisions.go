package status

import (
	"slices"
	"strings"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
)

// approvalChanged files an Approval under its policy. One for a cluster-scoped policy counts
// only in the hub's namespace.
func (r *policyReconciler) approvalChanged(approval *hubv1.Approval, deleted bool) {
	i := slices.IndexFunc(kinds.All, func(kind *kinds.Kind) bool { return kind.PolicyName == approval.Spec.Policy.Kind })
	if i < 0 {
		return
	}
	key := kinds.Key{Kind: kinds.All[i].Name, Name: approval.Spec.Policy.Name}
	if kinds.All[i].Namespaced {
		key.Namespace = approval.Namespace
	} else if approval.Namespace != r.catalog.Namespace() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.approvals[key] = slices.DeleteFunc(r.approvals[key], func(a *hubv1.Approval) bool { return a.Name == approval.Name })
	if !deleted {
		r.approvals[key] = append(r.approvals[key], approval)
		r.queue.Add(key)
	} else if len(r.approvals[key]) == 0 {
		delete(r.approvals, key)
	}
}

// approvalsOf returns the decisions that Approvals have made about a policy's latest rollout.
//
// Only admission knows a user's groups, and it checks them against the approvers that the
// policy has at that moment. So an Approval counts only if the policy was there before it and,
// where there are approvers, the revision too.
func (r *policyReconciler) approvalsOf(policy *placement.Policy) (decisions []revision.Decision) {
	if !policy.Plan.Staged() {
		return nil
	}
	latest, approvers := latestOf(policy), policy.Object.GetPolicySpec().Rollout.Approvers
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range r.approvals[policy.Key] {
		switch at := a.CreationTimestamp; {
		case a.Spec.Rollout != latest.ID(), !policy.Plan.HasStage(a.Spec.Stage), at.Before(new(policy.Object.GetCreationTimestamp())):
		case approvers != nil && at.Before(&latest.Object.CreationTimestamp):
		case approvers != nil && len(approvers.Groups) == 0 && !slices.Contains(approvers.Users, a.Spec.User):
		default:
			decisions = append(decisions, revision.Decision{
				Annotation: hubv1.ApproveAnnotation, Value: rollout.Approval(a.Spec.Rollout, a.Spec.Stage), User: a.Spec.User, At: at,
			})
		}
	}
	return decisions
}

// latestOf returns the stored revision of the last rollout, or the zero value.
func latestOf(policy *placement.Policy) revision.Stored {
	for _, stored := range policy.Revisions {
		if stored.Name == policy.Plan.History.Latest().Name {
			return stored
		}
	}
	return revision.Stored{}
}

// approved returns the stages that are approved in the history, or by these new decisions.
func approved(policy *placement.Policy, decisions []revision.Decision) (approvals []string) {
	for _, d := range slices.Concat(latestOf(policy).Decisions, decisions) {
		if d.Annotation == hubv1.ApproveAnnotation {
			approvals = append(approvals, d.Value)
		}
	}
	return approvals
}

// newDecisions returns the approvals and the annotations that a step to the next plan acts on,
// unless the history has them already.
func newDecisions(policy *placement.Policy, next *rollout.Plan, approvals []revision.Decision, now time.Time) (decisions []revision.Decision) {
	candidates := approvals
	for _, annotation := range requestsInEffect(policy, next) {
		candidates = append(candidates, revision.DecisionIn(policy.Object, annotation, now))
	}
	for _, d := range candidates {
		isKnown := func(stored revision.Stored) bool { return slices.ContainsFunc(stored.Decisions, d.Repeats) }
		if !slices.ContainsFunc(policy.Revisions, isKnown) && !slices.ContainsFunc(decisions, d.Repeats) {
			decisions = append(decisions, d)
		}
	}
	return decisions
}

// requestsInEffect returns the annotations that apply to the policy as it is. Those that were
// left behind do not.
func requestsInEffect(policy *placement.Policy, next *rollout.Plan) (annotations []string) {
	obj, was, is := policy.Object, policy.Plan.History.Latest(), next.History.Latest()
	values, status := obj.GetAnnotations(), obj.GetPolicyStatus()
	approvedID, stage, _ := strings.Cut(values[hubv1.ApproveAnnotation], "/")
	undoneID, _, _ := strings.Cut(values[hubv1.UndoAnnotation], "/")
	for annotation, inEffect := range map[string]bool{
		hubv1.ApproveAnnotation:           approvedID == is.ID() && next.HasStage(stage) && obj.GetPolicySpec().Rollout.Approvers == nil,
		hubv1.UndoAnnotation:              undoneID == is.ID() && is.Outcome.RollsBack() && (was.Outcome != is.Outcome || policy.Plan.History.Stable() != next.History.Stable()),
		hubv1.RetryAnnotation:             values[hubv1.RetryAnnotation] == was.ID() && was.Name == is.Name && was.Number != is.Number,
		hubv1.ConfirmWithdrawalAnnotation: status.HeldWithdrawal != nil && status.HeldWithdrawal.ID != "" && values[hubv1.ConfirmWithdrawalAnnotation] == status.HeldWithdrawal.ID,
		hubv1.ConfirmRelabelAnnotation:    status.HeldRelabel != nil && values[hubv1.ConfirmRelabelAnnotation] == status.HeldRelabel.ID,
	} {
		if inEffect {
			annotations = append(annotations, annotation)
		}
	}
	slices.Sort(annotations)
	return annotations
}

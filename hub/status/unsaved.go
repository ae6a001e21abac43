package status

import (
	"context"
	"errors"
	"fmt"

	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/text"
)

// A policy has revisionsSavedCondition only while that is false.
const revisionsSavedCondition = "RevisionsSaved"

// updateRevisionsSaved records in a policy's conditions whether its revisions could be saved. It
// returns kube.ErrStale if it wrote them, and otherwise failure. It leaves the rest of the status
// alone, because gateways act on that, and it must not get ahead of the revisions.
func (r *policyReconciler) updateRevisionsSaved(ctx context.Context, policy *placement.Policy, failure error) error {
	known := conditions.Has(policy.Object, revisionsSavedCondition)
	if kube.IsStale(failure) || (failure == nil && !known) {
		return failure
	}
	next := policy.Object.DeepCopyObject().(hubv1.Policy)
	if failure == nil {
		conditions.Delete(next, revisionsSavedCondition)
	} else {
		markUnsaved(next, failure)
	}
	if equality.Semantic.DeepEqual(next.GetConditions(), policy.Object.GetConditions()) {
		return failure
	}
	if err := r.client.Status().Patch(ctx, next, kube.StatusOfSameVersion(next.GetPolicyStatus())); kube.Outdated(err) {
		return err // Joined to failure, it would not count as a stale cache.
	} else if err != nil {
		return errors.Join(failure, fmt.Errorf("writing the status of the policy for %s: %w", policy.Key, err))
	}
	if !known {
		r.record(next, event{corev1.EventTypeWarning, reasons.RevisionNotSaved, conditions.GetMessage(next, revisionsSavedCondition)})
	}
	return fmt.Errorf("%w: it lacks the new condition", kube.ErrStale)
}

func markUnsaved(policy hubv1.Policy, failure error) {
	message := "the policy is delivered, but could not be rolled back to this revision: "
	staged := policy.GetPolicySpec().Rollout != nil
	if staged {
		message = "the rollout stands still until the hub may write its ControllerRevisions and their Secrets: "
	}
	message = text.Line(message+failure.Error(), health.MaxConditionBytes)
	conditions.MarkFalse(policy, revisionsSavedCondition, reasons.RevisionNotSaved, "%s", message)
	if staged {
		kube.MarkStalled(policy, reasons.RevisionNotSaved, message)
	}
}

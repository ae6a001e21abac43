package status

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kube"
)

const (
	// restoreQuietPeriod is how long after the newest Spoke was created a restore counts as finished.
	restoreQuietPeriod = 5 * time.Second

	// restoreTimeout is the longest that a restored policy waits for that.
	restoreTimeout = 5 * time.Minute
)

// awaitRestore returns kube.ErrStale until a policy that came from a backup can be evaluated. Backup
// tools restore one kind after another. With only half of the Spokes restored, a rollout could skip
// its canaries, and the brake would find nothing to hold.
func (r *policyReconciler) awaitRestore(ctx context.Context, policy *placement.Policy, state *policyState) error {
	obj := policy.Object
	if status := obj.GetPolicyStatus(); status.Clusters != nil && status.ObservedGeneration <= obj.GetGeneration() {
		return nil
	}
	restored := state.isRestored(policy)

	// A restored policy's generation starts at 1 again, so an old confirmation could match a later
	// edit.
	confirmed, ok := obj.GetAnnotations()[hubv1.ConfirmWithdrawalAnnotation]
	if ok && (restored || confirmed != strconv.FormatInt(obj.GetGeneration(), 10)) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, hubv1.ConfirmWithdrawalAnnotation))
		if err := r.client.Patch(ctx, obj.DeepCopyObject().(hubv1.Policy), patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing an old confirmation from the policy for %s: %w", policy.Key, err)
		}
		return fmt.Errorf("%w: it still has the old confirmation", kube.ErrStale)
	}

	if restored && r.mayBeRestoringSpokes(obj) {
		return errSpokesMissing
	}
	return nil
}

var errSpokesMissing = fmt.Errorf("%w: a restore may still be creating Spokes", kube.ErrStale)

// isRestored reports whether a policy has revisions that this leader did not write for it.
func (s *policyState) isRestored(policy *placement.Policy) bool {
	return len(policy.Revisions) > 0 && s.savedFor != policy.Object.GetUID()
}

// mayBeRestoringSpokes reports whether a policy is new, and Spokes are still being created.
func (r *policyReconciler) mayBeRestoringSpokes(policy hubv1.Policy) bool {
	isNew := func(spoke *hubv1.Spoke) bool { return time.Since(spoke.CreationTimestamp.Time) < restoreQuietPeriod }
	spokes := r.catalog.Spokes()
	return time.Since(policy.GetCreationTimestamp().Time) <= restoreTimeout && (len(spokes) == 0 || slices.ContainsFunc(spokes, isNew))
}

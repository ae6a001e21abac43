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
)

const (
	// restoreQuiet is how long after the last Spoke a restore is taken to be over.
	restoreQuiet = 5 * time.Second

	// restoreBound is how long a restored policy waits for that at most.
	restoreBound = 5 * time.Minute
)

// awaitRestore returns errBehind until a policy that came from a backup can be
// judged. Backup tools restore kind by kind, and on half of the Spokes a rollout
// would skip its canaries, and the brake would find nothing to hold.
func (r *policyReconciler) awaitRestore(ctx context.Context, policy *placement.Policy, state *tracked) error {
	obj := policy.Object
	if status := obj.GetPolicyStatus(); status.Clusters != nil && status.ObservedGeneration <= obj.GetGeneration() {
		return nil
	}
	restored := len(policy.Revisions) > 0 && state.saved != obj.GetUID()

	// Generations count from 1 again, so an old confirmation would fit a later edit.
	confirmed, ok := obj.GetAnnotations()[hubv1.ConfirmWithdrawalAnnotation]
	if ok && (restored || confirmed != strconv.FormatInt(obj.GetGeneration(), 10)) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:null}}}`, hubv1.ConfirmWithdrawalAnnotation))
		if err := r.client.Patch(ctx, obj.DeepCopyObject().(hubv1.Policy), patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("removing an old confirmation from the policy for %s: %w", policy.Key, err)
		}
		return errBehind
	}

	if !restored || time.Since(obj.GetCreationTimestamp().Time) > restoreBound {
		return nil
	}
	isNew := func(spoke *hubv1.Spoke) bool { return time.Since(spoke.CreationTimestamp.Time) < restoreQuiet }
	if spokes := r.catalog.Spokes(); len(spokes) == 0 || slices.ContainsFunc(spokes, isNew) {
		return errBehind
	}
	return nil
}

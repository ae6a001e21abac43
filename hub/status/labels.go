package status

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
)

// everySpoke is the request to check the Spokes' labels. The brake counts across the whole
// fleet, so one worker must do that for all policies.
var everySpoke = kinds.Key{}

const (
	// kubectl labels one Spoke after another. A change that might be the first of too many
	// waits until labels have been quiet for labelQuietPeriod, so that the brake holds all of
	// them and not only the last. It waits for maxLabelDelay at most.
	labelQuietPeriod = 2 * time.Second
	maxLabelDelay    = 10 * time.Second

	// recheckHolds is how soon a change to a policy that the brake holds is checked.
	recheckHolds = 200 * time.Millisecond

	concurrentLabelWrites = 8
)

// checkLabels checks new labels against the brake, and records the outcome on each Spoke.
// Gateways follow new labels only once that is done.
func (r *policyReconciler) checkLabels(ctx context.Context) (requeueAfter time.Duration, _ error) {
	var check placement.LabelCheck
	isDue := func() bool {
		check = r.catalog.CheckLabels(placement.LabelInputs{Brake: r.brake, Now: time.Now(), Observed: r.reports.Observed})
		if first, last := r.catalog.UncheckedLabels(); check.MayEscalate {
			requeueAfter = max(0, min(time.Until(last.Add(labelQuietPeriod)), time.Until(first.Add(maxLabelDelay))))
		}
		return len(check.Spokes) > 0 && requeueAfter == 0
	}
	if !isDue() {
		return requeueAfter, nil
	}
	// The count must have every policy, and every record that any leader has written.
	if err := r.waitForAll(ctx, time.Now()); err != nil || !isDue() {
		return requeueAfter, err
	}

	var writes errgroup.Group
	writes.SetLimit(concurrentLabelWrites)
	for _, spoke := range check.Spokes {
		writes.Go(func() error {
			before := spoke.DeepCopy()
			delete(before.Annotations, hubv1.CheckedLabelsAnnotation)
			if err := r.client.Patch(ctx, spoke, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
				return announce.Failure(r.events, before, fmt.Errorf("recording the labels of the Spoke %s, until which its cluster keeps what it has: %w", spoke.Name, err))
			}
			return nil
		})
	}
	return 0, writes.Wait()
}

// awaitLabelCheck returns how long a policy should wait for labels that are about to be checked.
// Whoever relabels Spokes and then edits a policy expects the edit to meet the new labels.
// Labels that never stop changing, or that cannot be recorded, delay it only so long.
func (r *policyReconciler) awaitLabelCheck(policy *placement.Policy, state *policyState) time.Duration {
	obj := policy.Object
	isQuiet := obj.GetPolicySpec().Rollout == nil && obj.GetPolicyStatus().ObservedGeneration == obj.GetGeneration()
	if first, _ := r.catalog.UncheckedLabels(); !isQuiet && time.Since(first) < 2*maxLabelDelay {
		if state.awaitsLabelsSince = cmp.Or(state.awaitsLabelsSince, time.Now()); time.Since(state.awaitsLabelsSince) < 2*maxLabelDelay {
			return kube.StaleRetry
		}
	}
	state.awaitsLabelsSince = time.Time{}
	return 0
}

package status

import (
	"context"
	"slices"
	"time"

	"github.com/hubward/hubward/internal/fleet/placement"
)

// vouch marks a policy's revisions as checked where that takes no list of its own.
// The API server answers such a list by reading every policy's revisions, so one
// for each would cost the square of their number. Any doubt is left to checkRevisions.
// It returns how long to wait if the shared list is not yet due.
func (r *policyReconciler) vouch(ctx context.Context, policy *placement.Policy, state *tracked) time.Duration {
	uid := policy.Object.GetUID()
	switch {
	case policy.Plan == nil, state.checked == uid:
	case state.saved == uid:
		// The catalog has come to show what this leader saved last.
		if state.history != nil && slices.Equal(policy.Plan.History, state.history) {
			state.checked = uid
		}
	case state.saved != "":
		// A save for the policy's namesake before it may have followed the last proof.
	default:
		moment := policy.Seen
		if moment.Before(r.since) {
			moment = r.since // Until then, another leader could write.
		}
		if wait, err := r.catchUpRevisions(ctx, moment); wait > 0 || err != nil {
			return wait
		}
		if now := r.catalog.Policy(policy.Key); now != nil && now.Plan != nil && slices.Equal(now.Plan.History, policy.Plan.History) {
			state.checked = uid
		}
	}
	return 0
}

package fleet

import (
	"slices"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/pick"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
)

// ForecastPicks returns what the hub's leader would decide for each policy that has placement.pick,
// and records that in the catalog, which must be one from CatalogWith.
func (m *Model) ForecastPicks(catalog *placement.Catalog) map[kinds.Key]hubv1.Picks {
	// A leader that has just begun fails nothing over, which would be no effect of the proposal.
	picker, forecast := pick.NewPicker(catalog, m.Unpacked, time.Now()), map[kinds.Key]hubv1.Picks{}
	for _, key := range slices.SortedFunc(slices.Values(catalog.Keys()), kinds.Key.Compare) {
		policy := catalog.Policy(key)
		if policy.Pick() == nil || policy.Object.GetDeletionTimestamp() != nil {
			continue
		}
		if status := policy.Object.GetPolicyStatus(); status.HeldWithdrawal != nil && status.ObservedGeneration == policy.Object.GetGeneration() {
			forecast[key] = policy.Picks
			continue
		}
		if forecast[key] = picker.Decide(policy, false, time.Now()).Picks; !slices.Equal(forecast[key].Picked, policy.Picks.Picked) {
			next := policy.Object.DeepCopyObject().(hubv1.Policy)
			next.GetPolicyStatus().Picks = forecast[key]
			catalog.Add(next)
		}
	}
	return forecast
}

// ExplainPick says why a valid policy that has placement.pick has or has not picked a cluster.
func (m *Model) ExplainPick(policy *placement.Policy, cluster string) string {
	return pick.NewPicker(m.Catalog, m.Unpacked, time.Now()).Explain(policy, cluster, time.Now())
}

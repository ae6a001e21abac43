package fleet

import (
	"slices"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
)

// ForecastPicks returns what the hub's leader would decide for each policy that has placement.pick,
// and records that in the catalog, which must be one from CatalogWith.
func (m *Model) ForecastPicks(catalog *placement.Catalog) map[kinds.Key]hubv1.Picks {
	picker, forecast := m.Picker(catalog), map[kinds.Key]hubv1.Picks{}
	for _, key := range slices.SortedFunc(slices.Values(catalog.Keys()), kinds.Key.Compare) {
		policy := catalog.Policy(key)
		if policy.Pick() == nil || policy.Object.GetDeletionTimestamp() != nil {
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

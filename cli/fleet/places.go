package fleet

import (
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
)

// Unknown is the state of a place that the user's rights do not reveal, and of every
// place while the hub is not running.
const Unknown health.State = "Unknown"

// Place is one of a policy's targets with its state. A cluster has several places if
// it also lends namespaces to the policy.
type Place struct {
	placement.Target
	health.Evaluation

	// Entry is what the cluster last reported of the object.
	Entry report.Entry

	// Inferred is true if the state depends on one of the Model's Missing kinds.
	Inferred bool
}

// Places evaluates each of a policy's targets as the hub's leader does.
func (m *Model) Places(policy *placement.Policy) []Place {
	clusters, evaluate := health.Join(policy, m.Catalog.Targets(policy), m.Unpacked), health.Evaluator(policy)
	places := make([]Place, len(clusters))
	for i, c := range clusters {
		places[i] = Place{Target: c.Target, Evaluation: evaluate(c), Entry: c.Entry}
	}
	if len(m.Missing) > 0 {
		infer(policy.Object, places, m.Missing)
	}
	return places
}

// Shown returns the state that the user should see. A hub that has stopped leaves old
// reports behind, so every state is Unknown then.
func (m *Model) Shown(state health.State) health.State {
	if m.Hub.Stopped() {
		return Unknown
	}
	return state
}

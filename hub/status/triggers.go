package status

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/reports"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
)

// A change on a cluster waits batchFactor times as long as the policies that it concerns last
// took to compute, but at most maxBatchDelay. That bounds the CPU which a flood of
// changes can take, also for a rollout whose every step reads all clusters. A small fleet hardly waits.
const (
	batchFactor   = 3
	maxBatchDelay = 10 * time.Second
)

// queueBatch queues policies after a change on one cluster. Each namespace waits only for its own
// work. The caller holds mu.
func (r *policyReconciler) queueBatch(policies []*policyState) {
	costs := map[string]time.Duration{}
	for _, state := range policies {
		costs[state.key.Namespace] += time.Duration(state.lastSpent.Load())
	}
	for _, state := range policies {
		r.queue.AddAfter(state.key, min(maxBatchDelay, batchFactor*costs[state.key.Namespace]))
	}
}

// PolicyChanged implements placement.Listener.
func (r *policyReconciler) PolicyChanged(key kinds.Key, affectsSpokes bool) {
	r.mu.Lock()
	if state := r.policies[key.ID()]; state != nil && affectsSpokes {
		state.changes.addAll()
	}
	r.mu.Unlock()
	r.queue.Add(key)
	if affectsSpokes && key.Namespace != "" {
		// Policies of one name in different namespaces compete for that name in a contract's
		// namespace.
		r.queueByContract(func(other kinds.Key, _ string) bool { return other.Name == key.Name })
	}
}

// ContractChanged implements placement.Listener.
func (r *policyReconciler) ContractChanged(contract *hubv1.Contract) {
	r.queueByContract(func(_ kinds.Key, name string) bool { return name == contract.Name || name == contract.SolverName() })
}

// queueByContract queues each policy for which match accepts one of the contracts that it names.
func (r *policyReconciler) queueByContract(match func(key kinds.Key, contract string) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, contracts := range r.contracts {
		if slices.ContainsFunc(contracts, func(contract string) bool { return match(key, contract) }) {
			r.queue.Add(key)
		}
	}
}

func (r *policyReconciler) setContracts(key kinds.Key, contracts []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(contracts) == 0 {
		delete(r.contracts, key)
	} else {
		r.contracts[key] = contracts
	}
}

// SpokeChanged implements placement.Listener.
func (r *policyReconciler) SpokeChanged(before, after *hubv1.Spoke) {
	alike := placement.PlacedAlike(before, after)
	if alike && before.Generation == after.Generation && equality.Semantic.DeepEqual(before.Status.Conditions, after.Status.Conditions) {
		return
	}
	if !alike && after != nil && placement.NeedsLabelCheck(after) {
		r.queue.Add(everySpoke)
	}
	r.queueWhere(func(state *policyState) bool {
		if alike {
			state.changes.add(after.Name)
		} else {
			state.changes.addAll() // The policy's targets may be others now.
		}
		return true
	})
}

func (r *policyReconciler) queueWantingRoom() {
	r.queueWhere(func(state *policyState) bool { return state.wantsRoom.Load() })
}

func (r *policyReconciler) queueWhere(concerns func(*policyState) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var policies []*policyState
	for _, state := range r.policies {
		if concerns(state) {
			policies = append(policies, state)
		}
	}
	r.queueBatch(policies)
}

func (r *policyReconciler) reportChanged(change reports.Change) {
	changed := change.Entries()
	r.queueByContract(func(key kinds.Key, contract string) bool { return changed.Has(key.Bought(contract).ID()) })
	heard, streamChanged := change.After.HeardAfter.After(change.Before.HeardAfter), change.ChangesStream()
	// A copy that becomes ready no longer counts twice against the cluster's room.
	mayFreeRoom := change.ChangesCapacity() || len(changed) > 0
	// A policy that does not fit on the cluster has no entry that could change.
	concernsAll := change.ChangesRoom()

	r.mu.Lock()
	defer r.mu.Unlock()
	var policies []*policyState
	for id, state := range r.policies {
		concerned := concernsAll || changed.Has(id)
		if concerned {
			state.changes.add(change.Cluster)
		}
		if concerned || (heard && state.awaitsWord.Load()) || (streamChanged && state.picks.Load()) || (mayFreeRoom && state.wantsRoom.Load()) {
			policies = append(policies, state)
		}
	}
	r.queueBatch(policies)
}

package status

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

const (
	// delayPerPair is some twenty times what it takes to fold one cluster into one
	// policy's status.
	delayPerPair = 20 * time.Microsecond

	// maxCompany is reached at half a million pairs.
	maxCompany = 10 * time.Second
)

// company is how long a change on one cluster waits for others, given how many
// policies it concerns. Each pass reads every cluster, so with no wait, news from
// all of a fleet would cost the square of its size.
func (r *policyReconciler) company(policies int) time.Duration {
	return min(maxCompany, time.Duration(policies*r.reports.count())*delayPerPair)
}

// PolicyChanged implements placement.Listener.
func (r *policyReconciler) PolicyChanged(key kinds.Key, decisive bool) {
	r.queue.Add(key)
	if decisive && key.Namespace != "" {
		// It may have taken, or given up, its name under a contract.
		r.queueTenants(func(other kinds.Key, _ string) bool { return other.Name == key.Name })
	}
}

// ContractChanged implements placement.Listener.
func (r *policyReconciler) ContractChanged(contract *hubv1.Contract) {
	r.queueTenants(func(_ kinds.Key, name string) bool { return name == contract.Name })
}

// queueTenants queues the policies that name a contract, and match with it.
func (r *policyReconciler) queueTenants(match func(key kinds.Key, contract string) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, contracts := range r.tenants {
		if slices.ContainsFunc(contracts, func(contract string) bool { return match(key, contract) }) {
			r.queue.Add(key)
		}
	}
}

func (r *policyReconciler) setContracts(key kinds.Key, contracts []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(contracts) == 0 {
		delete(r.tenants, key)
	} else {
		r.tenants[key] = contracts
	}
}

// SpokeChanged implements placement.Listener.
func (r *policyReconciler) SpokeChanged(before, after *hubv1.Spoke) {
	if before != nil && after != nil && maps.Equal(before.Labels, after.Labels) && equality.Semantic.DeepEqual(before.Status.Conditions, after.Status.Conditions) {
		return
	}
	r.queueAll()
}

func (r *policyReconciler) queueAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	delay := r.company(len(r.policies))
	for _, state := range r.policies {
		r.queue.AddAfter(state.key, delay)
	}
}

func (r *policyReconciler) reportChanged(obj *hubv1.SpokeReport, deleted bool) {
	changed, filled := r.reports.set(obj, deleted)
	if filled {
		r.queueAll() // Those that find no room have no entry.
	}
	r.queueTenants(func(key kinds.Key, contract string) bool { return changed.Has(key.Bought(contract).ID()) })
	delay := r.company(len(changed))
	r.mu.Lock()
	defer r.mu.Unlock()
	for id := range changed {
		if state := r.policies[id]; state != nil {
			r.queue.AddAfter(state.key, delay)
		}
	}
}

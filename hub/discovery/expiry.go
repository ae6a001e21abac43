package discovery

import (
	"slices"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
)

const (
	// expiryGrace is how long the hub waits for one of the parties to report that a contract has
	// expired.
	expiryGrace = 2 * time.Minute

	// offlineGrace is how long it waits while neither party is connected.
	offlineGrace = 7 * 24 * time.Hour
)

// untilExpired returns zero if the hub may mark a contract as expired, and otherwise when to check
// again. Marking it too early would end a contract that still runs. So the hub assumes that a
// requested extension was granted, and gives a party time to report one that a restore has lost.
func untilExpired(contract *hubv1.Contract, parties []*hubv1.Spoke, started, now time.Time) time.Duration {
	expiry := latest(expiryOf(contract).Time, contract.CreationTimestamp.Time, started)
	if contract.Status.ObservedGeneration != contract.Generation || conditions.GetReason(contract, fluxmeta.ReadyCondition) != reasons.ExtensionRefused {
		expiry = latest(expiry, contract.Spec.ExpiresAt.Time)
	}
	if wait := expiry.Add(expiryGrace).Sub(now); wait > 0 {
		return wait
	}
	connected := slices.ContainsFunc(parties, func(spoke *hubv1.Spoke) bool {
		c := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition)
		return c != nil && c.Status == metav1.ConditionTrue && now.Sub(c.LastTransitionTime.Time) >= expiryGrace
	})
	if connected || now.Sub(expiry) >= offlineGrace {
		return 0
	}
	return expiryGrace
}

// expiryOf is what the provider has granted, or else what the buyer asks for.
func expiryOf(contract *hubv1.Contract) metav1.Time {
	if contract.Status.ExpiresAt != nil {
		return *contract.Status.ExpiresAt
	}
	return contract.Spec.ExpiresAt
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

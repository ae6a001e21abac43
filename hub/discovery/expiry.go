package discovery

import (
	"slices"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/market"
)

const (
	// expiryGrace leaves it to the two parties to say that a contract has expired.
	expiryGrace = 2 * time.Minute

	// unheardGrace takes its place while neither is connected.
	unheardGrace = 7 * 24 * time.Hour
)

// untilExpired returns how long to wait before asking again whether the hub may
// call a contract expired. Its word would end a contract that still runs, so it
// allows for an extension whose grant it has not heard of, and, in case it was
// restored, first gives a party the time to tell it of one.
func untilExpired(contract *hubv1.Contract, parties []*hubv1.Spoke, started, now time.Time) time.Duration {
	expiry := latest(expiryOf(contract).Time, contract.CreationTimestamp.Time, started)
	if contract.Status.ObservedGeneration != contract.Generation || conditions.GetReason(contract, fluxmeta.ReadyCondition) != market.ReasonExtensionRefused {
		expiry = latest(expiry, contract.Spec.ExpiresAt.Time)
	}
	if wait := expiry.Add(expiryGrace).Sub(now); wait > 0 {
		return wait
	}
	heard := slices.ContainsFunc(parties, func(spoke *hubv1.Spoke) bool {
		c := meta.FindStatusCondition(spoke.Status.Conditions, hubv1.ConnectedCondition)
		return c != nil && c.Status == metav1.ConditionTrue && now.Sub(c.LastTransitionTime.Time) >= expiryGrace
	})
	if heard || now.Sub(expiry) >= unheardGrace {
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

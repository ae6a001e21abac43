package buyer

import (
	"cmp"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
)

const (
	// expiryGrace leaves it to the provider to say that a contract has expired.
	expiryGrace = 5 * time.Second

	// overdueInterval is how often an overdue Reservation sees if the hub is still there.
	overdueInterval = time.Minute
)

// watchExpiry announces a live Reservation's expiry, and returns when to look
// again. It takes the contract for expired only if the hub cannot be heard, and
// tells nobody: this cluster's clock, or what it knows, may be wrong.
func (b *buyer) watchExpiry(r *spokev1.Reservation, answered bool, now time.Time) time.Duration {
	wait := latestExpiry(r).Add(expiryGrace).Sub(now)
	if wait <= 0 && !answered && latestExpiry(r).Before(b.started) {
		// The status may be from a backup, and the contract extended since.
		kube.MarkReconciling(r, reasons.Overdue, "the contract was to end at "+market.FormatTime(*r.Status.ExpiresAt)+"; waiting to hear from the hub whether it did")
		return overdueInterval
	} else if wait <= 0 && !answered {
		b.setFinal(r, market.Expiry(*r.Status.ExpiresAt))
		return 0
	}
	start := cmp.Or(r.Spec.RenewedAt, r.Status.PurchasedAt, r.Status.RequestedAt, &r.CreationTimestamp)
	next := market.Announce(r, b.cluster.GetEventRecorder(names.Spoke), *start, *r.Status.ExpiresAt, now)
	if wait <= 0 {
		return overdueInterval
	}
	if token := r.Status.TokenExpiresAt; token != nil {
		wait = wake.Sooner(wait, max(0, token.Sub(now)))
	}
	return wake.Sooner(wait, max(0, next))
}

// latestExpiry is the expiry, or that of an extension which may have been granted
// without the buyer hearing of it.
func latestExpiry(r *spokev1.Reservation) time.Time {
	expiry := r.Status.ExpiresAt.Time
	if !r.Spec.Purchase || (!conditions.IsReconciling(r) && conditions.GetReason(r, fluxmeta.ReadyCondition) != reasons.TokenExpired) {
		return expiry
	}
	if asked := cmp.Or(r.Status.PurchasedAt, r.Status.ExpiresAt).Add(durationOf(r)); asked.After(expiry) {
		return asked
	}
	return expiry
}

package buyer

import (
	"cmp"
	"context"
	"slices"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/discovery/internal/hubclient"
)

// keep gives a Solver's contract the terms that it asks for, shows it, and replaces it when that is due.
func (b *buyer) keep(ctx context.Context, s *spokev1.Solver, c children, edited bool, now time.Time) (time.Duration, error) {
	r, status := c.current, &s.Status
	bought := r.Status.Contract != status.Contract
	if bought && !r.Status.Phase.IsFinal() && !isRestored(r) {
		b.cluster.GetEventRecorder(names.Spoke).Eventf(s, r, corev1.EventTypeNormal, reasons.Solved, "Buy", "Bought from %s", r.Status.Provider)
	}
	status.Purchase = r.Status.Purchase
	why, requeueAfter := moveCause(s, r, now)

	if r.Status.Phase.IsFinal() {
		if why == "" {
			showEnded(s, market.WireGrant(spokev1.Grant{Phase: spokev1.ContractEnded}, r), now)
			return 0, b.stopMoving(ctx, s, c)
		}
		status.Phase, status.EndTime = spokev1.RunRunning, nil
		conditions.Delete(s, spokev1.ExpiringCondition)
		kube.MarkReconciling(s, conditions.GetReason(r, fluxmeta.ReadyCondition), conditions.GetMessage(r, fluxmeta.ReadyCondition)+"; buying elsewhere")
		return b.move(ctx, s, c, why, now)
	}

	finish(&status.Run, spokev1.RunSolved, now)
	if edited || bought || conditions.Has(s, spokev1.SelectorMetCondition) {
		requeueAfter = wake.Sooner(requeueAfter, b.checkSelector(ctx, s))
	}
	renewIn, err := b.updateReservation(ctx, s, r, now)
	if err != nil {
		kube.MarkReconciling(s, reasons.Pending, "changing the Reservation")
		return 0, err
	}
	b.showRunning(s, r)
	if requeueAfter = wake.Sooner(requeueAfter, renewIn); why == "" {
		return requeueAfter, b.stopMoving(ctx, s, c)
	}
	retryIn, err := b.move(ctx, s, c, why, now)
	return wake.Sooner(requeueAfter, retryIn), err
}

// updateReservation gives the Reservation the Solver's terms, and returns when it must be renewed.
func (b *buyer) updateReservation(ctx context.Context, s *spokev1.Solver, r *spokev1.Reservation, now time.Time) (renewIn time.Duration, _ error) {
	if !s.Spec.Purchase {
		return 0, nil
	}
	spec := *r.Spec.DeepCopy()
	spec.Request, spec.Duration, spec.FunctionNamespaces = whole(s.Spec.Request), s.Spec.Duration, s.Spec.FunctionNamespaces
	if since := cmp.Or(spec.RenewedAt, r.Status.PurchasedAt); s.Spec.Renew && since != nil {
		// Times are stored in seconds, so a renewal must come at least one later.
		half := max(time.Second, spec.Duration.Duration/2)
		if renewIn = since.Add(half).Sub(now); renewIn <= 0 {
			spec.RenewedAt, renewIn = new(metav1.NewTime(now).Rfc3339Copy()), half
		}
	}
	if equality.Semantic.DeepEqual(spec, r.Spec) {
		return renewIn, nil
	}
	r.Spec = spec
	return renewIn, b.client.Update(ctx, r)
}

// checkSelector asks the hub whether a Solver's contract fits its selector, and returns when to ask again.
func (b *buyer) checkSelector(ctx context.Context, s *spokev1.Solver) time.Duration {
	var purchases []*linkv1.Purchase
	filters, err := filtersOf(s.Spec.Selector)
	if err == nil && proto.Size(filters) > 0 {
		purchases, err = b.listPurchases(ctx, &linkv1.ListPurchasesRequest{Namespace: s.Namespace, Solver: s.Name, Selector: filters})
	}
	at := slices.IndexFunc(purchases, func(p *linkv1.Purchase) bool { return p.GetContract() == s.Status.Contract && p.GetMismatch() != "" })
	switch {
	case err != nil:
		conditions.MarkUnknown(s, spokev1.SelectorMetCondition, hubclient.Reason(err), "%s", hubclient.Explain(err))
	case at >= 0:
		conditions.MarkFalse(s, spokev1.SelectorMetCondition, reasons.SelectorMismatch,
			"the contract with %s does not fit spec.%s, and stands; set that back, or raise spec.move to buy another", s.Status.Provider, purchases[at].GetMismatch())
	default:
		conditions.Delete(s, spokev1.SelectorMetCondition)
	}
	return hubclient.Retry(err)
}

// showRunning sets the conditions of a Solver whose contract runs.
func (b *buyer) showRunning(s *spokev1.Solver, r *spokev1.Reservation) {
	selector := conditions.Get(s, spokev1.SelectorMetCondition)
	switch reason, message := conditions.GetReason(r, fluxmeta.ReadyCondition), conditions.GetMessage(r, fluxmeta.ReadyCondition); {
	case !s.Spec.Purchase:
		kube.MarkStalled(s, reasons.TermsDiffer, "spec.purchase is not set, but the contract runs until it expires; set it again, or delete the Reservation "+r.Name+" to end the contract")
	case r.Status.ObservedGeneration != r.Generation:
		kube.MarkReconciling(s, reasons.Pending, "changing the Reservation")
	case conditions.IsStalled(r):
		kube.MarkStalled(s, reason, message)
	case !conditions.IsReady(r):
		kube.MarkReconciling(s, reason, message)
	case selector != nil && selector.Status == metav1.ConditionFalse:
		kube.MarkStalled(s, selector.Reason, selector.Message)
	case selector != nil:
		kube.MarkReconciling(s, selector.Reason, selector.Message)
	case len(s.Status.Replaced) > 0:
		kube.MarkReady(s, reasons.Solved, message+"; once your workloads have moved, end the old contract by deleting the Reservation "+s.Status.Replaced[0])
	default:
		kube.MarkReady(s, reasons.Solved, message)
	}
	if warning := conditions.GetMessage(r, spokev1.ExpiringCondition); warning != "" {
		market.Warn(s, b.cluster.GetEventRecorder(names.Spoke), warning)
	} else {
		conditions.Delete(s, spokev1.ExpiringCondition)
	}
}

// showEnded leaves a Solver Idle. It buys no other contract, because whoever ended this one would
// have to end that one too.
func showEnded(s *spokev1.Solver, why *linkv1.Grant, now time.Time) {
	why.Message += "; edit the Solver to buy again"
	finish(&s.Status.Run, spokev1.RunIdle, now)
	s.Status.Namespace, s.Status.KubeconfigSecret, s.Status.ExpiresAt = "", "", market.Curtail(s.Status.ExpiresAt, now)
	dropContractConditions(s)
	market.Show(s, why)
}

func dropContractConditions(s *spokev1.Solver) {
	for _, condition := range []string{spokev1.ExpiringCondition, spokev1.MovingCondition, spokev1.SelectorMetCondition} {
		conditions.Delete(s, condition)
	}
}

package buyer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	"github.com/hubward/hubward/spoke/failures"
)

// maxRefusals is how many offers one run tries.
const maxRefusals = 50

// solve takes one step. What it decides is in the status before it acts on that,
// so a restart repeats a step and never skips one.
func (b *buyer) solve(ctx context.Context, s *spokev1.Solver) (time.Duration, error) {
	now, status := time.Now(), &s.Status
	c, err := b.childrenOf(ctx, s)
	if taken, ok := errors.AsType[conflictError](err); ok {
		status.ObservedGeneration = s.Generation
		finish(&status.Run, spokev1.RunFailed, now)
		kube.MarkStalled(s, reasons.Conflict, taken.Error())
		return 0, nil
	} else if err != nil {
		return 0, err
	}

	if status.ObservedGeneration != s.Generation {
		if !c.serves(s) {
			// One contract ends before the next is tried.
			if c.discovery != nil || c.reservation != nil {
				return 0, b.deleteChildren(ctx, c.solver)
			}
			*status = spokev1.SolverStatus{Conditions: status.Conditions}
			conditions.Delete(s, spokev1.ExpiringCondition)
		}
		status.ObservedGeneration = s.Generation
		if status.Phase != spokev1.RunSolved {
			begin(&status.Run, now)
		}
	}

	switch {
	case status.Phase == spokev1.RunRunning:
		return b.search(ctx, s, c, now)
	case status.Phase == spokev1.RunSolved && s.Spec.Purchase:
		return 0, b.followReservation(ctx, s, c, now)
	case status.Phase == spokev1.RunFailed, status.Phase == spokev1.RunTimeout:
		return 0, b.deleteReservation(ctx, c.reservation)
	}
	return 0, nil
}

// search takes a running Solver to its next candidate, or to its end.
func (b *buyer) search(ctx context.Context, s *spokev1.Solver, c children, now time.Time) (time.Duration, error) {
	status, r := &s.Status, c.reservation
	wait := remaining(status.Run, s.Spec.Timeout, now)
	switch {
	case r != nil && (!c.wanted(s) || isRefused(s, r)):
		kube.MarkReconciling(s, reasons.Searching, explainRefusals(s, "trying the next candidate"))
		return wait, b.deleteReservation(ctx, r)
	case r != nil && r.Status.Phase == spokev1.ContractActive && r.DeletionTimestamp == nil:
		finish(&status.Run, spokev1.RunSolved, now)
		b.cluster.GetEventRecorder(names.Spoke).Eventf(s, r, corev1.EventTypeNormal, reasons.Solved, "Buy", "Bought from %s", r.Status.Provider)
		return 0, b.followReservation(ctx, s, c, now)
	case r != nil && r.Status.Phase.IsFinal():
		status.Refusals = append(status.Refusals, spokev1.Refusal{
			OfferReference: spokev1.OfferReference{Provider: r.Status.Provider, Flavor: r.Status.Flavor},
			Message:        text.Line(conditions.GetMessage(r, fluxmeta.ReadyCondition), wire.MaxMessageBytes),
		})
		return wait, nil
	case wait <= 0 || len(status.Refusals) >= maxRefusals:
		b.giveUp(s, now)
		return 0, nil
	case r != nil:
		kube.MarkReconciling(s, reasons.Reserving, cmp.Or(conditions.GetMessage(r, fluxmeta.ReadyCondition), "asking for "+r.Spec.Candidate))
		return wait, b.updateReservation(ctx, s, r)
	}

	d, err := b.ensureDiscovery(ctx, s, c.discovery)
	switch {
	case err != nil:
	case d.Status.ObservedGeneration != d.Generation:
		kube.MarkReconciling(s, reasons.Searching, explainRefusals(s, "asking the hub"))
	case d.Status.Phase != spokev1.RunSolved || len(d.Status.Candidates) == 0:
		kube.MarkReconciling(s, conditions.GetReason(d, fluxmeta.ReadyCondition), explainRefusals(s, conditions.GetMessage(d, fluxmeta.ReadyCondition)))
	case !s.Spec.Purchase:
		status.Candidates = d.Status.Candidates
		finish(&status.Run, spokev1.RunSolved, now)
		kube.MarkReady(s, reasons.Solved, conditions.GetMessage(d, fluxmeta.ReadyCondition))
		return 0, nil
	default:
		status.Candidates = d.Status.Candidates
		if err = b.client.Create(ctx, reservationFor(s, d.Status.Candidates[0])); err == nil {
			kube.MarkReconciling(s, reasons.Reserving, "asking for "+d.Status.Candidates[0])
		}
	}
	if failures.IsRefusal(err) {
		kube.MarkReconciling(s, reasons.WriteRefused, text.Line(err.Error(), wire.MaxMessageBytes))
		return wake.Sooner(wait, refusedInterval), nil
	}
	return wait, err
}

func (b *buyer) giveUp(s *spokev1.Solver, now time.Time) {
	phase, reason, message := spokev1.RunFailed, conditions.GetReason(s, fluxmeta.ReadyCondition), conditions.GetMessage(s, fluxmeta.ReadyCondition)
	switch down := b.hub.Down(); {
	case down != nil:
		phase, reason, message = spokev1.RunTimeout, reasons.HubUnreachable, down.Error()
	case len(s.Status.Refusals) > 0:
		reason = reasons.Refused
	case reason != reasons.NoMatch && reason != reasons.InvalidSpec && reason != reasons.WriteRefused:
		phase, reason, message = spokev1.RunTimeout, reasons.Timeout, fmt.Sprintf("gave up after %s: %s", s.Spec.Timeout.Duration, message)
	}
	finish(&s.Status.Run, phase, now)
	kube.MarkStalled(s, reason, message)
	b.cluster.GetEventRecorder(names.Spoke).Eventf(s, nil, corev1.EventTypeWarning, reason, "Buy", "%s", text.Line(message, wire.MaxMessageBytes))
}

// followReservation shows a Solver's contract in its status. Once that is over, it buys
// no other, because whoever ended the first would have to end that one too.
func (b *buyer) followReservation(ctx context.Context, s *spokev1.Solver, c children, now time.Time) error {
	r, status := c.reservation, &s.Status
	if r == nil || r.DeletionTimestamp != nil || r.Status.Phase.IsFinal() {
		why := market.Ending(reasons.EndedByBuyer, "the Reservation was deleted")
		if r != nil && r.Status.Phase.IsFinal() {
			why = market.Ending(conditions.GetReason(r, fluxmeta.ReadyCondition), conditions.GetMessage(r, fluxmeta.ReadyCondition))
		}
		why.Message += "; edit the Solver to buy again"
		finish(&status.Run, spokev1.RunIdle, now)
		status.Namespace, status.KubeconfigSecret = "", ""
		market.Show(s, why)
		return nil
	}
	if err := b.updateReservation(ctx, s, r); err != nil {
		kube.MarkReconciling(s, reasons.Pending, "changing the Reservation")
		return err
	}

	status.Purchase = r.Status.Purchase
	switch reason, message := conditions.GetReason(r, fluxmeta.ReadyCondition), conditions.GetMessage(r, fluxmeta.ReadyCondition); {
	case r.Status.ObservedGeneration != r.Generation:
		kube.MarkReconciling(s, reasons.Pending, "changing the Reservation")
	case conditions.IsReady(r):
		kube.MarkReady(s, reasons.Solved, message)
	case conditions.IsStalled(r):
		kube.MarkStalled(s, reason, message)
	default:
		kube.MarkReconciling(s, reason, message)
	}
	if warning := conditions.GetMessage(r, spokev1.ExpiringCondition); warning != "" {
		market.Warn(s, b.cluster.GetEventRecorder(names.Spoke), warning)
	} else {
		conditions.Delete(s, spokev1.ExpiringCondition)
	}
	return nil
}

func isRefused(s *spokev1.Solver, r *spokev1.Reservation) bool {
	return r.Status.Phase.IsFinal() && slices.ContainsFunc(s.Status.Refusals, func(refusal spokev1.Refusal) bool {
		return refusal.Provider == r.Status.Provider && refusal.Flavor == r.Status.Flavor
	})
}

func explainRefusals(s *spokev1.Solver, message string) string {
	refusals := s.Status.Refusals
	if len(refusals) == 0 {
		return message
	}
	last := refusals[len(refusals)-1]
	return fmt.Sprintf("%s; %s refused, the last being %s/%s: %s", message, text.Count(len(refusals), "offer"), last.Provider, last.Flavor, last.Message)
}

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
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/discovery/internal/hubclient"
	"github.com/hubward/hubward/spoke/failures"
)

// maxRefusals is how many offers one run tries.
const maxRefusals = 50

// solve takes one step. What it decides is in the status before it acts on that,
// so a restart repeats a step and never skips one.
func (b *buyer) solve(ctx context.Context, s *spokev1.Solver) (time.Duration, error) {
	now := time.Now()
	requeueAfter, err := b.step(ctx, s, now)
	if taken, ok := errors.AsType[conflictError](err); ok {
		s.Status.ObservedGeneration = s.Generation
		finish(&s.Status.Run, spokev1.RunFailed, now)
		kube.MarkStalled(s, reasons.Conflict, taken.Error())
		return 0, nil
	}
	return requeueAfter, err
}

func (b *buyer) step(ctx context.Context, s *spokev1.Solver, now time.Time) (time.Duration, error) {
	status := &s.Status
	c, err := b.childrenOf(ctx, s)
	if err != nil {
		return 0, err
	}
	if status.Replaced, err = b.retire(ctx, c); err != nil {
		return 0, err
	}
	edited := status.ObservedGeneration != s.Generation
	if edited {
		if waiting, err := b.restart(ctx, s, c, now); waiting || err != nil {
			return 0, err
		}
	}

	// Each start of the spoke may follow a restore.
	if uid, _ := b.recovered.Load(client.ObjectKeyFromObject(s)); uid != s.UID && s.Spec.Purchase {
		purchases, err := b.listPurchases(ctx, &linkv1.ListPurchasesRequest{Namespace: s.Namespace, Solver: s.Name})
		if err != nil && status.Phase == spokev1.RunRunning {
			return b.awaitHub(s, c, err, now), nil
		} else if err == nil {
			if changed, err := b.recoverReservations(ctx, s, c, purchases); changed || err != nil {
				return 0, err
			}
		}
	}

	switch {
	case c.current != nil:
		return b.keep(ctx, s, c, edited, now)
	case status.Phase == spokev1.RunRunning:
		return b.search(ctx, s, c, now)
	case status.Phase == spokev1.RunSolved && status.Contract != "":
		showEnded(s, market.Ending(reasons.EndedByBuyer, "the Reservation was deleted"), now)
	}
	return 0, b.abandon(ctx, c.trial)
}

// restart begins a run for a Solver that is new, restored or edited, unless its contract runs. It
// first deletes what the last run has left, and reports whether it still waits for that.
func (b *buyer) restart(ctx context.Context, s *spokev1.Solver, c children, now time.Time) (waiting bool, _ error) {
	status := &s.Status
	// A restore counts generations anew, and is no reason to buy again.
	isEdit := status.ObservedGeneration > 0 && status.ObservedGeneration < s.Generation
	switch running := c.current != nil && !c.current.Status.Phase.IsFinal(); {
	case running && status.ObservedGeneration > 0, !isEdit && status.ObservedGeneration > 0:
		status.ObservedGeneration = s.Generation
		return false, nil
	case isEdit && c.current != nil:
		return true, kube.Delete(ctx, b.client, c.current)
	case isEdit && c.trial != nil && !b.isRecovering(c.trial):
		return true, b.abandon(ctx, c.trial)
	case c.discovery != nil:
		return true, kube.Delete(ctx, b.client, c.discovery)
	}
	*status = spokev1.SolverStatus{ObservedGeneration: s.Generation, Replaced: status.Replaced, Conditions: status.Conditions}
	dropContractConditions(s)
	begin(&status.Run, now)
	return false, nil
}

// awaitHub says why a running Solver cannot go on, and ends it at its timeout unless it was restored.
func (b *buyer) awaitHub(s *spokev1.Solver, c children, err error, now time.Time) time.Duration {
	kube.MarkReconciling(s, hubclient.Reason(err), hubclient.Explain(err))
	wait := remaining(s.Status.Run, s.Spec.Timeout, now)
	if wait <= 0 && len(c.reservations) == 0 {
		b.giveUp(s, now)
		return 0
	}
	return wake.Sooner(max(0, wait), hubclient.Retry(err))
}

// search takes a running Solver to its next candidate, or to its end.
func (b *buyer) search(ctx context.Context, s *spokev1.Solver, c children, now time.Time) (time.Duration, error) {
	wait := remaining(s.Status.Run, s.Spec.Timeout, now)
	if (wait <= 0 || len(s.Status.Refusals) >= maxRefusals) && !b.isRecovering(c.trial) && (c.trial == nil || !c.trial.Status.Phase.IsFinal()) {
		b.giveUp(s, now)
		return 0, nil
	}
	p, err := b.tryNext(ctx, s, c)
	switch {
	case p.reason == reasons.Solved:
		finish(&s.Status.Run, spokev1.RunSolved, now)
		kube.MarkReady(s, p.reason, p.message)
		return 0, nil
	case p.reason != "":
		kube.MarkReconciling(s, p.reason, p.message)
	}
	return wake.Sooner(max(0, wait), p.retryIn), err
}

// progress is where a search stands. It is empty if that has not changed.
type progress struct {
	reason, message string
	retryIn         time.Duration
}

// tryNext takes one step towards a purchase, or towards candidates if the Solver buys nothing.
func (b *buyer) tryNext(ctx context.Context, s *spokev1.Solver, c children) (p progress, _ error) {
	status, r := &s.Status, c.trial
	switch {
	case r == nil:
	case r.DeletionTimestamp != nil || isRefused(s, r):
		return progress{reason: reasons.Searching, message: explainRefusals(s, "trying the next candidate")}, b.abandon(ctx, r)
	case r.Status.Phase.IsFinal():
		status.Refusals = append(status.Refusals, spokev1.Refusal{
			OfferReference: offerOf(r), Message: text.Line(conditions.GetMessage(r, fluxmeta.ReadyCondition), wire.MaxMessageBytes),
		})
		return p, nil
	case conditions.GetReason(r, fluxmeta.ReadyCondition) == reasons.LimitReached:
		return progress{reason: reasons.LimitReached, message: conditions.GetMessage(r, fluxmeta.ReadyCondition)}, nil
	default:
		return progress{reason: reasons.Reserving, message: cmp.Or(conditions.GetMessage(r, fluxmeta.ReadyCondition), "asking for "+r.Spec.Candidate)}, nil
	}

	d, err := b.ensureDiscovery(ctx, s, c)
	switch {
	case err != nil:
	case d.Status.ObservedGeneration != d.Generation:
		p = progress{reason: reasons.Searching, message: explainRefusals(s, "asking the hub")}
	case d.Status.Phase != spokev1.RunSolved || len(d.Status.Candidates) == 0:
		p = progress{reason: conditions.GetReason(d, fluxmeta.ReadyCondition), message: explainRefusals(s, conditions.GetMessage(d, fluxmeta.ReadyCondition))}
	case !s.Spec.Purchase:
		status.Candidates = d.Status.Candidates
		p = progress{reason: reasons.Solved, message: conditions.GetMessage(d, fluxmeta.ReadyCondition)}
	default:
		status.Candidates = d.Status.Candidates
		if err = b.createReservation(ctx, reservationFor(s, c.nextName(s.Name), d.Status.Candidates[0])); err == nil {
			p = progress{reason: reasons.Reserving, message: "asking for " + d.Status.Candidates[0]}
		}
	}
	if failures.IsRefusal(err) {
		return progress{reason: reasons.WriteRefused, message: text.Line(err.Error(), wire.MaxMessageBytes), retryIn: refusedInterval}, nil
	}
	return p, err
}

func (b *buyer) giveUp(s *spokev1.Solver, now time.Time) {
	phase, reason, message := spokev1.RunFailed, conditions.GetReason(s, fluxmeta.ReadyCondition), conditions.GetMessage(s, fluxmeta.ReadyCondition)
	switch down := b.hub.Down(); {
	case down != nil:
		phase, reason, message = spokev1.RunTimeout, reasons.HubUnreachable, down.Error()
	case len(s.Status.Refusals) > 0:
		reason = reasons.Refused
	case !slices.Contains([]string{reasons.NoMatch, reasons.InvalidSpec, reasons.WriteRefused, reasons.LimitReached}, reason):
		phase, reason, message = spokev1.RunTimeout, reasons.Timeout, fmt.Sprintf("gave up after %s: %s", s.Spec.Timeout.Duration, message)
	}
	finish(&s.Status.Run, phase, now)
	kube.MarkStalled(s, reason, message)
	b.cluster.GetEventRecorder(names.Spoke).Eventf(s, nil, corev1.EventTypeWarning, reason, "Buy", "%s", text.Line(message, wire.MaxMessageBytes))
}

func isRefused(s *spokev1.Solver, r *spokev1.Reservation) bool {
	return r.Status.Phase.IsFinal() && slices.ContainsFunc(s.Status.Refusals, func(refusal spokev1.Refusal) bool {
		return refusal.OfferReference == offerOf(r)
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

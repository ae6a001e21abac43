package buyer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
)

// moveCause says why a Solver should replace its contract. If it should not, it returns when it might.
func moveCause(s *spokev1.Solver, r *spokev1.Reservation, now time.Time) (why string, wait time.Duration) {
	moved, _ := strconv.Atoi(r.Annotations[moveAnnotation]) // None is zero.
	offline := conditions.Get(r, spokev1.ProviderOfflineCondition)
	after := func(c *metav1.Condition) (string, time.Duration) {
		if wait := c.LastTransitionTime.Add(s.Spec.FailoverAfter.Duration).Sub(now); wait > 0 {
			return "", wait
		}
		return c.Message, 0
	}
	switch ready := cmp.Or(conditions.Get(r, fluxmeta.ReadyCondition), &metav1.Condition{}); {
	case !s.Spec.Purchase:
	case int(s.Spec.Move) > moved:
		return "spec.move was raised", 0
	case s.Spec.FailoverAfter == nil:
	case ready.Reason == reasons.NoticeGiven, ready.Reason == reasons.EndedByProvider,
		ready.Reason == reasons.EndedByHub && offline != nil,
		// A refusal may come from a slip in the duration, which there is time to mend.
		s.Spec.Renew && ready.Reason == reasons.ExtensionRefused && conditions.Has(r, spokev1.ExpiringCondition),
		s.Spec.Renew && (ready.Reason == reasons.Expired || ready.Reason == reasons.ContractGone):
		return cmp.Or(ready.Message, ready.Reason), 0
	case r.Status.Phase.IsFinal():
	case offline != nil:
		return after(offline)
	case ready.Reason == reasons.CapacityLost, ready.Reason == reasons.AllocationMissing, ready.Reason == reasons.NoTunnel:
		return after(ready)
	}
	return "", 0
}

// move takes one step towards the next contract, and leaves the current one alone. It has no
// timeout: each time that passes, the offers that have refused are tried again.
func (b *buyer) move(ctx context.Context, s *spokev1.Solver, c children, why string, now time.Time) (time.Duration, error) {
	status := &s.Status
	if !conditions.Has(s, spokev1.MovingCondition) {
		b.cluster.GetEventRecorder(names.Spoke).Eventf(s, nil, corev1.EventTypeNormal, spokev1.MovingCondition, "Buy", "%s", text.Line("Buying another contract, because "+why, wire.MaxMessageBytes))
		conditions.MarkTrue(s, spokev1.MovingCondition, reasons.Searching, "%s", why)
		status.Refusals, status.StartTime = nil, new(microTime(now))
	}
	var wait time.Duration
	if len(status.Refusals) > 0 && c.trial == nil {
		if wait = remaining(status.Run, s.Spec.Timeout, now); wait <= 0 {
			status.Refusals, status.StartTime, wait = nil, new(microTime(now)), 0
		} else if len(status.Refusals) >= maxRefusals-1 {
			return wait, nil // The current offer is excluded too.
		}
	}
	p, err := b.tryNext(ctx, s, c)
	if p.reason != "" {
		conditions.MarkTrue(s, spokev1.MovingCondition, p.reason, "%s; %s", why, p.message)
	}
	return wake.Sooner(wait, p.retryIn), err
}

// stopMoving deletes what a move has left that is done, or no longer needed.
func (b *buyer) stopMoving(ctx context.Context, s *spokev1.Solver, c children) error {
	conditions.Delete(s, spokev1.MovingCondition)
	err := b.abandon(ctx, c.trial)
	if c.discovery != nil && c.discovery.Spec.Subscribe {
		s.Status.Candidates, err = nil, errors.Join(err, kube.Delete(ctx, b.client, c.discovery))
	}
	return err
}

// retire marks the Reservations before the current one as replaced, and deletes those whose
// contracts are over. It returns the names of the rest. Hubward cannot know whether the buyer still
// needs what is in their namespaces, so it never ends one.
func (b *buyer) retire(ctx context.Context, c children) (running []string, _ error) {
	current := slices.Index(c.reservations, c.current)
	for i, r := range c.reservations {
		var err error
		switch {
		case r.DeletionTimestamp != nil, i >= current && !r.Spec.Replaced:
		case r.Status.Phase.IsFinal():
			err = kube.Delete(ctx, b.client, r)
		case !r.Spec.Replaced && r.Status.Phase.IsLive():
			r.Spec.Replaced = true
			running, err = append(running, r.Name), b.client.Update(ctx, r)
		default:
			running = append(running, r.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return running, nil
}

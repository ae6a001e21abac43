package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/spoke/bundle/access"
	"github.com/hubward/hubward/spoke/bundle/problem"
	"github.com/hubward/hubward/spoke/failures"
)

const (
	// A bundle that is not ready is looked at again after a quarter of the time that this has lasted,
	// within these bounds. No watch shows its pods, another's object, or a kind that is installed.
	minPoll = 200 * time.Millisecond
	maxPoll = 15 * time.Second

	// settleTime is how long a missing right or a conflict counts as progress. A new RoleBinding
	// takes a moment to be in force, and a bundle may ask for an object just before another lets go.
	settleTime = 5 * time.Second

	maxMessageBytes = 1024
	maxObjectBytes  = 256
	maxNamed        = 10
)

// progress is what a syncer remembers for the bundle's status.
type progress struct {
	// written is the status as it was last written, which the cache may not show yet.
	written    *spokev1.BundleStatus
	writtenFor types.UID

	// unreadyAt is when this generation was first found not to be ready, and unsettledAt when it
	// met a problem for which settleTime allows.
	unreadyAt, unsettledAt time.Time
}

// adopt begins a reconcile of this version of the bundle.
func (s *syncer) adopt(b spokev1.AnyBundle) {
	status := b.GetBundleStatus()
	if s.writtenFor == b.GetUID() && s.written != nil {
		s.written.DeepCopyInto(status)
	}
	s.bundle, s.written, s.writtenFor = b, status.DeepCopy(), b.GetUID()
	if status.ObservedGeneration != b.GetGeneration() {
		s.restartTimers()
	}
}

func (s *syncer) restartTimers() {
	s.bundle.GetBundleStatus().WaitingSince, s.unreadyAt, s.unsettledAt = nil, time.Time{}, time.Time{}
}

func (s *syncer) pollInterval() time.Duration {
	if s.unreadyAt.IsZero() {
		return minPoll
	}
	return min(max(time.Since(s.unreadyAt)/4, minPoll), maxPoll)
}

// report saves the inventory, writes the status for the outcome of a reconcile, and says when to reconcile again.
func (s *syncer) report(ctx context.Context, outcome error) (requeueAfter time.Duration, err error) {
	status, inv := s.bundle.GetBundleStatus(), s.target.Inventory()
	var objects []spokev1.ObjectHealth
	if s.plan != nil {
		objects = s.plan.set.Report()
	}
	status.ObservedGeneration, status.SourceDigest, status.Kept = s.bundle.GetGeneration(), inv.Source.Digest, first(inv.KeptObjects())
	status.ObjectCount, status.Objects = int32(len(objects)), listed(objects)

	if outcome = cmp.Or(outcome, unhealthy(status.Objects)); outcome == nil {
		inv.Ready = s.plan.version
	}
	if outcome = cmp.Or(s.target.Save(ctx), outcome); errors.Is(outcome, kube.ErrStale) || ctx.Err() != nil {
		return 0, outcome
	}
	if outcome == nil {
		s.restartTimers()
		kube.MarkReady(s.bundle, reasons.Healthy, text.Count(len(objects), "object")+" applied and healthy")
		return s.resync, s.writeStatus(ctx)
	}

	if s.unreadyAt.IsZero() {
		s.unreadyAt = time.Now()
	}
	s.bound = s.bound && !access.LacksRight(outcome)
	reason, message, stalled := s.evaluate(outcome)
	if message = text.Line(message, maxMessageBytes); !stalled {
		kube.MarkReconciling(s.bundle, reason, message)
	} else if kube.MarkStalled(s.bundle, reason, message); s.plan != nil && s.plan.run != nil {
		err = s.plan.run.Fail(message)
	}
	return s.pollInterval(), cmp.Or(s.writeStatus(ctx), err)
}

// evaluate turns the reason why the bundle is not ready into that of its conditions.
func (s *syncer) evaluate(outcome error) (reason, message string, stalled bool) {
	status := s.bundle.GetBundleStatus()
	known, ok := errors.AsType[*problem.Error](outcome)
	if !ok {
		known, message = &problem.Error{Reason: reasons.WriteFailed, Stalled: failures.IsRefusal(outcome)}, failures.Message(s.bundle, meta.ReadyCondition, outcome)
	}
	reason, message, stalled = known.Reason, cmp.Or(message, outcome.Error()), known.Stalled

	if reason != reasons.Conflict && !access.LacksRight(outcome) {
		s.unsettledAt = time.Time{}
	} else if s.unsettledAt = cmp.Or(s.unsettledAt, time.Now()); time.Since(s.unsettledAt) < settleTime {
		// A restart must not hide for a moment what was known before it.
		stalled = conditions.IsStalled(s.bundle) && s.written.ObservedGeneration == s.bundle.GetGeneration()
	}

	// A source, a dependency and a hook have bounds of their own, or a message that says who must act.
	if !slices.Contains([]string{reasons.Progressing, reasons.Removing, reasons.DriftRepaired, reasons.Unhealthy}, reason) {
		status.WaitingSince = nil
		return reason, message, stalled
	}
	status.WaitingSince = cmp.Or(status.WaitingSince, new(metav1.Now().Rfc3339Copy()))
	if timeout := timeoutOf(s.bundle); !stalled && time.Since(status.WaitingSince.Time) > timeout {
		if message, stalled = fmt.Sprintf("after %s, %s", timeout, message), true; reason == reasons.Progressing {
			reason = reasons.Unhealthy
		}
	}
	return reason, message, stalled
}

// listed returns the objects for the status: the failed ones, those with a cause, and then the rest.
func listed(objects []spokev1.ObjectHealth) []spokev1.ObjectHealth {
	order := []spokev1.State{spokev1.StateFailed, spokev1.StateProgressing, spokev1.StateReady}
	slices.SortStableFunc(objects, func(a, b spokev1.ObjectHealth) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.State), slices.Index(order, b.State)), cmp.Compare(len(b.Message), len(a.Message)))
	})
	objects = first(objects)
	for i := range objects {
		objects[i].Message = text.Line(objects[i].Message, maxObjectBytes)
	}
	return objects
}

func first[T any](items []T) []T { return items[:min(len(items), spokev1.MaxListedObjects)] }

// unhealthy returns the problem of the first listed object, or nil if that is ready.
func unhealthy(listed []spokev1.ObjectHealth) error {
	switch {
	case len(listed) == 0 || listed[0].State == spokev1.StateReady:
		return nil
	case listed[0].State == spokev1.StateFailed:
		return problem.Stalled(reasons.Unhealthy, "%s: %s", listed[0].Object, listed[0].Message)
	default:
		return problem.Waiting(reasons.Progressing, "%s: %s", listed[0].Object, listed[0].Message)
	}
}

func (s *syncer) writeStatus(ctx context.Context) error {
	status := s.bundle.GetBundleStatus().DeepCopy()
	if equality.Semantic.DeepEqual(status, s.written) {
		return nil
	}
	if err := s.cluster.GetClient().Status().Patch(ctx, s.bundle, kube.StatusOfSameObject(status)); err != nil {
		return fmt.Errorf("writing the status of the %s: %w", s.target.Key, err)
	}
	s.written = status
	return nil
}

func (s *syncer) event(eventType, reason, action, format string, args ...any) {
	s.cluster.GetEventRecorder(names.Spoke).Eventf(s.bundle, nil, eventType, reason, action, "%s", text.Line(fmt.Sprintf(format, args...), maxMessageBytes))
}

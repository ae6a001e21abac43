package deletion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/tombstone"
	"github.com/hubward/hubward/internal/wake"
)

const (
	// More than maxDeletions within deletionWindow are a mass deletion.
	maxDeletions   = 3
	deletionWindow = time.Minute

	// pendingFor is how long a Tombstone waits for more deletions, so that the first policies
	// of a namespace are held along with the rest. Its time is rounded down to a second.
	pendingFor = 4 * time.Second
)

// holder decides whether the pending Tombstones are part of a mass deletion. One request
// stands for all of them.
type holder struct {
	client     client.Writer
	events     events.EventRecorder
	catalog    *placement.Catalog
	waitForAll func(context.Context, time.Time) error
}

func ifPending(_ context.Context, obj client.Object) []reconcile.Request {
	if obj.GetLabels()[hubv1.HeldLabel] != hubv1.HeldPending {
		return nil
	}
	return []reconcile.Request{{}}
}

// Reconcile holds or releases each pending Tombstone whose time has come.
func (h *holder) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	now := time.Now()
	if err := h.waitForAll(ctx, now); err != nil {
		return reconcile.Result{}, err
	}
	deletions := map[kinds.Key]time.Time{}
	for _, key := range h.catalog.DeletedKeys() {
		record, _ := h.catalog.Deleted(key)
		deletions[key] = record.At
	}
	// A leader may have stopped before it got to these.
	for _, key := range h.catalog.Keys() {
		if policy := h.catalog.Policy(key); policy != nil && policy.Object.GetDeletionTimestamp() != nil {
			deletions[key] = cmp.Or(deletions[key], policy.Object.GetDeletionTimestamp().Time)
		}
	}
	tombstones := slices.DeleteFunc(h.catalog.Tombstones(), func(t *hubv1.Tombstone) bool { return t.Labels[hubv1.HeldLabel] == "" })
	for _, t := range tombstones {
		deletions[kinds.Key(t.Spec.ObjectReference)] = tombstone.WrittenAt(t)
	}
	byNamespace := map[string][]time.Time{}
	for key, at := range deletions {
		byNamespace[key.Namespace] = append(byNamespace[key.Namespace], at)
	}
	for _, times := range byNamespace {
		slices.SortFunc(times, time.Time.Compare)
	}

	var (
		result reconcile.Result
		errs   []error
	)
	for _, t := range tombstones {
		switch wait := tombstone.WrittenAt(t).Add(pendingFor).Sub(now); {
		case tombstone.IsHeld(t):
		case isMassDeletion(countedWith(byNamespace, t.Spec.Namespace, tombstone.WrittenAt(t)), tombstone.WrittenAt(t)):
			errs = append(errs, h.hold(ctx, t))
		case wait > 0:
			result.RequeueAfter = wake.Sooner(result.RequeueAfter, wait)
		default:
			errs = append(errs, announce.Failure(h.events, t, tombstone.Release(ctx, h.client, t)))
		}
	}
	return kube.RequeueIfStale(result, errors.Join(errs...))
}

// countedWith returns, in order, the deletions near one at t that count with it. Another tenant has
// too few among them to make a mass deletion of a single one.
func countedWith(byNamespace map[string][]time.Time, namespace string, t time.Time) (counted []time.Time) {
	for other, times := range byNamespace {
		i, _ := slices.BinarySearchFunc(times, t, time.Time.Compare)
		near := slices.Clone(times[max(0, i-maxDeletions):min(len(times), i+maxDeletions+1)])
		if other != namespace && other != "" {
			slices.SortFunc(near, func(a, b time.Time) int { return cmp.Compare(a.Sub(t).Abs(), b.Sub(t).Abs()) })
			near = near[:min(len(near), maxDeletions-1)]
		}
		counted = append(counted, near...)
	}
	slices.SortFunc(counted, time.Time.Compare)
	return counted
}

// isMassDeletion reports whether some minute has the deletion at t, and too many of the sorted times.
func isMassDeletion(times []time.Time, t time.Time) bool {
	first, _ := slices.BinarySearchFunc(times, t.Add(-deletionWindow), time.Time.Compare)
	for i := first; i+maxDeletions < len(times) && !times[i].After(t); i++ {
		if times[i+maxDeletions].Sub(times[i]) <= deletionWindow {
			return true
		}
	}
	return false
}

func (h *holder) hold(ctx context.Context, pending *hubv1.Tombstone) error {
	held, key := pending.DeepCopy(), kinds.Key(pending.Spec.ObjectReference)
	held.Labels[hubv1.HeldLabel] = "true"
	if err := h.client.Patch(ctx, held, client.MergeFromWithOptions(pending, client.MergeFromWithOptimisticLock{})); err != nil {
		return announce.Failure(h.events, pending, fmt.Errorf("holding the Tombstone for %s: %w", key, err))
	}
	h.events.Eventf(held, nil, corev1.EventTypeWarning, reasons.DeletionHeld, "Delete", "%s: %s", key, tombstone.HeldMessage)
	return nil
}

package seller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
)

// syncLive follows a live Allocation's terms, and keeps its namespace.
func (r *allocationReconciler) syncLive(ctx context.Context, a *spokev1.Allocation, now time.Time) (time.Duration, error) {
	found, surveyed := r.survey.findingsOf(a.Name)
	if !surveyed {
		return r.deadline(a).Sub(now), nil // The survey enqueues it.
	}
	status := &a.Status
	changed, refusal, err := r.followTerms(ctx, a, now)
	if changed || err != nil {
		return 0, err
	}
	status.ObservedGeneration, status.Revision = a.Generation, a.Spec.Revision
	if !now.Before(status.ExpiresAt.Time) {
		overdue := &cause{reasons.Overdue, "the provider was away when the contract was to end, and waits to hear from the hub whether it was extended"}
		overdue = cmp.Or(refusal, overdue)
		kube.MarkStalled(a, overdue.reason, overdue.message)
		return r.deadline(a).Sub(now), nil
	}

	recorder, requeueAfter := r.cluster.GetEventRecorder(names.Spoke), status.ExpiresAt.Sub(now)
	if a.DeletionTimestamp != nil {
		market.Warn(a, recorder, refusal.message)
	} else {
		requeueAfter = market.Announce(a, recorder, *cmp.Or(a.Spec.PurchasedAt, &a.CreationTimestamp), *status.ExpiresAt, now)
	}
	if status.Phase == spokev1.ContractActive && !spokev1.IsPaused(a) {
		renewIn, err := r.provision(ctx, a, found, now)
		if waiting, ok := errors.AsType[waitError](err); ok {
			kube.MarkReconciling(a, reasons.Preparing, waiting.Error())
			return requeueAfter, nil
		}
		if err != nil && !kube.Outdated(err) {
			kube.MarkStalled(a, reasons.NamespaceFailed, err.Error())
		}
		if err != nil {
			return 0, err
		}
		requeueAfter = wake.Sooner(requeueAfter, renewIn)
	}

	problem := cmp.Or(refusal, found.problem())
	if problem == nil {
		grant(a)
		return requeueAfter, nil
	}
	if conditions.GetReason(a, fluxmeta.ReadyCondition) != problem.reason {
		recorder.Eventf(a, nil, corev1.EventTypeWarning, problem.reason, "Lend", "%s", problem.message)
	}
	kube.MarkStalled(a, problem.reason, problem.message)
	return requeueAfter, nil
}

// followTerms grants one change to a live Allocation, or else says why one is refused.
func (r *allocationReconciler) followTerms(ctx context.Context, a *spokev1.Allocation, now time.Time) (changed bool, refusal *cause, _ error) {
	status := &a.Status
	if a.DeletionTimestamp != nil {
		end := metav1.NewTime(a.NoticeEnd()).Rfc3339Copy()
		status.ExpiresAt = &end
		return false, &cause{reasons.NoticeGiven, "the provider has given notice, and the namespace will be deleted at " + market.FormatTime(end)}, nil
	}
	flavor, err := readFlavor(ctx, r.cluster.GetClient(), a)
	if err != nil {
		return false, nil, err
	}
	purchased := status.Phase == spokev1.ContractHeld && a.Spec.PurchasedAt != nil
	if why := admitExpiry(a, flavor, now); why != nil {
		refusal = &cause{reasons.ExtensionRefused, fmt.Sprintf("%s; the contract still ends at %s", why.message, market.FormatTime(*status.ExpiresAt))}
	} else if purchased || !a.Spec.ExpiresAt.Equal(status.ExpiresAt) {
		grant(a)
		return true, nil, nil
	}

	requested := status.Requested
	if requested == nil {
		requested = status.Resources
	}
	if maps.Equal(market.AmountsOf(a.Spec.Resources), market.AmountsOf(requested)) {
		return false, refusal, nil
	}
	why, err := r.resize(ctx, a)
	if why == nil {
		return err == nil, nil, err
	}
	message := fmt.Sprintf("%s; the contract stays at %s", why.message, market.Describe(market.AmountsOf(status.Resources)))
	return false, cmp.Or(refusal, &cause{reasons.ResizeRefused, message}), nil
}

// resize stores the size that an Allocation asks for, or says why it cannot have that.
func (r *allocationReconciler) resize(ctx context.Context, a *spokev1.Allocation) (*cause, error) {
	r.deciding.Lock()
	defer r.deciding.Unlock()
	flavor, c, err := r.readUncached(ctx, a)
	if err != nil {
		return nil, err
	}
	quota := newParts(names.BoughtNamespace(a.Name)).quota
	if err := r.cluster.GetClient().Get(ctx, client.ObjectKeyFromObject(quota), quota); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading what is in use: %w", err)
	}
	size, refusal := admitSize(a, flavor, c, usedOf(quota))
	if refusal != nil {
		return refusal, nil
	}
	resized := a.DeepCopy()
	resized.Status.Resources, resized.Status.Requested = market.List(size), a.Spec.Resources
	kube.MarkReconciling(resized, reasons.Preparing, "the provider has accepted the new size")
	return nil, r.store(ctx, resized, a)
}

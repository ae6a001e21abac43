package seller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/provider"
)

// finalizerTimeout is the longest that a deleted Allocation waits for the hub.
const finalizerTimeout = 30 * time.Second

// allocationReconciler carries out Allocations. It needs no hub.
type allocationReconciler struct {
	cluster *provider.Cluster

	// deciding is held from reading what is free until the decision is stored.
	deciding sync.Mutex
}

// reconcile stores each change of phase before it acts on it.
func (r *allocationReconciler) reconcile(ctx context.Context, a *spokev1.Allocation) (time.Duration, error) {
	now, status := time.Now(), &a.Status
	if a.DeletionTimestamp == nil && !controllerutil.ContainsFinalizer(a, spokev1.ContractFinalizer) {
		return 0, kube.AddFinalizer(ctx, r.cluster.GetClient(), a, spokev1.ContractFinalizer)
	}
	if status.Phase.IsFinal() {
		return r.cleanUp(ctx, a, now)
	}
	status.ObservedGeneration = a.Generation
	switch closed := a.Spec.Closed; {
	case a.DeletionTimestamp != nil:
		r.end(a, market.Ending(reasons.EndedByProvider, "the provider's administrator deleted the Allocation"), now)
	case spokev1.IsPaused(a):
		kube.MarkStalled(a, reasons.Paused, "the provider's administrator has paused the Allocation")
	case closed != nil:
		r.end(a, market.Ending(closed.Reason, closed.Message), now)
	case !status.Phase.IsLive():
		return 0, r.decide(ctx, a, now)
	case status.ExpiresAt == nil || !now.Before(status.ExpiresAt.Time):
		r.end(a, market.Expiry(*cmp.Or(status.ExpiresAt, &a.Spec.ExpiresAt)), now)
	default:
		return r.syncLive(ctx, a, now)
	}
	return 0, nil
}

// decide accepts or refuses. Its reads of what has been promised bypass the cache.
func (r *allocationReconciler) decide(ctx context.Context, a *spokev1.Allocation, now time.Time) error {
	r.deciding.Lock()
	defer r.deciding.Unlock()
	flavor, err := readFlavor(ctx, r.cluster.GetAPIReader(), a)
	if err != nil {
		return err
	}
	c, err := readCapacity(ctx, r.cluster, r.cluster.GetAPIReader())
	if err != nil {
		return err
	}
	decided := a.DeepCopy()
	if nodeSelector, refusal := admit(a, flavor, c, now); refusal != nil {
		r.end(decided, market.Refusal(refusal.reason, refusal.message), now)
	} else {
		decided.Status.Resources, decided.Status.NodeSelector = a.Spec.Resources, nodeSelector
		grant(decided)
	}
	// If this fails, the next reconcile decides again. Nothing else may store the decision.
	err = kube.UpdateStatus(ctx, r.cluster.GetClient(), decided)
	if err == nil {
		decided.DeepCopyInto(a)
	}
	return err
}

// grant gives an Allocation the phase and the expiry that it asks for.
func grant(a *spokev1.Allocation) {
	a.Status.ExpiresAt = a.Spec.ExpiresAt.DeepCopy()
	switch {
	case a.Spec.PurchasedAt == nil && a.Status.Phase != spokev1.ContractActive:
		a.Status.Phase = spokev1.ContractHeld
		kube.MarkReady(a, reasons.Held, describe(a, "held"))
	case a.Status.Namespace == "":
		a.Status.Phase = spokev1.ContractActive
		kube.MarkReconciling(a, reasons.Preparing, "the provider has accepted, and is making the namespace")
	default:
		kube.MarkReady(a, reasons.Active, describe(a, "bought"))
	}
}

func describe(a *spokev1.Allocation, verb string) string {
	return fmt.Sprintf("%s %s until %s", market.Describe(market.AmountsOf(a.Status.Resources)), verb, market.FormatTime(*a.Status.ExpiresAt))
}

// syncLive follows a live Allocation's terms, and keeps its namespace.
func (r *allocationReconciler) syncLive(ctx context.Context, a *spokev1.Allocation, now time.Time) (time.Duration, error) {
	flavor, err := readFlavor(ctx, r.cluster.GetClient(), a)
	if err != nil {
		return 0, err
	}
	refusal := admitExpiry(a, flavor, now)
	if purchased := a.Status.Phase == spokev1.ContractHeld && a.Spec.PurchasedAt != nil; refusal == nil && (purchased || !a.Spec.ExpiresAt.Equal(a.Status.ExpiresAt)) {
		grant(a)
		return 0, nil
	}
	start := cmp.Or(a.Spec.PurchasedAt, &a.CreationTimestamp)
	requeueAfter := market.Announce(a, r.cluster.GetEventRecorder(names.Spoke), *start, *a.Status.ExpiresAt, now)

	if a.Status.Phase == spokev1.ContractActive {
		renewIn, err := r.provision(ctx, a, now)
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
	if refusal != nil {
		kube.MarkStalled(a, reasons.ExtensionRefused, fmt.Sprintf("%s; the contract still ends at %s", refusal.message, market.FormatTime(*a.Status.ExpiresAt)))
	} else {
		grant(a)
	}
	return requeueAfter, nil
}

func (r *allocationReconciler) end(a *spokev1.Allocation, why *linkv1.Grant, now time.Time) {
	status := &a.Status
	if status.Phase.IsLive() || market.PhaseOf(why) == spokev1.ContractEnded {
		status.Phase = spokev1.ContractEnded
	} else {
		status.Phase = spokev1.ContractRefused
	}
	status.EndedAt, status.SealedCredentials, status.Credentials = new(metav1.NewTime(now)), nil, nil
	market.Show(a, why)
	r.cluster.GetEventRecorder(names.Spoke).Eventf(a, nil, corev1.EventTypeNormal, why.GetReason(), "End", "%s", why.GetMessage())
}

// cleanUp takes the namespace of an Allocation that is over away, and later the
// Allocation. Until the time to accept has passed, it must stay to say no.
func (r *allocationReconciler) cleanUp(ctx context.Context, a *spokev1.Allocation, now time.Time) (time.Duration, error) {
	if err := r.deleteNamespace(ctx, a); err != nil {
		return 0, err
	}
	undecided := a.Spec.AcceptBy.Sub(now)
	if a.Spec.Closed != nil {
		undecided = 0
	}
	if a.DeletionTimestamp != nil {
		if wait := min(undecided, a.DeletionTimestamp.Add(finalizerTimeout).Sub(now)); wait > 0 {
			return wait, nil
		}
		return 0, kube.RemoveFinalizer(ctx, r.cluster.GetClient(), a, spokev1.ContractFinalizer)
	}
	a.Status.ObservedGeneration = a.Generation
	market.Show(a, market.WireGrant(a.Status.Grant, a))
	if wait := max(undecided, cmp.Or(a.Status.EndedAt, &a.CreationTimestamp).Add(market.Retention).Sub(now)); wait > 0 {
		return wait, nil
	}
	return 0, kube.Delete(ctx, r.cluster.GetClient(), a)
}

// readFlavor returns nil if there is none.
func readFlavor(ctx context.Context, reader client.Reader, a *spokev1.Allocation) (*spokev1.Flavor, error) {
	flavor := &spokev1.Flavor{}
	if len(validation.IsDNS1123Subdomain(a.Spec.Flavor)) > 0 {
		return nil, nil
	}
	if err := reader.Get(ctx, client.ObjectKey{Name: a.Spec.Flavor}, flavor); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the Flavor %s: %w", a.Spec.Flavor, err)
	}
	return flavor, nil
}

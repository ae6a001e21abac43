package seller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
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
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/provider"
)

const (
	// finalizerTimeout is the longest that a deleted Allocation waits for the hub.
	finalizerTimeout = 30 * time.Second

	// catchUpTimeout is how long a provider waits for the hub before it enforces an expiry that
	// it has missed. The buyer may have extended the contract in the meantime.
	catchUpTimeout = time.Hour
)

// allocationReconciler carries out Allocations. It needs no hub.
type allocationReconciler struct {
	cluster *provider.Cluster
	survey  *surveyReconciler
	started time.Time

	// deciding is held from reading what is free until the decision is stored.
	deciding sync.Mutex

	// confirmed maps the UID of an overdue Allocation to its generation that has the hub's terms.
	confirmed sync.Map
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
	namespace, err := lentNamespace(ctx, r.cluster.GetClient(), a)
	if err != nil {
		return 0, err
	}
	if status.Phase == "" {
		if recovered, err := recoverStatus(a, namespace); err != nil {
			return 0, err
		} else if recovered {
			showRecovered(a)
			return 0, nil
		}
	}
	switch closed := a.Spec.Closed; {
	case a.DeletionTimestamp != nil && (namespace == nil || !now.Before(a.NoticeEnd())):
		r.end(a, market.Ending(reasons.EndedByProvider, "the provider's administrator deleted the Allocation"), now)
	case spokev1.IsPaused(a) && a.DeletionTimestamp == nil:
		status.ObservedGeneration = a.Generation
		kube.MarkStalled(a, reasons.Paused, "the provider's administrator has paused the Allocation")
	case closed != nil:
		r.end(a, market.Ending(closed.Reason, closed.Message), now)
	case !status.Phase.IsLive():
		return 0, r.decide(ctx, a, now)
	case status.ExpiresAt == nil || !now.Before(r.deadline(a)):
		r.end(a, market.Expiry(*cmp.Or(status.ExpiresAt, &a.Spec.ExpiresAt)), now)
	case !isRecorded(a):
		return 0, r.writeRecord(ctx, a)
	default:
		return r.syncLive(ctx, a, now)
	}
	return 0, nil
}

func showRecovered(a *spokev1.Allocation) {
	why := market.WireGrant(a.Status.Grant, a)
	a.Status.Conditions, a.Status.ObservedGeneration = nil, -1
	if a.Status.Phase.IsFinal() {
		market.Show(a, why)
	} else {
		kube.MarkReconciling(a, reasons.Preparing, "the Allocation was restored, and the provider is taking its namespace back")
	}
}

// deadline returns when a live Allocation expires. That is later than its status says if this
// spoke has missed the expiry, because it was down or restored, and an extension may yet be granted.
func (r *allocationReconciler) deadline(a *spokev1.Allocation) time.Time {
	expiry, awake := a.Status.ExpiresAt.Time, slices.MaxFunc([]time.Time{r.started, a.CreationTimestamp.Time}, time.Time.Compare)
	generation, confirmed := r.confirmed.Load(a.UID)
	unsure := r.cluster.Settings.Hub.Address != "" && (!confirmed || generation.(int64) > a.Generation)
	if expiry.Before(awake) && a.Status.Phase == spokev1.ContractActive && (unsure || a.Spec.ExpiresAt.After(awake)) {
		return awake.Add(catchUpTimeout)
	}
	return expiry
}

// readUncached reads what has been promised from the API server. The caller holds deciding.
func (r *allocationReconciler) readUncached(ctx context.Context, a *spokev1.Allocation) (*spokev1.Flavor, *capacity, error) {
	flavor, err := readFlavor(ctx, r.cluster.GetAPIReader(), a)
	if err != nil {
		return nil, nil, err
	}
	c, err := readCapacity(ctx, r.cluster, r.cluster.GetAPIReader())
	return flavor, c, err
}

// decide accepts or refuses.
func (r *allocationReconciler) decide(ctx context.Context, a *spokev1.Allocation, now time.Time) error {
	r.deciding.Lock()
	defer r.deciding.Unlock()
	flavor, c, err := r.readUncached(ctx, a)
	if err != nil {
		return err
	}
	decided := a.DeepCopy()
	if nodeSelector, refusal := admit(a, flavor, c, now); refusal != nil {
		r.end(decided, market.Refusal(refusal.reason, refusal.message), now)
	} else {
		status := &decided.Status
		status.ObservedGeneration, status.Revision = a.Generation, a.Spec.Revision
		status.Resources, status.Requested, status.NodeSelector = a.Spec.Resources, a.Spec.Resources, nodeSelector
		status.Notice, status.Safeguarded, status.GPUs = noticeOf(flavor), true, gpusIn(flavor.Spec.Limit)
		grant(decided)
	}
	return r.store(ctx, decided, a)
}

// store writes a decision, and only then copies it into a. If it fails, the next reconcile decides again.
func (r *allocationReconciler) store(ctx context.Context, decided, a *spokev1.Allocation) error {
	err := kube.UpdateStatus(ctx, r.cluster.GetClient(), decided)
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

func (r *allocationReconciler) end(a *spokev1.Allocation, why *linkv1.Grant, now time.Time) {
	status := &a.Status
	if status.Phase.IsLive() || market.PhaseOf(why) == spokev1.ContractEnded {
		status.Phase = spokev1.ContractEnded
	} else {
		status.Phase = spokev1.ContractRefused
	}
	status.EndedAt, status.SealedCredentials, status.Credentials = new(metav1.NewTime(now)), nil, nil
	status.ObservedGeneration, status.ExpiresAt = a.Generation, market.Curtail(status.ExpiresAt, now)
	r.confirmed.Delete(a.UID)
	market.Show(a, why)
	r.cluster.GetEventRecorder(names.Spoke).Eventf(a, nil, corev1.EventTypeNormal, why.GetReason(), "End", "%s", why.GetMessage())
}

// cleanUp takes the namespace of an Allocation that is over away, and later the
// Allocation. Until the time to accept has passed, it must stay to say no.
func (r *allocationReconciler) cleanUp(ctx context.Context, a *spokev1.Allocation, now time.Time) (time.Duration, error) {
	// The Allocation must outlast the namespace in the cache, or it would be made again for it.
	if namespace, err := lentNamespace(ctx, r.cluster.GetClient(), a); err != nil {
		return 0, err
	} else if namespace != nil {
		return 0, r.deleteNamespace(ctx, namespace)
	}
	undecided := a.Spec.AcceptBy.Sub(now)
	if a.Spec.Closed != nil {
		undecided = 0
	}
	if a.DeletionTimestamp != nil {
		// The hub must hear of the end while the Allocation is there to tell of it.
		wait := cmp.Or(a.Status.EndedAt, a.DeletionTimestamp).Add(finalizerTimeout).Sub(now)
		if a.Spec.Closed != nil || spokev1.IsPaused(a) || r.cluster.Settings.Hub.Address == "" {
			wait = min(wait, undecided)
		}
		if wait > 0 {
			return wait, nil
		}
		return 0, kube.RemoveFinalizer(ctx, r.cluster.GetClient(), a, spokev1.ContractFinalizer)
	}
	if !isRecorded(a) {
		return 0, r.writeRecord(ctx, a)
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

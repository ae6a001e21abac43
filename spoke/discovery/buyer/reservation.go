package buyer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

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
)

const (
	// requestTimeout is how long a Reservation may ask the hub to make its contract. After
	// market.Retention the hub could have forgotten that it already did.
	requestTimeout = market.Retention * 2 / 3

	// pendingInterval is how often the hub is asked about a silent provider.
	pendingInterval = 3 * time.Second

	// finalizerTimeout is how long a deleted Reservation tries to have its contract ended.
	finalizerTimeout = time.Minute
)

var (
	lapsed       = market.Refusal(reasons.Lapsed, fmt.Sprintf("the hub could not be reached within %s; make another Reservation", requestTimeout))
	contractGone = market.Ending(reasons.ContractGone, "the Reservation was restored from a backup, and the hub no longer has its contract")
)

func (b *buyer) reserve(ctx context.Context, r *spokev1.Reservation) (time.Duration, error) {
	now := time.Now()
	switch {
	case r.DeletionTimestamp != nil:
		return 0, b.release(ctx, r, now)
	case !controllerutil.ContainsFinalizer(r, spokev1.ContractFinalizer):
		return 0, kube.AddFinalizer(ctx, b.client, r, spokev1.ContractFinalizer)
	case r.Status.Phase.IsFinal():
		r.Status.ObservedGeneration = r.Generation
		market.Show(r, market.WireGrant(spokev1.Grant{Phase: r.Status.Phase}, r))
		return 0, b.deleteKubeconfigs(ctx, r, "")
	case originOf(r) == "":
		return b.claim(ctx, r, now)
	case r.Status.Phase == "" && isRestored(r):
		return b.recoverTerms(ctx, r, now)
	case r.Status.Phase == "":
		return 0, b.setTerms(ctx, r, now)
	case r.Status.Ordered == nil:
		recordOrder(r)
		return 0, nil
	}

	requeueAfter, answered, err := b.callReserve(ctx, r, now)
	if r.Status.Phase == spokev1.ContractActive {
		b.wasActive.Store(r.UID, true)
	}
	if !r.Status.Phase.IsLive() || r.Status.ExpiresAt == nil {
		return requeueAfter, err
	}
	return wake.Sooner(requeueAfter, b.watchExpiry(r, answered, now)), err
}

// setTerms fixes the contract's name and terms. They are stored before the hub hears
// of them, so that every later call asks for the same.
func (b *buyer) setTerms(ctx context.Context, r *spokev1.Reservation, now time.Time) error {
	candidate := &spokev1.PeeringCandidate{}
	err := b.client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Spec.Candidate}, candidate)
	if apierrors.IsNotFound(err) {
		r.Status.ObservedGeneration = r.Generation
		kube.MarkStalled(r, reasons.CandidateNotFound, fmt.Sprintf(
			"spec.candidate: there is no PeeringCandidate %s yet; see: kubectl get peeringcandidates -n %s", r.Spec.Candidate, r.Namespace))
		return nil
	} else if err != nil {
		return err
	}
	r.Status.ObservedGeneration, r.Status.Phase, r.Status.RequestedAt = r.Generation, spokev1.ContractPending, new(metav1.NewTime(now))
	r.Status.Purchase = spokev1.Purchase{
		Provider: candidate.Spec.Provider, Flavor: candidate.Spec.Flavor, Price: candidate.Spec.Price,
		Contract:  b.contractName(r),
		Resources: market.List(market.Cut(market.WireOffer(candidate.Spec.Listing), market.AmountsOf(r.Spec.Request))),
	}
	recordOrder(r)
	kube.MarkReconciling(r, reasons.Pending, "waiting for "+r.Status.Provider)
	return nil
}

// recordOrder notes which request the resources in the status are for, so that only an edit resizes the contract.
func recordOrder(r *spokev1.Reservation) {
	r.Status.Ordered, r.Status.Requested = r.Status.Resources, r.Status.Resources
	if market.Covers(market.AmountsOf(r.Status.Resources), market.AmountsOf(r.Spec.Request)) {
		r.Status.Requested = whole(r.Spec.Request)
	}
}

// resourcesOf returns what a Reservation asks for. The provider rounds an edited request up.
func resourcesOf(r *spokev1.Reservation) market.Amounts {
	if request := market.AmountsOf(r.Spec.Request); !maps.Equal(request, market.AmountsOf(r.Status.Requested)) {
		return request
	}
	return market.AmountsOf(r.Status.Ordered)
}

// durationOf returns how long a Reservation asks for, from its purchase.
func durationOf(r *spokev1.Reservation) time.Duration {
	duration := r.Spec.Duration.Duration
	if renewed, purchased := r.Spec.RenewedAt, r.Status.PurchasedAt; purchased.Before(renewed) {
		duration += renewed.Sub(purchased.Time)
	}
	return min(duration, market.MaxDuration)
}

func revisionOf(r *spokev1.Reservation) int64 { return r.Generation + r.Status.RevisionOffset }

// callReserve tells the hub what the Reservation asks for, and shows the answer if
// one is heard.
func (b *buyer) callReserve(ctx context.Context, r *spokev1.Reservation, now time.Time) (requeueAfter time.Duration, answered bool, _ error) {
	key, err := b.key.get(ctx)
	if err != nil {
		return 0, false, err
	}
	late := r.Status.Phase == spokev1.ContractPending && now.Sub(cmp.Or(r.Status.RequestedAt, &r.CreationTimestamp).Time) > requestTimeout
	if late {
		_, err = hubclient.Call(ctx, b.hub, linkv1.MarketServiceClient.GetContract, &linkv1.GetContractRequest{Name: r.Status.Contract})
	}
	var reserved *linkv1.ReserveResponse
	if err == nil {
		reserved, err = hubclient.Call(ctx, b.hub, linkv1.MarketServiceClient.Reserve, reserveRequest(r, key.PublicKey().Bytes()))
	}
	switch code, live := status.Code(err), r.Status.Phase.IsLive(); {
	case err == nil:
		requeueAfter, err = b.applyContract(ctx, r, reserved.GetContract(), key, now)
		return requeueAfter, true, err
	case late && code == codes.NotFound:
		b.setFinal(r, lapsed)
	case !live && code == codes.FailedPrecondition:
		b.setFinal(r, market.Refusal(reasons.NotOnOffer, hubclient.Explain(err)))
	case !live && code == codes.InvalidArgument:
		b.setFinal(r, market.Refusal(reasons.InvalidRequest, hubclient.Explain(err)))
	case hasExpiredToken(r, now):
		r.Status.ObservedGeneration = r.Generation
		showExpiredToken(r)
	case !live || r.Status.ObservedGeneration != r.Generation || (conditions.IsReconciling(r) && conditions.GetReason(r, fluxmeta.ReadyCondition) != reasons.Overdue):
		// An outage alone changes nothing about what was bought.
		showCallError(r, err)
	default:
		requeueAfter = showMissingHub(r, b.hub.Outage(now))
	}
	meta.RemoveStatusCondition(&r.Status.Conditions, spokev1.ProviderOfflineCondition)
	return wake.Sooner(requeueAfter, hubclient.Retry(err)), false, nil
}

// showCallError says why the hub has not answered, and returns when to ask again.
func showCallError(r *spokev1.Reservation, err error) time.Duration {
	r.Status.ObservedGeneration = r.Generation
	kube.MarkReconciling(r, hubclient.Reason(err), hubclient.Explain(err))
	return hubclient.Retry(err)
}

func reserveRequest(r *spokev1.Reservation, key []byte) *linkv1.ReserveRequest {
	request := &linkv1.ReserveRequest{
		Namespace: r.Namespace, Name: r.Name, Uid: string(originOf(r)), Revision: revisionOf(r), Solver: ownerName(r, solverKind),
		Provider: r.Status.Provider, Flavor: r.Status.Flavor, Resources: resourcesOf(r), Price: market.WirePrice(r.Status.Price),
		Purchase: r.Spec.Purchase, HoldFor: durationpb.New(r.Spec.HoldFor.Duration), Duration: durationpb.New(durationOf(r)),
		FunctionNamespaces: r.Spec.FunctionNamespaces, Replaced: r.Spec.Replaced, BuyerKey: key,
	}
	if r.Status.Phase.IsLive() || isRestored(r) {
		request.Resume = &linkv1.Resumption{PurchasedAt: market.WireTime(r.Status.PurchasedAt), ExpiresAt: market.WireTime(r.Status.ExpiresAt)}
	}
	return request
}

func (b *buyer) setFinal(r *spokev1.Reservation, why *linkv1.Grant) {
	phase := market.PhaseOf(why)
	if r.Status.Phase.IsLive() {
		phase = spokev1.ContractEnded
	}
	r.Status.ObservedGeneration, r.Status.Phase, r.Status.Namespace, r.Status.KubeconfigSecret = r.Generation, phase, "", ""
	r.Status.ExpiresAt, r.Status.TokenExpiresAt = market.Curtail(r.Status.ExpiresAt, time.Now()), nil
	market.Show(r, why)
	b.cluster.GetEventRecorder(names.Spoke).Eventf(r, nil, corev1.EventTypeWarning, cmp.Or(why.GetReason(), string(phase)), "End", "%s", why.GetMessage())
}

// release ends a deleted Reservation's contract, and lets it go.
func (b *buyer) release(ctx context.Context, r *spokev1.Reservation, now time.Time) error {
	if !controllerutil.ContainsFinalizer(r, spokev1.ContractFinalizer) {
		return nil
	}
	// One with an owner may have been deleted only because a restore has given that a new UID.
	if isRecoverable(r) && ownerName(r, solverKind) == "" {
		r.Status.Contract = b.contractName(r)
	}
	err := b.deleteKubeconfigs(ctx, r, "")
	// One that expired by this cluster's clock alone may still run. A person who deletes it means
	// to end it, but a Solver only clears it away.
	mayRun := conditions.GetReason(r, fluxmeta.ReadyCondition) == reasons.Expired && ownerName(r, solverKind) == ""
	if r.Status.Contract != "" && (!r.Status.Phase.IsFinal() || mayRun) {
		err = errors.Join(err, b.endOrLeaveNote(ctx, r.Status.Contract))
	}
	if err != nil && now.Sub(r.DeletionTimestamp.Time) < finalizerTimeout {
		return err
	} else if err != nil {
		b.cluster.GetEventRecorder(names.Spoke).Eventf(r, nil, corev1.EventTypeWarning, reasons.ReleaseAbandoned, "End",
			"The contract %s or its kubeconfig may remain; delete the Contract on the hub: %s", r.Status.Contract, text.Line(err.Error(), wire.MaxMessageBytes))
	}
	b.wasActive.Delete(r.UID)
	return kube.RemoveFinalizer(ctx, b.client, r, spokev1.ContractFinalizer)
}

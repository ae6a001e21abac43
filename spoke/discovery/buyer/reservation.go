package buyer

import (
	"cmp"
	"context"
	"crypto/hpke"
	"errors"
	"fmt"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	"github.com/hubward/hubward/spoke/failures"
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

func (b *buyer) reserve(ctx context.Context, r *spokev1.Reservation) (time.Duration, error) {
	now := time.Now()
	switch {
	case r.DeletionTimestamp != nil:
		return 0, b.release(ctx, r, now)
	case !controllerutil.ContainsFinalizer(r, spokev1.ContractFinalizer):
		return 0, kube.AddFinalizer(ctx, b.client, r, spokev1.ContractFinalizer)
	case r.Status.Phase == "":
		return 0, b.setTerms(ctx, r, now)
	case r.Status.Phase.IsFinal():
		r.Status.ObservedGeneration = r.Generation
		market.Show(r, market.WireGrant(spokev1.Grant{Phase: r.Status.Phase}, r))
		return 0, b.deleteKubeconfig(ctx, r)
	}

	requeueAfter, answered, err := b.callReserve(ctx, r, now)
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
		Contract:  names.Contract(b.cluster.Settings.ClusterName, client.ObjectKeyFromObject(r), r.UID),
		Resources: market.List(market.Cut(market.WireOffer(candidate.Spec.Listing), market.AmountsOf(r.Spec.Request))),
	}
	kube.MarkReconciling(r, reasons.Pending, "waiting for "+r.Status.Provider)
	return nil
}

// callReserve tells the hub what the Reservation asks for, and shows the answer if
// one is heard.
func (b *buyer) callReserve(ctx context.Context, r *spokev1.Reservation, now time.Time) (requeueAfter time.Duration, answered bool, _ error) {
	key, err := b.key.get(ctx)
	if err != nil {
		return 0, false, err
	}
	lapsed := r.Status.Phase == spokev1.ContractPending && now.Sub(cmp.Or(r.Status.RequestedAt, &r.CreationTimestamp).Time) > requestTimeout
	if lapsed {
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
	case lapsed && code == codes.NotFound:
		b.setFinal(r, market.Refusal(reasons.Lapsed, fmt.Sprintf("the hub could not be reached within %s; make another Reservation", requestTimeout)))
	case !live && code == codes.FailedPrecondition:
		b.setFinal(r, market.Refusal(reasons.NotOnOffer, hubclient.Explain(err)))
	case !live && code == codes.InvalidArgument:
		b.setFinal(r, market.Refusal(reasons.InvalidRequest, hubclient.Explain(err)))
	case !live || r.Status.ObservedGeneration != r.Generation || conditions.IsReconciling(r):
		// An outage alone changes nothing about what was bought.
		r.Status.ObservedGeneration = r.Generation
		kube.MarkReconciling(r, reasons.HubUnreachable, hubclient.Explain(err))
	}
	return hubclient.Retry(err), false, nil
}

func reserveRequest(r *spokev1.Reservation, key []byte) *linkv1.ReserveRequest {
	request := &linkv1.ReserveRequest{
		Namespace: r.Namespace, Name: r.Name, Uid: string(r.UID), Revision: r.Generation, Solver: ownerName(r, solverKind),
		Provider: r.Status.Provider, Flavor: r.Status.Flavor, Resources: market.AmountsOf(r.Status.Resources), Price: market.WirePrice(r.Status.Price),
		Purchase: r.Spec.Purchase, HoldFor: durationpb.New(r.Spec.HoldFor.Duration), Duration: durationpb.New(r.Spec.Duration.Duration),
		FunctionNamespaces: r.Spec.FunctionNamespaces, BuyerKey: key,
	}
	if r.Status.Phase.IsLive() {
		request.Resume = &linkv1.Resumption{PurchasedAt: market.WireTime(r.Status.PurchasedAt), ExpiresAt: market.WireTime(r.Status.ExpiresAt)}
	}
	return request
}

// applyContract puts a contract in the Reservation's status, and its credentials in the
// Secret.
func (b *buyer) applyContract(ctx context.Context, r *spokev1.Reservation, contract *linkv1.Contract, key hpke.PrivateKey, now time.Time) (time.Duration, error) {
	grant, status := contract.GetGrant(), &r.Status
	phase := market.PhaseOf(grant)
	switch {
	case phase.IsFinal():
		b.setFinal(r, grant)
		return 0, nil
	case phase == spokev1.ContractPending && status.Phase.IsLive(), phase == spokev1.ContractHeld && status.Phase == spokev1.ContractActive:
		return 0, nil // A restored hub has yet to hear from the provider.
	case phase == spokev1.ContractPending:
		status.ObservedGeneration = r.Generation
		kube.MarkReconciling(r, reasons.Pending, "waiting for "+status.Provider)
		return pendingInterval, nil
	}

	var (
		blocked      error
		requeueAfter time.Duration
	)
	if phase == spokev1.ContractActive {
		blocked = b.writeKubeconfig(ctx, r, grant.GetSealedCredentials(), key)
		if _, unusable := errors.AsType[kubeconfigError](blocked); failures.IsRefusal(blocked) {
			requeueAfter = refusedInterval
		} else if blocked != nil && !unusable {
			return 0, blocked
		}
		status.Namespace = names.BoughtNamespace(status.Contract)
	}
	status.ObservedGeneration, status.Phase, status.NodeSelector = r.Generation, phase, grant.GetNodeSelector()
	status.PurchasedAt, status.ExpiresAt = market.TimeOf(contract.GetPurchasedAt()), market.TimeOf(grant.GetExpiresAt())

	settled := grant.GetReason() == reasons.Held || grant.GetReason() == reasons.Active
	switch {
	case blocked != nil:
		kube.MarkStalled(r, reasons.KubeconfigUnusable, blocked.Error())
	case settled && (!status.ExpiresAt.Equal(market.TimeOf(contract.GetExpiresAt())) || r.Spec.Purchase != (phase == spokev1.ContractActive)):
		kube.MarkReconciling(r, reasons.Pending, "waiting for "+status.Provider+" to accept the change")
	case settled && status.ExpiresAt != nil && now.After(status.ExpiresAt.Add(expiryGrace)):
		kube.MarkReconciling(r, reasons.Overdue, fmt.Sprintf(
			"the contract was to end at %s, and %s has not said that it did; it is offline, or the clocks differ", market.FormatTime(*status.ExpiresAt), status.Provider))
	default:
		market.Show(r, grant)
	}
	return requeueAfter, nil
}

func (b *buyer) setFinal(r *spokev1.Reservation, why *linkv1.Grant) {
	phase := market.PhaseOf(why)
	if r.Status.Phase.IsLive() {
		phase = spokev1.ContractEnded
	}
	r.Status.ObservedGeneration, r.Status.Phase, r.Status.Namespace, r.Status.KubeconfigSecret = r.Generation, phase, "", ""
	market.Show(r, why)
	b.cluster.GetEventRecorder(names.Spoke).Eventf(r, nil, corev1.EventTypeWarning, cmp.Or(why.GetReason(), string(phase)), "End", "%s", why.GetMessage())
}

// release ends a deleted Reservation's contract, and lets it go.
func (b *buyer) release(ctx context.Context, r *spokev1.Reservation, now time.Time) error {
	if !controllerutil.ContainsFinalizer(r, spokev1.ContractFinalizer) {
		return nil
	}
	err := b.deleteKubeconfig(ctx, r)
	// One that expired by this cluster's clock alone may still run.
	if r.Status.Contract != "" && (!r.Status.Phase.IsFinal() || conditions.GetReason(r, fluxmeta.ReadyCondition) == reasons.Expired) {
		err = errors.Join(err, b.endOrLeaveNote(ctx, r.Status.Contract))
	}
	if err != nil && now.Sub(r.DeletionTimestamp.Time) < finalizerTimeout {
		return err
	} else if err != nil {
		b.cluster.GetEventRecorder(names.Spoke).Eventf(r, nil, corev1.EventTypeWarning, reasons.ReleaseAbandoned, "End",
			"The contract %s or its kubeconfig may remain; delete the Contract on the hub: %s", r.Status.Contract, text.Line(err.Error(), wire.MaxMessageBytes))
	}
	return kube.RemoveFinalizer(ctx, b.client, r, spokev1.ContractFinalizer)
}

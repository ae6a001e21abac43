package buyer

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/discovery/internal/hubclient"
)

// originAnnotation holds the namespace, name and UID from which a Reservation's contract is
// named. A restore gives the Reservation another UID, and may drop its status, but keeps this. It
// is a stored format.
const originAnnotation = "hubward.dev/origin"

// originOf returns nothing for a Reservation that is new, or a copy of another.
func originOf(r *spokev1.Reservation) types.UID {
	uid, own := strings.CutPrefix(r.Annotations[originAnnotation], originPrefix(r))
	if !own {
		return ""
	}
	return types.UID(uid)
}

func originPrefix(r *spokev1.Reservation) string { return r.Namespace + "/" + r.Name + "/" }

// isRestored reports whether a Reservation stands for the contract of an earlier one.
func isRestored(r *spokev1.Reservation) bool { return originOf(r) != "" && originOf(r) != r.UID }

// isRecoverable reports whether a restored Reservation's status does not name its contract yet.
func isRecoverable(r *spokev1.Reservation) bool {
	return isRestored(r) && r.Status.Phase == "" && r.Status.Contract == ""
}

func (b *buyer) contractName(r *spokev1.Reservation) string {
	return names.Contract(b.cluster.Settings.ClusterName, client.ObjectKeyFromObject(r), cmp.Or(originOf(r), r.UID))
}

// claim gives a Reservation its origin: that of a contract which the hub has under its name, or else itself.
func (b *buyer) claim(ctx context.Context, r *spokev1.Reservation, now time.Time) (time.Duration, error) {
	origin := r.UID
	if r.Status.Contract != b.contractName(r) {
		purchases, err := b.listPurchases(ctx, &linkv1.ListPurchasesRequest{Namespace: r.Namespace, Reservation: r.Name})
		switch {
		case err != nil:
			return showCallError(r, err), nil
		case len(purchases) > 0:
			origin = types.UID(purchases[0].GetUid())
		case r.Status.Contract != "":
			b.setFinal(r, contractGone)
			return 0, nil
		case conditions.GetReason(r, fluxmeta.ReadyCondition) == reasons.HubUnreachable && now.Sub(r.CreationTimestamp.Time) > requestTimeout:
			b.setFinal(r, lapsed)
			return 0, nil
		}
	}
	return 0, kube.Annotate(ctx, b.client, r, originAnnotation, originPrefix(r)+string(origin))
}

// listPurchases leaves out the contracts that this cluster has ended while the hub was away. A hub
// of the first release knows of none.
func (b *buyer) listPurchases(ctx context.Context, request *linkv1.ListPurchasesRequest) (running []*linkv1.Purchase, _ error) {
	listed, err := hubclient.Call(ctx, b.hub, linkv1.MarketServiceClient.ListPurchases, request)
	if status.Code(err) == codes.Unimplemented {
		return nil, nil
	}
	for _, purchase := range listed.GetPurchases() {
		key := client.ObjectKey{Namespace: b.cluster.Namespace, Name: endNoteName(purchase.GetContract())}
		if err := b.cluster.GetAPIReader().Get(ctx, key, &corev1.ConfigMap{}); apierrors.IsNotFound(err) {
			running = append(running, purchase)
		} else if err != nil {
			return nil, status.Errorf(codes.Unavailable, "reading the ConfigMap %s: %v", key.Name, err)
		}
	}
	return running, err
}

// isRecovering reports whether a trial, which may be nil, may be for a contract from before a restore. A
// restore of etcd keeps UIDs, so that is so of any trial which was active once, or which another process made.
// It lasts until the provider has decided, or the request has lapsed.
func (b *buyer) isRecovering(trial *spokev1.Reservation) bool {
	if trial == nil || trial.Status.Phase.IsFinal() {
		return false
	}
	wasActive, known := b.wasActive.Load(trial.UID)
	return isRestored(trial) || wasActive == true || (!known && conditions.GetReason(trial, fluxmeta.ReadyCondition) != reasons.CandidateNotFound)
}

// recoverTerms is setTerms for a restored Reservation, which never buys again.
func (b *buyer) recoverTerms(ctx context.Context, r *spokev1.Reservation, now time.Time) (time.Duration, error) {
	if name := ownerName(r, solverKind); name != "" {
		// The garbage collector deletes a Reservation whose owner has a new UID. That must end nothing.
		s := &spokev1.Solver{}
		if err := b.client.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: name}, s); err != nil || !metav1.IsControlledBy(r, s) {
			return 0, client.IgnoreNotFound(err)
		}
	}
	got, err := hubclient.Call(ctx, b.hub, linkv1.MarketServiceClient.GetContract, &linkv1.GetContractRequest{Name: b.contractName(r)})
	if status.Code(err) == codes.NotFound {
		b.setFinal(r, contractGone)
		return 0, nil
	} else if err != nil {
		r.Status.Contract = b.contractName(r) // Deleting the Reservation meanwhile must end it.
		return showCallError(r, err), nil
	}
	contract := got.GetContract()
	r.Status.Purchase = spokev1.Purchase{
		Provider: contract.GetProvider(), Flavor: contract.GetFlavor(), Price: market.PriceOf(contract.GetPrice()), Contract: b.contractName(r),
		Resources: market.List(contract.GetResources()), ExpiresAt: market.TimeOf(contract.GetExpiresAt()),
	}
	if market.PhaseOf(contract.GetGrant()).IsFinal() {
		b.setFinal(r, contract.GetGrant())
		return 0, nil
	}
	r.Status.ObservedGeneration, r.Status.Phase = r.Generation, spokev1.ContractPending
	r.Status.RequestedAt, r.Status.PurchasedAt = new(metav1.NewTime(now)), market.TimeOf(contract.GetPurchasedAt())
	kube.MarkReconciling(r, reasons.Pending, "found the contract again; waiting for "+r.Status.Provider)
	return 0, nil
}

// recoverReservations takes one step towards a Reservation for each of a Solver's contracts, and
// reports whether it has changed any.
func (b *buyer) recoverReservations(ctx context.Context, s *spokev1.Solver, c children, purchases []*linkv1.Purchase) (changed bool, _ error) {
	complete := true
	for _, purchase := range purchases {
		at := slices.IndexFunc(c.reservations, func(r *spokev1.Reservation) bool { return r.Name == purchase.GetReservation() })
		switch {
		case at < 0:
			// A restored Reservation never reads its candidate, so any name will do.
			r := reservationFor(s, purchase.GetReservation(), purchase.GetContract())
			r.Spec.Replaced = purchase.GetReplaced()
			r.Annotations[originAnnotation] = originPrefix(r) + purchase.GetUid()
			r.OwnerReferences = nil // The Solver takes it as one that a backup has brought back.
			if err := b.createReservation(ctx, r); err != nil {
				return true, err
			}
			return true, b.own(ctx, s, r)
		case originOf(c.reservations[at]) == types.UID(purchase.GetUid()):
		case c.reservations[at].Status.Phase.IsFinal():
			// The backup is from before the Solver bought again under the same name.
			return true, kube.Delete(ctx, b.client, c.reservations[at])
		default:
			complete = false
		}
	}
	if complete {
		b.recovered.Store(client.ObjectKeyFromObject(s), s.UID)
	}
	return false, nil
}

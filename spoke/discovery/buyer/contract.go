package buyer

import (
	"context"
	"crypto/hpke"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/failures"
)

// offlineGrace is how long a provider may be disconnected before its contracts stop being Ready.
const offlineGrace = time.Minute

// applyContract puts a contract in the Reservation's status, and its credentials in the
// Secret.
func (b *buyer) applyContract(ctx context.Context, r *spokev1.Reservation, contract *linkv1.Contract, key hpke.PrivateKey, now time.Time) (time.Duration, error) {
	grant, status := contract.GetGrant(), &r.Status
	phase, requeueAfter := market.PhaseOf(grant), noteProvider(r, contract, now)
	switch {
	case phase.IsFinal():
		b.setFinal(r, grant)
		return 0, nil
	case contract.GetRevision() > revisionOf(r):
		// The Reservation was restored. Its next edit is the first that counts.
		status.RevisionOffset = contract.GetRevision() - r.Generation
		return 0, nil
	case phase == spokev1.ContractPending && status.Phase.IsLive(), phase == spokev1.ContractHeld && status.Phase == spokev1.ContractActive:
		return 0, nil // A restored hub has yet to hear from the provider.
	case phase == spokev1.ContractPending:
		status.ObservedGeneration = r.Generation
		kube.MarkReconciling(r, reasons.Pending, "waiting for "+status.Provider)
		return pendingInterval, nil
	}

	var blocked error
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
	if status.Notice = market.NoticeOf(grant.GetNotice()); len(grant.GetResources()) > 0 {
		status.Resources = market.List(grant.GetResources())
	}

	switch {
	case errors.Is(blocked, errPredecessor):
		kube.MarkReconciling(r, reasons.Preparing, blocked.Error())
	case blocked != nil:
		kube.MarkStalled(r, reasons.KubeconfigUnusable, blocked.Error())
	default:
		showLive(r, contract, now)
	}
	return requeueAfter, nil
}

// noteProvider keeps the ProviderOffline condition, and returns when offlineGrace will be over.
func noteProvider(r *spokev1.Reservation, contract *linkv1.Contract, now time.Time) time.Duration {
	if !contract.GetProviderOffline() {
		meta.RemoveStatusCondition(&r.Status.Conditions, spokev1.ProviderOfflineCondition)
		return 0
	}
	// Unlike Flux's, this setter keeps the time through an edit of the spec.
	meta.SetStatusCondition(&r.Status.Conditions, metav1.Condition{
		Type: spokev1.ProviderOfflineCondition, Status: metav1.ConditionTrue, Reason: reasons.ProviderOffline,
		Message: r.Status.Provider + " is not connected to the hub", LastTransitionTime: metav1.NewTime(now).Rfc3339Copy(),
	})
	return max(0, conditions.GetLastTransitionTime(r, spokev1.ProviderOfflineCondition).Add(offlineGrace).Sub(now))
}

// showLive sets the conditions of a Reservation whose status has its live contract.
func showLive(r *spokev1.Reservation, contract *linkv1.Contract, now time.Time) {
	grant, status := contract.GetGrant(), &r.Status
	settled := slices.Contains([]string{reasons.Held, reasons.Active}, grant.GetReason())
	// A paused Allocation takes no new terms, and a provider of the first release counts none.
	unanswered := (grant.GetRevision() != 0 && grant.GetRevision() < contract.GetRevision() && grant.GetReason() != reasons.Paused) ||
		(settled && (!status.ExpiresAt.Equal(market.TimeOf(contract.GetExpiresAt())) || (status.PurchasedAt != nil) != (status.Phase == spokev1.ContractActive)))
	offlineSince := conditions.GetLastTransitionTime(r, spokev1.ProviderOfflineCondition)
	switch field := unappliedField(r, contract); {
	case hasExpiredToken(r, now):
		showExpiredToken(r)
	case settled && !unanswered && status.ExpiresAt != nil && now.After(status.ExpiresAt.Add(expiryGrace)):
		kube.MarkReconciling(r, reasons.Overdue, fmt.Sprintf(
			"the contract was to end at %s, and %s has not said that it did; it is offline, or the clocks differ", market.FormatTime(*status.ExpiresAt), status.Provider))
	case offlineSince != nil && now.Sub(offlineSince.Time) >= offlineGrace:
		kube.MarkReconciling(r, reasons.ProviderOffline, fmt.Sprintf(
			"%s has not been connected to the hub since %s, so the state of the namespace is unknown", status.Provider, market.FormatTime(*offlineSince)))
	case unanswered:
		kube.MarkReconciling(r, reasons.Pending, "waiting for "+status.Provider+" to accept the change")
	case !settled:
		market.Show(r, grant)
	case grant.GetRevision() == 0 && !maps.Equal(resourcesOf(r), market.AmountsOf(status.Ordered)):
		kube.MarkStalled(r, reasons.ResizeRefused, "the hub or "+status.Provider+" is too old to resize a contract; upgrade it, or set spec.request back")
	case field != "":
		kube.MarkStalled(r, reasons.TermsDiffer, fmt.Sprintf(
			"%s is from an older backup, or would end the contract in the past; the contract stands, with %s; edit the spec to say what you want now", field, grant.GetMessage()))
	case status.Relayed && contract.GetProviderLacksTunnel():
		kube.MarkReconciling(r, reasons.NoTunnel, fmt.Sprintf(
			"the kubeconfig does not work, because %s has no tunnel to the hub; on the hub, hubward describe spoke %[1]s says why", status.Provider))
	default:
		market.Show(r, grant)
	}
}

// showMissingHub takes Ready from a relayed Reservation once the hub has been out of reach for offlineGrace.
// It returns the time until then.
func showMissingHub(r *spokev1.Reservation, outage time.Duration) time.Duration {
	switch {
	case !r.Status.Relayed || !conditions.IsReady(r):
	case outage < offlineGrace:
		return offlineGrace - outage
	default:
		kube.MarkReconciling(r, reasons.HubUnreachable, "the kubeconfig leads through the hub, to which this cluster is not connected; the contract stands")
	}
	return 0
}

// unappliedField names a field of the spec that the hub has not taken into the contract, or nothing.
func unappliedField(r *spokev1.Reservation, contract *linkv1.Contract) string {
	switch purchased := r.Status.PurchasedAt; {
	case r.Spec.Purchase != (purchased != nil):
		return "spec.purchase"
	case purchased != nil && contract.GetExpiresAt().AsTime().Sub(purchased.Add(durationOf(r))).Abs() > time.Second:
		return "spec.duration"
	case !maps.Equal(contract.GetResources(), resourcesOf(r)):
		return "spec.request"
	case contract.GetProvider() != "" && !slices.Equal(contract.GetFunctionNamespaces(), r.Spec.FunctionNamespaces):
		return "spec.functionNamespaces" // A hub of the first release names neither.
	}
	return ""
}

func hasExpiredToken(r *spokev1.Reservation, now time.Time) bool {
	return r.Status.TokenExpiresAt != nil && !now.Before(r.Status.TokenExpiresAt.Time)
}

func showExpiredToken(r *spokev1.Reservation) {
	kube.MarkStalled(r, reasons.TokenExpired, fmt.Sprintf("the kubeconfig's token expired at %s; a new one comes once this cluster and %s are both connected to the hub",
		market.FormatTime(*r.Status.TokenExpiresAt), r.Status.Provider))
}

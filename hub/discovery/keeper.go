package discovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlcluster "sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tombstone"
)

const (
	// finalizerBound is how long a Contract waits for a Tombstone that cannot be
	// written.
	finalizerBound = time.Minute

	callTimeout = 30 * time.Second
)

// keeper is the leader's duty to Contracts: it ends those that neither party will,
// and clears away those that are over.
type keeper struct {
	hub     ctrlcluster.Cluster
	started time.Time
}

// SetupKeeper adds the controller of Contracts to the manager.
func SetupKeeper(mgr manager.Manager) error {
	k := &keeper{hub: mgr, started: time.Now()}
	revoked := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.(*hubv1.Spoke).Spec.Revoked })
	return builder.ControllerManagedBy(mgr).
		For(&hubv1.Contract{}).
		Watches(&hubv1.Spoke{}, handler.EnqueueRequestsFromMapFunc(k.contractsOf), builder.WithPredicates(revoked)).
		WithOptions(controller.Options{ReconciliationTimeout: callTimeout}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), k))
}

// Reconcile looks after one Contract.
func (k *keeper) Reconcile(ctx context.Context, contract *hubv1.Contract) (reconcile.Result, error) {
	var (
		wait time.Duration
		err  error
	)
	switch {
	case contract.DeletionTimestamp != nil:
		err = k.finalize(ctx, contract)
	case contract.Status.Phase.IsFinal():
		if wait = time.Until(forgettableAt(contract)); wait <= 0 {
			err = k.hub.GetClient().Delete(ctx, contract, client.Preconditions{UID: &contract.UID})
		}
	case !controllerutil.ContainsFinalizer(contract, spokev1.ContractFinalizer):
		err = kube.AddFinalizer(ctx, k.hub.GetClient(), contract, spokev1.ContractFinalizer)
	default:
		wait, err = k.endIfDue(ctx, contract)
	}
	if kube.Outdated(err) {
		err = nil // The event for the newer version brings us back.
	}
	return reconcile.Result{RequeueAfter: max(0, wait)}, announce.Failure(k.hub.GetEventRecorder(names.Hub), contract, err)
}

func (k *keeper) endIfDue(ctx context.Context, contract *hubv1.Contract) (time.Duration, error) {
	var parties []*hubv1.Spoke
	for _, name := range []string{contract.Spec.Buyer, contract.Spec.Provider} {
		if spoke := (&hubv1.Spoke{}); k.hub.GetClient().Get(ctx, client.ObjectKey{Name: name}, spoke) == nil {
			parties = append(parties, spoke)
		}
	}
	now, grant := time.Now(), market.Expiry(expiryOf(contract))
	if at := slices.IndexFunc(parties, func(s *hubv1.Spoke) bool { return s.Spec.Revoked }); at >= 0 {
		grant = market.Ending(market.ReasonEndedByHub, fmt.Sprintf("the hub's administrator revoked %s", parties[at].Name))
	} else if wait := untilExpired(contract, parties, k.started, now); wait > 0 {
		return wait, nil
	}
	record(contract, grant, now)
	if err := k.hub.GetClient().Status().Update(ctx, contract); err != nil {
		return 0, err
	}
	k.hub.GetEventRecorder(names.Hub).Eventf(contract, nil, corev1.EventTypeNormal, grant.GetReason(), "End", "%s", grant.GetMessage())
	return 0, nil
}

// finalize leaves a Tombstone for a party that has yet to hear of the end. If it
// is the CRD that goes, the contract runs on.
func (k *keeper) finalize(ctx context.Context, contract *hubv1.Contract) error {
	if !controllerutil.ContainsFinalizer(contract, spokev1.ContractFinalizer) {
		return nil
	}
	if until := forgettableAt(contract); time.Now().Before(until) {
		err := tombstone.Write(ctx, k.hub, "Contract", allocationKey(contract.Name), until)
		if err != nil && time.Since(latest(contract.DeletionTimestamp.Time, k.started)) < finalizerBound {
			return err
		}
	}
	return kube.RemoveFinalizer(ctx, k.hub.GetClient(), contract, spokev1.ContractFinalizer)
}

// forgettableAt is when the provider lends nothing any more, whether or not it
// has heard, and people have had time to read why.
func forgettableAt(contract *hubv1.Contract) time.Time {
	at := contract.CreationTimestamp.Time
	if contract.Status.EndedAt != nil {
		at = contract.Status.EndedAt.Time
	}
	if !contract.Status.Released {
		at = latest(at, expiryOf(contract).Time, contract.Spec.ExpiresAt.Time)
	}
	return at.Add(market.Retention)
}

func (k *keeper) contractsOf(ctx context.Context, spoke client.Object) (requests []reconcile.Request) {
	var contracts hubv1.ContractList
	_ = k.hub.GetClient().List(ctx, &contracts, client.UnsafeDisableDeepCopy) // A synced cache does not fail.
	for i := range contracts.Items {
		if c := &contracts.Items[i]; c.Spec.Buyer == spoke.GetName() || c.Spec.Provider == spoke.GetName() {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(c)})
		}
	}
	return requests
}

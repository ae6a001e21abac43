package discovery

import (
	"context"
	"errors"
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
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tombstone"
)

const (
	// finalizerTimeout is how long a Contract waits for a Tombstone or a history that cannot be written.
	finalizerTimeout = time.Minute

	callTimeout = 30 * time.Second
)

// contractReconciler runs on the leader. It ends the Contracts that neither party ends, and deletes
// those that are over.
type contractReconciler struct {
	hub     ctrlcluster.Cluster
	started time.Time
	archive Archive
}

// Archive returns nil once what a Contract has cost is stored elsewhere.
type Archive func(context.Context, *hubv1.Contract) error

// SetupContracts adds the controller of Contracts to the manager.
func SetupContracts(mgr manager.Manager, archive Archive) error {
	r := &contractReconciler{hub: mgr, started: time.Now(), archive: archive}
	revoked := predicate.NewPredicateFuncs(func(obj client.Object) bool { return obj.(*hubv1.Spoke).Spec.Revoked })
	return builder.ControllerManagedBy(mgr).
		For(&hubv1.Contract{}).
		Watches(&hubv1.Spoke{}, handler.EnqueueRequestsFromMapFunc(r.contractsOf), builder.WithPredicates(revoked)).
		WithOptions(controller.Options{ReconciliationTimeout: callTimeout}).
		Complete(reconcile.AsReconciler(mgr.GetClient(), r))
}

// Reconcile ends, deletes or finalizes one Contract when that is due.
func (r *contractReconciler) Reconcile(ctx context.Context, contract *hubv1.Contract) (reconcile.Result, error) {
	var (
		wait time.Duration
		err  error
	)
	switch {
	case contract.DeletionTimestamp != nil:
		err = r.finalize(ctx, contract)
	case contract.Status.Phase.IsFinal():
		if wait = time.Until(deletableAt(contract)); wait <= 0 {
			err = r.delete(ctx, contract)
		}
	case !controllerutil.ContainsFinalizer(contract, spokev1.ContractFinalizer):
		err = kube.AddFinalizer(ctx, r.hub.GetClient(), contract, spokev1.ContractFinalizer)
	default:
		wait, err = r.endIfDue(ctx, contract)
	}
	return kube.RequeueIfStale(reconcile.Result{RequeueAfter: max(0, wait)}, announce.Failure(r.hub.GetEventRecorder(names.Hub), contract, err))
}

func (r *contractReconciler) endIfDue(ctx context.Context, contract *hubv1.Contract) (time.Duration, error) {
	var parties []*hubv1.Spoke
	for _, name := range []string{contract.Spec.Buyer, contract.Spec.Provider} {
		if spoke := (&hubv1.Spoke{}); r.hub.GetClient().Get(ctx, client.ObjectKey{Name: name}, spoke) == nil {
			parties = append(parties, spoke)
		}
	}
	now, grant := time.Now(), market.Expiry(expiryOf(contract))
	if at := slices.IndexFunc(parties, func(s *hubv1.Spoke) bool { return s.Spec.Revoked }); at >= 0 {
		grant = market.Ending(reasons.EndedByHub, fmt.Sprintf("the hub's administrator revoked %s", parties[at].Name))
	} else if wait := untilExpired(contract, parties, r.started, now); wait > 0 {
		return wait, nil
	}
	record(contract, grant, now)
	if err := r.hub.GetClient().Status().Update(ctx, contract); err != nil {
		return 0, err
	}
	r.hub.GetEventRecorder(names.Hub).Eventf(contract, nil, corev1.EventTypeNormal, grant.GetReason(), "End", "%s", grant.GetMessage())
	return 0, nil
}

// delete keeps a Contract for as long as its cost would go with it.
func (r *contractReconciler) delete(ctx context.Context, contract *hubv1.Contract) error {
	if err := r.archive(ctx, contract); err != nil {
		return err
	}
	return r.hub.GetClient().Delete(ctx, contract, client.Preconditions{UID: &contract.UID})
}

// finalize archives a Contract, and leaves a Tombstone, from which an offline party learns that it has
// ended. If the CRD is being deleted there is no Tombstone, and the contract continues.
func (r *contractReconciler) finalize(ctx context.Context, contract *hubv1.Contract) error {
	if !controllerutil.ContainsFinalizer(contract, spokev1.ContractFinalizer) {
		return nil
	}
	var err error
	if until := deletableAt(contract); time.Now().Before(until) {
		ended := tombstone.Until(allocationKey(contract.Name), until)
		ended.Spec.Urgent = true
		err = tombstone.Write(ctx, r.hub, "Contract", ended)
	}
	err = errors.Join(err, r.archive(ctx, contract))
	if err != nil && time.Since(latest(contract.DeletionTimestamp.Time, r.started)) < finalizerTimeout {
		return err
	}
	return kube.RemoveFinalizer(ctx, r.hub.GetClient(), contract, spokev1.ContractFinalizer)
}

// deletableAt is when the provider has certainly stopped lending, even if it never learnt of the end,
// and people have had time to read why the contract ended.
func deletableAt(contract *hubv1.Contract) time.Time {
	at := contract.CreationTimestamp.Time
	if contract.Status.EndedAt != nil {
		at = contract.Status.EndedAt.Time
	}
	if !contract.Status.Released {
		at = latest(at, expiryOf(contract).Time, contract.Spec.ExpiresAt.Time)
	}
	return at.Add(market.Retention)
}

func (r *contractReconciler) contractsOf(ctx context.Context, spoke client.Object) (requests []reconcile.Request) {
	var contracts hubv1.ContractList
	_ = r.hub.GetClient().List(ctx, &contracts, client.UnsafeDisableDeepCopy) // A synced cache does not fail.
	for i := range contracts.Items {
		if c := &contracts.Items[i]; c.Spec.Buyer == spoke.GetName() || c.Spec.Provider == spoke.GetName() {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(c)})
		}
	}
	return requests
}

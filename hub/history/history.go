// Package history keeps a ContractHistory for each buyer and provider, which outlasts their
// Contracts. It writes when a bought contract begins, changes its size or its expiry, or ends, and
// when a month is no longer kept. It never writes because time has passed in a running contract.
package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/internal/costs"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tombstone"
)

// +kubebuilder:rbac:groups=hub.hubward.dev,resources=contracthistories,verbs=get;list;watch;create;update;delete

const (
	// byHistory indexes Contracts by the name of their history.
	byHistory = "history"

	callTimeout = 30 * time.Second
)

var errNoCRD = errors.New("its CRD is missing; helm upgrade brings it back")

// Recorder writes the histories. It runs on the leader.
type Recorder struct {
	hub cluster.Cluster

	// writing keeps Record and Reconcile from conflicting with each other.
	writing sync.Mutex
}

// NewRecorder returns a Recorder, which needs its Setup.
func NewRecorder(hub cluster.Cluster) *Recorder { return &Recorder{hub: hub} }

// Setup adds the controller of ContractHistories to the manager.
func (r *Recorder) Setup(ctx context.Context, mgr manager.Manager) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &hubv1.Contract{}, byHistory, func(contract client.Object) []string {
		return []string{historyOf(contract.(*hubv1.Contract))}
	}); err != nil {
		return fmt.Errorf("watching Contracts: %w", err)
	}
	return builder.ControllerManagedBy(mgr).
		For(&hubv1.ContractHistory{}, builder.OnlyMetadata).
		Watches(&hubv1.Contract{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, contract client.Object) []reconcile.Request {
			return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: historyOf(contract.(*hubv1.Contract))}}}
		})).
		WithOptions(controller.Options{ReconciliationTimeout: callTimeout}).
		Complete(r)
}

func historyOf(contract *hubv1.Contract) string {
	return costs.HistoryName(contract.Spec.Buyer, contract.Spec.Provider)
}

// Reconcile updates one history, and looks again when its oldest month may have to go.
func (r *Recorder) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	exists, err := r.sync(ctx, request.Name)
	if err != nil || !exists {
		return kube.RequeueIfStale(reconcile.Result{}, err)
	}
	return reconcile.Result{RequeueAfter: time.Until(costs.NextMonth(time.Now()))}, nil
}

// Record returns nil once the history has all that a Contract from the cache shows. The Contract
// may then go.
func (r *Recorder) Record(ctx context.Context, contract *hubv1.Contract) error {
	if contract.Spec.PurchasedAt == nil {
		return nil
	}
	_, err := r.sync(ctx, historyOf(contract))
	return err
}

// sync reads a history from the API server, since only the histories' names are cached.
func (r *Recorder) sync(ctx context.Context, name string) (exists bool, _ error) {
	r.writing.Lock()
	defer r.writing.Unlock()
	contracts, err := r.contractsOf(ctx, name)
	if err != nil {
		return false, err
	}
	history := &hubv1.ContractHistory{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if err = r.hub.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(history), history); client.IgnoreNotFound(err) == nil {
		before := history.Spec.DeepCopy()
		update(&history.Spec, contracts, time.Now())
		exists, err = r.store(ctx, history, before)
	}
	if err == nil {
		return exists, nil
	}
	err = fmt.Errorf("recording what was bought in the ContractHistory %s: %w", name, err)
	if at := slices.IndexFunc(contracts, func(c hubv1.Contract) bool { return wasBought(&c) }); at >= 0 {
		err = announce.Failure(r.hub.GetEventRecorder(names.Hub), &contracts[at], err)
	}
	return false, err
}

// contractsOf returns a history's Contracts by name. They share memory with the cache.
func (r *Recorder) contractsOf(ctx context.Context, history string) ([]hubv1.Contract, error) {
	var list hubv1.ContractList
	if err := r.hub.GetClient().List(ctx, &list, client.MatchingFields{byHistory: history}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the Contracts: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b hubv1.Contract) int { return strings.Compare(a.Name, b.Name) })
	if !slices.ContainsFunc(list.Items, func(c hubv1.Contract) bool { return c.DeletionTimestamp != nil && c.Status.EndedAt == nil }) {
		return list.Items, nil
	}
	// A Contract that goes with its CRD is not ended by that.
	lost, err := tombstone.CRDIsDeleted(ctx, r.hub, "Contract")
	if lost {
		for i := range list.Items {
			list.Items[i].DeletionTimestamp = nil
		}
	}
	return list.Items, err
}

// update brings a history in line with all the Contracts that its two clusters have now.
func update(history *hubv1.ContractHistorySpec, contracts []hubv1.Contract, now time.Time) {
	existing := sets.New[string]()
	for i := range contracts {
		contract := &contracts[i]
		history.Buyer, history.Provider = contract.Spec.Buyer, contract.Spec.Provider
		follow(history, contract, now)
		existing.Insert(contract.Name)
	}
	compact(history, existing, now)
}

// store writes a history if it has changed. An empty one is not kept.
func (r *Recorder) store(ctx context.Context, history *hubv1.ContractHistory, before *hubv1.ContractHistorySpec) (exists bool, err error) {
	existed, exists := history.UID != "", len(history.Spec.Periods)+len(history.Spec.Totals) > 0
	switch {
	case existed && !exists:
		err = r.hub.GetClient().Delete(ctx, history, client.Preconditions{ResourceVersion: &history.ResourceVersion})
	case exists && !existed:
		if err = r.hub.GetClient().Create(ctx, history); apierrors.IsNotFound(err) {
			err = errNoCRD
		}
	case exists && !equality.Semantic.DeepEqual(before, &history.Spec):
		err = r.hub.GetClient().Update(ctx, history)
	}
	return exists, err
}

package chaos

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/chaos/internal/deals"
	"github.com/hubward/hubward/e2e/chaos/internal/etcd"
	"github.com/hubward/hubward/e2e/chaos/internal/history"
	"github.com/hubward/hubward/e2e/lab"
)

const ruleMiscounted history.Rule = "miscounted"

// namespaceKeys begins the key of each bought namespace, and the contract's name ends it.
const namespaceKeys = "/registry/namespaces/hubward-"

// changed notes what a write to a cluster's Hubward objects says of the market. An Allocation that
// is deleted or has no status, as during a restore, still lends what it did.
func (m *market) changed(cluster string, change etcd.Change) error {
	switch {
	case strings.Contains(change.Key, "/allocations/"):
		var a spokev1.Allocation
		if err := decode(change.Value, &a); err != nil || (!a.Status.Phase.IsLive() && !a.Status.Phase.IsFinal()) {
			return err
		}
		m.note(func(l *deals.Log) {
			sale := deals.Sale{At: time.Now(), Provider: cluster, Flavor: a.Spec.Flavor, Contract: a.Name}
			if a.Status.Phase.IsLive() {
				sale.Size = sizeOf(a.Status.Resources)
			}
			l.Sales = append(l.Sales, sale)
			if deal, expiry := l.Deal(a.Name), a.Status.ExpiresAt; a.Status.Phase == spokev1.ContractActive && expiry != nil && expiry.After(deal.Expiry) {
				deal.Expiry = expiry.Time
			}
		})
	case strings.Contains(change.Key, "/reservations/"):
		var r spokev1.Reservation
		if err := decode(change.Value, &r); err != nil || r.Status.Phase != spokev1.ContractActive {
			return err
		}
		m.note(func(l *deals.Log) {
			deal := l.Deal(r.Status.Contract)
			deal.Solver = r.Labels[spokev1.SolverLabel]
			setOnce(&deal.HandedOver)
		})
	}
	return nil
}

// namespaceChanged notes when a bought namespace begins to go.
func (m *market) namespaceChanged(change etcd.Change) error {
	if path.Base(change.Key) == lab.AgentNamespace {
		return nil
	}
	if change.Value != nil {
		var namespace corev1.Namespace
		if err := runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), change.Value, &namespace); err != nil || namespace.DeletionTimestamp == nil {
			return err
		}
	}
	m.note(func(l *deals.Log) { setOnce(&l.Deal(strings.TrimPrefix(change.Key, namespaceKeys)).Gone) })
	return nil
}

// standing returns the Solver of each contract that stands now.
func (m *market) standing() map[string]string {
	solvers := map[string]string{}
	m.note(func(l *deals.Log) {
		for contract, deal := range l.Deals {
			if deal.Gone.IsZero() && l.Stands(deal, time.Now()) {
				solvers[contract] = deal.Solver
			}
		}
	})
	return solvers
}

// forgotten lists the contracts that stand, and that their Solver or the hub does not show.
func (r *run) forgotten(ctx context.Context) (found []string) {
	shown := map[string]string{}
	for _, s := range r.spokes {
		var solvers spokev1.SolverList
		if err := s.Client.List(ctx, &solvers); err != nil {
			return []string{err.Error()}
		}
		for _, solver := range solvers.Items {
			shown[solver.Name] = path.Join(solver.Status.Contract, solver.Status.Namespace)
		}
	}
	var contracts hubv1.ContractList
	if err := r.hub.Load().Client.List(ctx, &contracts); err != nil {
		return []string{err.Error()}
	}
	for contract, solver := range r.market.standing() {
		var moved bool // Such a Solver shows only its latest contract.
		r.market.note(func(l *deals.Log) { moved = len(l.Moved[solver]) > 0 })
		if !moved && shown[solver] != path.Join(contract, "hubward-"+contract) {
			found = append(found, fmt.Sprintf("the Solver %s does not show its contract %s", solver, contract))
		}
		if !slices.ContainsFunc(contracts.Items, func(c hubv1.Contract) bool { return c.Name == contract && c.Status.Phase == spokev1.ContractActive }) {
			found = append(found, fmt.Sprintf("the hub does not show %s as active", contract))
		}
	}
	return found
}

// miscounted holds the hub's record of costs against its Contracts.
func (r *run) miscounted(ctx context.Context) []string {
	var (
		contracts hubv1.ContractList
		histories hubv1.ContractHistoryList
		periods   []hubv1.ContractPeriod
	)
	if err := errors.Join(r.hub.Load().Client.List(ctx, &contracts), r.hub.Load().Client.List(ctx, &histories)); err != nil {
		return []string{err.Error()}
	}
	for _, h := range histories.Items {
		periods = append(periods, h.Spec.Periods...)
	}
	return miscounts(contracts.Items, periods)
}

// miscounts lists the contracts whose periods overlap or have a gap, and those whose last period
// does not match their Contract.
func miscounts(contracts []hubv1.Contract, periods []hubv1.ContractPeriod) (found []string) {
	last := map[string]hubv1.ContractPeriod{}
	for _, period := range periods {
		if before, has := last[period.Contract]; has && !before.Until.Equal(&period.From) {
			found = append(found, fmt.Sprintf("a period of %s ends at %s, and the next begins at %s", period.Contract, before.Until, period.From))
		}
		last[period.Contract] = period
	}
	for _, c := range contracts {
		switch period := last[c.Name]; {
		case c.Status.Phase.IsFinal() && period.Open:
			found = append(found, c.Name+" is over, and is still counted")
		case c.Status.Phase == spokev1.ContractActive && (!period.Open || !period.CPU.Equal(*c.Status.Resources.Cpu()) || !period.Until.Equal(c.Status.ExpiresAt)):
			found = append(found, c.Name+" is not counted with its size until its expiry")
		}
	}
	return found
}

package discovery

import (
	"context"
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// One spoke may call this often on one replica.
const callsPerSecond, callBurst = 200, 400

// parties is what this replica knows of each cluster that trades.
type parties struct {
	mu     sync.Mutex
	byName map[string]*party

	// following has the clusters that wait for the next change of offers.
	following sets.Set[string]
}

type party struct {
	calls *rate.Limiter

	// purchases are the names of the Contracts in which the party buys. sales has the
	// buyer of each in which it provides.
	purchases sets.Set[string]
	sales     map[string]string

	// watcher is nil unless the party has a Watch open on this replica.
	watcher *watcher
}

// watcher holds the notices that one Watch has yet to send.
type watcher struct {
	purchases, sales sets.Set[string]
	offers           bool
	ready            wake.Signal
	cancel           context.CancelFunc
}

func newParties() *parties {
	return &parties{byName: map[string]*party{}, following: sets.New[string]()}
}

// get returns a party, which it creates if necessary. The caller holds mu.
func (all *parties) get(name string) *party {
	if all.byName[name] == nil {
		all.byName[name] = &party{calls: rate.NewLimiter(callsPerSecond, callBurst), purchases: sets.New[string](), sales: map[string]string{}}
	}
	return all.byName[name]
}

// dropIfUnused drops a party that has neither a Watch nor a Contract. The caller holds mu.
func (all *parties) dropIfUnused(name string) {
	if p := all.byName[name]; p != nil && p.watcher == nil && len(p.purchases)+len(p.sales) == 0 {
		delete(all.byName, name)
		all.following.Delete(name)
	}
}

func (all *parties) forget(name string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.dropIfUnused(name)
}

func (all *parties) limiter(name string) *rate.Limiter {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.get(name).calls
}

func (all *parties) purchasesOf(name string) []string {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.get(name).purchases.UnsortedList()
}

func (all *parties) contractChanged(contract *hubv1.Contract, deleted bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	name, buyer, provider := contract.Name, all.get(contract.Spec.Buyer), all.get(contract.Spec.Provider)
	buyer.purchases.Insert(name)
	provider.sales[name] = contract.Spec.Buyer
	if w := buyer.watcher; w != nil {
		w.purchases.Insert(name)
		w.ready.Raise()
	}
	if w := provider.watcher; w != nil {
		w.sales.Insert(name)
		w.ready.Raise()
	}
	if deleted {
		buyer.purchases.Delete(name)
		delete(provider.sales, name)
		all.dropIfUnused(contract.Spec.Buyer)
		all.dropIfUnused(contract.Spec.Provider)
	}
}

// providerChanged tells a provider's buyers that it, or its tunnel, has come or gone.
func (all *parties) providerChanged(name string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	provider := all.byName[name]
	if provider == nil {
		return
	}
	for contract, buyer := range provider.sales {
		if w := all.get(buyer).watcher; w != nil {
			w.purchases.Insert(contract)
			w.ready.Raise()
		}
	}
}

// follow asks for one notice, at the next change of offers.
func (all *parties) follow(name string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.following.Insert(name)
}

func (all *parties) offersChanged() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for name := range all.following {
		if p := all.byName[name]; p != nil && p.watcher != nil {
			p.watcher.offers = true
			p.watcher.ready.Raise()
		}
	}
	clear(all.following)
}

// watch registers a cluster's Watch, and cancels its earlier one. The first notice is ready at once.
func (all *parties) watch(name string, cancel context.CancelFunc) (w *watcher, done func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	p := all.get(name)
	if p.watcher != nil {
		p.watcher.cancel()
	}
	w = &watcher{purchases: p.purchases.Clone(), sales: sets.KeySet(p.sales), ready: wake.New(), cancel: cancel}
	w.ready.Raise()
	p.watcher = w
	return w, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		if p.watcher == w {
			p.watcher = nil
		}
	}
}

// take empties a watcher.
func (all *parties) take(w *watcher) *linkv1.WatchResponse {
	all.mu.Lock()
	defer all.mu.Unlock()
	notice := &linkv1.WatchResponse{Purchases: w.purchases.UnsortedList(), Sales: w.sales.UnsortedList(), Offers: w.offers}
	clear(w.purchases)
	clear(w.sales)
	w.offers = false
	return notice
}

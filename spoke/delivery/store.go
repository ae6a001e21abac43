// Package delivery keeps what the hub last sent on a cluster, for every kind in the
// table: it applies objects, repairs drift, withdraws them, and reports their status.
// It records what it receives on the cluster, so all of this goes on without the hub,
// also across a restart.
package delivery

import (
	"context"
	"maps"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/renewal"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/provider"
)

// Store is one cluster's delivered objects. It implements link.Store and nodes.Delivery.
type Store struct {
	cluster *provider.Cluster
	clock   clock.PassiveClock
	enqueue func(kinds.Key)
	changed *wire.Pending
	batches *batches

	// clusterID is the value of spokev1.DeliveredToAnnotation here.
	clusterID types.UID

	// standsAlone is true if the cluster has no hub, or has heard from it before.
	standsAlone bool

	// reconciled is raised when a key leaves unreconciled.
	reconciled wake.Signal

	mu      sync.Mutex
	entries map[kinds.Key]*entry

	// unreconciled has the keys that were found at the start, and have no status yet.
	unreconciled sets.Set[kinds.Key]

	// answered is true once the hub has answered the inventory.
	answered bool
}

func newStore(cl *provider.Cluster, clock clock.PassiveClock, enqueue func(kinds.Key)) *Store {
	return &Store{
		cluster: cl, clock: clock, enqueue: enqueue, changed: wire.NewPending(), reconciled: wake.New(),
		entries: map[kinds.Key]*entry{}, unreconciled: sets.New[kinds.Key](), batches: &batches{cluster: cl, clock: clock},
	}
}

// entry is everything that is known of one key.
type entry struct {
	intent intent
	status *linkv1.ObjectStatus

	// history belongs to the worker that reconciles the key.
	history history
}

// intent is what the hub last said about a key. The zero value leaves the
// object as it is.
type intent struct {
	// content is what the cluster should hold, if that is known.
	content *content

	// refused is newer than content, but the cluster does not accept it.
	refused *refusal

	// moved is true if the object is withdrawn, and its policy still places it elsewhere.
	withdraw, moved bool

	// orphaned is nil until the hub has said. The object's label then stays as it is.
	orphaned *bool
}

// hash identifies the last Apply, unless it was withdrawn since.
func (i intent) hash() uint64 {
	switch {
	case i.refused != nil:
		return i.refused.hash
	case i.content != nil:
		return i.content.apply.GetHash()
	default:
		return 0
	}
}

// Apply takes an object that the cluster should hold.
func (s *Store) Apply(apply *linkv1.Apply) {
	content, refused := s.admit(apply)
	s.instruct(wire.KeyOf(apply.GetKey()), func(i *intent) {
		if refused != nil {
			content = i.content
		}
		*i = intent{content: content, refused: refused, orphaned: new(false)}
	})
}

// Renew takes the renewed certificates for an object whose other changes must wait.
func (s *Store) Renew(renew *linkv1.Renew) {
	var held intent
	s.mu.Lock()
	if e := s.entries[wire.KeyOf(renew.GetApply().GetKey())]; e != nil {
		held = e.intent
	}
	s.mu.Unlock()
	if held.content == nil {
		return
	}
	if next := renewal.Take(held.content.apply, renew); next != nil {
		s.Apply(next)
	}
}

// Keep marks an object as orphaned or not. An orphan is its owner's to edit or
// delete, so what was received for it is forgotten.
func (s *Store) Keep(key kinds.Key, orphaned bool) {
	s.instruct(key, func(i *intent) {
		if orphaned {
			*i = intent{}
		}
		i.orphaned = &orphaned
	})
}

// Withdraw removes an object and its copies.
func (s *Store) Withdraw(key kinds.Key, moved bool) {
	s.instruct(key, func(i *intent) { *i = intent{withdraw: true, moved: moved} })
}

// Answered says that the hub has answered the inventory, for every cluster-scoped kind.
func (s *Store) Answered() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered = true
}

func (s *Store) instruct(key kinds.Key, change func(*intent)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entry(key)
	change(&e.intent)
	e.status = &linkv1.ObjectStatus{Key: wire.Key(key), Hash: e.intent.hash(), State: linkv1.State_STATE_PROGRESSING}
	s.changed.Add(key)
	s.enqueue(key)
}

// WaitForInventory returns once every object that was found at the start has a
// status, so that the first report to the hub is true.
func (s *Store) WaitForInventory(ctx context.Context) error {
	for {
		s.mu.Lock()
		left := s.unreconciled.Len()
		s.mu.Unlock()
		if left == 0 {
			return nil
		}
		select {
		case <-s.reconciled:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Keys lists the delivered objects.
func (s *Store) Keys() []kinds.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.entries))
}

// Status returns an object's status, or nil if it is not a delivered one.
func (s *Store) Status(key kinds.Key) *linkv1.ObjectStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[key]; e != nil {
		return e.status
	}
	return nil
}

// Changed gains a key whenever its Status changes.
func (s *Store) Changed() *wire.Pending { return s.changed }

// Expects reports whether the hub wants an object here, even if it is missing now.
func (s *Store) Expects(key kinds.Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.entries[key] != nil && s.entries[key].intent.content != nil
}

// HasSynced reports whether the cache shows every object of a kind that the hub has
// for this cluster, except those that failed. Only a new cluster waits for its hub.
func (s *Store) HasSynced(ctx context.Context, kind *kinds.Kind) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.standsAlone || !s.answered {
		return s.standsAlone
	}
	for key, e := range s.entries {
		if key.Kind == kind.Name && e.status.GetState() == linkv1.State_STATE_PROGRESSING && s.cluster.GetClient().Get(ctx, key.NamespacedName(), kind.New()) != nil {
			return false
		}
	}
	return true
}

// entry returns the key's entry, and creates it if need be. The caller holds mu.
func (s *Store) entry(key kinds.Key) *entry {
	if s.entries[key] == nil {
		s.entries[key] = &entry{}
	}
	return s.entries[key]
}

// begin returns what a worker needs to reconcile a key once.
func (s *Store) begin(key kinds.Key) *syncer {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entry(key)
	return &syncer{cluster: s.cluster, clock: s.clock, clusterID: s.clusterID, batches: s.batches, key: key, kind: kinds.Named(key.Kind), intent: e.intent, history: &e.history}
}

// finish stores the outcome of a reconcile, unless a newer instruction came
// meanwhile. A nil status releases the key.
func (s *Store) finish(done *syncer, status *linkv1.ObjectStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unreconciled.Delete(done.key)
	s.reconciled.Raise()
	e := s.entries[done.key]
	if e.intent != done.intent {
		return
	}
	if !proto.Equal(e.status, status) {
		e.status = status
		s.changed.Add(done.key)
	}
	if status == nil {
		delete(s.entries, done.key)
	}
}

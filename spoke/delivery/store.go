// Package delivery makes a cluster hold what its hub last sent, for every kind
// in the table: it applies, repairs drift, withdraws, and says where each
// object stands. What was received is recorded on the cluster, so all of this
// goes on without the hub, also across a restart.
package delivery

import (
	"sync"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/provider"
)

// Store is one cluster's delivered objects. It implements link.Store.
type Store struct {
	cluster *provider.Cluster

	// clusterID is the value of spokev1.DeliveredToAnnotation here.
	clusterID types.UID

	queue   workqueue.TypedInterface[kinds.Key]
	changed *wire.Pending

	// loading counts the objects found at the start that have no holding yet.
	loading sync.WaitGroup

	mu       sync.Mutex
	slots    map[kinds.Key]*slot
	answered bool
}

// slot is everything that is known of one key.
type slot struct {
	intent  intent
	holding *linkv1.Holding

	// loaded is set while the slot counts in Store.loading.
	loaded func()

	// memory belongs to whichever worker has the key.
	memory memory
}

// intent is what the hub last said about a key. The zero value leaves the
// object as it is.
type intent struct {
	// content is what the cluster should hold, if that is known.
	content *content

	// refused is newer than content, but could not be taken.
	refused *refusal

	withdraw bool

	// orphaned is nil until the hub has said, and the object's label stands.
	orphaned *bool
}

// hash identifies the last Apply that still stands.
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
func (s *Store) Withdraw(key kinds.Key) {
	s.instruct(key, func(i *intent) { *i = intent{withdraw: true} })
}

// Answered says that the hub has answered the whole inventory.
func (s *Store) Answered() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answered = true
	s.inform()
}

// inform marks the cluster as informed once the reconciler of nodes has seen
// everything that the hub's answer has for it. The caller holds mu.
func (s *Store) inform() {
	if !s.answered || s.cluster.Informed.Load() {
		return
	}
	for key, slot := range s.slots {
		forNodes := key.Kind == spokev1.RegistryConfigKind || key.Kind == spokev1.TuningKind
		if forNodes && slot.holding.GetState() == linkv1.State_STATE_PROGRESSING && len(slot.holding.GetNodes()) == 0 {
			return
		}
	}
	s.cluster.Informed.Store(true)
}

func (s *Store) instruct(key kinds.Key, change func(*intent)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := s.slot(key)
	change(&slot.intent)
	slot.holding = &linkv1.Holding{Key: wire.Key(key), Hash: slot.intent.hash(), State: linkv1.State_STATE_PROGRESSING}
	s.changed.Add(key)
	s.queue.Add(key)
}

// Keys lists the objects that are held.
func (s *Store) Keys() []kinds.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	keys := make([]kinds.Key, 0, len(s.slots))
	for key := range s.slots {
		keys = append(keys, key)
	}
	return keys
}

// Holding returns an object's state, or nil if it is not held.
func (s *Store) Holding(key kinds.Key) *linkv1.Holding {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slot := s.slots[key]; slot != nil {
		return slot.holding
	}
	return nil
}

// Changed gains a key whenever its Holding changes.
func (s *Store) Changed() *wire.Pending { return s.changed }

// slot returns the key's slot, making it if need be. The caller holds mu.
func (s *Store) slot(key kinds.Key) *slot {
	if s.slots[key] == nil {
		s.slots[key] = &slot{}
	}
	return s.slots[key]
}

// begin returns what a worker needs for one pass over a key.
func (s *Store) begin(key kinds.Key) (intent, *memory) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := s.slot(key)
	return slot.intent, &slot.memory
}

// finish stores the result of a pass, unless the hub has spoken since it
// began. A nil holding releases the key.
func (s *Store) finish(key kinds.Key, began intent, holding *linkv1.Holding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := s.slots[key]
	if slot.loaded != nil {
		slot.loaded()
		slot.loaded = nil
	}
	if slot.intent != began {
		return
	}
	if !proto.Equal(slot.holding, holding) {
		slot.holding = holding
		s.changed.Add(key)
	}
	if holding == nil {
		delete(s.slots, key)
	}
	s.inform()
}

package wire

import (
	"maps"
	"slices"
	"sync"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wake"
)

// Pending is the set of objects that may have to be sent to the peer. Unlike a queue of messages it
// has one slot for each object, however slow the peer is, because the sender reads an object's state
// only when it sends it.
type Pending struct {
	mu    sync.Mutex
	keys  map[kinds.Key]struct{}
	ready wake.Signal
}

// NewPending returns an empty set.
func NewPending() *Pending {
	return &Pending{keys: map[kinds.Key]struct{}{}, ready: wake.New()}
}

// Add marks keys. It never blocks.
func (p *Pending) Add(keys ...kinds.Key) {
	p.mu.Lock()
	for _, key := range keys {
		p.keys[key] = struct{}{}
	}
	p.mu.Unlock()
	p.ready.Raise()
}

// Ready receives after an Add.
func (p *Pending) Ready() <-chan struct{} { return p.ready }

// Len returns the number of keys.
func (p *Pending) Len() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.keys)
}

// Take empties the set, and returns its keys in order.
func (p *Pending) Take() []kinds.Key {
	p.mu.Lock()
	keys := p.keys
	p.keys = map[kinds.Key]struct{}{}
	p.mu.Unlock()
	return slices.SortedFunc(maps.Keys(keys), kinds.Key.Compare)
}

// TakeTurn is Take, but leaves in the set what a namespace has beyond a limit. The set is then
// ready again.
func (p *Pending) TakeTurn(limit int) (turn []kinds.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := map[string]int{}
	for key := range p.keys {
		if taken[key.Namespace]++; key.Namespace == "" || taken[key.Namespace] <= limit {
			turn = append(turn, key)
			delete(p.keys, key)
		}
	}
	if len(p.keys) > 0 {
		p.ready.Raise()
	} else {
		p.keys = map[kinds.Key]struct{}{} // A map never gives memory back.
	}
	slices.SortFunc(turn, kinds.Key.Compare)
	return turn
}

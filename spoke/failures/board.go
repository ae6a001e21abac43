package failures

import (
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
)

// Board is where one cluster's reconcilers post what fails, and delivery reads it
// for the hub. It is not stored: after a restart, they fail and post again. The zero
// value is empty.
type Board struct {
	mu      sync.Mutex
	entries map[kinds.Key]Entry
	changed func(kinds.Key)

	// inEffect has the objects that some node holds, or has yet to undo.
	inEffect sets.Set[kinds.Key]
}

// Entry is what fails for one object.
type Entry struct {
	// UID and Generation are those of the object that was reconciled. Both are zero
	// if what fails is its removal.
	UID        types.UID
	Generation int64

	Problems []spokev1.NodeProblem
}

// EntryOf returns the entry for the outcome of a reconcile. obj is nil if it is gone.
// A write that was based on a stale cache is no failure.
func EntryOf(obj metav1.Object, err error) Entry {
	if err == nil || kube.Outdated(err) {
		return Entry{}
	}
	entry := Entry{Problems: []spokev1.NodeProblem{Of(err)}}
	if obj != nil && obj.GetDeletionTimestamp() == nil {
		entry.UID, entry.Generation = obj.GetUID(), obj.GetGeneration()
	}
	return entry
}

// Post replaces a key's entry. One with no problems clears it.
func (b *Board) Post(key kinds.Key, entry Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.post(key, entry)
}

// PostKind replaces all entries of one kind with those of that kind in entries.
func (b *Board) PostKind(kind string, entries map[kinds.Key]Entry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range slices.AppendSeq(slices.Collect(maps.Keys(b.entries)), maps.Keys(entries)) {
		if key.Kind == kind {
			b.post(key, entries[key])
		}
	}
}

// PostInEffect replaces the set of objects that some node holds, or has yet to undo.
func (b *Board) PostInEffect(keys sets.Set[kinds.Key]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	undone := b.inEffect.Difference(keys)
	if b.inEffect = keys; b.changed != nil {
		for key := range undone {
			b.changed(key)
		}
	}
}

// InEffect reports whether some node holds an object, or has yet to undo it.
func (b *Board) InEffect(key kinds.Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.inEffect.Has(key)
}

func (b *Board) post(key kinds.Key, entry Entry) {
	old := b.entries[key]
	switch {
	case old.UID == entry.UID && old.Generation == entry.Generation && slices.Equal(old.Problems, entry.Problems):
		return
	case len(entry.Problems) == 0:
		delete(b.entries, key)
	case b.entries == nil:
		b.entries = map[kinds.Key]Entry{key: entry}
	default:
		b.entries[key] = entry
	}
	if b.changed != nil {
		b.changed(key)
	}
}

// Reconciling returns what fails for this generation of an object.
func (b *Board) Reconciling(key kinds.Key, obj metav1.Object) []spokev1.NodeProblem {
	return b.problems(key, obj.GetUID(), obj.GetGeneration())
}

// Removing returns what keeps a deleted object, or its effects, on the cluster.
func (b *Board) Removing(key kinds.Key) []spokev1.NodeProblem { return b.problems(key, "", 0) }

func (b *Board) problems(key kinds.Key, uid types.UID, generation int64) []spokev1.NodeProblem {
	b.mu.Lock()
	defer b.mu.Unlock()
	if entry := b.entries[key]; entry.UID == uid && entry.Generation == generation {
		return entry.Problems
	}
	return nil
}

// Follow calls changed for each key that has an entry, and then whenever one
// changes. changed must neither block nor use the board. A board has one follower.
func (b *Board) Follow(changed func(kinds.Key)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.changed = changed
	for key := range b.entries {
		changed(key)
	}
}

package nodes

import (
	"reflect"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// contents are the entries that were seen last, by hash. All clusters share it. It only
// saves memory and time, so it may be cleared at any moment.
var contents = lru.New(1024)

// shareContent is the cache's transform for NodeStates. Most nodes have the same
// entries, and one copy of each serves them all.
func shareContent(obj any) (any, error) {
	state, ok := obj.(*spokev1.NodeState)
	if !ok {
		return obj, nil
	}
	state.ManagedFields = nil
	for i := range state.Spec.Entries {
		if entry := &state.Spec.Entries[i]; !useSharedContent(entry) {
			contents.Add(entry.Hash, contentOf(entry))
		}
	}
	return state, nil
}

// useSharedContent points an entry to the shared copy of its content, if there is one.
func useSharedContent(entry *spokev1.NodeEntry) bool {
	// Whoever edits a NodeState by hand leaves its hashes as they were.
	seen, ok := contents.Get(entry.Hash)
	if !ok || !reflect.DeepEqual(seen, contentOf(entry)) {
		return false
	}
	shared := *seen.(*spokev1.NodeEntry)
	setHeader(&shared, entry)
	*entry = shared
	return true
}

// forgetContent drops the shared copies of the entries that a node no longer has,
// or each edit of a large config would leave one behind.
func forgetContent(before, after []spokev1.NodeEntry) {
	kept := sets.New[string]()
	for _, entry := range after {
		kept.Insert(entry.Hash)
	}
	for _, entry := range before {
		if !kept.Has(entry.Hash) {
			contents.Remove(entry.Hash)
		}
	}
}

// contentOf returns the fields of an entry that are particular to its kind.
func contentOf(entry *spokev1.NodeEntry) *spokev1.NodeEntry {
	content := *entry
	setHeader(&content, &spokev1.NodeEntry{})
	return &content
}

// setHeader copies the fields that entries of every kind have.
func setHeader(dst, src *spokev1.NodeEntry) {
	dst.Source, dst.Hash, dst.References = src.Source, src.Hash, src.References
	dst.Retries, dst.ChangedAt, dst.ConfirmWithin = src.Retries, src.ChangedAt, src.ConfirmWithin
}

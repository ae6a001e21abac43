package nodes

import (
	"reflect"

	"k8s.io/utils/lru"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// contents are the entries that were seen last, by hash.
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
	same := seen.(*spokev1.NodeEntry)
	entry.Registries, entry.Sysctls, entry.Profile = same.Registries, same.Sysctls, same.Profile
	return true
}

func contentOf(entry *spokev1.NodeEntry) *spokev1.NodeEntry {
	return &spokev1.NodeEntry{Registries: entry.Registries, Sysctls: entry.Sysctls, Profile: entry.Profile}
}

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
		entry := &state.Spec.Entries[i]
		content := spokev1.NodeEntry{Registries: entry.Registries, Sysctls: entry.Sysctls, Profile: entry.Profile}
		// Whoever edits a NodeState by hand leaves its hashes as they were.
		if seen, ok := contents.Get(entry.Hash); ok && reflect.DeepEqual(seen, &content) {
			same := seen.(*spokev1.NodeEntry)
			entry.Registries, entry.Sysctls, entry.Profile = same.Registries, same.Sysctls, same.Profile
		} else {
			contents.Add(entry.Hash, &content)
		}
	}
	return state, nil
}

// Package nodestate holds what the spoke and its node agents agree on besides the
// NodeState type: the Secret that goes with it, and which entries change together.
package nodestate

import (
	"maps"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// BundleKeys are the only keys that reach a node.
var BundleKeys = []string{"ca.crt", "tls.crt", "tls.key", "username", "password", ".dockerconfigjson"}

// Bundle is the data of the one Secret that carries CAs, client certificates and
// credentials from the spoke to its agents. Because it is one Secret with a fixed
// name, RBAC can grant exactly it. Each version of a source has keys of its own, so
// a node can keep an older one.
type Bundle map[string][]byte

// Put adds what a node needs of a source's data.
func (b Bundle) Put(ref spokev1.ReferenceVersion, data map[string][]byte) {
	prefix := prefix(ref)
	b[prefix] = []byte(string(ref.Kind) + " " + ref.Name)
	for _, key := range BundleKeys {
		if value, ok := data[key]; ok {
			b[prefix+"_"+key] = value
		}
	}
}

// Get returns a source's data, and whether the bundle has that version.
func (b Bundle) Get(ref spokev1.ReferenceVersion) (map[string][]byte, bool) {
	prefix := prefix(ref)
	if _, ok := b[prefix]; !ok {
		return nil, false
	}
	data := map[string][]byte{}
	for _, key := range BundleKeys {
		if value, ok := b[prefix+"_"+key]; ok {
			data[key] = value
		}
	}
	return data, true
}

// SizeWith returns the size in bytes that b would have with other added.
func (b Bundle) SizeWith(other Bundle) int {
	merged := Bundle{}
	maps.Copy(merged, b)
	maps.Copy(merged, other)
	size := 0
	for key, value := range merged {
		size += len(key) + len(value)
	}
	return size
}

func prefix(ref spokev1.ReferenceVersion) string {
	return names.DigestOf(string(ref.Kind) + "/" + ref.Name + "/" + ref.Version).String()
}

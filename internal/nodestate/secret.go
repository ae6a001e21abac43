// Package nodestate holds what the spoke and its node agents agree on besides the
// NodeState type: the Secret that goes with it, and which entries change together.
package nodestate

import (
	"maps"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// AgentSecretKeys are the only keys that reach a node.
var AgentSecretKeys = []string{"ca.crt", "tls.crt", "tls.key", "username", "password", ".dockerconfigjson"}

// AgentSecret is the data of the one Secret that carries CAs, client certificates and
// credentials from the spoke to its agents. Because it is one Secret with a fixed
// name, RBAC can grant exactly it. Each version of a source has keys of its own, so
// a node can keep an older one.
type AgentSecret map[string][]byte

// Put adds what a node needs of a source's data.
func (s AgentSecret) Put(ref spokev1.ReferenceVersion, data map[string][]byte) {
	prefix := prefix(ref)
	s[prefix] = []byte(string(ref.Kind) + " " + ref.Name)
	for _, key := range AgentSecretKeys {
		if value, ok := data[key]; ok {
			s[prefix+"_"+key] = value
		}
	}
}

// Get returns a source's data, and whether the Secret has that version.
func (s AgentSecret) Get(ref spokev1.ReferenceVersion) (map[string][]byte, bool) {
	prefix := prefix(ref)
	if _, ok := s[prefix]; !ok {
		return nil, false
	}
	data := map[string][]byte{}
	for _, key := range AgentSecretKeys {
		if value, ok := s[prefix+"_"+key]; ok {
			data[key] = value
		}
	}
	return data, true
}

// SizeWith returns the size in bytes that s would have with other added.
func (s AgentSecret) SizeWith(other AgentSecret) int {
	merged := AgentSecret{}
	maps.Copy(merged, s)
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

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

// encrypted ends the name of each item that PutEncrypted adds.
const encrypted = ".enc"

// Put adds what a node needs of a source's data, for every agent to read.
func (s AgentSecret) Put(ref spokev1.ReferenceVersion, data map[string][]byte) {
	prefix := prefix(ref)
	s[prefix] = []byte(string(ref.Kind) + " " + ref.Name)
	for _, key := range AgentSecretKeys {
		if value, ok := data[key]; ok {
			s[prefix+"_"+key] = value
		}
	}
}

// PutEncrypted is Put for only those agents that have the reference's key.
func (s AgentSecret) PutEncrypted(ref spokev1.ReferenceVersion, data map[string][]byte, key []byte) {
	plain := AgentSecret{}
	plain.Put(ref, data)
	for name, value := range plain {
		s[name+encrypted] = encrypt(key, name, value)
	}
}

// Get returns a source's data, and whether the Secret has that version in a form that key opens.
func (s AgentSecret) Get(ref spokev1.ReferenceVersion, key []byte) (map[string][]byte, bool) {
	prefix := prefix(ref)
	if _, ok := s.item(prefix, key); !ok {
		return nil, false
	}
	data := map[string][]byte{}
	for _, name := range AgentSecretKeys {
		if value, ok := s.item(prefix+"_"+name, key); ok {
			data[name] = value
		}
	}
	return data, true
}

func (s AgentSecret) item(name string, key []byte) ([]byte, bool) {
	if sealed, ok := s[name+encrypted]; ok {
		return decrypt(key, name, sealed)
	}
	value, ok := s[name]
	return value, ok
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

func prefix(ref spokev1.ReferenceVersion) string { return names.DigestOf(identify(ref)).String() }

func identify(ref spokev1.ReferenceVersion) string {
	return string(ref.Kind) + "/" + ref.Name + "/" + ref.Version
}

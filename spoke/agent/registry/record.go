package registry

import (
	"maps"
	"slices"

	"github.com/hubward/hubward/spoke/agent/host"
	"github.com/hubward/hubward/spoke/agent/registry/fault"
	"github.com/hubward/hubward/spoke/agent/registry/ledger"
)

// record is what the node should hold. It lies on the node, so that an entry's
// last good version is still repaired after a restart of the agent.
type record struct {
	// Versions are the last good ones, by entry. An entry that is being undone
	// has one with no claims.
	Versions map[string]version `json:"versions,omitempty"`

	// Own are the engine's own claims.
	Own []ledger.Claim `json:"own,omitempty"`

	store host.Record[record]
	saved string
}

// version is one entry, rendered for this node.
type version struct {
	// Digest covers the entry's registries and the content of its references.
	Digest string `json:"digest,omitempty"`

	// Claims are by registry.
	Claims map[string][]ledger.Claim `json:"claims,omitempty"`

	// Unverified is why the latest verification failed, if it did.
	Unverified string `json:"unverified,omitempty"`

	notes []string
}

func (v version) claims() []ledger.Claim {
	var all []ledger.Claim
	for _, registry := range slices.Sorted(maps.Keys(v.Claims)) {
		all = append(all, v.Claims[registry]...)
	}
	return all
}

func claimsOf(versions map[string]version) []ledger.Claim {
	var all []ledger.Claim
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		all = append(all, versions[name].claims()...)
	}
	return all
}

func loadRecord(root host.Root) (*record, error) {
	store := host.Record[record]{Root: root, Name: "registries.json"}
	r, err := store.Load()
	if err != nil {
		return nil, err
	}
	r.store, r.saved = store, ledger.Digest(r)
	if r.Versions == nil {
		r.Versions = map[string]version{}
	}
	return &r, nil
}

func (r *record) save() error {
	digest, empty := ledger.Digest(r), len(r.Versions)+len(r.Own) == 0
	if digest == r.saved && (empty || r.store.Exists()) {
		return nil
	}
	var err error
	if empty {
		err = r.store.Delete()
	} else {
		err = r.store.Save(*r)
	}
	if err != nil {
		return fault.WriteFailed.Errorf("writing the record in %s: %w", host.StateDir, ledger.Bare(err))
	}
	r.saved = digest
	return nil
}

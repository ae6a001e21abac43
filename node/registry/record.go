package registry

import (
	"maps"
	"slices"

	"github.com/hubward/hubward/node/registry/hostfiles"
	"github.com/hubward/hubward/node/task"
)

// record is what the node should hold. It lies on the node, so that an entry's
// last good version is still repaired after a restart of the agent.
type record struct {
	// Versions are the last good ones, by entry. An entry that is being undone
	// has one with no claims.
	Versions map[string]version `json:"versions,omitempty"`

	// EngineClaims are the claims that the engine makes for itself.
	EngineClaims []hostfiles.Claim `json:"own,omitempty"`

	Lost task.Losses `json:"lost,omitzero"`

	// Unlisted are the entries that had changed the node when every list of their
	// changes was lost, until they are rendered again.
	Unlisted []string `json:"unlisted,omitempty"`
}

// version is one entry, rendered for this node.
type version struct {
	// Digest covers the entry's registries and the content of its references.
	Digest string `json:"digest,omitempty"`

	// Claims are by registry.
	Claims map[string][]hostfiles.Claim `json:"claims,omitempty"`

	// Unverified is why the latest verification failed, if it did.
	Unverified string `json:"unverified,omitempty"`

	notes []string

	// blocked are the registries that the node's own settings keep pulls from.
	blocked []string

	// unmet is why the version, once written, is not wholly in effect.
	unmet error

	// fallsBack is true if pulls work although the verification has failed.
	fallsBack bool
}

func (v version) claims() []hostfiles.Claim {
	var all []hostfiles.Claim
	for _, registry := range slices.Sorted(maps.Keys(v.Claims)) {
		all = append(all, v.Claims[registry]...)
	}
	return all
}

func claimsOf(versions map[string]version) []hostfiles.Claim {
	var all []hostfiles.Claim
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		all = append(all, versions[name].claims()...)
	}
	return all
}

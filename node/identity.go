package node

import (
	"crypto/hpke"
	"fmt"
	"log/slog"
	"sync"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/node/host"
)

// identity is the key pair to which the spoke seals the keys of this node's Secrets. It is
// stored on the node, so that an agent can restart while the spoke is down. If it is lost,
// the agent makes another and the spoke seals them again.
type identity struct {
	key hpke.PrivateKey

	mu     sync.Mutex
	record *host.Record[identityRecord]
	stored identityRecord
}

type identityRecord struct {
	X25519 []byte `json:"x25519,omitempty"`
}

func loadIdentity(root host.Root) (*identity, error) {
	id := &identity{record: host.NewRecord[identityRecord](root, "identity.json")}
	id.stored, _, _ = id.record.Load() // A key that cannot be read is replaced.
	var err error
	if id.key, err = nodestate.KEM.NewPrivateKey(id.stored.X25519); err == nil {
		return id, nil
	}
	if id.key, err = nodestate.KEM.GenerateKey(); err != nil {
		return nil, fmt.Errorf("making the agent's key: %w", err)
	}
	id.stored.X25519, err = id.key.Bytes()
	return id, err
}

// publicKeyFor returns what a NodeState's status should say, which is nothing while it needs no Secret.
func (id *identity) publicKeyFor(state *spokev1.NodeState) []byte {
	if len(nodestate.References(state.Spec.Entries)) == 0 {
		return nil
	}
	return id.key.PublicKey().Bytes()
}

// store keeps the key on the node for as long as the NodeState needs it.
func (id *identity) store(state *spokev1.NodeState) {
	id.mu.Lock()
	defer id.mu.Unlock()
	var want identityRecord
	if id.publicKeyFor(state) != nil {
		want = id.stored
	}
	// The key in memory serves until the agent ends, and the tasks report a disk that takes no record.
	if err := id.record.Save(want); err != nil {
		slog.Debug("Could not store the agent's key", "error", err)
	}
}

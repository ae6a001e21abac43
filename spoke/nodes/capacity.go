package nodes

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
)

const (
	// maxEntriesBytes bounds a NodeState's entries. etcd stores 1.5 MiB by default. Of
	// the rest, half is for the agent's records, and half for metadata and managedFields.
	maxEntriesBytes = 1 << 20

	// maxInheritedBytes is for a new node that joins others which hold more, as format
	// version 1 allowed. It leaves no room for the records, which the agent then omits.
	maxInheritedBytes = 1440 << 10

	// entryStatusBytes is added to each entry's size, for its item in the status.
	entryStatusBytes = 1 << 10
)

// entrySizes has the sizes of the entries that were measured, by hash.
type entrySizes map[string]int

// of returns what an entry, which may be nil, counts towards maxEntriesBytes.
func (sizes entrySizes) of(entry *spokev1.NodeEntry) int {
	if entry == nil {
		return 0
	}
	if sizes[entry.Hash] == 0 {
		content := *entry
		content.ChangedAt = nil
		data, _ := json.Marshal(content) // It came from JSON.
		sizes[entry.Hash] = len(data) + entryStatusBytes
	}
	return sizes[entry.Hash]
}

// fit holds back the changes for which a NodeState has no room. What a node has is
// never displaced. It runs after pace, since a change that waits for its turn
// has freed nothing yet.
func (c *compilation) fit(v *view) {
	sizes := entrySizes{}
	var inUse sets.Set[string]
	for _, n := range v.nodes {
		total := 0
		for _, cfg := range c.configs {
			total += sizes.of(cfg.Shares[n.Name].Entry)
		}
		if total <= maxEntriesBytes {
			continue
		}
		if inUse == nil {
			inUse = hashesInUse(v)
		}
		c.fitNode(n, sizes, inUse)
	}
}

func hashesInUse(v *view) sets.Set[string] {
	hashes := sets.New[string]()
	for _, n := range v.nodes {
		for _, entry := range n.entries() {
			hashes.Insert(entry.Hash)
		}
	}
	return hashes
}

// configChange is what one config would change on one node.
type configChange struct {
	nodestate.Change

	cfg *config

	// growth is in bytes, and may be negative.
	growth int
}

func (c *compilation) fitNode(n *nodeView, sizes entrySizes, inUse sets.Set[string]) {
	var (
		used    int
		changes []configChange
	)
	for _, cfg := range c.configs {
		change := cfg.change(n)
		if used += sizes.of(change.From); !change.IsNone() {
			changes = append(changes, configChange{Change: change, cfg: cfg, growth: sizes.of(change.To) - sizes.of(change.From)})
		}
	}
	// What frees room goes first. A node that joins then gets what the others have.
	rank := func(change configChange) int {
		switch {
		case change.growth <= 0:
			return 0
		case change.From != nil, inUse.Has(change.To.Hash):
			return 1
		default:
			return 2
		}
	}
	slices.SortStableFunc(changes, func(a, b configChange) int {
		return cmp.Or(rank(a)-rank(b), a.cfg.object.GetCreationTimestamp().Compare(b.cfg.object.GetCreationTimestamp().Time))
	})

	for _, group := range inseparable(changes) {
		growth, inherited := 0, len(n.entries()) == 0
		for _, change := range group {
			growth, inherited = growth+change.growth, inherited && inUse.Has(change.To.Hash)
		}
		if growth <= 0 || used+growth <= maxEntriesBytes || (inherited && used+growth <= maxInheritedBytes) {
			used += growth
		} else {
			refuse(n, group, sizes)
		}
	}
}

// inseparable groups the changes that a node must get together, in the order of
// each group's first.
func inseparable(changes []configChange) (groups [][]configChange) {
	for rest := slices.Clone(changes); len(rest) > 0; {
		group := []configChange{rest[0]}
		rest = rest[1:]
		for i := 0; i < len(group); i++ {
			rest = slices.DeleteFunc(rest, func(other configChange) bool {
				joins := group[i].Overlaps(other.Change)
				if joins {
					group = append(group, other)
				}
				return joins
			})
		}
		groups = append(groups, group)
	}
	return groups
}

// refuse leaves a node with what it has from a group, and fails the config that
// grows most.
func refuse(n *nodeView, group []configChange, sizes entrySizes) {
	largest := slices.MaxFunc(group, func(a, b configChange) int { return a.growth - b.growth })
	source := largest.cfg.source
	full := Failed(reasons.NodeStateFull,
		"the %s %s takes %d KiB, and does not fit in the %d KiB that all configs of a node may take; the node keeps what it has. Shrink or delete this config or another",
		source.Kind, source.Name, (sizes.of(largest.To)+1023)>>10, maxEntriesBytes>>10)
	n.full = cmp.Or(n.full, full)
	for _, change := range group {
		fault := full
		if change.cfg != largest.cfg {
			fault = cmp.Or(change.cfg.Shares[n.Name].Fault, &Fault{
				State: spokev1.StateProgressing, Reason: reasons.Paced,
				Message: fmt.Sprintf("it changes together with the %s %s, which does not fit on the node", source.Kind, source.Name),
			})
		}
		change.cfg.Shares[n.Name] = Share{Keep: true, Entry: change.From, Fault: fault}
	}
}

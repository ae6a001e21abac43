package node

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/node/task"
)

// confirmations implements confirmWithin for the entries of one kind. A change is pending until the API
// server has answered after it, and is undone if that does not happen in time. The exported fields are
// stored on the node.
type confirmations struct {
	// UID is the NodeState's. A new one gives an undone change another chance.
	UID types.UID `json:"uid"`

	// Node and Wanted are the last input, for an agent that starts without an API server.
	Node   spokev1.NodeInfo `json:"node"`
	Wanted []task.Entry     `json:"wanted"`

	// Confirmed is what each entry goes back to, by name.
	Confirmed map[string]task.Entry `json:"confirmed"`

	Pending map[string]pendingChange `json:"open"`
}

type pendingChange struct {
	Hash   string `json:"hash"`
	Undone bool   `json:"undone,omitempty"`

	// since is when the change took effect, or while it has not, when the API
	// server last answered.
	since    time.Time
	inEffect bool
}

// pings holds the start times of the last successful and the last failed ping.
type pings struct {
	succeeded, failed time.Time
}

// update takes the desired entries, and returns the ones to apply. An entry whose change was undone is
// replaced by its last confirmed version.
func (c *confirmations) update(in task.Input, last pings, now time.Time) []task.Entry {
	in.Entries = c.withKnownContent(in.Entries)
	pending, confirmed := map[string]pendingChange{}, map[string]task.Entry{}
	for _, entry := range in.Entries {
		if was, ok := c.Confirmed[entry.Name]; ok {
			confirmed[entry.Name] = was
		}
		p := c.Pending[entry.Name]
		if entry.ConfirmWithin == nil || confirmed[entry.Name].Hash == entry.Hash {
			continue
		}
		if p.Hash != entry.Hash || in.StateUID != c.UID {
			p = pendingChange{Hash: entry.Hash}
		}
		if p, done := p.evaluate(entry.ConfirmWithin.Duration, last, now); !done {
			pending[entry.Name] = p
		}
	}
	*c = confirmations{UID: in.StateUID, Node: in.Node, Wanted: in.Entries, Confirmed: confirmed, Pending: pending}

	var entries []task.Entry
	for _, entry := range in.Entries {
		switch decidedBy := c.decidedBy(entry); {
		case c.Pending[decidedBy].Undone:
			if was, ok := c.Confirmed[entry.Name]; ok {
				entries = append(entries, was)
			}
			continue
		case decidedBy == "" && !entry.Hold:
			c.Confirmed[entry.Name] = entry
		}
		entries = append(entries, entry)
	}
	return entries
}

// withKnownContent gives a held entry the content that the same version had before. Content is out of
// reach for a moment when its key changes, since the Secret and the NodeState arrive one by one.
func (c *confirmations) withKnownContent(entries []task.Entry) []task.Entry {
	entries = slices.Clone(entries)
	for i, entry := range entries {
		if !entry.Hold {
			continue
		}
		for _, was := range c.Wanted {
			if was.Name == entry.Name && was.Hash == entry.Hash && !was.Hold {
				entries[i].Secrets, entries[i].ConfigMaps, entries[i].Hold = was.Secrets, was.ConfigMaps, false
			}
		}
	}
	return entries
}

// evaluate confirms a change only by a ping in the second half of confirmWithin, because a change can take
// a moment to break the network.
func (p pendingChange) evaluate(within time.Duration, last pings, now time.Time) (_ pendingChange, done bool) {
	switch {
	case p.Undone:
	case p.since.IsZero():
		p.since = now
	case !p.inEffect && last.succeeded.After(p.since):
		p.since = last.succeeded
	case p.inEffect && last.succeeded.Sub(p.since) >= within/2:
		slog.Debug("Confirmed a change, because the API server answered after it", "hash", p.Hash)
		return p, true
	case now.Sub(p.since) >= within && last.failed.After(last.succeeded):
		slog.Debug("Undoing a change, because the API server has not answered since", "hash", p.Hash, "confirmWithin", within.String())
		p.Undone = true
	}
	return p, false
}

// decidedBy names the pending change, if any, that decides whether an entry stays: the entry's own, or one
// that overlaps with it. An undone change takes precedence.
func (c *confirmations) decidedBy(entry task.Entry) (name string) {
	for _, other := range c.Wanted {
		if p, pending := c.Pending[other.Name]; pending && (name == "" || p.Undone) && (other.Name == entry.Name || c.change(other).Overlaps(c.change(entry))) {
			name = other.Name
		}
	}
	return name
}

func (c *confirmations) change(entry task.Entry) nodestate.Change {
	change := nodestate.Change{To: &entry.NodeEntry}
	if was, ok := c.Confirmed[entry.Name]; ok {
		change.From = &was.NodeEntry
	}
	return change
}

// report returns a copy of the results that overrides those of pending and undone changes. It also returns
// the delay until the next ping, or zero.
func (c *confirmations) report(results map[string]task.Result, now time.Time) (map[string]task.Result, time.Duration) {
	reported := map[string]task.Result{}
	maps.Copy(reported, results)
	var interval time.Duration
	for _, entry := range c.Wanted {
		p, pending := c.Pending[entry.Name]
		switch decidedBy := c.decidedBy(entry); {
		case c.Pending[decidedBy].Undone && results[entry.Name].State == spokev1.StateFailed:
			failure := results[entry.Name]
			failure.Message = "the node lost its API server after the change, and could not undo it: " + failure.Message
			reported[entry.Name] = failure
		case p.Undone:
			reported[entry.Name] = task.Result{State: spokev1.StateFailed, Reason: reasons.Unconfirmed, Message: fmt.Sprintf(
				"the node lost its API server within %s of the change, and undid it; to try again, edit the object or delete the NodeState", entry.ConfirmWithin.Duration)}
		case c.Pending[decidedBy].Undone:
			reported[entry.Name] = task.Result{State: spokev1.StateProgressing, Reason: reasons.Unconfirmed, Message: "it was undone together with " + decidedBy}
		case pending:
			state := results[entry.Name].State
			inEffect := state == spokev1.StateReady || state == spokev1.StateUnsupported
			if inEffect && !p.inEffect {
				p.since = now
			}
			p.inEffect = inEffect
			c.Pending[entry.Name] = p
			if state == spokev1.StateReady {
				reported[entry.Name] = task.Result{State: spokev1.StateProgressing, Reason: reasons.Confirming, Message: "the change is in effect, and is undone if the node loses its API server"}
			}
			interval = wake.Sooner(interval, min(entry.ConfirmWithin.Duration/8, callTimeout))
		}
	}
	return reported, interval
}

// record returns what the node must keep, which is nothing without confirmWithin.
func (c *confirmations) record() confirmations {
	if !slices.ContainsFunc(c.Wanted, func(e task.Entry) bool { return e.ConfirmWithin != nil }) {
		return confirmations{}
	}
	return *c
}

// Valid reports whether a file that host.Record has decoded can be a stored record.
func (c *confirmations) Valid() bool { return len(c.Wanted) > 0 }

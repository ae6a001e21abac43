package node

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/node/task"
)

// trials carries out confirmWithin for the entries of one kind. A change is on
// trial until the API server has answered after it, and is undone if it has not.
// The exported fields are a record on the node.
type trials struct {
	// UID is the NodeState's. A new one gives an undone change another chance.
	UID types.UID `json:"uid"`

	// Node and Wanted are the last input, for an agent that starts cut off.
	Node   spokev1.NodeInfo `json:"node"`
	Wanted []task.Entry     `json:"wanted"`

	// Confirmed is what each entry goes back to, by name.
	Confirmed map[string]task.Entry `json:"confirmed"`

	Open map[string]trial `json:"open"`
}

type trial struct {
	Hash   string `json:"hash"`
	Undone bool   `json:"undone,omitempty"`

	// since is when the change took effect, or while it has not, when the API
	// server last answered.
	since    time.Time
	inEffect bool
}

// contact is when the last call to the API server began that succeeded, and the
// last that failed.
type contact struct {
	reached, lost time.Time
}

// review takes in what the node should have, and returns what it is to have.
func (t *trials) review(uid types.UID, in task.Input, c contact, now time.Time) []task.Entry {
	open, confirmed := map[string]trial{}, map[string]task.Entry{}
	for _, entry := range in.Entries {
		if was, ok := t.Confirmed[entry.Name]; ok {
			confirmed[entry.Name] = was
		}
		tr := t.Open[entry.Name]
		if entry.ConfirmWithin == nil || confirmed[entry.Name].Hash == entry.Hash {
			continue
		}
		if tr.Hash != entry.Hash || uid != t.UID {
			tr = trial{Hash: entry.Hash}
		}
		if tr, passed := tr.judge(entry.ConfirmWithin.Duration, c, now); !passed {
			open[entry.Name] = tr
		}
	}
	*t = trials{UID: uid, Node: in.Node, Wanted: in.Entries, Confirmed: confirmed, Open: open}

	var entries []task.Entry
	for _, entry := range in.Entries {
		switch decider := t.decider(entry); {
		case t.Open[decider].Undone:
			if was, ok := t.Confirmed[entry.Name]; ok {
				entries = append(entries, was)
			}
			continue
		case decider == "" && !entry.Hold:
			t.Confirmed[entry.Name] = entry
		}
		entries = append(entries, entry)
	}
	return entries
}

// judge takes only an answer in the second half of the time for a confirmation,
// since a change may take a moment to bite.
func (tr trial) judge(within time.Duration, c contact, now time.Time) (_ trial, passed bool) {
	switch {
	case tr.Undone:
	case tr.since.IsZero():
		tr.since = now
	case !tr.inEffect && c.reached.After(tr.since):
		tr.since = c.reached
	case tr.inEffect && c.reached.Sub(tr.since) >= within/2:
		return tr, true
	case now.Sub(tr.since) >= within && c.lost.After(c.reached):
		tr.Undone = true
	}
	return tr, false
}

// decider names the trial whose verdict an entry shares, if any: its own, or
// that of a change which overlaps with it. An undone one comes first.
func (t *trials) decider(entry task.Entry) (name string) {
	for _, other := range t.Wanted {
		if tr, open := t.Open[other.Name]; open && (name == "" || tr.Undone) && (other.Name == entry.Name || t.change(other).Overlaps(t.change(entry))) {
			name = other.Name
		}
	}
	return name
}

func (t *trials) change(entry task.Entry) nodestate.Change {
	change := nodestate.Change{To: &entry.NodeEntry}
	if was, ok := t.Confirmed[entry.Name]; ok {
		change.From = &was.NodeEntry
	}
	return change
}

// report returns a task's results as the trials have them, and how soon the API
// server must be called again, or zero.
func (t *trials) report(results map[string]task.Result, now time.Time) (map[string]task.Result, time.Duration) {
	if len(t.Open) == 0 {
		return results, 0
	}
	reported := map[string]task.Result{}
	maps.Copy(reported, results)
	var interval time.Duration
	for _, entry := range t.Wanted {
		tr, open := t.Open[entry.Name]
		switch decider := t.decider(entry); {
		case t.Open[decider].Undone && results[entry.Name].State == spokev1.StateFailed:
			failure := results[entry.Name]
			failure.Message = "the node lost its API server after the change, and could not undo it: " + failure.Message
			reported[entry.Name] = failure
		case tr.Undone:
			reported[entry.Name] = task.Result{State: spokev1.StateFailed, Reason: "Unconfirmed", Message: fmt.Sprintf(
				"the node lost its API server within %s of the change, and undid it; to try again, edit the object or delete the NodeState", entry.ConfirmWithin.Duration)}
		case t.Open[decider].Undone:
			reported[entry.Name] = task.Result{State: spokev1.StateProgressing, Reason: "Unconfirmed", Message: "it was undone together with " + decider}
		case open:
			state := results[entry.Name].State
			inEffect := state == spokev1.StateReady || state == spokev1.StateUnsupported
			if inEffect && !tr.inEffect {
				tr.since = now
			}
			tr.inEffect = inEffect
			t.Open[entry.Name] = tr
			if state == spokev1.StateReady {
				reported[entry.Name] = task.Result{State: spokev1.StateProgressing, Reason: "Confirming", Message: "the change is in effect, and is undone if the node loses its API server"}
			}
			interval = wake.Sooner(interval, min(entry.ConfirmWithin.Duration/8, callTimeout))
		}
	}
	return reported, interval
}

// record returns what the node must keep, which is nothing without confirmWithin.
func (t *trials) record() trials {
	if !slices.ContainsFunc(t.Wanted, func(e task.Entry) bool { return e.ConfirmWithin != nil }) {
		return trials{}
	}
	return *t
}

// Valid tells a record from other JSON.
func (t *trials) Valid() bool { return len(t.Wanted) > 0 }

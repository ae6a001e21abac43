package node

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

// minCallTime keeps a short confirmWithin from taking a slow answer for none.
const minCallTime = 2 * time.Second

// guard keeps one kind's trials on the node, and calls the API server for them.
type guard struct {
	trials trials
	record *host.Record[trials]
	loaded bool
	reach  func(context.Context) error

	// recordErr says why the trials are not on record, and unrecorded are the
	// entries that fail for it.
	recordErr  error
	unrecorded []string

	mu      sync.Mutex
	contact contact
	calling bool
}

func newGuard(root host.Root, kind string, reach func(context.Context) error) *guard {
	return &guard{record: host.NewRecord[trials](root, "confirm-"+strings.ToLower(kind)+".json"), reach: reach}
}

// input returns what a task is to do, which is nothing as long as the API server
// has not been heard, unless an earlier agent has left a change on trial.
func (g *guard) input(d desired, kind string) (_ task.Input, ok bool) {
	g.recordErr = g.load()
	in := task.Input{Node: g.trials.Node, StateUID: g.trials.UID, Entries: g.trials.Wanted}
	if d.state != nil {
		in = inputOf(d, kind)
	} else if len(g.trials.Open) == 0 {
		return in, false
	}
	g.mu.Lock()
	contact := g.contact
	g.mu.Unlock()
	names := in.Names()
	in.Entries = g.trials.review(in.StateUID, in, contact, time.Now())

	if g.recordErr == nil {
		g.recordErr = g.record.Save(g.trials.record())
	}
	if g.unrecorded = nil; g.recordErr != nil {
		g.holdUnrecorded(in.Entries, names)
	}
	return in, true
}

// load reads the record once. Without it, each entry with confirmWithin is put
// on trial again, and goes back to the node's originals if it fails.
func (g *guard) load() error {
	if g.loaded {
		return nil
	}
	stored, _, err := g.record.Load()
	if err != nil && !errors.Is(err, host.ErrDamaged) {
		return err
	}
	g.trials, g.loaded = stored, true
	return nil
}

// holdUnrecorded keeps changes from the node that a restarted agent could not
// undo. It also fails the entries that need the record, and the withdrawn ones,
// whose credentials may still be in it.
func (g *guard) holdUnrecorded(entries []task.Entry, names []string) {
	for i, entry := range entries {
		if decider := g.trials.decider(entry); decider != "" && !g.trials.Open[decider].Undone {
			entries[i].Hold = true
		}
	}
	g.unrecorded = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(g.trials.Wanted, func(e task.Entry) bool {
			return e.Name == name && e.ConfirmWithin == nil && g.trials.decider(e) == ""
		})
	})
}

// outcome returns a task's outcome as the trials have it.
func (g *guard) outcome(ctx context.Context, out task.Outcome) (_ task.Outcome, again time.Duration) {
	results, again := g.trials.report(out.Results, time.Now())
	out.Results = map[string]task.Result{}
	maps.Copy(out.Results, results)
	for _, name := range g.unrecorded {
		if results[name].State != spokev1.StateFailed {
			out.Results[name] = task.Result{State: spokev1.StateFailed, Reason: task.ReasonRecordFailed, Message: g.recordErr.Error()}
		}
	}
	if again == 0 {
		return out, 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.calling {
		g.calling = true
		go g.call(ctx, max(again, minCallTime))
	}
	return out, again
}

func (g *guard) call(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began := time.Now()
	err := g.reach(ctx)

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.calling = false; err != nil {
		slog.WarnContext(ctx, "Could not reach the API server after a change", "error", err)
		g.contact.lost = began
	} else {
		g.contact.reached = began
	}
}

package agent

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/hubward/hubward/spoke/agent/host"
	"github.com/hubward/hubward/spoke/agent/task"
)

// minCallTime keeps a short confirmWithin from taking a slow answer for none.
const minCallTime = 2 * time.Second

// guard keeps one kind's trials on the node, and calls the API server for them.
type guard struct {
	trials trials
	record host.Record[trials]
	saved  string
	reach  func(context.Context) error

	mu      sync.Mutex
	contact contact
	calling bool
}

func newGuard(ctx context.Context, root host.Root, kind string, reach func(context.Context) error) *guard {
	g := &guard{record: host.Record[trials]{Root: root, Name: "confirm-" + strings.ToLower(kind) + ".json"}, reach: reach}
	var err error
	if g.trials, err = g.record.Load(); err != nil {
		slog.ErrorContext(ctx, "Starting without the last confirmed entries", "error", err)
	}
	g.saved = g.trials.summary()
	return g
}

// input returns what a task is to do, which is nothing as long as the API server
// has not been heard, unless an earlier agent has left a change on trial.
func (g *guard) input(ctx context.Context, d desired, kind string) (_ task.Input, ok bool) {
	uid, in := g.trials.UID, task.Input{Node: g.trials.Node, Entries: g.trials.Wanted}
	if d.state != nil {
		uid, in = d.state.UID, inputOf(d, kind)
	} else if len(g.trials.Open) == 0 {
		return in, false
	}
	g.mu.Lock()
	contact := g.contact
	g.mu.Unlock()
	in.Entries = g.trials.review(uid, in, contact, time.Now())

	var err error
	switch summary := g.trials.summary(); summary {
	case g.saved:
	case "":
		err = g.record.Delete()
	default:
		err = g.record.Save(g.trials)
	}
	if err != nil {
		slog.ErrorContext(ctx, "A change on trial may not be undone after a restart", "error", err)
	} else {
		g.saved = g.trials.summary()
	}
	return in, true
}

// outcome returns a task's outcome as the trials have it.
func (g *guard) outcome(ctx context.Context, out task.Outcome) (_ task.Outcome, again time.Duration) {
	if out.Results, again = g.trials.report(out.Results, time.Now()); again == 0 {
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

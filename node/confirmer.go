package node

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

// minPingTimeout keeps a short confirmWithin from treating a slow response as a failure.
const minPingTimeout = 2 * time.Second

// confirmer stores one kind's confirmations on the node, and pings the API server for them.
type confirmer struct {
	confirmations confirmations
	record        *host.Record[confirmations]
	loaded        bool
	ping          func(context.Context) error

	// recordErr says why the record cannot be read or written, and unrecorded are the entries that fail
	// because of it.
	recordErr  error
	unrecorded []string

	mu      sync.Mutex
	pings   pings
	pinging bool
}

func newConfirmer(root host.Root, kind string, ping func(context.Context) error) *confirmer {
	return &confirmer{record: host.NewRecord[confirmations](root, "confirm-"+strings.ToLower(kind)+".json"), ping: ping}
}

// input returns the task's input. It returns false until the NodeState has arrived, unless an earlier
// agent left an unconfirmed change, which may have to be undone.
func (c *confirmer) input(d desired, kind string) (_ task.Input, ok bool) {
	c.recordErr = c.load()
	in := task.Input{Node: c.confirmations.Node, StateUID: c.confirmations.UID, Entries: c.confirmations.Wanted}
	if d.state != nil {
		in = inputOf(d, kind)
	} else if len(c.confirmations.Pending) == 0 {
		return in, false
	}
	c.mu.Lock()
	pings := c.pings
	c.mu.Unlock()
	names := in.Names()
	in.Entries = c.confirmations.update(in, pings, time.Now())

	if c.recordErr == nil {
		c.recordErr = c.record.Save(c.confirmations.record())
	}
	if c.unrecorded = nil; c.recordErr != nil {
		c.holdUnrecorded(in.Entries, names)
	}
	return in, true
}

// load reads the record once. If it is lost, each entry with confirmWithin must be confirmed again, and
// returns to the node's originals if that fails.
func (c *confirmer) load() error {
	if c.loaded {
		return nil
	}
	stored, _, err := c.record.Load()
	if err != nil {
		return err
	}
	c.confirmations, c.loaded = stored, true
	return nil
}

// holdUnrecorded holds back unconfirmed changes while the record cannot be written, because a restarted
// agent could not undo them. It also fails those entries, and removed ones, whose credentials may still be
// in the record.
func (c *confirmer) holdUnrecorded(entries []task.Entry, names []string) {
	for i, entry := range entries {
		if decidedBy := c.confirmations.decidedBy(entry); decidedBy != "" && !c.confirmations.Pending[decidedBy].Undone {
			entries[i].Hold = true
		}
	}
	c.unrecorded = slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(c.confirmations.Wanted, func(e task.Entry) bool {
			return e.Name == name && e.ConfirmWithin == nil && c.confirmations.decidedBy(e) == ""
		})
	})
}

// outcome adds the state of the confirmations to a task's outcome, and starts a ping if one is needed.
func (c *confirmer) outcome(ctx context.Context, out task.Outcome) (_ task.Outcome, again time.Duration) {
	out.Results, again = c.confirmations.report(out.Results, time.Now())
	for _, name := range c.unrecorded {
		if out.Results[name].State != spokev1.StateFailed {
			out.Results[name] = task.Result{State: spokev1.StateFailed, Reason: reasons.RecordFailed, Message: c.recordErr.Error()}
		}
	}
	if again == 0 {
		return out, 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.pinging {
		c.pinging = true
		go c.sendPing(ctx, max(again, minPingTimeout))
	}
	return out, again
}

func (c *confirmer) sendPing(ctx context.Context, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	began := time.Now()
	err := c.ping(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pinging = false; err != nil {
		slog.WarnContext(ctx, "Could not reach the API server after a change", "error", err)
		c.pings.failed = began
	} else {
		c.pings.succeeded = began
	}
}

package agent

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/spoke/agent/host"
	"github.com/hubward/hubward/spoke/agent/task"
)

const (
	// resync is the net under the file watches.
	resync = time.Minute

	// pollInterval stands in for file watches that cannot be had.
	pollInterval = time.Second

	// syncsPerSecond bounds what a program that fights the agent can cost.
	syncsPerSecond, syncBurst = 5, 5

	// stuckAfter is when a Sync is taken to hang, as on a dead mount. The agent
	// then exits, so that its pod stops vouching for the node.
	stuckAfter = 5 * time.Minute
)

// worker runs one task, so that a slow one delays no other.
type worker struct {
	agent    *agent
	kind     string
	task     task.Task
	root     host.Root
	wake     wake.Signal
	attempts attempts
}

func (w *worker) run(ctx context.Context) error {
	files := newFileWatch(string(w.root), w.wake.Raise)
	defer files.close()
	pace := rate.NewLimiter(syncsPerSecond, syncBurst)
	guard := newGuard(ctx, w.root, w.kind, w.agent.api.reach)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-w.wake:
		case <-timer.C:
		}
		if err := pace.Wait(ctx); err != nil {
			continue
		}
		d := w.agent.current()
		in, ok := guard.input(ctx, d, w.kind)
		if !ok {
			continue
		}
		in.Wake = w.wake.Raise
		out, err := w.sync(ctx, in)
		if err != nil {
			return err
		}
		out, verdict := guard.outcome(ctx, out)
		if d.state == nil {
			timer.Reset(wake.Sooner(wake.Sooner(verdict, out.After), lastRetry))
			continue
		}

		for _, repair := range out.Repairs {
			w.agent.api.repaired(ctx, d.state, repair)
		}
		if w.attempts == nil {
			w.attempts = resume(d.state.Status.Entries, w.kind)
		}
		entries, next := w.attempts.judge(w.kind, guard.trials.Wanted, out.Results, time.Now())
		w.agent.publish(w.kind, report{uid: d.state.UID, generation: d.state.Generation, entries: entries, wantsRestart: out.WantsRuntimeRestart})

		next = wake.Sooner(wake.Sooner(next, out.After), wake.Sooner(verdict, wait.Jitter(resync, 0.1)))
		if !files.follow(out.Watch) {
			next = wake.Sooner(next, pollInterval)
		}
		timer.Reset(next)
	}
}

func (w *worker) sync(ctx context.Context, in task.Input) (task.Outcome, error) {
	done := make(chan task.Outcome, 1)
	go func() { done <- w.task.Sync(ctx, in) }()
	select {
	case out := <-done:
		return out, nil
	case <-time.After(stuckAfter):
		return task.Outcome{}, fmt.Errorf("applying the entries of kind %s has hung for %s", w.kind, stuckAfter)
	}
}

// inputOf picks one kind's entries, and attaches their content.
func inputOf(d desired, kind string) task.Input {
	in := task.Input{Node: d.state.Spec.Node, MayRestartRuntime: d.state.Spec.MayRestartRuntime}
	for _, spec := range d.state.Spec.Entries {
		if spec.Kind != kind {
			continue
		}
		entry := task.Entry{NodeEntry: spec, Secrets: map[string]map[string][]byte{}, ConfigMaps: map[string]map[string][]byte{}}
		for _, ref := range spec.References {
			data, arrived := d.bundle.Get(ref)
			entry.Hold = entry.Hold || !arrived
			if ref.Kind == spokev1.SecretReference {
				entry.Secrets[ref.Name] = data
			} else {
				entry.ConfigMaps[ref.Name] = data
			}
		}
		in.Entries = append(in.Entries, entry)
	}
	return in
}

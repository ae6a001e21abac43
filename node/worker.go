package node

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

const (
	// resync catches changes that the file watches miss.
	resync = time.Minute

	// pollInterval applies when a file watch cannot be set up.
	pollInterval = time.Second

	// syncsPerSecond bounds what a program that fights the agent can cost.
	syncsPerSecond, syncBurst = 5, 5

	// A Sync that hangs, as on a dead mount, fails its entries after hungAfter.
	// After exitAfter the agent exits, and its pod is restarted.
	hungAfter, exitAfter = time.Minute, 5 * time.Minute
)

// worker runs one task, so that a slow one delays no other.
type worker struct {
	agent *agent
	kind  string
	task  task.Task
	root  host.Root
	wake  wake.Signal

	files     *fileWatch
	confirmer *confirmer
	attempts  attempts
}

func (w *worker) run(ctx context.Context) error {
	w.files, w.confirmer = newFileWatch(string(w.root), w.wake.Raise), newConfirmer(w.root, w.kind, w.agent.api.ping)
	defer w.files.close()
	limiter := rate.NewLimiter(syncsPerSecond, syncBurst)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-w.wake:
		case <-timer.C:
		}
		if err := limiter.Wait(ctx); err != nil {
			continue
		}
		if next, err := w.reconcile(ctx); err != nil {
			return err
		} else if next > 0 {
			timer.Reset(next)
		}
	}
}

// reconcile runs the task once and reports its results. It returns the delay until the next run, or zero.
func (w *worker) reconcile(ctx context.Context) (time.Duration, error) {
	d := w.agent.current()
	in, ok := w.confirmer.input(d, w.kind)
	if !ok {
		return 0, nil
	}
	in.Wake = w.wake.Raise
	out, err := w.sync(ctx, in)
	if err != nil {
		return 0, err
	}
	out, next := w.confirmer.outcome(ctx, out)
	if next = wake.Sooner(next, out.After); d.state == nil {
		return wake.Sooner(next, entryBackoff.Max), nil
	}

	w.agent.identity.store(d.state)
	for _, repair := range out.Repairs {
		w.agent.api.repaired(ctx, d.state, repair)
	}
	if w.attempts == nil {
		w.attempts = resumeAttempts(d.state.Status.Entries, w.kind)
	}
	entries, retry := w.attempts.statuses(w.kind, w.confirmer.confirmations.Wanted, out.Results, time.Now())
	attachRecords(entries, out, in.Reported)
	w.agent.publish(w.kind, report{uid: d.state.UID, generation: d.state.Generation, entries: entries, wantsRestart: out.WantsRuntimeRestart})

	if !w.files.follow(out.Watch) {
		next = wake.Sooner(next, pollInterval)
	}
	return wake.Sooner(wake.Sooner(next, retry), wait.Jitter(resync, 0.1)), nil
}

func (w *worker) sync(ctx context.Context, in task.Input) (task.Outcome, error) {
	done := make(chan task.Outcome, 1)
	go func() { done <- w.task.Sync(ctx, in) }()
	hung, exit := time.After(hungAfter), time.After(exitAfter)
	for {
		select {
		case out := <-done:
			return out, nil
		case <-hung:
			w.reportHang()
		case <-exit:
			return task.Outcome{}, fmt.Errorf("applying the entries of kind %s has hung for %s", w.kind, exitAfter)
		}
	}
}

// reportHang fails every entry of the kind, since none is applied or undone now.
func (w *worker) reportHang() {
	d := w.agent.current()
	if d.state == nil {
		return
	}
	in := inputOf(d, w.kind)
	var entries []spokev1.NodeEntryStatus
	for _, name := range in.Names() {
		status := spokev1.NodeEntryStatus{
			Source: spokev1.Source{Kind: w.kind, Name: name}, State: spokev1.StateFailed, Reason: reasons.AgentHung,
			Message: fmt.Sprintf("the agent has waited over %s for the node's files; look for a dead mount or a failing disk on the node", hungAfter),
		}
		if at := slices.IndexFunc(in.Entries, func(e task.Entry) bool { return e.Name == name }); at >= 0 {
			status.Hash = in.Entries[at].Hash
		}
		entries = append(entries, status)
	}
	attachRecords(entries, task.Outcome{}, in.Reported)
	w.agent.publish(w.kind, report{uid: d.state.UID, generation: d.state.Generation, entries: entries, wantsRestart: d.state.Status.WantsRuntimeRestart})
}

// inputOf picks one kind's entries, and attaches their content.
func inputOf(d desired, kind string) task.Input {
	in := task.Input{Node: d.state.Spec.Node, StateUID: d.state.UID, MayRestartRuntime: d.state.Spec.MayRestartRuntime, StartingUp: d.state.Spec.StartingUp}
	for _, status := range d.state.Status.Entries {
		if status.Kind == kind {
			in.Reported = append(in.Reported, status)
		}
	}
	for _, spec := range d.state.Spec.Entries {
		if spec.Kind != kind {
			continue
		}
		entry := task.Entry{NodeEntry: spec, Secrets: map[string]map[string][]byte{}, ConfigMaps: map[string]map[string][]byte{}}
		for _, ref := range spec.References {
			data, arrived := d.agentSecret.Get(ref, d.keys[ref])
			if !arrived {
				slog.Debug("Holding an entry until its reference arrives", "kind", kind, "entry", spec.Name, "reference", ref.Name, "version", ref.Version)
				entry.Hold = true
			}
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

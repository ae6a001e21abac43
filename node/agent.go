// Package node is the agent that runs on every node. It watches the node's NodeState, runs one task for
// each kind of entry, and writes their results to the status. It uses client-go without
// controller-runtime, to keep its memory small.
package node

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

const (
	// reportInterval is the least time between two writes of the status.
	reportInterval = 100 * time.Millisecond

	reportRetry = 2 * time.Second

	// secretWait is how long a new agent waits for its Secret before it goes on without.
	secretWait = 5 * time.Second
)

// Options configure an agent.
type Options struct {
	Config   *rest.Config
	NodeName string
	Root     host.Root

	// Tasks has a task for each kind of entry.
	Tasks map[string]task.Task
}

// agent connects the API server and the workers.
type agent struct {
	api      *api
	identity *identity
	workers  []*worker
	reported wake.Signal

	mu      sync.Mutex
	desired desired
	reports map[string]report
}

// desired is the latest NodeState and Secret from the API server. Deleting the NodeState does not clear
// it, because a missing object is no reason to undo anything.
type desired struct {
	state       *spokev1.NodeState
	agentSecret nodestate.AgentSecret

	// keys are the NodeState's, which decrypt this node's part of the Secret.
	keys map[spokev1.ReferenceVersion][]byte
}

// Run serves the node until ctx ends. It then leaves the node as it is.
func Run(ctx context.Context, opts Options) error {
	api, err := newAPI(opts.Config, opts.NodeName)
	if err != nil {
		return err
	}
	id, err := loadIdentity(opts.Root)
	if err != nil {
		return err
	}
	a := &agent{api: api, identity: id, reported: wake.New(), reports: map[string]report{}}
	for kind, t := range opts.Tasks {
		a.workers = append(a.workers, &worker{agent: a, kind: kind, task: t, root: opts.Root, wake: wake.New()})
	}

	group, ctx := errgroup.WithContext(ctx)
	for _, w := range a.workers {
		group.Go(func() error { return w.run(ctx) })
	}
	go a.watch(ctx)
	go a.writeStatus(ctx)
	return group.Wait()
}

// watch waits for the Secret before it watches the NodeState. Otherwise a new agent would report that its
// entries are waiting for Secrets which are there already.
func (a *agent) watch(ctx context.Context) {
	arrived := wake.New()
	go a.api.watchSecret(ctx, func(agentSecret nodestate.AgentSecret) {
		a.update(func(d *desired) { d.agentSecret = agentSecret })
		arrived.Raise()
	})
	select {
	case <-ctx.Done():
		return
	case <-arrived:
	case <-time.After(secretWait):
	}
	a.api.watchState(ctx, a.stateChanged)
}

// stateChanged wakes the workers only for a new spec. A new status, which is nearly always the agent's
// own write, gives them nothing to do. It is only compared with their reports, in case it is somebody else's.
func (a *agent) stateChanged(state *spokev1.NodeState) {
	if old := a.current().state; old != nil && old.UID == state.UID && old.Generation == state.Generation && equality.Semantic.DeepEqual(old.Spec, state.Spec) {
		a.mu.Lock()
		a.desired.state = state
		a.mu.Unlock()
		a.reported.Raise()
		return
	}
	keys := nodestate.OpenKeys(&state.Spec, a.identity.key)
	a.update(func(d *desired) { d.state, d.keys = state, keys })
}

func (a *agent) update(change func(*desired)) {
	a.mu.Lock()
	change(&a.desired)
	a.mu.Unlock()
	for _, w := range a.workers {
		w.wake.Raise()
	}
}

func (a *agent) current() desired {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.desired
}

func (a *agent) publish(kind string, r report) {
	a.mu.Lock()
	previous := a.reports[kind]
	a.reports[kind] = r
	a.mu.Unlock()
	logChanges(previous.entries, r.entries)
	a.reported.Raise()
}

func (a *agent) writeStatus(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.reported:
		}
		a.mu.Lock()
		state := a.desired.state
		next := withStatus(state, a.reports, len(a.workers))
		a.mu.Unlock()
		next.Status.PublicKey = a.identity.publicKeyFor(state)
		if equality.Semantic.DeepEqual(state.Status, next.Status) {
			continue
		}

		pause := reportInterval
		// After a conflict or a deletion, the watch brings the next version.
		if err := a.api.updateStatus(ctx, next); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			slog.ErrorContext(ctx, "Could not write the NodeState's status; retrying", "error", err)
			a.api.statusRefused(ctx, state, err)
			pause = reportRetry
			a.reported.Raise()
		}
		wake.Sleep(ctx, pause)
	}
}

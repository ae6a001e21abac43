package nodes

import (
	"cmp"
	"context"
	"slices"
	"time"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/wake"
)

// undoTimeout is how long the agent's removal waits for a node that does not answer.
// Its records stay on it, and the next agent to run there undoes its changes.
const undoTimeout = 10 * time.Minute

const abandonedMessage = "the node did not undo its changes, since it had no running agent for 10 minutes, and the agent is removed; " +
	"the agent comes back when the node turns Ready or the spoke restarts. If the node is gone for good, delete the Node"

// undoAll reconciles a cluster that has no configs, and no node that waits for its turn to
// undo one: the nodes undo their changes, and then the agent is removed. It returns when to
// look again, or zero.
func (r *reconciler) undoAll(ctx context.Context, v *view) (time.Duration, error) {
	daemonSet, err := r.workload.running(ctx)
	if err != nil {
		return 0, err
	}
	// While the agent runs, a missing NodeState says nothing of its node.
	concerned := slices.DeleteFunc(slices.Clone(v.nodes), func(n *nodeView) bool {
		return n.state == nil && (daemonSet == nil || !n.runsAgent())
	})
	if len(concerned) == 0 && len(v.leftovers) == 0 {
		v.err = r.removeAll(ctx, v, nil)
		return 0, nil
	}

	wait := r.unreachable.wait(concerned, r.clock.Now())
	if wait == 0 && (daemonSet == nil || !spokev1.IsPaused(daemonSet)) {
		// The cache may not show the last entries that were written.
		states, err := r.liveNodeStates(ctx, v)
		if err != nil {
			return 0, err
		}
		if !slices.ContainsFunc(states, func(s spokev1.NodeState) bool { return len(s.Spec.Entries) > 0 }) {
			v.err = r.removeAll(ctx, v, states)
			return 0, nil
		}
	}
	r.ensureAgent(ctx, v, nil)
	return wait, r.writeNodeStates(ctx, v, &compilation{})
}

// removeAll removes the agent and the NodeStates. That of a node which was given up
// on stays, since nothing else in the cluster says what is left on the node.
func (r *reconciler) removeAll(ctx context.Context, v *view, states []spokev1.NodeState) error {
	if err := r.workload.remove(ctx, v.hasAgentPods); err != nil {
		return err
	}
	errs := []error{r.deleteMasterKey(ctx)}
	for i := range states {
		state := &states[i]
		hasChanges := slices.ContainsFunc(state.Status.Entries, func(e spokev1.NodeEntryStatus) bool { return e.State != spokev1.StateUnsupported })
		if n := v.node(state.Name); hasChanges && n != nil && n.runsAgent() && !ownedByAnother(state, n.object) {
			n.abandoned = true
		} else {
			errs = append(errs, r.deleteNodeState(ctx, state))
		}
	}
	return cmp.Or(errs...)
}

// unreachableSince remembers since when each node has been unable to undo its changes.
type unreachableSince map[string]time.Time

// wait returns zero if no node is worth waiting for, and otherwise when to ask
// again. A node whose agent runs is waited for, since it keeps trying.
func (u unreachableSince) wait(nodes []*nodeView, now time.Time) time.Duration {
	var wait time.Duration
	for _, n := range nodes {
		if isUndone(n.state) {
			delete(u, n.Name)
			continue
		}
		if n.isReady() && n.agentProblem() == "" {
			delete(u, n.Name)
			wait = wake.Sooner(wait, undoTimeout)
			continue
		}
		if _, ok := u[n.Name]; !ok {
			u[n.Name] = now
		}
		since := u[n.Name]
		// A node that has come back gets the full time again, so that it gets an agent.
		if changed := n.readinessChanged(); changed.After(since) || (!n.isReady() && !changed.IsZero()) {
			since = changed
		}
		if left := undoTimeout - now.Sub(since); left > 0 {
			wait = wake.Sooner(wait, left)
		}
	}
	return wait
}

func isUndone(state *spokev1.NodeState) bool {
	return state != nil && len(state.Spec.Entries) == 0 && len(state.Status.Entries) == 0 && state.Status.ObservedGeneration == state.Generation
}

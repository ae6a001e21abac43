package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// giveUpAfter is how long a node that cannot answer holds the agent in place.
// Its records stay on it, and the next agent to run there undoes its changes.
const giveUpAfter = 10 * time.Minute

// windDown is the pass over a cluster with no objects: the nodes undo their
// changes, and then the agent goes.
func (k *keeper) windDown(ctx context.Context, v *view) (reconcile.Result, error) {
	nothing := &compilation{}
	if err := k.liftTaints(ctx, v, nothing); err != nil {
		return reconcile.Result{}, err
	}
	hasState := func(m *member) bool { return m.state != nil }
	if len(v.strays) == 0 && !slices.ContainsFunc(v.nodes, hasState) {
		return reconcile.Result{}, k.workload.remove(ctx)
	}

	wait := k.patience.wait(v.nodes, time.Now())
	if wait == 0 {
		// The cache may not show the last entries that were written.
		var states spokev1.NodeStateList
		if err := k.cluster.GetAPIReader().List(ctx, &states); err != nil {
			return reconcile.Result{}, fmt.Errorf("listing the NodeStates: %w", err)
		}
		if !slices.ContainsFunc(states.Items, func(s spokev1.NodeState) bool { return len(s.Spec.Entries) > 0 }) {
			return reconcile.Result{}, k.removeAll(ctx, states.Items)
		}
		wait = giveUpAfter
	}
	if err := errors.Join(k.workload.ensure(ctx, nil), k.writeNodeStates(ctx, v, nothing)); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}

// removeAll deletes the NodeStates first: as long as one is there, the agent
// might be brought back for it.
func (k *keeper) removeAll(ctx context.Context, states []spokev1.NodeState) error {
	for i := range states {
		if err := k.deleteNodeState(ctx, &states[i]); err != nil {
			return err
		}
	}
	return k.workload.remove(ctx)
}

// patience remembers since when each node has been unable to undo its changes.
type patience map[string]time.Time

// wait returns zero if no node is worth waiting for, and otherwise when to ask
// again. A node whose agent runs is waited for, since it keeps trying.
func (p patience) wait(nodes []*member, now time.Time) time.Duration {
	var wait time.Duration
	for _, m := range nodes {
		if isUndone(m.state) || (m.isReady() && m.outage() == "") {
			delete(p, m.Name)
			if !isUndone(m.state) {
				wait = shorter(wait, giveUpAfter)
			}
			continue
		}
		if _, ok := p[m.Name]; !ok {
			p[m.Name] = now
		}
		since := p[m.Name]
		if c := m.object.Status.Conditions; len(c) > 0 && !m.isReady() && !c[0].LastTransitionTime.IsZero() {
			since = c[0].LastTransitionTime.Time
		}
		if left := giveUpAfter - now.Sub(since); left > 0 {
			wait = shorter(wait, left)
		}
	}
	return wait
}

// shorter treats zero as no wait yet.
func shorter(a, b time.Duration) time.Duration {
	if a == 0 {
		return b
	}
	return min(a, b)
}

func isUndone(state *spokev1.NodeState) bool {
	return state == nil ||
		(len(state.Spec.Entries) == 0 && len(state.Status.Entries) == 0 && state.Status.ObservedGeneration == state.Generation)
}

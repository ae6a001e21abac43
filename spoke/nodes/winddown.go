package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/wake"
)

// giveUpAfter is how long a node that cannot answer holds the agent in place.
// Its records stay on it, and the next agent to run there undoes its changes.
const giveUpAfter = 10 * time.Minute

// windDown is the pass over a cluster with no objects: the nodes undo their
// changes, and then the agent goes. It returns when to look again, or zero.
func (k *keeper) windDown(ctx context.Context, v *view) (time.Duration, error) {
	daemonSet, err := k.workload.running(ctx)
	if err != nil {
		return 0, err
	}
	// While the agent runs, a missing NodeState says nothing of its node.
	concerned := slices.DeleteFunc(slices.Clone(v.nodes), func(m *member) bool {
		return m.state == nil && (daemonSet == nil || !m.isLinux())
	})
	hasPods := slices.ContainsFunc(v.nodes, func(m *member) bool { return m.agent != nil })
	if len(concerned) == 0 && len(v.strays) == 0 {
		return 0, k.workload.remove(ctx, hasPods)
	}

	wait := k.patience.wait(concerned, time.Now())
	if wait == 0 && (daemonSet == nil || !spokev1.IsPaused(daemonSet)) {
		// The cache may not show the last entries that were written.
		var states spokev1.NodeStateList
		if err := k.cluster.GetAPIReader().List(ctx, &states); err != nil {
			return 0, fmt.Errorf("listing the NodeStates: %w", err)
		}
		if !slices.ContainsFunc(states.Items, func(s spokev1.NodeState) bool { return len(s.Spec.Entries) > 0 }) {
			return 0, k.removeAll(ctx, states.Items, hasPods)
		}
	}
	return wait, errors.Join(k.workload.ensure(ctx, nil), k.writeNodeStates(ctx, v, &compilation{}))
}

func (k *keeper) removeAll(ctx context.Context, states []spokev1.NodeState, hasPods bool) error {
	if err := k.workload.remove(ctx, hasPods); err != nil {
		return err
	}
	for i := range states {
		if err := k.deleteNodeState(ctx, &states[i]); err != nil {
			return err
		}
	}
	return nil
}

// patience remembers since when each node has been unable to undo its changes.
type patience map[string]time.Time

// wait returns zero if no node is worth waiting for, and otherwise when to ask
// again. A node whose agent runs is waited for, since it keeps trying.
func (p patience) wait(nodes []*member, now time.Time) time.Duration {
	var wait time.Duration
	for _, m := range nodes {
		if isUndone(m.state) {
			delete(p, m.Name)
			continue
		}
		if m.isReady() && m.outage() == "" {
			delete(p, m.Name)
			wait = wake.Sooner(wait, giveUpAfter)
			continue
		}
		if _, ok := p[m.Name]; !ok {
			p[m.Name] = now
		}
		since := p[m.Name]
		if changed := m.readinessChanged(); !m.isReady() && !changed.IsZero() {
			since = changed
		}
		if left := giveUpAfter - now.Sub(since); left > 0 {
			wait = wake.Sooner(wait, left)
		}
	}
	return wait
}

func isUndone(state *spokev1.NodeState) bool {
	return state != nil && len(state.Spec.Entries) == 0 && len(state.Status.Entries) == 0 && state.Status.ObservedGeneration == state.Generation
}

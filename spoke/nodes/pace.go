package nodes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/internal/wake"
)

// failureWindow is how long after a change has settled a node that turns NotReady
// is taken to have failed it.
const failureWindow = 10 * time.Minute

// joinWindow is how long a new node gets a change at once, outside of maxUnavailable.
const joinWindow = 10 * time.Minute

// pace holds back the changes that exceed a config's maxUnavailable. It asks
// isCurrent before it gives a node a turn, and returns when to look again, or
// zero.
func (c *compilation) pace(v *view, now time.Time, isCurrent func() bool) (requeueAfter time.Duration) {
	for _, cfg := range c.configs {
		limit := cfg.object.GetNodeConfigSpec().MaxUnavailable
		if limit == nil {
			continue
		}
		measure := cfg.progress
		if cfg.deleted {
			measure = cfg.undoProgress
		}
		p := measure(v, now)
		// A node whose agent does not run would keep its turn. The order is the same
		// for every config, or two that must change together could wait for each other.
		slices.SortStableFunc(p.waiting, func(a, b *nodeView) int { return min(len(a.agentProblem()), 1) - min(len(b.agentProblem()), 1) })
		requeueAfter = wake.Sooner(requeueAfter, p.settles)
		turns, _ := intstr.GetScaledValueFromIntOrPercent(limit, len(cfg.Shares), true)
		turns = max(turns, 1) - p.busy

		for _, n := range p.waiting {
			isNew := n.entry(cfg.source) == nil
			switch {
			case isNew && !n.isReady():
				// It may need a registry to become ready at all.
			case p.stoppedBy != "":
				c.hold(cfg, n, Fault{State: spokev1.StateProgressing, Reason: reasons.Stopped, Message: "the change has stopped, since it failed on " + p.stoppedBy})
			case !n.isReady(), n.state != nil && spokev1.IsPaused(n.state), isNew && p.joinedBy(n, now):
				// The node serves nothing that the change could break, or its NodeState is paused.
			case turns > 0 && isCurrent():
				turns--
				cfg.startTurn(n, now)
			default:
				c.hold(cfg, n, Fault{State: spokev1.StateProgressing})
			}
		}
	}
	return requeueAfter
}

// progress is how far a config's change has got through the nodes.
type progress struct {
	// waiting nodes lack it, and are in the order of their turns.
	waiting []*nodeView

	// busy counts the nodes that have it, and are not available.
	busy int

	// stoppedBy names a node that has failed it.
	stoppedBy string

	// began is when the first node was given it, if any was.
	began *metav1.Time

	// settles is when the next node's turn ends by the clock.
	settles time.Duration
}

// joinedBy reports whether a node has just joined, after the change began. One
// that joined long ago, and is selected only now, has work that a change can break.
func (p progress) joinedBy(n *nodeView, now time.Time) bool {
	made := n.object.CreationTimestamp
	return p.began != nil && p.began.Before(&made) && now.Sub(made.Time) < joinWindow
}

// progress measures how far a config's change has got. For a node that has the change,
// it keeps the entry's time in the share, and notes if the node is settling or has failed.
func (cfg *config) progress(v *view, now time.Time) progress {
	var p progress
	settle := ptr.Deref(cfg.object.GetNodeConfigSpec().Settle, metav1.Duration{}).Duration
	for _, n := range v.nodes {
		change, reported := cfg.change(n), n.reported(cfg.source)
		has := change.From
		switch {
		case !change.IsNone():
			p.waiting = append(p.waiting, n)
			continue
		case reported.State == spokev1.StateFailed && (has == nil || reported.Hash == has.Hash):
			p.stoppedBy = n.Name
		case has == nil && isUndoing(reported) && n.isReady():
			p.busy++ // It is undoing its entry.
		}
		if has == nil || has.ChangedAt == nil {
			continue
		}

		share, settled := cfg.Shares[n.Name], has.ChangedAt.Add(settle)
		if share.Entry = has; p.began == nil || has.ChangedAt.Before(p.began) {
			p.began = has.ChangedAt
		}
		switch {
		case !n.isReady() && n.readinessChanged().Before(settled.Add(failureWindow)):
			p.stoppedBy = n.Name
			share.Fault = cmp.Or(share.Fault, Failed(reasons.NodeNotReady, "the node turned NotReady after it was given the change"))
		case !n.isReady(), reported.Hash != has.Hash, reported.State == spokev1.StateProgressing:
			p.busy++
		case settle > 0 && now.Before(settled) && reported.State == spokev1.StateReady:
			p.busy, p.settles = p.busy+1, wake.Sooner(p.settles, settled.Sub(now))
			share.Fault = cmp.Or(share.Fault, &Fault{State: spokev1.StateProgressing, Reason: reasons.Settling, Message: "the change is in effect, and is watched for " + settle.String()})
		}
		cfg.Shares[n.Name] = share
	}
	return p
}

// startTurn records in a node's share when its turn began.
func (cfg *config) startTurn(n *nodeView, now time.Time) {
	share, at := cfg.Shares[n.Name], new(metav1.NewTime(now).Rfc3339Copy())
	switch {
	case cfg.deleted:
		share.undoStartedAt = at
	case share.Entry != nil:
		share.Entry = new(*share.Entry)
		share.Entry.ChangedAt = at
	default:
		return
	}
	cfg.Shares[n.Name] = share
}

func (cfg *config) change(n *nodeView) nodestate.Change {
	return nodestate.Change{From: n.entry(cfg.source), To: cfg.Shares[n.Name].Entry}
}

// hold leaves a node with what it has from a config, and from those that must
// change together with it.
func (c *compilation) hold(cfg *config, n *nodeView, why Fault) {
	change := cfg.change(n)
	cfg.Shares[n.Name] = Share{Keep: true, Entry: change.From, Fault: cmp.Or(cfg.Shares[n.Name].Fault, &why)}
	for _, other := range c.configs {
		if other.change(n).Overlaps(change) {
			c.hold(other, n, Fault{
				State: spokev1.StateProgressing, Reason: reasons.Paced,
				Message: fmt.Sprintf("it changes together with the %s %s, which has yet to reach the node", cfg.source.Kind, cfg.source.Name),
			})
		}
	}
}

// cacheIsCurrent reports whether the view has the last spec of each NodeState.
// If it has not, the watch event that updates the cache triggers another reconcile.
func (r *reconciler) cacheIsCurrent(ctx context.Context, v *view) (bool, error) {
	states := &metav1.PartialObjectMetadataList{}
	states.SetGroupVersionKind(spokev1.GroupVersion.WithKind(spokev1.NodeStateKind + "List"))
	if err := r.cluster.GetAPIReader().List(ctx, states); err != nil {
		return false, fmt.Errorf("listing the NodeStates: %w", err)
	}
	seen := map[string]int64{}
	for _, state := range v.leftovers {
		seen[state.Name] = state.Generation
	}
	for _, n := range v.nodes {
		if n.state != nil {
			seen[n.Name] = n.state.Generation
		}
	}
	return !slices.ContainsFunc(states.Items, func(s metav1.PartialObjectMetadata) bool { return v.isOurs(&s) && seen[s.Name] != s.Generation }), nil
}

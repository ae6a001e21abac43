package nodes

import (
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/internal/wake"
)

// deletedConfigs returns the deleted objects that some node still has, and must undo in
// its turn. Their pace is in the NodeStates, so it outlasts a restart, and no finalizer
// has to hold the object.
func deletedConfigs(v *view) []*config {
	configs, onNodes := map[spokev1.Source]*config{}, v.sourcesOnNodes()
	for _, n := range v.nodes {
		// A paused NodeState takes no turn, and its paces may be out of date.
		if n.state == nil || spokev1.IsPaused(n.state) {
			continue
		}
		for _, pace := range n.state.Spec.Paces {
			kind := kinds.Named(pace.Kind)
			if kind == nil || v.objects[pace.Source] != nil || !onNodes.Has(pace.Source) {
				continue
			}
			if configs[pace.Source] == nil {
				object, ok := kind.New().(spokev1.NodeConfig)
				if !ok {
					continue
				}
				*object.GetNodeConfigSpec() = spokev1.NodeConfigSpec{MaxUnavailable: &pace.MaxUnavailable, Settle: pace.Settle}
				configs[pace.Source] = &config{source: pace.Source, object: object, deleted: true, Plan: Plan{Shares: map[string]Share{}}}
			}
			configs[pace.Source].Shares[n.Name] = Share{undoStartedAt: pace.UndoStartedAt}
		}
	}
	return slices.Collect(maps.Values(configs))
}

// pacesFor returns the paces that one node's NodeState should record.
func (c *compilation) pacesFor(n *nodeView) (paces []spokev1.NodePace) {
	for _, cfg := range c.configs {
		share, concerned := cfg.Shares[n.Name]
		if spec := cfg.object.GetNodeConfigSpec(); spec.MaxUnavailable != nil && (share.Entry != nil || (cfg.deleted && concerned)) {
			paces = append(paces, spokev1.NodePace{Source: cfg.source, MaxUnavailable: *spec.MaxUnavailable, Settle: spec.Settle, UndoStartedAt: share.undoStartedAt})
		}
	}
	return paces
}

// stoppedUndo is a deleted config that other nodes keep, because one failed its turn.
type stoppedUndo struct {
	source  spokev1.Source
	message string
}

// undoProgress measures how far the nodes have got with undoing a deleted config. It
// notes on each node that has failed its turn that the undo has stopped.
func (cfg *config) undoProgress(v *view, now time.Time) progress {
	var p progress
	settle := ptr.Deref(cfg.object.GetNodeConfigSpec().Settle, metav1.Duration{}).Duration
	stop := func(n *nodeView, cause string) {
		p.stoppedBy = n.Name
		n.stoppedUndos = append(n.stoppedUndos, stoppedUndo{cfg.source, "the other nodes keep it until you fix this node or delete its NodeState, since " + cause})
	}
	for _, n := range v.nodes {
		reported, started := n.reported(cfg.source), cfg.Shares[n.Name].undoStartedAt
		if started == nil {
			// A node that could not take the config has nothing to undo.
			if !cfg.change(n).IsNone() && reported.State != spokev1.StateUnsupported {
				p.waiting = append(p.waiting, n)
			}
			continue
		}
		settled, undoing := started.Add(settle), isUndoing(reported)
		switch {
		case reported.State == spokev1.StateFailed && reported.Hash == "":
			stop(n, "this one cannot undo it: "+reported.Message)
		case !n.isReady() && n.readinessChanged().Before(settled.Add(failureWindow)):
			stop(n, "this one turned NotReady after its turn to undo it")
		case now.Before(settled):
			p.busy, p.settles = p.busy+1, wake.Sooner(p.settles, settled.Sub(now))
		case undoing && n.agentProblem() == "":
			p.busy++
		case undoing && now.Before(settled.Add(undoTimeout)):
			// Without an agent, a node loses its turn in the end, so that the others get theirs.
			p.busy, p.settles = p.busy+1, wake.Sooner(p.settles, settled.Add(undoTimeout).Sub(now))
		}
	}
	return p
}

// isUndoing reports whether an agent is at work on an entry that its node has lost. A node that only waits for
// a restart gives up its turn, or the other nodes would keep an unwanted config until then.
func isUndoing(reported spokev1.NodeEntryStatus) bool {
	return reported.State != "" && !nodestate.UndoAwaitsRestart(reported)
}

// resumeWithdrawals tells delivery of the deleted configs that nodes still keep. After a
// restart it has no trace of them, and the hub would take them for undone.
func (r *reconciler) resumeWithdrawals(ctx context.Context) error {
	if settings := r.cluster.Settings; settings.Hub.Address == "" || settings.Left {
		return nil
	}
	v, err := r.observe(ctx)
	if err != nil {
		return err
	}
	r.cluster.Failures.PostInEffect(v.inEffect())
	for _, cfg := range deletedConfigs(v) {
		// A delivered config that was deleted by hand is about to be created again.
		if key := keyOf(cfg.source); !r.delivery.Expects(key) {
			r.delivery.Withdraw(key, false)
		}
	}
	return nil
}

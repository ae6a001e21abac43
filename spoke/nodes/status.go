package nodes

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/fluxcd/pkg/runtime/conditions"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

const (
	maxProblems     = 10
	maxMessageBytes = 1024
)

// problemOrder is the order in which a status lists its problems.
var problemOrder = []spokev1.State{spokev1.StateFailed, spokev1.StateProgressing, spokev1.StateReady, spokev1.StateUnsupported}

func (r *reconciler) writeStatuses(ctx context.Context, v *view, c *compilation) error {
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for _, cfg := range c.configs {
		if cfg.deleted {
			continue
		}
		next := aggregateStatus(cfg, v)
		// A shared spec compares by pointer, which is fast.
		kinds.Named(cfg.source.Kind).SetSpec(next, cfg.object)
		if equality.Semantic.DeepEqual(next, cfg.object) {
			continue
		}
		log.FromContext(ctx).V(1).Info("The status of a config has changed", "kind", cfg.source.Kind, "name", cfg.source.Name,
			"reason", conditions.GetReason(next, meta.ReadyCondition), "problems", next.GetNodeConfigStatus().Problems, "progressing", next.GetNodeConfigStatus().ProgressingNodes)
		writes.Go(func() error {
			err := r.cluster.GetClient().Status().Update(ctx, next)
			if err == nil {
				r.recordStall(cfg.object, next)
			} else if ignoreStale(err) != nil {
				cfg.statusErr = r.warn(cfg.object, fmt.Errorf("writing the status of the %s %s: %w", cfg.source.Kind, cfg.source.Name, err))
			}
			return cfg.statusErr
		})
	}
	return writes.Wait()
}

// recordStall records an event when a config stalls, or does so for a new reason.
func (r *reconciler) recordStall(before, after spokev1.NodeConfig) {
	if stalled := conditions.Get(after, meta.StalledCondition); stalled != nil && stalled.Reason != conditions.GetReason(before, meta.StalledCondition) {
		r.cluster.GetEventRecorder(names.Spoke).Eventf(after, nil, corev1.EventTypeWarning, stalled.Reason, "Configure",
			"%s", text.Line(stalled.Message, wire.MaxMessageBytes))
	}
}

// aggregateStatus returns a copy of the config's object with the status that it should
// have.
func aggregateStatus(cfg *config, v *view) spokev1.NodeConfig {
	var (
		all      spokev1.NodeCount
		counts   = map[string]*spokev1.NodeCount{}
		problems []spokev1.NodeProblem

		applying, queued []string
	)
	for _, n := range v.nodes {
		state, counted := nodeStatus(cfg, n, v)
		if !counted {
			continue
		}
		runtime := n.Info.Runtime
		if counts[runtime] == nil && len(counts) >= wire.MaxRuntimes-1 {
			runtime = wire.OtherRuntimes
		}
		counts[runtime] = cmp.Or(counts[runtime], &spokev1.NodeCount{Runtime: runtime})
		countNode(counts[runtime], state.State, cfg.Shares[n.Name].Outranked)
		countNode(&all, state.State, cfg.Shares[n.Name].Outranked)
		if state.State == spokev1.StateProgressing && cfg.Shares[n.Name].Keep {
			queued = append(queued, n.Name)
		} else if state.State == spokev1.StateProgressing {
			applying = append(applying, n.Name)
		}
		if state.State != spokev1.StateReady && state.Reason != "" {
			problems = append(problems, spokev1.NodeProblem{
				Node: n.Name, State: state.State, Reason: state.Reason, Message: text.Line(state.Message, maxMessageBytes),
			})
		}
	}
	// A refused write for the agent takes nothing out of effect, but must still be reported.
	if failed := writeFault(v.err); failed != nil && failed.State == spokev1.StateFailed && len(v.nodes) > 0 && all.Ready == all.Total-all.Unsupported {
		problems = append(problems, spokev1.NodeProblem{
			Node: v.nodes[0].Name, State: spokev1.StateReady, Reason: failed.Reason, Message: text.Line(failed.Message, maxMessageBytes),
		})
	}
	slices.SortStableFunc(problems, func(a, b spokev1.NodeProblem) int {
		return slices.Index(problemOrder, a.State) - slices.Index(problemOrder, b.State)
	})

	obj := cfg.object.DeepCopyObject().(spokev1.NodeConfig)
	status := obj.GetNodeConfigStatus()
	status.ObservedGeneration, status.ObservedReferences = obj.GetGeneration(), cfg.references
	status.Problems, status.Nodes = problems[:min(len(problems), maxProblems)], nil
	progressing := slices.Concat(applying, queued)
	status.ProgressingNodes = progressing[:min(len(progressing), wire.MaxProgressingNodes)]
	for _, runtime := range slices.Sorted(maps.Keys(counts)) {
		status.Nodes = append(status.Nodes, *counts[runtime])
	}
	if cfg.Describe != nil {
		cfg.Describe(obj)
	}
	setConditions(obj, all, cmp.Or(cfg.unusable, cfg.Fault))
	return obj
}

// nodeStatus returns a node's state for a config, and whether the config counts that node.
func nodeStatus(cfg *config, n *nodeView, v *view) (_ Fault, counted bool) {
	share, concerned := cfg.Shares[n.Name]
	reported := n.reported(cfg.source)
	reportedState := Fault{State: reported.State, Reason: reported.Reason, Message: reported.Message}
	switch {
	case share.Fault != nil:
		return *share.Fault, true
	case n.writeErr != nil && (!cfg.change(n).IsNone() || (share.Entry != nil && reported.State == spokev1.StateProgressing)):
		// An entry that is in progress may be waiting for its turn to restart the runtime.
		return *writeFault(n.writeErr), true
	case share.Entry == nil && n.isStuckUndoing(cfg.source):
		return reportedState, true
	case share.Entry == nil:
		return Fault{State: spokev1.StateReady}, concerned
	}
	switch failed, agentProblem := cmp.Or(writeFault(v.err), writeFault(n.taintErr)), n.agentProblem(); {
	case failed != nil && (n.taintErr != nil || agentProblem != "" || reported.Hash != share.Entry.Hash):
		return *failed, true
	case agentProblem != "" && v.pullErr != nil:
		return Fault{State: spokev1.StateProgressing, Reason: reasons.AgentNotRunning, Message: v.pullErr.Error()}, true
	case agentProblem != "":
		return Fault{State: spokev1.StateProgressing, Reason: reasons.AgentNotRunning, Message: agentProblem}, true
	case reported.Hash == share.Entry.Hash:
		return reportedState, true
	case n.state != nil && spokev1.IsPaused(n.state):
		return Fault{State: spokev1.StateProgressing, Reason: reasons.Paused, Message: pausedMessage}, true
	default:
		return Fault{State: spokev1.StateProgressing}, true
	}
}

// isStuckUndoing reports whether a node has lost an entry, and cannot undo all of it without help.
func (n *nodeView) isStuckUndoing(source spokev1.Source) bool {
	reported := n.reported(source)
	return n.entry(source) == nil && (reported.State == spokev1.StateFailed || nodestate.UndoAwaitsRestart(reported))
}

func countNode(count *spokev1.NodeCount, state spokev1.State, outranked bool) {
	count.Total++
	switch state {
	case spokev1.StateReady:
		count.Ready++
		if outranked {
			count.Outranked++
		}
	case spokev1.StateFailed:
		count.Failed++
	case spokev1.StateUnsupported:
		count.Unsupported++
	case spokev1.StateProgressing:
		count.Progressing++
	}
}

func setConditions(obj spokev1.NodeConfig, n spokev1.NodeCount, fault *Fault) {
	summary := fmt.Sprintf("%d of %s ready", n.Ready, text.Count(n.Total, "node"))
	if n.Unsupported > 0 {
		summary += fmt.Sprintf(", %d unsupported", n.Unsupported)
	}
	if n.Outranked > 0 {
		summary += fmt.Sprintf("; another Tuning's profile wins on %d", n.Outranked)
	}
	detailed := summary
	if problems := obj.GetNodeConfigStatus().Problems; len(problems) > 0 {
		detailed = fmt.Sprintf("%s; %s: %s", summary, problems[0].Node, problems[0].Message)
	}

	switch {
	case fault != nil:
		kube.MarkStalled(obj, fault.Reason, text.Line(fault.Message, maxMessageBytes))
	case n.Failed > 0:
		kube.MarkStalled(obj, reasons.NodesFailed, detailed)
	case n.Progressing > 0:
		kube.MarkReconciling(obj, reasons.Progressing, detailed)
	case n.Total == 0:
		kube.MarkReady(obj, reasons.NoNodeSelected, "no node is selected")
	case n.Ready == 0:
		kube.MarkStalled(obj, reasons.NodesUnsupported, detailed)
	case n.Outranked == n.Ready:
		kube.MarkReady(obj, reasons.Outranked, summary)
	default:
		kube.MarkReady(obj, reasons.NodesReady, summary)
	}
}

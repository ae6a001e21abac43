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

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

const (
	maxProblems     = 10
	maxMessageBytes = 1024
)

// problemOrder is the order in which a status lists its problems.
var problemOrder = []spokev1.State{spokev1.StateFailed, spokev1.StateProgressing, spokev1.StateReady, spokev1.StateUnsupported}

func (k *keeper) writeStatuses(ctx context.Context, v *view, c *compilation) error {
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for _, cfg := range c.configs {
		next := rollUp(cfg, v)
		// A spec that both share is not walked.
		kinds.Named(cfg.source.Kind).SetSpec(next, cfg.object)
		if equality.Semantic.DeepEqual(next, cfg.object) {
			continue
		}
		writes.Go(func() error {
			err := k.cluster.GetClient().Status().Update(ctx, next)
			if err == nil {
				k.announceStall(cfg.object, next)
			} else if ignoreStale(err) != nil {
				cfg.statusErr = k.warn(cfg.object, fmt.Errorf("writing the status of the %s %s: %w", cfg.source.Kind, cfg.source.Name, err))
			}
			return cfg.statusErr
		})
	}
	return writes.Wait()
}

// announceStall records an event when a config stalls, or does so for a new reason.
func (k *keeper) announceStall(before, after spokev1.NodeConfig) {
	if stalled := conditions.Get(after, meta.StalledCondition); stalled != nil && stalled.Reason != conditions.GetReason(before, meta.StalledCondition) {
		k.cluster.GetEventRecorder(names.Spoke).Eventf(after, nil, corev1.EventTypeWarning, stalled.Reason, "Configure",
			"%s", text.Line(stalled.Message, wire.MaxMessageBytes))
	}
}

// rollUp returns a copy of the config's object with the status that it should
// have.
func rollUp(cfg *config, v *view) spokev1.NodeConfig {
	var (
		all      spokev1.NodeCount
		counts   = map[string]*spokev1.NodeCount{}
		problems []spokev1.NodeProblem

		applying, queued []string
	)
	for _, m := range v.nodes {
		stands, counted := standing(cfg, m, v)
		if !counted {
			continue
		}
		runtime := m.Info.Runtime
		if counts[runtime] == nil && len(counts) >= wire.MaxRuntimes-1 {
			runtime = wire.OtherRuntimes
		}
		counts[runtime] = cmp.Or(counts[runtime], &spokev1.NodeCount{Runtime: runtime})
		tally(counts[runtime], stands.State)
		tally(&all, stands.State)
		if stands.State == spokev1.StateProgressing && cfg.Shares[m.Name].Keep {
			queued = append(queued, m.Name)
		} else if stands.State == spokev1.StateProgressing {
			applying = append(applying, m.Name)
		}
		if stands.State != spokev1.StateReady && stands.Reason != "" {
			problems = append(problems, spokev1.NodeProblem{
				Node: m.Name, State: stands.State, Reason: stands.Reason, Message: text.Line(stands.Message, maxMessageBytes),
			})
		}
	}
	// A refused write for the agent takes nothing out of effect, and must be heard of all the same.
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

// standing says where a node stands with a config, and whether it counts.
func standing(cfg *config, m *member, v *view) (_ Fault, counted bool) {
	share, concerned := cfg.Shares[m.Name]
	answer := m.answer(cfg.source)
	answered := Fault{State: answer.State, Reason: answer.Reason, Message: answer.Message}
	switch {
	case share.Fault != nil:
		return *share.Fault, true
	case m.writeErr != nil && (!cfg.change(m).IsNone() || (share.Entry != nil && answer.State == spokev1.StateProgressing)):
		// An entry that is in progress may be waiting for its turn to restart the runtime.
		return *writeFault(m.writeErr), true
	case share.Entry == nil && answer.State == spokev1.StateFailed && m.entry(cfg.source) == nil:
		return answered, true // The node could not undo an earlier entry.
	case share.Entry == nil:
		return Fault{State: spokev1.StateReady}, concerned
	}
	switch failed, outage := cmp.Or(writeFault(v.err), writeFault(m.taintErr)), m.outage(); {
	case failed != nil && (m.taintErr != nil || outage != "" || answer.Hash != share.Entry.Hash):
		return *failed, true
	case outage != "" && v.pullErr != nil:
		return Fault{State: spokev1.StateProgressing, Reason: "AgentNotRunning", Message: v.pullErr.Error()}, true
	case outage != "":
		return Fault{State: spokev1.StateProgressing, Reason: "AgentNotRunning", Message: outage}, true
	case answer.Hash == share.Entry.Hash:
		return answered, true
	case m.state != nil && spokev1.IsPaused(m.state):
		return Fault{State: spokev1.StateProgressing, Reason: "Paused", Message: pausedMessage}, true
	default:
		return Fault{State: spokev1.StateProgressing}, true
	}
}

func tally(count *spokev1.NodeCount, state spokev1.State) {
	count.Total++
	switch state {
	case spokev1.StateReady:
		count.Ready++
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
	detailed := summary
	if problems := obj.GetNodeConfigStatus().Problems; len(problems) > 0 {
		detailed = fmt.Sprintf("%s; %s: %s", summary, problems[0].Node, problems[0].Message)
	}

	switch {
	case fault != nil:
		kube.MarkStalled(obj, fault.Reason, text.Line(fault.Message, maxMessageBytes))
	case n.Failed > 0:
		kube.MarkStalled(obj, "NodesFailed", detailed)
	case n.Progressing > 0:
		kube.MarkReconciling(obj, "Progressing", detailed)
	case n.Total == 0:
		kube.MarkReady(obj, "NoNodeSelected", "no node is selected")
	case n.Ready == 0:
		kube.MarkStalled(obj, "NodesUnsupported", detailed)
	default:
		kube.MarkReady(obj, "NodesReady", summary)
	}
}

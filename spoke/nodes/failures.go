package nodes

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/fluxcd/pkg/runtime/conditions"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/nodestate"
	"github.com/hubward/hubward/spoke/failures"
)

const pausedMessage = "the NodeState has the annotation " + spokev1.ManagedAnnotation + `: "false"; remove it`

// writeFault returns the fault that a failed write is, or nil if there is none.
func writeFault(err error) *Fault {
	switch {
	case ignoreStale(err) == nil:
		return nil
	case errors.Is(err, errNotOurs):
		return Failed(reasons.AgentConflict, "%v", err)
	}
	problem := failures.Of(err)
	return &Fault{State: problem.State, Reason: problem.Reason, Message: problem.Message}
}

// warn records an event for a failed write, and returns err. It is for an object
// that may have no status to show the failure in.
func (r *reconciler) warn(obj client.Object, err error) error {
	if fault := writeFault(err); fault != nil {
		r.cluster.GetEventRecorder(names.Spoke).Eventf(obj, nil, corev1.EventTypeWarning, fault.Reason, "Configure", "%s", fault.Message)
	}
	return err
}

// unsynced says why the node does not get all that is meant for it, as far as its
// agent cannot know that, or returns nil.
func (n *nodeView) unsynced(v *view) *Fault {
	var abandoned, stopped *Fault
	// A transient error is not worth a write for every node.
	shared := writeFault(v.err)
	if shared != nil && shared.State != spokev1.StateFailed {
		shared = nil
	}
	if n.abandoned {
		abandoned = Failed(reasons.UndoAbandoned, "%s", abandonedMessage)
	}
	if len(n.stoppedUndos) > 0 {
		undo := n.stoppedUndos[0]
		stopped = Failed(reasons.Stopped, "the %s %s is deleted, but %s", undo.source.Kind, undo.source.Name, undo.message)
	}
	return cmp.Or(writeFault(n.writeErr), n.full, writeFault(n.taintErr), abandoned, stopped, shared)
}

// writeSynced keeps each NodeState's Synced condition. The agent does not call a
// NodeState Ready while it has one.
func (r *reconciler) writeSynced(ctx context.Context, v *view) error {
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for _, n := range v.nodes {
		if n.state == nil {
			continue
		}
		fault := cmp.Or(n.unsynced(v), &Fault{})
		if fault.Reason == conditions.GetReason(n.state, spokev1.SyncedCondition) && fault.Message == conditions.GetMessage(n.state, spokev1.SyncedCondition) {
			continue
		}
		state := n.state.DeepCopy()
		if fault.Reason == "" {
			conditions.Delete(state, spokev1.SyncedCondition)
		} else {
			conditions.MarkFalse(state, spokev1.SyncedCondition, fault.Reason, "%s", fault.Message)
			kube.MarkStalled(state, fault.Reason, fault.Message) // The agent may not be running.
		}
		writes.Go(func() error {
			if err := r.cluster.GetClient().Status().Update(ctx, state); ignoreStale(err) != nil {
				return r.warn(n.state, fmt.Errorf("writing the status of the NodeState %s: %w", n.Name, err))
			}
			return nil
		})
	}
	return writes.Wait()
}

// postFailures tells the hub what no config's status can: that a status cannot be
// written, and that a deleted config is still in effect.
func (r *reconciler) postFailures(v *view, c *compilation) {
	entries := map[kinds.Key]failures.Entry{}
	for _, cfg := range c.configs {
		if cfg.statusErr != nil {
			entries[keyOf(cfg.source)] = failures.EntryOf(cfg.object, cfg.statusErr)
		}
	}
	for _, n := range v.nodes {
		for source, message := range n.blockedUndos(v) {
			if problems := entries[keyOf(source)].Problems; len(problems) < maxProblems {
				entries[keyOf(source)] = failures.Entry{Problems: append(problems, spokev1.NodeProblem{Node: n.Name, Message: message})}
			}
		}
	}
	// Removing the agent is a part of removing the last config.
	if key := keyOf(r.lastSource); len(v.objects) == 0 && key.Name != "" && writeFault(v.err) != nil {
		entries[key] = failures.Entry{Problems: append(entries[key].Problems, failures.Of(v.err))}
	}
	for _, capability := range r.capabilities {
		r.cluster.Failures.PostKind(capability.Kind(), entries)
	}
	r.cluster.Failures.PostInEffect(v.inEffect())
}

// inEffect returns the configs that some node has applied, and not undone.
func (v *view) inEffect() sets.Set[kinds.Key] {
	keys := sets.New[kinds.Key]()
	for _, n := range v.nodes {
		if n.state == nil {
			continue
		}
		for _, reported := range n.state.Status.Entries {
			if reported.State != spokev1.StateUnsupported {
				keys.Insert(keyOf(reported.Source))
			}
		}
	}
	return keys
}

// blockedUndos says, for each deleted config that the node cannot get rid of, why
// not. An undo that is merely under way is left out.
func (n *nodeView) blockedUndos(v *view) map[spokev1.Source]string {
	if n.state == nil {
		return nil
	}
	blocked := map[spokev1.Source]string{}
	for _, reported := range n.state.Status.Entries {
		switch {
		case v.objects[reported.Source] != nil, reported.State == spokev1.StateUnsupported:
		case n.abandoned:
			blocked[reported.Source] = abandonedMessage
		case reported.State == spokev1.StateFailed && reported.Hash == "":
			blocked[reported.Source] = "the node cannot undo it: " + reported.Message
		case nodestate.UndoAwaitsRestart(reported):
			blocked[reported.Source] = reported.Message
		case n.agentProblem() != "":
			blocked[reported.Source] = "the node has not undone it, since " + n.agentProblem() + "; bring the node and its agent back, or delete the Node"
		}
	}
	for _, entry := range n.entries() {
		switch {
		case v.objects[entry.Source] != nil:
		case spokev1.IsPaused(n.state):
			blocked[entry.Source] = pausedMessage
		case n.writeErr != nil:
			blocked[entry.Source] = failures.Of(n.writeErr).Message
		}
	}
	for _, undo := range n.stoppedUndos {
		blocked[undo.source] = undo.message
	}
	return blocked
}

func keyOf(source spokev1.Source) kinds.Key { return kinds.Key{Kind: source.Kind, Name: source.Name} }

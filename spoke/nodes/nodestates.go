package nodes

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
)

// concurrentWrites bounds the calls that one reconcile has under way.
const concurrentWrites = 8

// writeNodeStates gives every node that runs the agent a NodeState, even an empty one:
// the agent undoes nothing because of a NodeState that is missing.
func (r *reconciler) writeNodeStates(ctx context.Context, v *view, c *compilation) error {
	restarter, err := r.restartTurn(ctx, v)
	if err != nil {
		v.err = cmp.Or(v.err, err)
		return err
	}
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for _, state := range v.leftovers {
		writes.Go(func() error {
			err := r.deleteNodeState(ctx, state)
			if n := v.node(state.Name); n != nil {
				n.writeErr = err
			}
			return err
		})
	}
	for _, n := range v.nodes {
		// A leftover of the same name must go first. Its deletion triggers another reconcile.
		if !n.runsAgent() || slices.ContainsFunc(v.leftovers, func(leftover *spokev1.NodeState) bool { return leftover.Name == n.Name }) {
			continue
		}
		spec := spokev1.NodeStateSpec{Node: n.Info, Entries: c.entriesFor(n.Name), Paces: c.pacesFor(n), MayRestartRuntime: n.Name == restarter}
		spec.StartingUp = slices.ContainsFunc(n.object.Spec.Taints, r.isStartupTaint)
		spec = c.withKeys(ctx, n, spec)
		if n.state == nil || !sameSpec(&n.state.Spec, &spec) {
			writes.Go(func() error {
				n.writeErr = r.writeNodeState(ctx, n, spec)
				return n.writeErr
			})
		}
	}
	return writes.Wait()
}

// sameSpec tries the exact comparison first, which is several times as fast.
func sameSpec(a, b *spokev1.NodeStateSpec) bool {
	return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b)
}

func (r *reconciler) writeNodeState(ctx context.Context, n *nodeView, spec spokev1.NodeStateSpec) error {
	state := cmp.Or(n.state.DeepCopy(), &spokev1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: n.Name}})
	state.Spec = *spec.DeepCopy()
	if len(state.OwnerReferences) == 0 {
		state.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: n.Name, UID: n.object.UID}}
	}
	log.FromContext(ctx).V(1).Info("Writing a NodeState", "node", n.Name, "entries", len(spec.Entries), "mayRestartRuntime", spec.MayRestartRuntime)
	var err error
	if n.state == nil {
		err = r.cluster.GetClient().Create(ctx, state)
	} else {
		err = r.cluster.GetClient().Update(ctx, state)
	}
	if ignoreStale(err) != nil {
		return fmt.Errorf("writing the NodeState %s: %w", n.Name, err)
	}
	forgetContent(n.entries(), spec.Entries)
	return nil
}

func (r *reconciler) deleteNodeState(ctx context.Context, state *spokev1.NodeState) error {
	if spokev1.IsPaused(state) {
		return nil
	}
	if err := r.cluster.GetClient().Delete(ctx, state.DeepCopy(), client.Preconditions{UID: &state.UID}); ignoreStale(err) != nil {
		return r.warn(state, fmt.Errorf("deleting the NodeState %s: %w", state.Name, err))
	}
	return nil
}

// restartTurn names the one node that may restart its runtime, if any.
func (r *reconciler) restartTurn(ctx context.Context, v *view) (string, error) {
	if !r.cluster.Settings.NodeAgent.ManageContainerdConfig {
		return "", nil
	}
	node, isNew := nextToRestart(v.nodes)
	if !isNew {
		return node, nil
	}
	// The cache may not show the last turn that was given.
	states, err := r.liveNodeStates(ctx, v)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(states, func(s spokev1.NodeState) bool { return s.Spec.MayRestartRuntime }); i >= 0 {
		return states[i].Name, nil
	}
	return node, nil
}

// liveNodeStates reads our NodeStates from the API server.
func (r *reconciler) liveNodeStates(ctx context.Context, v *view) ([]spokev1.NodeState, error) {
	var states spokev1.NodeStateList
	if err := r.cluster.GetAPIReader().List(ctx, &states); err != nil {
		return nil, fmt.Errorf("listing the NodeStates: %w", err)
	}
	return slices.DeleteFunc(states.Items, func(s spokev1.NodeState) bool { return !v.isOurs(&s) }), nil
}

// nextToRestart leaves the turn with the node that has it until that is healthy again,
// so a restart that breaks one node does not break a second.
func nextToRestart(nodes []*nodeView) (node string, isNew bool) {
	for _, n := range nodes {
		if n.state != nil && n.state.Spec.MayRestartRuntime {
			if n.state.Status.WantsRuntimeRestart || !n.isReady() || n.agentProblem() != "" {
				return n.Name, false
			}
			return "", false
		}
	}
	for _, n := range nodes {
		if n.state != nil && n.state.Status.WantsRuntimeRestart && n.agentProblem() == "" && !spokev1.IsPaused(n.state) {
			return n.Name, true
		}
	}
	return "", false
}

// ignoreStale drops the errors of a write that was based on a stale cache. The
// watch event that updates the cache triggers another reconcile.
func ignoreStale(err error) error {
	if kube.Outdated(err) {
		return nil
	}
	return err
}

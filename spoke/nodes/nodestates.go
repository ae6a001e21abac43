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

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
)

// concurrentWrites bounds the calls that one pass has under way.
const concurrentWrites = 8

// writeNodeStates gives every Linux node a NodeState, even an empty one: the
// agent undoes nothing because of a NodeState that is missing.
func (k *keeper) writeNodeStates(ctx context.Context, v *view, c *compilation) error {
	restarter, err := k.restartTurn(ctx, v)
	if err != nil {
		v.err = cmp.Or(v.err, err)
		return err
	}
	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	for _, state := range v.strays {
		writes.Go(func() error {
			err := k.deleteNodeState(ctx, state)
			if m := v.node(state.Name); m != nil {
				m.writeErr = err
			}
			return err
		})
	}
	for _, m := range v.nodes {
		// A stray of its name must go first. Its deletion brings another pass.
		if !m.isLinux() || slices.ContainsFunc(v.strays, func(stray *spokev1.NodeState) bool { return stray.Name == m.Name }) {
			continue
		}
		spec := spokev1.NodeStateSpec{Node: m.Info, Entries: c.entriesFor(m.Name), MayRestartRuntime: m.Name == restarter}
		if m.state == nil || (!spokev1.IsPaused(m.state) && !sameSpec(&m.state.Spec, &spec)) {
			writes.Go(func() error {
				m.writeErr = k.writeNodeState(ctx, m, spec)
				return m.writeErr
			})
		}
	}
	return writes.Wait()
}

// sameSpec tries the exact comparison first, which is several times as fast.
func sameSpec(a, b *spokev1.NodeStateSpec) bool {
	return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b)
}

func (k *keeper) writeNodeState(ctx context.Context, m *member, spec spokev1.NodeStateSpec) error {
	state := cmp.Or(m.state.DeepCopy(), &spokev1.NodeState{ObjectMeta: metav1.ObjectMeta{Name: m.Name}})
	state.Spec = *spec.DeepCopy()
	if len(state.OwnerReferences) == 0 {
		state.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: m.Name, UID: m.object.UID}}
	}
	var err error
	if m.state == nil {
		err = k.cluster.GetClient().Create(ctx, state)
	} else {
		err = k.cluster.GetClient().Update(ctx, state)
	}
	if ignoreStale(err) != nil {
		return fmt.Errorf("writing the NodeState %s: %w", m.Name, err)
	}
	forgetContent(m.entries(), spec.Entries)
	return nil
}

func (k *keeper) deleteNodeState(ctx context.Context, state *spokev1.NodeState) error {
	if spokev1.IsPaused(state) {
		return nil
	}
	if err := k.cluster.GetClient().Delete(ctx, state.DeepCopy(), client.Preconditions{UID: &state.UID}); ignoreStale(err) != nil {
		return k.warn(state, fmt.Errorf("deleting the NodeState %s: %w", state.Name, err))
	}
	return nil
}

// restartTurn names the one node that may restart its runtime, if any.
func (k *keeper) restartTurn(ctx context.Context, v *view) (string, error) {
	if !k.cluster.Settings.NodeAgent.ManageContainerdConfig {
		return "", nil
	}
	node, isNew := nextToRestart(v.nodes)
	if !isNew {
		return node, nil
	}
	// The cache may not show the last turn that was given.
	states, err := k.liveNodeStates(ctx, v)
	if err != nil {
		return "", err
	}
	if i := slices.IndexFunc(states, func(s spokev1.NodeState) bool { return s.Spec.MayRestartRuntime }); i >= 0 {
		return states[i].Name, nil
	}
	return node, nil
}

// liveNodeStates reads our NodeStates from the API server.
func (k *keeper) liveNodeStates(ctx context.Context, v *view) ([]spokev1.NodeState, error) {
	var states spokev1.NodeStateList
	if err := k.cluster.GetAPIReader().List(ctx, &states); err != nil {
		return nil, fmt.Errorf("listing the NodeStates: %w", err)
	}
	return slices.DeleteFunc(states.Items, func(s spokev1.NodeState) bool { return !v.isOurs(&s) }), nil
}

// nextToRestart leaves the turn with its holder until that is well again, so a
// restart that breaks one node breaks no second.
func nextToRestart(nodes []*member) (node string, isNew bool) {
	for _, m := range nodes {
		if m.state != nil && m.state.Spec.MayRestartRuntime {
			if m.state.Status.WantsRuntimeRestart || !m.isReady() || m.outage() != "" {
				return m.Name, false
			}
			return "", false
		}
	}
	for _, m := range nodes {
		if m.state != nil && m.state.Status.WantsRuntimeRestart && m.outage() == "" && !spokev1.IsPaused(m.state) {
			return m.Name, true
		}
	}
	return "", false
}

// ignoreStale drops the errors of a write that was based on a stale cache. The
// event that the cache still owes brings another pass.
func ignoreStale(err error) error {
	if kube.Outdated(err) {
		return nil
	}
	return err
}

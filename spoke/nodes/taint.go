package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// hubBound is how long a new cluster's nodes wait to hear from its hub.
const hubBound = 10 * time.Minute

// liftTaints removes the start-up taint from each node that is configured. Until
// the cluster is informed, none can be known to be, and it returns when to ask
// again.
func (k *keeper) liftTaints(ctx context.Context, v *view, c *compilation, informed bool) (time.Duration, error) {
	key := k.cluster.Settings.NodeAgent.StartupTaint
	isStartup := func(taint corev1.Taint) bool { return key != "" && taint.Key == key }
	var errs []error
	for _, m := range v.nodes {
		if !slices.ContainsFunc(m.object.Spec.Taints, isStartup) || !isConfigured(m, c) {
			continue
		}
		if !informed {
			return time.Second, nil
		}
		node := m.object.DeepCopy()
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isStartup)
		// A conflict is retried: its cause may be a field that the cache drops.
		err := k.cluster.GetClient().Patch(ctx, node, client.MergeFromWithOptions(m.object, client.MergeFromWithOptimisticLock{}))
		if client.IgnoreNotFound(err) != nil {
			m.taintErr = k.warn(m.object, fmt.Errorf("removing the start-up taint of %s: %w", m.Name, err))
			errs = append(errs, m.taintErr)
		}
	}
	return 0, errors.Join(errs...)
}

// isConfigured reports whether a node has everything that it can have. Losing
// a conflict does not hold a node back, since the winner is in effect. Nor does a
// config that has no room, or it would keep every new node from running pods.
func isConfigured(m *member, c *compilation) bool {
	if m.Info.Runtime == unknownRuntime {
		return false // The kubelet has yet to say.
	}
	for _, cfg := range c.configs {
		share := cfg.Shares[m.Name]
		if share.Entry == nil {
			if share.Keep && (share.Fault == nil || share.Fault.Reason != reasonNodeStateFull) {
				return false
			}
			continue
		}
		answer := m.answer(cfg.source)
		if answer.Hash != share.Entry.Hash || (answer.State != spokev1.StateReady && answer.State != spokev1.StateUnsupported) {
			return false
		}
	}
	return true
}

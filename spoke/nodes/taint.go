package nodes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

// hubTimeout is how long a new cluster's nodes wait to hear from its hub.
const hubTimeout = 10 * time.Minute

// checkHubSynced reports whether the cluster has all of its hub's configs, or has
// waited long enough for them.
func (r *reconciler) checkHubSynced(ctx context.Context) bool {
	return r.clock.Since(r.started) > hubTimeout || !slices.ContainsFunc(r.capabilities, func(capability Capability) bool {
		return !r.delivery.HasSynced(ctx, kinds.Named(capability.Kind()))
	})
}

// isStartupTaint also knows the key for Cluster Autoscaler, so that node groups can move to
// that one at a time.
func (r *reconciler) isStartupTaint(taint corev1.Taint) bool {
	key := r.cluster.Settings.NodeAgent.StartupTaint
	return key != "" && (taint.Key == key || taint.Key == names.StartupTaint)
}

// removeStartupTaints removes the taint from each node that is configured. That cannot
// be known before the hub's configs have come, so it then returns when to try again.
func (r *reconciler) removeStartupTaints(ctx context.Context, v *view, c *compilation) (time.Duration, error) {
	var errs []error
	for _, n := range v.nodes {
		if !slices.ContainsFunc(n.object.Spec.Taints, r.isStartupTaint) || !isConfigured(n, c) {
			continue
		}
		if !r.hubSynced {
			log.FromContext(ctx).V(1).Info("Keeping the start-up taint until the hub has answered", "node", n.Name)
			return time.Second, nil
		}
		node := n.object.DeepCopy()
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, r.isStartupTaint)
		// A conflict is retried: its cause may be a field that the cache drops.
		err := r.cluster.GetClient().Patch(ctx, node, client.MergeFromWithOptions(n.object, client.MergeFromWithOptimisticLock{}))
		if client.IgnoreNotFound(err) != nil {
			n.taintErr = r.warn(n.object, fmt.Errorf("removing the start-up taint of %s: %w", n.Name, err))
			errs = append(errs, n.taintErr)
		}
	}
	return 0, errors.Join(errs...)
}

// isConfigured reports whether a node has everything that it can have. Losing
// a conflict does not hold a node back, since the winner is in effect. Nor does a
// config that has no room, or it would keep every new node from running pods, nor a
// mirror that pulls can do without.
func isConfigured(n *nodeView, c *compilation) bool {
	if n.Info.Runtime == unknownRuntime {
		return false // The kubelet has not reported its runtime yet.
	}
	for _, cfg := range c.configs {
		share := cfg.Shares[n.Name]
		if share.Entry == nil {
			if share.Keep && (share.Fault == nil || share.Fault.Reason != reasons.NodeStateFull) {
				return false
			}
			continue
		}
		reported := n.reported(cfg.source)
		usable := reported.State == spokev1.StateReady || reported.State == spokev1.StateUnsupported || reported.Reason == reasons.FallingBack
		if reported.Hash != share.Entry.Hash || !usable {
			return false
		}
	}
	return true
}

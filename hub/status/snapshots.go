package status

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kube"
)

// The chart's admission policy limits these writes to the hub's own types of Secret.
// +kubebuilder:rbac:groups="",namespace=hubward-system,resources=secrets,verbs=create

// snapshot returns the policy with the content of its Secrets and ConfigMaps fixed in its
// revisions. It returns kube.ErrStale until the catalog has every snapshot that they name.
func (r *policyReconciler) snapshot(ctx context.Context, policy *placement.Policy, surveyed survey) (*placement.Policy, error) {
	if surveyed.tally != nil {
		return policy, nil // A survey has a tally only if the snapshots were current.
	}
	if next, missing := r.catalog.Snapshot(policy, surveyed.references); next == policy && len(missing) == 0 {
		return policy, nil
	}
	// Content that is older than what the previous leader saw would look like a revert.
	if err := r.waitForAll(ctx, r.leaderSince); err != nil {
		return nil, fmt.Errorf("%w: %w", kube.ErrStale, err)
	}
	next, missing := r.catalog.Snapshot(policy, surveyed.references)
	for _, secret := range missing {
		if err := r.client.Create(ctx, secret); client.IgnoreAlreadyExists(err) != nil {
			return nil, fmt.Errorf("keeping a Secret or ConfigMap of the policy for %s in the Secret %s: %w", policy.Key, secret.Name, err)
		}
	}
	if len(missing) > 0 {
		r.queue.AddAfter(policy.Key, snapshotDelay)
		return nil, fmt.Errorf("%w: it lacks the new snapshots", kube.ErrStale)
	}
	return next, nil
}

// snapshotDelay is how long a new Secret usually takes to reach the catalog.
const snapshotDelay = 50 * time.Millisecond

// announceContent records an event if new content has given a policy another head.
func (r *policyReconciler) announceContent(before, after *placement.Policy) {
	if was, is := before.Plan.Head, after.Plan.Head; was != is {
		changed := after.Snapshots[is].ChangedSince(after.Snapshots[was])
		r.record(after.Object, event{corev1.EventTypeNormal, reasons.SharedContentChanged, "revision " + is + " has new content of " + strings.Join(changed, ", ")})
	}
}

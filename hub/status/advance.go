package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
)

// errBehind means that the catalog has yet to show something that a step needs.
var errBehind = errors.New("the catalog is behind")

// advance steps the policy's rollout, and saves its revisions. They come before
// the status, so that no failure is acted on and then forgotten. It returns the
// policy as the next status has it, and when to come back.
func (r *policyReconciler) advance(ctx context.Context, policy *placement.Policy, clusters []health.Cluster, braked bool, state *tracked) (*placement.Policy, time.Duration, error) {
	if policy.Plan == nil {
		return policy, 0, nil
	}
	if err := r.checkRevisions(ctx, policy, state); err != nil {
		return policy, 0, err
	}
	if err := r.awaitRestore(ctx, policy, state); err != nil {
		return policy, 0, err
	}
	// With a typo in its placement, a revision could pass every stage on a few
	// clusters, and reach the others at once when that is mended.
	world := rollout.Inputs{Frozen: braked || policy.Object.GetPolicySpec().Suspend || policy.Fault() != nil, Now: time.Now(), LeaderSince: r.since}
	for _, c := range clusters {
		// A contract that cannot be used says nothing about a revision.
		if c.Fault == nil {
			world.Clusters = append(world.Clusters, c.ForRollout(policy))
		}
	}
	plan, wake := policy.Plan.Step(world)
	if plan.Cursor.Phase.RollsBack() {
		plan = plan.WithRollback(health.RollbackOf(policy.WithPlan(plan), clusters).Phase())
	}
	var failure error
	if !slices.Equal(plan.History, policy.Plan.History) {
		failure = r.save(ctx, policy, plan.History, state)
	}
	if err := r.noteSaving(ctx, policy, failure); err != nil {
		return policy, 0, err
	}
	return policy.WithPlan(plan), wake, nil
}

// save stores a history only if it follows from the newest version of the policy.
// An older spec would take the lead in it, and the present one, even if it has
// failed, would then start afresh.
func (r *policyReconciler) save(ctx context.Context, policy *placement.Policy, history rollout.History, state *tracked) error {
	version, err := r.liveVersion(ctx, policy.Key)
	if err != nil {
		return err
	}
	if version != policy.Object.GetResourceVersion() {
		return errBehind
	}
	state.checked, state.saved = "", policy.Object.GetUID()
	err = revision.Save(ctx, r.client, r.namespace, policy.Key, policy.Revisions, history, policy.Head().Content())
	if kube.Outdated(err) {
		return errBehind
	}
	return err
}

// purge deletes the revisions of a deleted policy, unless it has been made again.
func (r *policyReconciler) purge(ctx context.Context, key kinds.Key) error {
	stored, err := revision.List(ctx, r.api, r.namespace, key)
	if err != nil || len(stored) == 0 {
		return err
	}
	if version, err := r.liveVersion(ctx, key); err != nil || version != "" {
		return err
	}
	return revision.Delete(ctx, r.client, stored...)
}

// liveVersion asks the API server for a policy's resourceVersion, which is "" if
// there is none.
func (r *policyReconciler) liveVersion(ctx context.Context, key kinds.Key) (string, error) {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(hubv1.GroupVersion.WithKind(kinds.Named(key.Kind).PolicyName))
	if err := r.api.Get(ctx, key.NamespacedName(), live); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading the policy for %s: %w", key, err)
	}
	return live.ResourceVersion, nil
}

// checkRevisions proves the catalog's revisions current, when a policy is first
// seen and after each change to them. They have a watch of their own, and a step
// from older ones would start a failed revision again.
func (r *policyReconciler) checkRevisions(ctx context.Context, policy *placement.Policy, state *tracked) error {
	if state.checked == policy.Object.GetUID() {
		return nil
	}
	stored, err := revision.List(ctx, r.api, r.namespace, policy.Key)
	if err != nil {
		return err
	}
	if !slices.Equal(revision.HistoryOf(stored), policy.Plan.History) {
		return errBehind
	}
	state.checked = policy.Object.GetUID()
	return nil
}

// census counts the clusters that hold a policy, and those that would lose it.
func (r *policyReconciler) census(policy *placement.Policy, selected int) rollout.Impact {
	c, id := rollout.Impact{Selected: selected}, policy.Key.ID()
	for _, spoke := range r.catalog.Spokes() {
		stays := policy.Selects(spoke)
		switch report, reported := r.reports.of(spoke.Name); {
		case report.entries[id].PackedHolding != nil:
			if c.Delivered++; !stays {
				c.Losing++
			}
		case !reported && !stays && spoke.Annotations[hubv1.KeyAnnotation] != "" && !spoke.Spec.Revoked:
			c.Unreported++
		}
	}
	return c
}

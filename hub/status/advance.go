package status

import (
	"context"
	"errors"
	"slices"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/revision"
	"github.com/hubward/hubward/hub/rollout"
	"github.com/hubward/hubward/internal/informer"
)

// errBehind means that the catalog has yet to show a change to the revisions.
var errBehind = errors.New("the catalog is behind")

// advance steps the policy's rollout, and saves its revisions. They come before
// the status, so that no failure is acted on and then forgotten. It returns the
// policy as the next status has it, and when to come back.
func (r *policyReconciler) advance(ctx context.Context, policy *placement.Policy, clusters []cluster, braked bool, state *tracked) (*placement.Policy, time.Duration, error) {
	if policy.Plan == nil {
		return policy, 0, nil
	}
	if err := r.checkRevisions(ctx, policy, state); err != nil {
		return policy, 0, err
	}
	// With a typo in its placement, a revision could pass every stage on a few
	// clusters, and reach the others at once when that is mended.
	world := rollout.World{Frozen: braked || policy.Object.GetPolicySpec().Suspend || policy.Fault() != nil, Now: time.Now(), LeaderSince: r.since}
	for _, c := range clusters {
		// A contract that cannot be used says nothing about a revision.
		if c.Fault == nil {
			world.Clusters = append(world.Clusters, c.forRollout(policy))
		}
	}
	plan, wake := policy.Plan.Step(world)
	if !slices.Equal(plan.History, policy.Plan.History) {
		state.checked = ""
		err := revision.Save(ctx, r.client, r.namespace, policy.Key, policy.Revisions, plan.History, policy.Head().Content())
		if informer.Outdated(err) {
			err = errBehind
		}
		if err != nil {
			return policy, 0, err
		}
	}
	return policy.Following(plan), wake, nil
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
func (r *policyReconciler) census(policy *placement.Policy, selected int) rollout.Census {
	c, id := rollout.Census{Selected: selected}, policy.Key.ID()
	for _, spoke := range r.catalog.Spokes() {
		stays := policy.Selects(spoke)
		switch report, reported := r.reports.of(spoke.Name); {
		case report.entries[id].PackedHolding != nil:
			if c.Holding++; !stays {
				c.Losing++
			}
		case !reported && !stays && spoke.Annotations[hubv1.KeyAnnotation] != "" && !spoke.Spec.Revoked:
			c.Unheard++
		}
	}
	return c
}

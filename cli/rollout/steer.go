package rollout

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/text"
)

// answerTimeout is how long a command waits for the hub to act on its request.
const answerTimeout = 30 * time.Second

func newApprove(kube *genericclioptions.ConfigFlags) *cobra.Command {
	return policyCommand(kube, "approve", "Let the stage begin that waits for an approval", func(ctx context.Context, s *subject) error {
		was, err := s.cursor()
		if err != nil {
			return err
		}
		if was.Phase != hubv1.RolloutAwaitingApproval {
			return fmt.Errorf("no stage of %s waits for an approval; its rollout is %s", s, was.Phase)
		}
		return s.request(ctx, hubv1.ApproveAnnotation, rollout.Approval(was.ID, was.Stage),
			fmt.Sprintf("approved stage %s of revision %s", was.Stage, was.Revision),
			func(is *hubv1.PolicyStatus) bool {
				return s.policy.GetPolicySpec().Suspend || is.Rollout.Phase != was.Phase || is.Rollout.Stage != was.Stage || is.Rollout.ID != was.ID
			})
	})
}

func newRetry(kube *genericclioptions.ConfigFlags) *cobra.Command {
	return policyCommand(kube, "retry", "Start a revision afresh that has failed or was undone", func(ctx context.Context, s *subject) error {
		was, err := s.cursor()
		if err != nil {
			return err
		}
		if !was.Phase.HasFailed() {
			return fmt.Errorf("%s has not failed; its rollout is %s", s, was.Phase)
		}
		return s.request(ctx, hubv1.RetryAnnotation, was.ID, "starts revision "+was.Revision+" afresh",
			func(is *hubv1.PolicyStatus) bool { return is.Rollout.ID != was.ID })
	})
}

func newConfirm(kube *genericclioptions.ConfigFlags) *cobra.Command {
	return policyCommand(kube, "confirm", "Let a withdrawal pass that the brake holds", func(ctx context.Context, s *subject) error {
		held := s.policy.GetPolicyStatus().HeldWithdrawal
		if held == nil || !s.observed() {
			return fmt.Errorf("the brake holds no withdrawal of this generation of %s", s)
		}
		return s.request(ctx, hubv1.ConfirmWithdrawalAnnotation, strconv.FormatInt(s.policy.GetGeneration(), 10),
			"may now be withdrawn from "+text.Count(held.Clusters, "cluster"), func(is *hubv1.PolicyStatus) bool { return is.HeldWithdrawal == nil })
	})
}

// cursor returns the rollout of this generation.
func (s *subject) cursor() (*hubv1.RolloutStatus, error) {
	if cursor := s.policy.GetPolicyStatus().Rollout; cursor != nil && s.observed() {
		return cursor, nil
	}
	return nil, fmt.Errorf("the hub has recorded no rollout for this generation of %s yet; try again in a moment", s)
}

// request calls annotate, and then prints what was done.
func (s *subject) request(ctx context.Context, key, value, done string, acted func(*hubv1.PolicyStatus) bool) error {
	if err := s.annotate(ctx, key, value, acted); err != nil {
		return err
	}
	if s.policy.GetPolicySpec().Suspend {
		done += " (clusters follow once it is resumed)"
	}
	_, err := fmt.Fprintln(s.out, s, done)
	return err
}

// annotate annotates the policy, and waits until the hub has acted on that, so
// that the next command sees the result.
func (s *subject) annotate(ctx context.Context, key, value string, acted func(*hubv1.PolicyStatus) bool) error {
	before := s.policy.DeepCopyObject().(client.Object)
	before.SetUID("") // That puts the UID in the patch, so it fails on a new policy of the same name.
	s.policy.SetAnnotations(labels.Merge(s.policy.GetAnnotations(), labels.Set{key: value}))
	if err := s.hub.Patch(ctx, s.policy, client.MergeFrom(before)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	err := s.follow(ctx, func() bool {
		return !s.running.Stopped() && s.policy.GetPolicyStatus().Rollout != nil && acted(s.policy.GetPolicyStatus())
	})
	if s.running.Stopped() {
		err = errHubNotRunning
	}
	if err != nil {
		return fmt.Errorf("%s has the annotation %s=%s, but the hub has not acted on it yet: %w", s, key, value, err)
	}
	return nil
}

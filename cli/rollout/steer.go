package rollout

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/revision"
)

// answerTimeout is how long a command waits for the hub to act on its request.
const answerTimeout = 30 * time.Second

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
	return s.report(done)
}

func (s *subject) report(done string) error {
	if s.policy.GetPolicySpec().Suspend {
		done += " (clusters follow once it is resumed)"
	}
	_, err := fmt.Fprintln(s.out, s, done)
	return err
}

// annotate annotates the policy, and waits until the hub has acted on that, so
// that the next command sees the result.
func (s *subject) annotate(ctx context.Context, key, value string, acted func(*hubv1.PolicyStatus) bool) error {
	if err := s.patch(ctx, key, value); err != nil {
		return err
	}
	if err := s.await(ctx, acted); err != nil {
		return fmt.Errorf("%s has the annotation %s=%s, but the hub has not acted on it yet: %w", s, key, value, err)
	}
	return nil
}

// patch sets an annotation, and signs it with the user's name for the history.
func (s *subject) patch(ctx context.Context, key, value string) error {
	user, err := s.user(ctx)
	if err != nil {
		return err
	}
	before := s.policy.DeepCopyObject().(client.Object)
	before.SetUID("") // That puts the UID in the patch, so it fails on a new policy of the same name.
	s.policy.SetAnnotations(labels.Merge(s.policy.GetAnnotations(), labels.Set{key: value, hubv1.RequestedByAnnotation: revision.RequestedBy(key, value, user)}))
	return s.hub.Patch(ctx, s.policy, client.MergeFrom(before))
}

// user returns the name under which the hub's API server knows the user.
func (s *subject) user(ctx context.Context) (string, error) {
	review := &authenticationv1.SelfSubjectReview{}
	if err := s.hub.Create(ctx, review); err != nil {
		return "", fmt.Errorf("asking the hub for your name: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}

// await returns once the policy's status shows that the hub has acted.
func (s *subject) await(ctx context.Context, acted func(*hubv1.PolicyStatus) bool) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	err := s.follow(ctx, func() bool {
		return !s.running.Stopped() && s.policy.GetPolicyStatus().Rollout != nil && acted(s.policy.GetPolicyStatus())
	})
	if s.running.Stopped() {
		return errHubNotRunning
	}
	return err
}

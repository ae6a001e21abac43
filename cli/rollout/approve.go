package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/yamltext"
)

func newApprove(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		cmd             *cobra.Command
		wanted, atStage string
		yes             bool
	)
	cmd = policyCommand(kube, "approve", "Let the stage begin that waits for an approval", func(ctx context.Context, s *subject) error {
		was, err := s.awaitedStage(wanted, atStage)
		if err != nil {
			return err
		}
		if err := s.showStage(ctx, was); err != nil {
			return err
		}
		if !yes && command.HasTerminal(cmd) && !command.Ask(cmd, "Approve?") {
			return errors.New("nothing was approved")
		}
		if err := s.approve(ctx, was); err != nil {
			return err
		}
		if err := s.await(ctx, func(is *hubv1.PolicyStatus) bool {
			return s.policy.GetPolicySpec().Suspend || is.Rollout.Phase != was.Phase || is.Rollout.Stage != was.Stage || is.Rollout.ID != was.ID
		}); err != nil {
			return fmt.Errorf("the approval of %s is stored, but the hub has not acted on it yet: %w", s, err)
		}
		if is := s.policy.GetPolicyStatus().Rollout; is.ID != was.ID {
			return fmt.Errorf("%s has changed meanwhile; your approval was for revision %s, and does not count for %s", s, was.Revision, is.Revision)
		}
		return s.report(fmt.Sprintf("approved stage %s of revision %s", was.Stage, was.Revision))
	})
	cmd.Long = cmd.Short + `.

It shows the revision, the stage and the difference from the stable revision, and asks if it has a terminal.
It then creates an Approval for exactly that. In a script, name what you mean with --revision.`
	cmd.Example += " --revision 5f2c9a1e --stage quarter"
	cmd.Flags().StringVar(&wanted, "revision", "", "Approve only if this revision waits, by name or number.")
	cmd.Flags().StringVar(&atStage, "stage", "", "Approve only if it waits at this stage.")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask.")
	return cmd
}

// awaitedStage returns the cursor, if that waits for the approval which the flags name.
func (s *subject) awaitedStage(wanted, stage string) (*hubv1.RolloutStatus, error) {
	cursor, err := s.cursor()
	switch {
	case err != nil:
		return nil, err
	case wanted != "" && wanted != cursor.Revision && wanted != cursor.ID && cursor.Revision+"-"+wanted != cursor.ID:
		return nil, fmt.Errorf("%s is rolling out revision %s, and not %s; nothing was approved", s, cursor.Revision, wanted)
	case cursor.Phase != hubv1.RolloutAwaitingApproval:
		return nil, fmt.Errorf("no stage of %s waits for an approval; its rollout is %s", s, cursor.Phase)
	case stage != "" && stage != cursor.Stage:
		return nil, fmt.Errorf("%s waits at stage %s, and not %s; nothing was approved", s, cursor.Stage, stage)
	}
	return cursor.DeepCopy(), nil
}

// showStage prints what an approval lets out.
func (s *subject) showStage(ctx context.Context, cursor *hubv1.RolloutStatus) error {
	fmt.Fprintf(s.out, "%s: revision %s waits to begin stage %s; %s\n", s, cursor.Revision, cursor.Stage, output.Line(health.Summarize(s.policy.GetPolicyStatus())))
	revisions, err := fleet.Revisions(ctx, s.hub, s.policy)
	if err != nil && !apierrors.IsForbidden(err) {
		return err
	}
	// The spec is the revision that waits, so it can be shown without the history.
	content, _, err := render.ContentOf(s.kind, s.policy)
	if err != nil {
		return err
	}
	after, err := yamltext.Marshal(content)
	if err != nil {
		return err
	}
	var before []byte
	head, _ := s.find(revisions, cursor.Revision)
	stable, unknown := s.find(revisions, cursor.StableRevision)
	switch {
	case cursor.StableRevision == "":
		fmt.Fprintln(s.out, "There is no stable revision, so all of it is new:")
	case unknown != nil:
		fmt.Fprintf(s.out, "The stable revision %s cannot be read from the ControllerRevisions in %s, so here is all of the new one:\n", cursor.StableRevision, s.hub.Namespace)
	default:
		fmt.Fprintf(s.out, "Compared with the stable revision %s:\n", stable.Name)
		if before, err = yamltext.Marshal(stable.Content); err != nil {
			return err
		}
	}
	fmt.Fprint(s.out, output.StyleOf(s.out, "").PaintDiff("  ", output.Diff(before, after)))
	for _, ref := range head.Snapshots.ChangedSince(stable.Snapshots) {
		fmt.Fprintf(s.out, "  %s has new content\n", output.Line(ref))
	}
	return nil
}

// approve creates an Approval. Where the rollout has no approvers, the right to annotate the
// policy is enough too.
func (s *subject) approve(ctx context.Context, cursor *hubv1.RolloutStatus) error {
	user, err := s.user(ctx)
	if err != nil {
		return err
	}
	err = s.hub.Create(ctx, &hubv1.Approval{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:    cmp.Or(s.policy.GetNamespace(), s.hub.Namespace),
			GenerateName: names.Label(s.policy.GetName()) + "-" + cursor.ID + "-" + cursor.Stage + "-",
		},
		Spec: hubv1.ApprovalSpec{Policy: hubv1.PolicyReference{Kind: s.kind.PolicyName, Name: s.policy.GetName()}, Rollout: cursor.ID, Stage: cursor.Stage, User: user},
	})
	if err != nil && s.policy.GetPolicySpec().Rollout.Approvers == nil && s.patch(ctx, hubv1.ApproveAnnotation, rollout.Approval(cursor.ID, cursor.Stage)) == nil {
		return nil
	}
	return err
}

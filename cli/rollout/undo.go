package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	watchtools "k8s.io/client-go/tools/watch"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/revision"
)

func newUndo(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		wanted  string
		timeout time.Duration
	)
	cmd := policyCommand(kube, "undo", "Return the fleet to the last good revision, without editing the spec", func(ctx context.Context, s *subject) error {
		was, err := s.cursor()
		if err != nil {
			return err
		}
		revisions, err := s.revisions(ctx)
		if err != nil {
			return err
		}
		value := was.ID
		if wanted != "" {
			found, err := s.find(revisions, wanted)
			if err != nil {
				return err
			}
			wanted, value = found.Name, value+"/"+found.Name
		}
		target, err := revision.HistoryOf(revisions).UndoTarget(wanted, s.policy.GetPolicySpec().Rollout != nil)
		if err != nil {
			return fmt.Errorf("cannot undo %s: %w; edit or delete the policy instead", s, err)
		}
		id := was.ID
		if err := s.annotate(ctx, hubv1.UndoAnnotation, value, func(is *hubv1.PolicyStatus) bool {
			return is.Rollout.ID != id || (is.Rollout.Phase.RollsBack() && is.Rollout.StableRevision == target)
		}); err != nil {
			return err
		}
		return s.awaitRollback(ctx, id, timeout)
	})
	cmd.Long = cmd.Short + `.

It waits until the clusters have returned. The exit code is 0 once they have, 2 if the rollback
is blocked, 3 if it is still under way, and 1 for any other error. The rollback goes on without the command.`
	cmd.Flags().StringVar(&wanted, "to-revision", "", "An earlier good revision to return to, by name or number.")
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "How long to wait for the clusters. Zero means for as long as it takes.")
	return cmd
}

// awaitRollback follows the rollback of one rollout until it has ended or is blocked.
func (s *subject) awaitRollback(ctx context.Context, id string, timeout time.Duration) error {
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, max(timeout, 0))
	defer cancel()
	var (
		cursor *hubv1.RolloutStatus
		shown  string
	)
	err := s.follow(ctx, func() bool {
		cursor = cmp.Or(s.policy.GetPolicyStatus().Rollout, &hubv1.RolloutStatus{})
		underWay := cursor.ID == id && cursor.Phase == hubv1.RolloutRollingBack
		if line := s.phaseMessage(); underWay && line != shown {
			shown = line
			fmt.Fprintf(s.notes, "%s: %s\n", cursor.Phase, line)
		}
		return !underWay
	})
	switch {
	case s.running.Stopped():
		return fmt.Errorf("the rollback of %s stands still: %w", s, errHubNotRunning)
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return command.WithExitCode(fmt.Errorf("the rollback of %s is still under way after %s; run this again to wait longer", s, timeout), exitUnfinished)
	case err != nil:
		return err
	case cursor.ID != id:
		return fmt.Errorf("%s was edited or retried before its rollback had ended; see hubward rollout status", s)
	case cursor.Phase != hubv1.RolloutRolledBack:
		return command.WithExitCode(fmt.Errorf("%s is %s: %s\nThe rollback goes on by itself once that is mended", s, cursor.Phase, s.phaseMessage()), exitStalled)
	case cursor.StableRevision == "":
		_, err = fmt.Fprintln(s.out, s, "rolled back: its first revision is withdrawn")
	default:
		_, err = fmt.Fprintf(s.out, "%s rolled back to revision %s; its spec still has %s\n", s, cursor.StableRevision, cursor.Revision)
	}
	return err
}

// phaseMessage returns what the Ready condition says of the rollout's phase. While the
// brake holds a withdrawal, that condition is about the brake instead.
func (s *subject) phaseMessage() string {
	status := s.policy.GetPolicyStatus()
	if ready := fleet.Condition(status.Conditions, fluxmeta.ReadyCondition, s.policy.GetGeneration()); status.Rollout != nil && ready.Reason == string(status.Rollout.Phase) {
		return output.Line(ready.Message)
	}
	return "see the policy's problems in hubward status"
}

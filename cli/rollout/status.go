package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	fluxmeta "github.com/fluxcd/pkg/apis/meta"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	watchtools "k8s.io/client-go/tools/watch"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/liveness"
	"github.com/hubward/hubward/cli/output"
)

// The exit codes of `hubward rollout status` and `undo`, besides 0 and 1.
const (
	exitStalled    = 2
	exitUnfinished = 3
)

func newStatus(kube *genericclioptions.ConfigFlags) *cobra.Command {
	var (
		watch   bool
		timeout time.Duration
		format  output.Format
		cmd     *cobra.Command
	)
	cmd = policyCommand(kube, "status", "Show a rollout's progress until it ends", func(ctx context.Context, s *subject) error {
		ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, max(timeout, 0))
		defer cancel()
		var (
			shown     string
			code      int
			unprinted error
		)
		err := s.follow(ctx, func() bool {
			var line string
			if line, code = s.progress(); line != shown {
				shown = line
				unprinted = s.printProgress(format, line, code)
			}
			return code != exitUnfinished || !watch || unprinted != nil
		})
		switch err = cmp.Or(err, unprinted); {
		case s.running.Stopped():
			return errHubNotRunning
		case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
			return s.timedOut(cmd, timeout)
		case err != nil, code == 0:
			return err
		case code == exitStalled:
			return command.WithExitCode(fmt.Errorf("%s has stopped, and needs attention", s), code)
		default:
			return command.ExitQuietly(cmd, fmt.Errorf("%s has not rolled out yet", s), code)
		}
	})
	cmd.Long = cmd.Short + `.

The exit code is 0 once the policy has rolled out, 2 if it has failed or stalled,
3 if it is still under way, and 1 if the hub is not running, or for any other error.`
	cmd.Flags().BoolVarP(&watch, "watch", "w", true, "Wait for the end. If false, print the state once.")
	cmd.Flags().DurationVar(&timeout, "timeout", 0, "How long to wait. Zero means for as long as it takes.")
	format.AddFlag(cmd)
	return cmd
}

// plannedWaits are the phases in which a rollout stands still because its policy asks for that.
var plannedWaits = map[hubv1.RolloutPhase]string{
	hubv1.RolloutAwaitingApproval: "an approval",
	hubv1.RolloutAwaitingWindow:   "a maintenance window",
}

func (s *subject) timedOut(cmd *cobra.Command, timeout time.Duration) error {
	late := fmt.Errorf("%s has not rolled out within %s", s, timeout)
	if cursor := s.policy.GetPolicyStatus().Rollout; cursor != nil && s.observed() && plannedWaits[cursor.Phase] != "" {
		fmt.Fprintf(s.notes, "%s, because it waits for %s.\n", late, plannedWaits[cursor.Phase])
		return command.ExitQuietly(cmd, late, exitUnfinished)
	}
	return command.WithExitCode(late, exitUnfinished)
}

// rolloutProgress is one line of `hubward rollout status`, for machines.
type rolloutProgress struct {
	Hub      liveness.Status      `json:"hub"`
	Policy   string               `json:"policy"`
	Done     bool                 `json:"done"`
	Stalled  bool                 `json:"stalled"`
	Message  string               `json:"message"`
	Clusters *hubv1.ClusterCount  `json:"clusters,omitempty"`
	Rollout  *hubv1.RolloutStatus `json:"rollout,omitempty"`
}

func (s *subject) printProgress(format output.Format, line string, code int) error {
	if !format.ForMachines() {
		_, err := fmt.Fprintln(s.out, line)
		return err
	}
	if format == output.YAML {
		fmt.Fprintln(s.out, "---")
	}
	status := s.policy.GetPolicyStatus()
	return output.Encode(s.out, format, rolloutProgress{s.running, s.String(), code == 0, code == exitStalled, line, status.Clusters, status.Rollout})
}

// progress returns a line about the policy, and the exit code that goes with it.
func (s *subject) progress() (line string, code int) {
	if s.running.Stopped() {
		return reasons.HubNotRunning + ": the state of the rollout is not known", exitUnfinished
	}
	status := s.policy.GetPolicyStatus()
	cursor, ready := status.Rollout, fleet.Condition(status.Conditions, fluxmeta.ReadyCondition, s.policy.GetGeneration())
	retried := cursor != nil && cursor.Phase.HasFailed() && s.policy.GetAnnotations()[hubv1.RetryAnnotation] == cursor.ID
	if !s.observed() || retried {
		return "Waiting for the hub to see the change", exitUnfinished
	}
	message := output.Line(ready.Message)
	switch {
	case meta.IsStatusConditionTrue(status.Conditions, fluxmeta.StalledCondition):
		return ready.Reason + ": " + message, exitStalled
	// Clusters that are offline or paused get it when they can.
	case ready.Status == metav1.ConditionTrue, cursor != nil && cursor.Phase == hubv1.RolloutComplete && status.Clusters.Progressing == 0 && status.Clusters.Ready > 0:
		return fmt.Sprintf("%s rolled out revision %s: %s", s, status.Revision, message), 0
	default:
		return ready.Reason + ": " + message, exitUnfinished
	}
}

package rollout

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/internal/kinds"
)

func TestATimeoutIsNoErrorDuringAPlannedWait(t *testing.T) {
	for phase, want := range map[hubv1.RolloutPhase]string{
		hubv1.RolloutAwaitingApproval: "tuningpolicy/swap has not rolled out within 1m0s, because it waits for an approval.\n",
		hubv1.RolloutAwaitingAnswer:   "Error: tuningpolicy/swap has not rolled out within 1m0s\n",
	} {
		var notes strings.Builder
		g, policy := NewWithT(t), &hubv1.TuningPolicy{}
		policy.Name, policy.Status.Rollout = "swap", &hubv1.RolloutStatus{Phase: phase}
		s := &subject{notes: &notes, kind: kinds.OfPolicy(policy), policy: policy}
		cmd := &cobra.Command{SilenceUsage: true, RunE: func(cmd *cobra.Command, _ []string) error { return s.timedOut(cmd, time.Minute) }}
		cmd.SetArgs([]string{})
		cmd.SetErr(&notes)
		g.Expect(command.ExitCode(cmd.Execute())).To(Equal(exitUnfinished))
		g.Expect(notes.String()).To(Equal(want))
	}
}

package cli

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/cli/command"
)

func TestNotesSpellCommandsAndDropControls(t *testing.T) {
	const note = "hubward status, or `hubward rollout undo`; not kubectl hubward status, kubectl get hubward now, or my-hubward status\x1b[2J\n"
	for program, want := range map[string]string{
		"/bin/hubward":             strings.Replace(note, "\x1b", " ", 1),
		"/bin/kubectl-hubward.exe": "kubectl hubward status, or `kubectl hubward rollout undo`; not kubectl hubward status, kubectl get hubward now, or my-hubward status [2J\n",
	} {
		var out strings.Builder
		fmt.Fprint(command.Stderr(New(program), &out), note)
		NewWithT(t).Expect(out.String()).To(Equal(want))
	}
}

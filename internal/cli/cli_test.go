package cli

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAMistypedSubcommandFails(t *testing.T) {
	g := NewWithT(t)
	run := func(line string) (string, error) {
		var out strings.Builder
		root := New(strings.Fields(line)...)
		root.SetOut(&out)
		root.SetErr(&out)
		err := root.Execute()
		return out.String(), err
	}
	for line, want := range map[string]string{
		"hubward rollout aprove registrypolicy/mirrors": `unknown command "aprove" for "hubward rollout"; use one of approve, confirm, history, retry, status, undo`,
		"kubectl-hubward token creat edge-1":            `unknown command "creat" for "kubectl hubward token"; use one of create`,
	} {
		_, err := run(line)
		g.Expect(err).To(MatchError(want))
	}
	g.Expect(run("hubward rollout")).To(ContainSubstring("Available Commands:"))
}

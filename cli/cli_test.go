package cli

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func execute(line string) (string, error) {
	var out strings.Builder
	root := New(strings.Fields(line)...)
	root.SetOut(&out)
	root.SetErr(&out)
	err := root.Execute()
	return out.String(), err
}

func TestOnlyFlagsThatTakeAPathCompleteFiles(t *testing.T) {
	const files, noFiles = ":0\n", ":4\n"
	for line, want := range map[string]string{
		"recommendations apply --rule x": noFiles,
		"rollout undo --to-revision x":   noFiles,
		"status --as x":                  noFiles,
		"status --output j":              "json\n",
		"status --kubeconfig x":          files,
		"import --filename x":            files,
	} {
		NewWithT(t).Expect(execute("hubward __complete "+line)).To(HavePrefix(want), line)
	}
}

func TestAMistypedSubcommandFails(t *testing.T) {
	g := NewWithT(t)
	for line, want := range map[string]string{
		"hubward rollout aprove registrypolicy/mirrors": `unknown command "aprove" for "hubward rollout"; use one of approve, confirm, history, retry, status, undo`,
		"hubward completion bsh":                        `unknown command "bsh" for "hubward completion"; use one of bash, fish, powershell, zsh`,
		"kubectl-hubward token creat edge-1":            `unknown command "creat" for "kubectl hubward token"; use one of create`,
	} {
		_, err := execute(line)
		g.Expect(err).To(MatchError(want))
	}
	g.Expect(execute("hubward rollout")).To(ContainSubstring("Available Commands:"))
}

func TestHelpShowsACommandsOwnFlagsFirst(t *testing.T) {
	g := NewWithT(t)
	g.Expect(execute("hubward recommendations apply --help")).To(And(
		MatchRegexp(`(?s)\nFlags:.*--clusters .*--force .*--rule .*\nFlags of kubectl \("hubward --help" lists all\):\n +--context `), Not(ContainSubstring("--tls-server-name"))))
	g.Expect(execute("kubectl-hubward rollout undo --help")).To(MatchRegexp(`(?s)--hub-namespace .*Flags of kubectl \("kubectl hubward --help"`))
	g.Expect(execute("hubward --help")).To(ContainSubstring("--tls-server-name"))
}

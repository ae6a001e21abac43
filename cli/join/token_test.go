package join

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/settings"
)

func TestThePrintedCommandGivesHelmEachValueUnchanged(t *testing.T) {
	g := NewWithT(t)
	var command strings.Builder
	chart := `my charts/it's $(here)`
	invite := invitation{Name: "007", Token: "secret", Hub: settings.Hub{Address: "[2001:db8::1]:443", CAPin: "sha256:00"}}
	g.Expect(tokenOptions{chart: chart}.print(&command, io.Discard, invite)).To(Succeed())

	args, err := exec.CommandContext(t.Context(), "sh", "-c", `helm() { printf '%s\n' "$@"; }; `+command.String()).Output()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(strings.Split(string(args), "\n")).To(ContainElements(chart, "--set-string", "clusterName=007", "hub.address=[2001:db8::1]:443", "token=secret"))
	g.Expect(string(args)).NotTo(ContainSubstring("serverName"))
}

package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

// ghost is a simulated cluster: its report is written by hand, since a gateway
// would take the controls out.
const ghost = `
apiVersion: hub.hubward.dev/v1alpha1
kind: Spoke
metadata: {name: ghost}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: SpokeReport
metadata: {name: ghost}
stream: {id: a, replica: b, process: c, openedAt: "2026-01-01T00:00:00Z"}
objects: {total: 1, ready: 0, failed: 1, paused: 0, orphaned: 0}
offers: [{provider: ghost, flavor: spare, available: {cpu: "6", memory: 24Gi}, price: {amount: "0.03", currency: EUR}}]
problems: [{kind: Tuning, name: odd, causes: [{node: "n\e]0;title\a", reason: WithdrawalBlocked, message: "wipe\e[2J\u009b2J\rdone"}]}]
---
apiVersion: hub.hubward.dev/v1alpha1
kind: Contract
metadata: {name: deal}
spec: {buyer: edge, provider: ghost, flavor: spare, reservation: default/r, resources: {cpu: "2", memory: 4Gi}, acceptBy: %q, expiresAt: %[1]q}`

const lender = `
apiVersion: hub.hubward.dev/v1alpha1
kind: Spoke
metadata: {name: lender}
---
apiVersion: hub.hubward.dev/v1alpha1
kind: Contract
metadata: {name: loan}
spec: {buyer: borrower, provider: lender, flavor: spare, reservation: default/r, resources: {cpu: "2", memory: 4Gi}, acceptBy: %q, expiresAt: %[1]q}`

var _ = Describe("the output", func() {
	It("has offers and contracts, and a spoke's text as text", func(ctx SpecContext) {
		given(ctx, fmt.Sprintf(ghost, time.Now().Add(time.Hour).UTC().Format(time.RFC3339)))
		Expect(hubward(ctx, "status")).To(exit(0, `spare +ghost \(offline, so not on offer\) +6 +24Gi +0.03 EUR/1h\n`, `deal +edge +ghost +2 +4Gi +Pending`))
		Expect(hubward(ctx, "status -o wide")).To(exit(0, "LAST SEEN", "default/r"))
		Expect(decode[struct {
			Contracts []struct{ Name, Buyer string }
		}](hubward(ctx, "status -o json")).Contracts).To(ConsistOf(HaveField("Buyer", "edge")))
		for _, line := range []string{"status", "status -o json", "status -o yaml", "describe spoke ghost", "describe spoke ghost -o json"} {
			Expect(hubward(ctx, line).Out).To(And(ContainSubstring("wipe"), Not(MatchRegexp(`[\x00-\x09\x0b-\x1f\x7f-\x9f]`))), line)
		}
		Expect(hubward(ctx, "status -o xml")).To(exit(1, "use one of json, yaml, wide"))
	})

	It("names the contracts that revoking a cluster would end, and asks on a terminal", func(ctx SpecContext) {
		given(ctx, fmt.Sprintf(lender, time.Now().Add(time.Hour).UTC().Format(time.RFC3339)))
		cmd := command(ctx, "script", "--quiet", "--return", "--command", `"$HUBWARD" revoke lender`, os.DevNull)
		cmd.Env, cmd.Stdin = append(cmd.Env, "SHELL=/bin/sh", "HUBWARD="+theLab.Binary("hubward")), strings.NewReader("n\n")
		Expect(run(cmd)).To(exit(1, "namespaces are deleted", `loan +borrower +lender +default/r`, "nothing was revoked"))
		Expect(hub.Kubectl(ctx, "get", "spoke", "lender", "--output", "jsonpath={.spec.revoked}")).To(BeEmpty())
		Expect(hubward(ctx, "revoke lender")).To(exit(0, "namespaces are deleted", "lender is revoked"))
	})

	It("has colour on a terminal, unless NO_COLOR is set", func(ctx SpecContext) {
		// script, of util-linux, gives its command a terminal.
		onTerminal := func(env ...string) string {
			cmd := command(ctx, "script", "--quiet", "--return", "--command", `"$HUBWARD" status`, os.DevNull)
			cmd.Env = append(append(cmd.Env, env...), "SHELL=/bin/sh", "HUBWARD="+theLab.Binary("hubward"))
			return run(cmd).Out
		}
		Expect(onTerminal()).To(ContainSubstring("\x1b[32mTrue"))
		Expect(onTerminal("NO_COLOR=1")).To(And(ContainSubstring("True"), Not(ContainSubstring("\x1b"))))
	})

	It("follows changes with --watch, until it is interrupted", func(ctx SpecContext) {
		session, err := gexec.Start(command(ctx, theLab.Binary("hubward"), "status", "--watch"), GinkgoWriter, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())
		Eventually(session).Should(gbytes.Say("SPOKE"))
		given(ctx, tuning("watched", onEdge))
		Eventually(session).Should(gbytes.Say(`tuningpolicy/watched +True +1/1`))
		Eventually(session.Interrupt()).Should(gexec.Exit(0))
	})

	It("gives a diff to machines", func(ctx SpecContext) {
		cmd := command(ctx, theLab.Binary("hubward"), "diff", "-o", "json", "-f", "-")
		cmd.Stdin = strings.NewReader(tuning("proposed", onEdge))
		Expect(run(cmd)).To(exit(1, `"verb": "gain"`, `"cluster": "edge"`))
		Expect(hubward(ctx, "recommendations -o yaml")).To(exit(0, `policies: \[\]`))
	})
})

var _ = Describe("the shell", func() {
	It("completes contexts, clusters and policies", func(ctx SpecContext) {
		given(ctx, tuning("completed", "{clusterNames: [elsewhere]}"))
		Expect(hubward(ctx, "__complete join --hub-context h").Out).To(Equal("hub\n:4\n"))
		Expect(hubward(ctx, "__complete describe spoke e").Out).To(Equal("edge\n:4\n"))
		Expect(hubward(ctx, "__complete explain x --cluster e").Out).To(Equal("edge\n:4\n"))
		Expect(hubward(ctx, "__complete explain tuningpolicy/c").Out).To(Equal("tuningpolicy/completed\n:4\n"))
		Expect(hubward(ctx, "__complete rollout undo tuningpolicy c").Out).To(Equal("completed\n:4\n"))
		Expect(hubward(ctx, "completion bash")).To(exit(0, "__start_hubward"))
	})

	It("has it as kubectl hubward", func(ctx SpecContext) {
		plugins := GinkgoT().TempDir()
		for _, name := range []string{"kubectl-hubward", "kubectl_complete-hubward"} {
			Expect(os.Symlink(theLab.Binary("hubward"), filepath.Join(plugins, name))).To(Succeed())
		}
		kubectl := func(line string) result {
			cmd := command(ctx, theLab.ControlPlaneBinary("kubectl"), strings.Fields(line)...)
			cmd.Env = append(cmd.Env, "PATH="+plugins)
			return run(cmd)
		}
		Expect(kubectl("hubward status --context hub")).To(exit(0, `edge +True`))
		Expect(kubectl("hubward join --help")).To(exit(0, `Usage:\n  kubectl hubward join`, `\n  kubectl hubward join --hub-context hub`))
		Expect(kubectl("hubward describe spoke nowhere")).To(exit(1, "; kubectl hubward status lists"))
		Expect(kubectl("hubward doctor -n default")).To(exit(1, "run kubectl hubward join"))
		Expect(kubectl("__complete hubward describe spoke e").Out).To(Equal("edge\n:4\n"))
	})
})

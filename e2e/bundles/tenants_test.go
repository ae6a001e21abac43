package bundles_test

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
)

func grant(team, selector string) string {
	return object("hub.hubward.dev/v1alpha1", "ClusterGrant", team, "spec: {namespaces: ["+team+"], clusterSelector: "+selector+"}")
}

func bind(ctx context.Context, user, role, namespace string) {
	GinkgoHelper()
	Expect(hub.Kubectl(ctx, "create", "rolebinding", user, "-n", namespace, "--clusterrole", role, "--user", user)).Error().NotTo(HaveOccurred())
}

// as returns a function that runs hubward as a user, and gives all that it printed, and then "exit N".
func as(user string, flags ...string) func(ctx context.Context, line string) string {
	return func(ctx context.Context, line string) string {
		cmd := hub.Command(ctx, theLab.Binary("hubward"), append(append(strings.Fields(line), "--as", user), flags...)...)
		out, _ := cmd.CombinedOutput() // The exit code follows.
		return fmt.Sprintf("%sexit %d", out, cmd.ProcessState.ExitCode())
	}
}

func fileOf(manifest string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "manifest.yaml")
	Expect(os.WriteFile(path, []byte("---\n"+manifest), 0o600)).To(Succeed())
	return path
}

// dashboardOf starts hubward ui, and returns a function that gives what its page is sent.
func dashboardOf(ctx context.Context, flags ...string) func() (string, error) {
	GinkgoHelper()
	cmd := hub.Command(ctx, theLab.Binary("hubward"), append([]string{"ui"}, flags...)...)
	out, err := cmd.StdoutPipe()
	Expect(err).NotTo(HaveOccurred())
	Expect(cmd.Start()).To(Succeed())
	DeferCleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	address, err := bufio.NewReader(out).ReadString('\n')
	Expect(err).NotTo(HaveOccurred())
	return func() (string, error) {
		answer, err := http.Get(strings.TrimSpace(address) + "api/events")
		if err != nil {
			return "", err
		}
		defer answer.Body.Close()
		lines := bufio.NewReader(answer.Body)
		_, _ = lines.ReadString('\n') // It says when to retry, and the next read fails too.
		return lines.ReadString('\n')
	}
}

var _ = Describe("A tenant", func() {
	const everywhere = "placement: {clusterSelector: {}}, createNamespace: true"
	app := func(spec, value string) string {
		return teamPolicy("team-a", everywhere+spec, manifests(configMap("page", value)), "secrets: [{name: login}]")
	}

	It("places policies only on granted clusters, and uses the commands with nothing but the chart's role", func(ctx SpecContext) {
		apply(ctx, hub, namespace("team-a"))
		bind(ctx, "developer", "hubward-tenant", "team-a")
		bind(ctx, "releaser", "hubward-approver", "team-a")
		bind(ctx, "reader", "hubward-viewer", "team-a")
		ship(ctx, "platform-only", manifests(configMap("a", "a")))
		tenant := as("developer", "-n", "team-a")
		submit := func(manifest string) {
			GinkgoHelper()
			Eventually(ctx, hub.Kubectl).WithArguments("apply", "--as", "developer", "-f", fileOf(manifest)).Should(Or(say("created"), say("configured")))
		}
		submit(object("v1", "Secret", "login, namespace: team-a, labels: {hubward.dev/share: 'true'}", "stringData: {password: s3cret}"))
		submit(app("", "one"))
		Eventually(ctx, statusOf("team-a/app")).Should(beStalled("NoClusterGrant", "spec.namespaces: [team-a]"))

		apply(ctx, hub, grant("team-a", "{matchLabels: {tier: canary}}"))
		Eventually(ctx, statusOf("team-a/app")).Should(HavePrefix("Ready ClustersReady: 1 of 1"))
		Expect(on(prod, "Namespace team-a").uid(ctx)).To(Equal(absent))
		nothingElse := Not(Or(ContainSubstring("prod"), ContainSubstring("platform-only"), ContainSubstring("s3cret"), ContainSubstring("Assuming"), ContainSubstring("orbidden")))
		for _, user := range []string{"developer", "reader"} {
			run := as(user, "-n", "team-a")
			Eventually(ctx, run).WithArguments("explain app --cluster canary").Should(And(MatchRegexp(`Standing: +Ready`), say("Secret/team-a/login", "exit 0"), nothingElse))
			Expect(run(ctx, "status -o wide")).To(And(MatchRegexp(`canary +True +1/1`), say("bundlepolicy/team-a/app", "exit 0"), nothingElse))
			Expect(run(ctx, "describe spoke canary")).To(And(say("1 of 1 ready", "exit 0"), nothingElse))
		}
		Eventually(dashboardOf(ctx, "--as", "developer", "-n", "team-a")).Should(And(say(`"canary"`, "bundlepolicy/team-a/app"), Not(say(`"missing"`)), nothingElse))

		By("learning nothing of what is not granted")
		Expect(tenant(ctx, "explain app --cluster prod")).To(Equal(strings.ReplaceAll(tenant(ctx, "explain app --cluster none"), "none", "prod")))
		Expect(as("developer")(ctx, "status")).To(say("name yours with -n", "exit 1"))
		Expect(hub.Kubectl(ctx, "patch", "bundlepolicy/app", "--as", "developer", "-n", "team-a", "--subresource", "status", "--type", "merge", "-p", "{}")).
			Error().To(MatchError(ContainSubstring("Forbidden")))

		By("previewing, approving and undoing an edit")
		gated := app(", rollout: {approvers: {users: [releaser]}, stages: [{name: all, requireApproval: true}]}", "two")
		Expect(tenant(ctx, "diff -f "+fileOf(gated))).To(And(say("change: canary", "two", "exit 1"), nothingElse))
		submit(gated)
		Eventually(ctx, statusOf("team-a/app")).Should(say("AwaitingApproval"))
		Expect(tenant(ctx, "rollout approve bundlepolicy/app")).To(say("exit 1"))
		Eventually(ctx, as("releaser", "-n", "team-a")).WithArguments("rollout approve bundlepolicy/app").Should(say("Compared with the stable revision", "exit 0"))
		Expect(tenant(ctx, "rollout status bundlepolicy/app")).To(say("exit 0"))
		Expect(tenant(ctx, "rollout history bundlepolicy/app")).To(And(say("(stable)", "releaser", "exit 0"), nothingElse))
		Expect(tenant(ctx, "rollout undo bundlepolicy/app")).To(say("rolled back", "exit 0"))
		Expect(on(canary, "ConfigMap team-a/page").now(ctx, key)).To(Equal("one"))

		By("narrowing the grant")
		narrowed := grant("team-a", "{matchLabels: {tier: none}}")
		Expect(as("admin", "--as-group", "system:masters")(ctx, "diff -f "+fileOf(narrowed))).To(say("lose: canary"))
		apply(ctx, hub, narrowed)
		Eventually(ctx, on(canary, "ConfigMap team-a/page").uid).Should(Equal(absent))
		Eventually(ctx, tenant).WithArguments("status").Should(say("No cluster is granted"))
	})

	It("has a grant in the namespace default, until the chart's value turns that off", func(ctx SpecContext) {
		grants := func(ctx context.Context) (string, error) {
			return hub.Kubectl(ctx, "get", "clustergrants", "-o", "name")
		}
		Expect(hub.Kubectl(ctx, "delete", "clustergrant", "default", "--wait=false")).Error().NotTo(HaveOccurred())
		Eventually(ctx, grants).Should(ContainSubstring("/default"))
		Expect(hub.InstallHub(ctx, lab.Values{"defaultGrant": false})).To(Succeed())
		Eventually(ctx, grants).ShouldNot(ContainSubstring("/default"))
	})
})

var _ = Describe("A viewer of the whole fleet", func() {
	It("needs only the chart's two roles", func(ctx SpecContext) {
		ship(ctx, "viewed", manifests(configMap("a", "a")))
		awaitReady(ctx, "viewed")
		Expect(hub.Kubectl(ctx, "create", "clusterrolebinding", "auditor", "--clusterrole", "hubward-viewer", "--user", "auditor")).Error().NotTo(HaveOccurred())
		Expect(hub.Kubectl(ctx, "create", "rolebinding", "auditor", "-n", lab.HubNamespace, "--role", "hubward-viewer", "--user", "auditor")).Error().NotTo(HaveOccurred())
		viewer := as("auditor")
		Eventually(ctx, viewer).WithArguments("status").Should(And(say("prod", "clusterbundlepolicy/viewed", "exit 0"), Not(say("Assuming"))))
		Expect(viewer(ctx, "explain viewed --cluster canary")).To(And(MatchRegexp(`Standing: +Ready`), say("exit 0")))
		Expect(viewer(ctx, "rollout history clusterbundlepolicy/viewed")).To(say("(stable)", "exit 0"))
		Expect(viewer(ctx, "cordon canary")).To(say("forbidden", "exit 1"))
	})
})

package fleet_test

import (
	"context"
	"encoding/base64"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A node's originals", func() {
	const (
		records, backups = "var/lib/hubward", "var/backups/hubward"
		swappiness       = "vm.swappiness"
		theirHosts       = "[header]\nAuthorization = \"their-password\"\n"
	)
	var (
		nodeState = &spokev1.NodeState{ObjectMeta: Named("node-a")}
		tuning    *hubv1.TuningPolicy
		registry  *hubv1.RegistryPolicy
	)
	path := func(elements ...string) string { return eu.NodePath("node-a", elements...) }
	write := func(name, content string) {
		GinkgoHelper()
		Expect(os.MkdirAll(filepath.Dir(path(name)), 0o755)).To(Succeed())
		Expect(os.WriteFile(path(name), []byte(content), 0o600)).To(Succeed())
	}
	wipe := func(names ...string) {
		GinkgoHelper()
		for _, name := range names {
			Eventually(os.RemoveAll).WithArguments(path(name)).Should(Succeed())
		}
	}
	whileTheAgentIsDown := func(ctx context.Context, action func()) {
		GinkgoHelper()
		eu.Agent("node-a").Stop()
		defer eu.Agent("node-a").Release()
		Eventually(ctx, Fetch(hub, tuning)).ShouldNot(beReady())
		action()
	}
	withdraw := func(ctx context.Context) {
		GinkgoHelper()
		Expect(hub.Client.Delete(ctx, tuning)).To(Succeed())
		Expect(hub.Client.Delete(ctx, registry)).To(Succeed())
		Eventually(ctx, Fetch(eu, nodeState)).Should(Or(BeNil(), Have("Spec.Entries", BeEmpty())))
	}
	failOnTheHub := func(reason string, parts ...string) types.GomegaMatcher {
		matchers := []types.GomegaMatcher{HaveField("Node", "node-a"), HaveField("Reason", reason)}
		for _, part := range parts {
			matchers = append(matchers, HaveField("Message", ContainSubstring(part)))
		}
		return Have("Status.Problems", ContainElement(And(matchers...)))
	}

	BeforeEach(func(ctx SpecContext) {
		// An agent that is still undoing an earlier spec would remove the file.
		awaitNoAgent(ctx, eu)
		write(hostsFile, theirHosts)
		DeferCleanup(func(ctx context.Context) {
			awaitNoAgent(ctx, eu)
			wipe(filepath.Dir(hostsFile))
			Expect(sysctl("node-a", swappiness)()).To(Equal("60"))
			Expect(filepath.Glob(path("var/*/hubward/*"))).To(BeEmpty())
		})
		login := &corev1.Secret{ObjectMeta: In(lab.HubNamespace, "originals"), StringData: map[string]string{"username": "robot", "password": "our-password"}}
		login.Labels = map[string]string{hubv1.ShareLabel: "true"}
		Create(ctx, hub, login)
		registry = mirrorPolicy("originals", "eu")
		registry.Spec.Template.Registries[0].Mirrors[0].CredentialsSecretRef = &spokev1.LocalReference{Name: "originals"}
		registry.Spec.Template.Retries = new(int32(0))
		place(ctx, registry)
		spec := sysctlSpec(map[string]spokev1.SysctlValue{swappiness: "10"})
		spec.Retries = new(int32(0))
		tuning = placeTuning(ctx, "originals", spec)
		Eventually(ctx, Fetch(hub, registry)).Should(beReady())
		Eventually(ctx, Fetch(hub, tuning)).Should(beReady())
	})

	It("come back after their records were damaged under a running agent, and wiped under a killed one", func(ctx SpecContext) {
		for _, name := range []string{records + "/tuning.json", records + "/registries-originals.json", backups + "/registries.json"} {
			want := nodeFile(eu, "node-a", name)()
			write(name, "null")
			Eventually(nodeFile(eu, "node-a", name)).Should(Equal(want))
		}

		leftovers := []string{records + "/.tuning.json7754680304985620752", filepath.Dir(hostsFile) + "/.hosts.toml7754680304985620752"}
		whileTheAgentIsDown(ctx, func() {
			wipe(records)
			for _, name := range leftovers {
				write(name, "half of a password")
			}
		})
		Eventually(ctx, Fetch(hub, registry)).Should(beReady())
		for _, name := range leftovers {
			Eventually(path).WithArguments(name).ShouldNot(BeAnExistingFile())
		}
		withdraw(ctx)
		Eventually(nodeFile(eu, "node-a", hostsFile)).Should(Equal(theirHosts))
	})

	It("come back from the status if no copy is left, and the hub names a file that cannot", func(ctx SpecContext) {
		Expect(eu.Kubectl(ctx, "get", "nodestates", "-o", "yaml")).To(And(
			ContainSubstring(`original: "60"`), Not(ContainSubstring("-password")),
			Not(ContainSubstring(base64.StdEncoding.EncodeToString([]byte("robot:our-password"))))))

		whileTheAgentIsDown(ctx, func() { wipe(records, backups) })
		Eventually(ctx, Fetch(hub, registry)).Should(failOnTheHub("OriginalsLost", hostsFile, "delete the NodeState"))
		Eventually(ctx, Fetch(hub, tuning)).Should(beReady())

		withdraw(ctx)
		Eventually(path).WithArguments(hostsFile).ShouldNot(BeAnExistingFile())
		Eventually(ctx, Fetch(eu, nodeState)).Should(Have("Status.Entries", ConsistOf(And(
			HaveField("Kind", spokev1.RegistryConfigKind), HaveField("State", spokev1.StateFailed), HaveField("Reason", "OriginalsLost")))))
		Eventually(ctx, blockedOnEU(registry.Name)).Should(blockWithdrawal("node-a", "cannot restore /"+hostsFile))
		Expect(eu.Client.Delete(ctx, nodeState.DeepCopy())).To(Succeed())
	})

	It("show on the hub when their records cannot be written, also after the policies are deleted", func(ctx SpecContext) {
		obstacles := []string{backups + "/tuning.json", backups + "/registries.json"}
		DeferCleanup(func() { wipe(obstacles...) })
		whileTheAgentIsDown(ctx, func() {
			for _, name := range obstacles {
				wipe(name)
				write(name+"/in-the-way", "")
			}
		})
		Eventually(ctx, Fetch(hub, tuning)).Should(failOnTheHub("RecordFailed", backups+"/tuning.json", "writable"))
		Eventually(ctx, Fetch(hub, registry)).Should(failOnTheHub("WriteFailed", backups+"/registries.json", "writable"))

		withdraw(ctx)
		Eventually(ctx, Fetch(eu, nodeState)).Should(Have("Status.Entries", And(HaveLen(2), HaveEach(And(
			HaveField("Hash", ""), HaveField("State", spokev1.StateFailed))))))
		Eventually(ctx, hub.Hubward).WithArguments("status").Should(And(
			MatchRegexp(`registryconfig/originals +eu +node-a +WithdrawalBlocked`), MatchRegexp(`tuning/originals +eu +node-a +WithdrawalBlocked`)))
	})
})

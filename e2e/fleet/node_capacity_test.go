package fleet_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// bulkyRegistries take 49 KiB each. Headers cost the API server far less to validate
// than as many bytes of mirrors do.
func bulkyRegistries(owner string, n int) (registries []spokev1.Registry) {
	headers := map[string]spokev1.HeaderValue{}
	for i := range 16 {
		headers[fmt.Sprint("X-Padding-", i)] = spokev1.HeaderValue(strings.Repeat("p", 1024))
	}
	for i := range n {
		registry := spokev1.Registry{Name: fmt.Sprintf("%s-%d.example.com", owner, i)}
		for j := range 3 {
			mirror := spokev1.Mirror{URL: fmt.Sprintf("https://%s-%d-%d.example.com", owner, i, j)}
			mirror.Headers = headers
			registry.Mirrors = append(registry.Mirrors, mirror)
		}
		registries = append(registries, registry)
	}
	return registries
}

var _ = Describe("Policies that together overflow a NodeState", func() {
	It("fail by name, while nodes keep what they have and all other changes go on", func(ctx SpecContext) {
		const swappiness = "proc/sys/vm/swappiness"
		addNode(ctx, eu, lab.Node{Name: "crowded", Labels: map[string]string{"pool": "crowded"}})
		state := &spokev1.NodeState{ObjectMeta: Named("crowded")}
		bulky := func(name string, registries int) *hubv1.RegistryPolicy {
			policy := mirrorPolicy(name, "eu")
			policy.Spec.Template.Registries = bulkyRegistries(name, registries)
			onPool("crowded")(&policy.Spec.Template)
			return place(ctx, policy)
		}
		hosts := func(registry string) func() string {
			return nodeFile(eu, "crowded", "etc/containerd/certs.d/"+registry+".example.com/hosts.toml")
		}
		applied := func(policy *hubv1.RegistryPolicy) *hubv1.RegistryPolicy {
			GinkgoHelper()
			Eventually(ctx, Fetch(hub, policy)).Should(beReady())
			return policy
		}
		small, large := applied(bulky("x-small", 1)), applied(bulky("y-large", 10))
		applied(bulky("z-large", 9))

		By("adding one that comes first by name")
		newcomer := bulky("a-newcomer", 2)
		Eventually(ctx, Fetch(hub, newcomer)).Should(And(
			beUnready("ClustersFailed", "eu/crowded", "RegistryConfig a-newcomer", "1024 KiB"),
			Have("Status.Problems", ContainElement(HaveField("Reason", "NodeStateFull"))),
		))
		Eventually(ctx, Fetch(eu, state)).Should(beUnready("NodeStateFull", "a-newcomer"))
		findings, err := eu.Hubward(ctx, "doctor")
		Expect(err).To(HaveOccurred())
		Expect(findings).To(MatchRegexp(`failed +spoke/nodes +crowded: .*a-newcomer`))
		Expect(Get(ctx, hub, large)).To(beReady())

		By("editing one so that it no longer fits")
		Edit(ctx, hub, small, func(p *hubv1.RegistryPolicy) { p.Spec.Template.Registries = bulkyRegistries("grown", 3) })
		Eventually(ctx, Fetch(hub, small)).Should(beUnready("ClustersFailed", "RegistryConfig x-small", "keeps what it has"))
		Expect(hosts("x-small-0")()).NotTo(BeEmpty())
		Expect(hosts("grown-0")()).To(BeEmpty())

		By("making and deleting an unrelated TuningPolicy")
		original := nodeFile(eu, "crowded", swappiness)()
		tuning := &hubv1.TuningPolicy{ObjectMeta: Named("beside-bulk")}
		tuning.Spec.Placement.ClusterNames = []string{eu.Name}
		tuning.Spec.Template.NodeSelector, tuning.Spec.Template.Sysctls = selecting("pool", "crowded"), map[string]spokev1.SysctlValue{"vm.swappiness": "7"}
		Eventually(ctx, Fetch(hub, Create(ctx, hub, tuning))).Should(beReady())
		Expect(strings.TrimSpace(nodeFile(eu, "crowded", swappiness)())).To(Equal("7"))
		Eventually(ctx, Fetch(eu, state)).Should(beUnready("NodeStateFull"), "as the agent has it, for the new generation")
		Remove(ctx, hub, tuning)
		Eventually(func() string { return strings.TrimSpace(nodeFile(eu, "crowded", swappiness)()) }).Should(Equal(strings.TrimSpace(original)))

		By("making room")
		Remove(ctx, hub, large)
		applied(newcomer)
		applied(small)
		Expect(hosts("y-large-0")()).To(BeEmpty())
		Eventually(ctx, Fetch(eu, state)).Should(beReady())
		Expect(eu.Hubward(ctx, "doctor")).To(MatchRegexp(`ok +spoke/nodes`))
	})
})

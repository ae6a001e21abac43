package fleet_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

var _ = Describe("A spoke", func() {
	var (
		policy *hubv1.RegistryPolicy
		report = &hubv1.SpokeReport{ObjectMeta: named("eu")}
	)
	BeforeEach(func(ctx SpecContext) {
		login := create(ctx, hub, sharedLogin("outage-login", "s3cret"))
		policy = place(ctx, withLogin(mirrorPolicy("outage", "eu"), login.Name))
		Eventually(ctx, fetch(hub, policy)).Should(beReady())
	})

	It("repairs drift and configures a new node with the hub killed, also after its own restart", func(ctx SpecContext) {
		config := get(ctx, eu, configOf(policy))
		stop(hub.Hub())

		edit(ctx, eu, config, func(c *spokev1.RegistryConfig) { c.Spec = mirrorSpec("rogue") })
		Eventually(ctx, fetch(eu, config)).Should(have("Spec", config.Spec))

		By("losing the object and its Secret while the spoke is down")
		stop(eu.Spoke())
		remove(ctx, eu, loginCopy(config))
		remove(ctx, eu, config)
		Expect(eu.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, fetch(eu, config)).Should(And(have("Spec", config.Spec), beReady()))

		addNode(ctx, eu, lab.Node{Name: "latecomer"})
		Eventually(nodeFile(eu, "latecomer", hostsFile)).Should(And(ContainSubstring("mirror.example.com"), ContainSubstring(basicAuth("s3cret"))))
	})

	DescribeTable("has nothing written or sent to it after a restart of", func(ctx SpecContext, workload func() lab.Workload) {
		awaitQuiet(time.Second)
		stream, since := get(ctx, hub, report).Stream.ID, time.Now()
		Expect(workload().Restart(ctx)).To(Succeed())
		Eventually(ctx, fetch(hub, report)).Should(have("Stream.ID", Not(Equal(stream))))
		awaitQuiet(2 * time.Second)

		Expect(get(ctx, hub, policy)).To(beReady())
		Expect(hub.WritesSince(since, lab.HubUser)).NotTo(ContainElement(HaveField("Resource", "registrypolicies/status")))
		writes, err := writesSince(since, eu, lab.SpokeUser, lab.AgentUser)
		Expect(err).NotTo(HaveOccurred())
		if workload().String() == hub.Hub().String() {
			Expect(writes).To(BeEmpty())
			Expect(hub.Hub().Metrics(ctx)).NotTo(ContainElement(HaveField("Metric", ContainElement(BeEquivalentTo("hubward_gateway_instructions_total")))))
			return
		}
		// A new process learns what the API server makes of the DaemonSet by sending it.
		Expect(writes.Except("daemonsets", "events")).To(BeEmpty())
	},
		Entry("the hub", func() lab.Workload { return hub.Hub() }),
		Entry("itself", func() lab.Workload { return eu.Spoke() }),
	)

	It("gets its SpokeReport back when that is deleted", func(ctx SpecContext) {
		old := get(ctx, hub, report)
		Expect(hub.Client.Delete(ctx, old)).To(Succeed())
		Eventually(ctx, fetch(hub, report)).Should(And(have("UID", Not(Equal(old.UID))), have("Packed", old.Packed)))
		Eventually(ctx, fetch(hub, policy)).Should(beReady())
	})
})

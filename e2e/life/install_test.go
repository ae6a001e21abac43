package life_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("Installing", func() {
	It("a hub without cert-manager says so, though the chart renders with no cluster", func(ctx SpecContext) {
		Expect(errNoCertManager).To(MatchError(ContainSubstring("the hub needs cert-manager")))
		Expect(theLab.Template(ctx, lab.HubRelease, nil)).To(ContainSubstring("kind: Certificate\n"))
	})

	It("both charts gives a fleet that passes helm test, and configures a node", func(ctx SpecContext) {
		Expect(hub.Test(ctx, lab.HubRelease)).To(MatchRegexp(`The gateway answers .* and hubward-hub-\S+ leads`))
		Expect(edge.Test(ctx, lab.SpokeRelease)).To(ContainSubstring("is connected to " + hub.GatewayAddress() + " as edge"))
		policy := place(ctx, hub, "installed")
		Expect(mirrored(edge, "installed")()).To(BeTrue())
		Remove(ctx, hub, policy)
		Eventually(mirrored(edge, "installed")).Should(BeFalse())
		Eventually(ctx, reasonsFor(hub, policy)).Should(ContainElement("Deleted"))
	})
})

var _ = Describe("helm test", func() {
	It("fails for a hub whose gateway is down", func(ctx SpecContext) {
		hub.Hub().Stop()
		DeferCleanup(func(ctx SpecContext) {
			Expect(hub.Hub().Start(ctx)).To(Succeed())
			awaitStream(ctx)
		})
		logs, err := hub.Test(ctx, lab.HubRelease, "--patience=0s")
		Expect(err).To(HaveOccurred())
		Expect(logs).To(ContainSubstring("Failed: no gateway answers"))
	})

	It("fails for a spoke that the hub refuses, and says why", func(ctx SpecContext) {
		DeferCleanup(rejoin)
		Remove(ctx, hub, spokeOf(edge))
		Eventually(ctx, hasStream).Should(BeFalse())
		Eventually(ctx, func(g Gomega, ctx SpecContext) {
			logs, err := edge.Test(ctx, lab.SpokeRelease, "--patience=0s")
			g.Expect(err).To(HaveOccurred())
			g.Expect(logs).To(MatchRegexp("Failed: the spoke has no stream .* token"))
		}).Should(Succeed())
	})
})

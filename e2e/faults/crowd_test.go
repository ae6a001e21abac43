package faults_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

var _ = Describe("A crowd of simulated spokes at one address", func() {
	// More than either replica lets enrol, or open a stream, at once.
	const size = 150

	It("enrols with one token, and comes back all at once, with none refused and the hub responsive", func(ctx SpecContext) {
		crowd := func(ctx context.Context) ([]hubv1.Spoke, error) {
			var spokes hubv1.SpokeList
			err := hub.Client.List(ctx, &spokes, client.MatchingLabels{"group": "crowd"})
			return spokes.Items, err
		}
		refusals := hubMetric("hubward_gateway_refusals_total")
		before, err := refusals(ctx)
		Expect(err).NotTo(HaveOccurred())

		simulate(ctx, "crowd", size)
		Eventually(ctx, hubMetric("hubward_gateway_streams"), "2m").Should(BeEquivalentTo(size + 1))
		Eventually(ctx, crowd).Should(And(HaveLen(size), HaveEach(beConnected)))
		Expect(refusals(ctx)).To(Equal(before))

		Expect(hub.Hub().Restart(ctx)).To(Succeed())
		place(ctx, "amid-a-storm", edge.Name)
		Eventually(ctx, policyNamed("amid-a-storm")).Should(beReady)
		Eventually(ctx, hubMetric("hubward_gateway_streams")).Should(BeEquivalentTo(size + 1))
		Eventually(ctx, crowd).Should(HaveEach(beConnected))
		Expect(refusals(ctx)).To(BeZero())
	})
})

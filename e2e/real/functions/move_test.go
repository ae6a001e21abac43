//go:build real

package functions_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A function that moves", Serial, func() {
	It("keeps its subscription and its backlog, although it asks for a clean-up", func(ctx SpecContext) {
		policy := newPolicy("mover", `
className: transform.Transform
python: {py: examples/transform.py}
input: {topics: [mover-in]}
output: {topic: mover-out}
cleanupSubscription: true
`)
		policy.Spec.Placement.Pick, policy.Spec.Template.FuncConfig = &hubv1.Pick{Count: 1}, config("suffix", "!")
		awaitReady(ctx, apply(ctx, policy), 1)
		Eventually(ctx, pulsar.subscriptions("mover-in")).Should(HaveKey("public/default/mover"))

		// The broker would refuse to remove a subscription that has a consumer.
		edit(ctx, policy, func(f *spokev1.FunctionSpec) { f.Replicas = new(int32(0)) })
		awaitReady(ctx, policy, 0)
		Eventually(ctx, edge.Kubectl).WithArguments("get", "pods", "-n", namespace, "-o", "name").ShouldNot(ContainSubstring("mover-"))
		pulsar.send(ctx, "mover-in", "waiting")

		By("deleting it by hand")
		Expect(edge.Kubectl(ctx, "delete", "function", "mover", "-n", namespace, "--wait=false")).Error().NotTo(HaveOccurred())
		Eventually(ctx, events(policy)).Should(ContainSubstring("SubscriptionKept"))
		awaitReady(ctx, policy, 0)

		By("moving it to the hub's own cluster, and back")
		Expect(hub.Join(ctx, hub, nil, nil)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) { spec.Remove(ctx, hub, &hubv1.Spoke{ObjectMeta: spec.Named(hub.Name)}) })
		Expect(hub.StartControllers("statefulset")).To(Succeed())
		Expect(hub.Hubward(ctx, "drain", edge.Name)).To(ContainSubstring("mover has moved"))
		Expect(hub.Hubward(ctx, "uncordon", edge.Name)).Error().NotTo(HaveOccurred())
		Expect(hub.Hubward(ctx, "drain", hub.Name)).To(ContainSubstring("mover has moved"))

		edit(ctx, policy, func(f *spokev1.FunctionSpec) { f.Replicas = new(int32(1)) })
		Eventually(ctx, pulsar.messages("mover-out")).Should(ConsistOf("WAITING!" + seal))
		Expect(events(policy)(ctx)).NotTo(ContainSubstring("SubscriptionRemoved"))
		withdraw(ctx, policy)
		Expect(pulsar.subscriptionNames(ctx, "mover-in")).To(BeEmpty(), "deleting the policy still cleans up")
	})
})

package fleet_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("The brake", func() {
	It("holds the withdrawal of a typo in a selector, until that generation is confirmed", func(ctx SpecContext) {
		var actors []*actor
		for i := range 4 {
			actors = append(actors, cast(ctx, fmt.Sprint("actor-", i), "extra"))
		}
		policy := play(ctx, "braked", "1", nil)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		selectOnly := func(value string) {
			Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Placement.ClusterSelector = labelled("play", value) })
		}
		typo := `{"apiVersion": "hub.hubward.dev/v1alpha1", "kind": "TuningPolicy", "metadata": {"name": "braked"},
			"spec": {"placement": {"clusterSelector": {"matchLabels": {"play": "yse"}}}, "template": {"sysctls": {"kernel.msgmax": "1"}}}}`
		Expect(hubward(ctx, typo, "diff", "-f", "-")).To(exitWith(1, "lose: actor-0, actor-1, actor-2, actor-3", "The brake will hold"))

		selectOnly("yse")
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("WithdrawalHeld", "4 of 4 clusters", "hubward.dev/confirm-withdrawal=2"))
		Eventually(ctx, eventsOf(hub, policy)).Should(ContainElement("WithdrawalHeld"))
		By("mending it")
		selectOnly("yes")
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		By("leaving a confirmation of another generation behind")
		annotate(ctx, policy, hubv1.ConfirmWithdrawalAnnotation, "2")
		selectOnly("never")
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("WithdrawalHeld"))
		Consistently(actors[0].got).WithTimeout(500 * time.Millisecond).Should(Equal("1"))
		Expect(hubward(ctx, "", "rollout", "confirm", "tuningpolicy/braked")).To(exitWith(0, "from 4 clusters"))
		for _, a := range actors {
			Eventually(a.got).Should(Equal("1 withdrawn"))
		}
	})

	It("keeps a new revision from passing its stages on the few clusters that a typo leaves", func(ctx SpecContext) {
		left, dropped := cast(ctx, "actor-1", "canary"), cast(ctx, "actor-2", "second")
		policy := playGood(ctx, "narrowed")
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) {
			p.Spec.Brake, p.Spec.Placement.ClusterSelector = &hubv1.Brake{Clusters: new(int32(0))}, labelled("role", "canary")
			p.Spec.Template.Sysctls[versionKey] = "2"
		})

		Eventually(ctx, Fetch(hub, policy)).Should(And(beUnready("WithdrawalHeld"), Have("Status.Rollout.Phase", hubv1.RolloutPending)))
		Expect(left.got() + dropped.got()).To(Equal("11"))
	})

	It("takes a policy's own thresholds", func(ctx SpecContext) {
		policy := mirrorPolicy("touchy", "eu")
		policy.Spec.Brake = &hubv1.Brake{Clusters: new(int32(0))}
		place(ctx, policy)
		Eventually(ctx, Fetch(eu, configOf(policy))).ShouldNot(BeNil())
		Eventually(ctx, Fetch(hub, policy)).Should(Have("Status.ClearedGeneration", int64(1)))
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Placement.ClusterSelector = labelled("region", "ue") })
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("WithdrawalHeld", "1 of 1 cluster"))
		Expect(hubward(ctx, "", "status")).To(ContainSubstring("would withdraw"))
		Expect(hub.Kubectl(ctx, "annotate", "registrypolicy/touchy", "hubward.dev/confirm-withdrawal=2")).Error().NotTo(HaveOccurred())
		Eventually(ctx, Fetch(eu, configOf(policy))).Should(BeNil())
	})
})

var _ = Describe("A protected policy", func() {
	It("cannot be deleted, alone or with all others", func(ctx SpecContext) {
		policy := mirrorPolicy("protected", "nowhere")
		policy.Labels, policy.Spec.Protect = map[string]string{"protected": "yes"}, true
		Create(ctx, hub, policy)
		DeferCleanup(func(ctx context.Context) {
			Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Protect = false })
		})
		Expect(hub.Client.Delete(ctx, policy)).To(MatchError(ContainSubstring("spec.protect is true")))
		Expect(hub.Client.DeleteAllOf(ctx, &hubv1.RegistryPolicy{}, client.MatchingLabels(policy.Labels))).To(MatchError(ContainSubstring("spec.protect is true")))
		Expect(Get(ctx, hub, policy).DeletionTimestamp).To(BeNil())
	})
})

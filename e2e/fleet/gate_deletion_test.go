package fleet_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A deleted policy", func() {
	It("returns with its history, and goes out without its approval", func(ctx SpecContext) {
		only := cast(ctx, "actor-1", "canary")
		policy := playGood(ctx, "returning")
		revise(ctx, policy, "2", nil)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		revise(ctx, policy, "2", &hubv1.Rollout{Stages: []hubv1.Stage{{Name: "gated", RequireApproval: true}}})
		manifest := &hubv1.TuningPolicy{ObjectMeta: Named(policy.Name), Spec: Get(ctx, hub, policy).Spec}

		Remove(ctx, hub, policy)
		Eventually(only.got).Should(Equal("1 2 withdrawn"))
		Expect(hubward(ctx, "", "undelete")).To(MatchRegexp(`tuningpolicy/returning +\d+s ago +6d23h`))
		Expect(hubward(ctx, "", "undelete", "tuningpolicy/returning", "tuningpolicy/never")).To(exitWith(1, "no deleted tuningpolicy/never"))
		Expect(hubward(ctx, "", "undelete", "tuningpolicy/returning")).To(exitWith(0, "undeleted"))
		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), Have("Spec", manifest.Spec)))
		Expect(hubward(ctx, "", "undelete")).NotTo(ContainSubstring("returning"))

		By("applying the same file again instead")
		Remove(ctx, hub, policy)
		Eventually(only.got).Should(Equal("1 2 withdrawn 2 withdrawn"))
		Expect(hub.Client.Create(ctx, manifest)).To(Succeed())
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(hubward(ctx, "", "rollout", "undo", "tuningpolicy/returning")).To(exitWith(0))
		Expect(only.got()).To(HaveSuffix("withdrawn 2 1"))
	})

	It("stays on its clusters if it went with three others, until that is confirmed", func(ctx SpecContext) {
		actors, everyone := castMany(ctx, 4)
		var policies []*hubv1.TuningPolicy
		for i := range 4 {
			policy := play(ctx, fmt.Sprint("pruned-", i), "1", nil)
			Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), Have("Finalizers", Not(BeEmpty()))))
			policies = append(policies, policy)
		}

		Expect(hub.Kubectl(ctx, "delete", "tuningpolicies", "pruned-0", "pruned-1", "pruned-2", "pruned-3", "--timeout=30s")).Error().NotTo(HaveOccurred())
		for _, policy := range policies {
			Eventually(hubward).WithArguments(ctx, "", "status").Should(MatchRegexp(`tuningpolicy/%s .* DeletionHeld .*confirm --deletions`, policy.Name))
		}
		Expect(hubward(ctx, "", "explain", "tuningpolicy/pruned-1", "--cluster", "actor-0")).To(exitWith(0, "the brake holds the policy's deletion"))
		Expect(hubward(ctx, "", "undelete", "tuningpolicy", "pruned-0")).To(exitWith(0))
		Eventually(ctx, Fetch(hub, policies[0])).Should(beReady())
		Expect(everyone()).To(Equal("1, 1, 1, 1"))

		Expect(hubward(ctx, "", "rollout", "confirm", "--deletions")).To(exitWith(0, "tuningpolicy/pruned-3 may now be withdrawn"))
		for _, a := range actors {
			Eventually(ctx, Fetch(hub, &hubv1.SpokeReport{ObjectMeta: Named(a.Name)})).Should(Have("Objects", hubv1.ObjectCount{Total: 1, Ready: 1}))
		}
	})

	It("stays on the clusters that it had picked, although it went before it had a status again", func(ctx SpecContext) {
		castMany(ctx, 4)
		var policies []*hubv1.TuningPolicy
		for i := range 4 {
			policy := &hubv1.TuningPolicy{ObjectMeta: Named(fmt.Sprint("forgetful-", i))}
			policy.Spec.Template = sysctlSpec(map[string]spokev1.SysctlValue{versionKey: "1"})
			policy.Spec.Placement = hubv1.Placement{ClusterSelector: labelled("play", "yes"), Pick: &hubv1.Pick{Count: 4}}
			Eventually(ctx, Fetch(hub, Create(ctx, hub, policy))).Should(And(beReady(), Have("Finalizers", Not(BeEmpty()))))
			policies = append(policies, policy)
		}

		stop(hub.Hub())
		for _, policy := range policies {
			Expect(hub.Client.Status().Patch(ctx, policy, client.RawPatch(types.MergePatchType, []byte(`{"status": null}`)))).To(Succeed())
			Expect(hub.Client.Delete(ctx, policy)).To(Succeed())
		}
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		for _, policy := range policies {
			Eventually(hubward).WithArguments(ctx, "", "status").Should(MatchRegexp(`tuningpolicy/%s .* DeletionHeld `, policy.Name))
		}
		Expect(hubward(ctx, "", "rollout", "confirm", "--deletions")).To(exitWith(0))
	})
})

package fleet_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A canary", func() {
	var (
		canary, other *actor
		policy        *hubv1.TuningPolicy
	)
	BeforeEach(func(ctx SpecContext) {
		canary, other = cast(ctx, "actor-1", "canary"), cast(ctx, "actor-2", "other")
		policy = playGood(ctx, fmt.Sprint("guarded-", CurrentSpecReport().LineNumber()))
	})
	everyone := func() string { return canary.got() + ", " + other.got() }

	It("that does not exist, or has no such nodes, stalls the rollout", func(ctx SpecContext) {
		Expect(hubward(ctx, `{apiVersion: hub.hubward.dev/v1alpha1, kind: TuningPolicy, metadata: {name: `+policy.Name+`}, spec: {
			placement: {clusterSelector: {matchLabels: {play: "yes"}}}, template: {sysctls: {kernel.msgmax: "1"}},
			rollout: {stages: [{name: first, clusterSelector: {matchLabels: {role: canery}}}]}}}`, "diff", "-f", "-")).To(exitWith(0, "Warning: the clusterSelector of stage first"))
		revise(ctx, policy, "21", &hubv1.Rollout{Stages: []hubv1.Stage{roleStage("canery")}})
		Expect(hubward(ctx, "", "rollout", "status", "tuningpolicy/"+policy.Name)).To(exitWith(2, "StageEmpty", "optional"))
		Expect(everyone()).To(Equal("1, 1"))

		canary.nodeless.Store(true)
		revise(ctx, policy, "21", &hubv1.Rollout{Stages: []hubv1.Stage{roleStage("canary")}})
		Expect(hubward(ctx, "", "rollout", "status", "tuningpolicy/"+policy.Name)).To(exitWith(2, "Unproven"))
		Expect(everyone()).To(Equal("1 21, 1"))
	})

	It("must give word after even the shortest soak", func(ctx SpecContext) {
		soaking := roleStage("canary")
		soaking.Soak = new(lasting(time.Hour))
		revise(ctx, policy, "22", &hubv1.Rollout{Stages: []hubv1.Stage{soaking}})
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutSoaking, "canary"))
		canary.mute.Store(true)
		// The soak must end after the canary's last word.
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) {
			p.Spec.Rollout.Stages[0].Soak = new(lasting(time.Since(p.Status.Rollout.Since.Time).Truncate(time.Second) + 2*time.Second))
		})
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("Soaking", "waits to hear"))
		Consistently(everyone).Should(Equal("1 22, 1"))

		canary.mute.Store(false)
		Eventually(everyone).Should(Equal("1 22, 1 22"))
	})

	It("that never joined, and lacks a label, fails nothing", func(ctx SpecContext) {
		planned := &hubv1.Spoke{ObjectMeta: Named("planned")}
		planned.Labels = map[string]string{"play": "yes"}
		Create(ctx, hub, planned)
		revise(ctx, policy, "${cluster.labels.role}", &hubv1.Rollout{})
		Eventually(ctx, Fetch(hub, policy)).Should(And(beUnready("ClustersUnreachable", "no label role"), Have("Status.Rollout.Phase", hubv1.RolloutComplete)))
		Expect(everyone()).To(Equal("1 canary, 1 other"))
	})
})

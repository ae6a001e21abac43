package fleet_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

// castMany returns n actors, and a function that joins what each has got.
func castMany(ctx context.Context, n int) (actors []*actor, everyone func() string) {
	GinkgoHelper()
	for i := range n {
		actors = append(actors, cast(ctx, fmt.Sprint("actor-", i), "1"))
	}
	return actors, func() string {
		var all []string
		for _, a := range actors {
			all = append(all, a.got())
		}
		return strings.Join(all, ", ")
	}
}

var _ = Describe("Relabelling many Spokes", func() {
	It("changes no cluster until the labels are mended or confirmed, whoever leads", func(ctx SpecContext) {
		actors, everyone := castMany(ctx, 4)
		rendered := play(ctx, "by-role", "${cluster.labels.role}", nil)
		selected := &hubv1.TuningPolicy{ObjectMeta: Named("for-role"), Spec: *rendered.Spec.DeepCopy()}
		selected.Spec.Placement.ClusterSelector, selected.Spec.Template.Sysctls[versionKey] = labelled("role", "1"), "1"
		Create(ctx, hub, selected)
		await := func(matcher types.GomegaMatcher) {
			GinkgoHelper()
			Eventually(ctx, Fetch(hub, rendered)).Should(matcher)
			Eventually(ctx, Fetch(hub, selected)).Should(matcher)
		}
		relabel := func(role string) {
			GinkgoHelper()
			Expect(hub.Kubectl(ctx, "label", "spokes", "--selector=play=yes", "--overwrite", "role="+role)).Error().NotTo(HaveOccurred())
		}
		await(beReady())

		var spokes string
		for _, a := range actors {
			spokes += fmt.Sprintf("---\n{apiVersion: hub.hubward.dev/v1alpha1, kind: Spoke, metadata: {name: %s, labels: {role: '7'}}}\n", a.Name)
		}
		Expect(hubward(ctx, spokes, "diff", "-f", "-")).To(exitWith(1, "4 to change", "4 to lose", "The brake will hold the new labels"))

		relabel("7")
		await(And(beUnready("RelabelHeld", "actor-0 has role=7 (was 1)", "confirm --labels"), Have("Status.HeldRelabel.Clusters", int32(4))))
		Expect(hubward(ctx, "", "explain", "tuningpolicy/for-role", "--cluster", "actor-0")).To(exitWith(0, "earlier labels"))
		relabel("1")
		await(beReady())

		By("doing it on purpose, and losing the leader")
		relabel("2")
		await(And(beUnready("RelabelHeld"), Have("Status.HeldRelabel.Clusters", int32(4))))
		replaceLeader(ctx)
		for _, a := range actors {
			Eventually(ctx, Fetch(hub, a.Spoke())).Should(beConnected)
		}
		Consistently(everyone).Should(Equal("1, 1, 1, 1"))
		Expect(hubward(ctx, "", "rollout", "confirm", "--labels")).To(exitWith(0, "tuningpolicy/by-role now follows", "tuningpolicy/for-role now follows"))
		for _, a := range actors {
			Eventually(a.got).Should(BeElementOf("1 2 withdrawn", "1 withdrawn 2"))
		}
		Expect(hubward(ctx, "", "rollout", "history", "tuningpolicy/by-role")).To(MatchRegexp(`Z +admin +confirmed new labels`))
	})
})

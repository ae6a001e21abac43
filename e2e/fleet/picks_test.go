package fleet_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

func havePicked(clusters ...string) types.GomegaMatcher { return Have("Status.Picked", clusters) }

var _ = Describe("A policy that picks", func() {
	It("fails over from a cluster that stays offline, and takes the old copy back on its return", func(ctx SpecContext) {
		first, second := cast(ctx, "actor-1", "first"), cast(ctx, "actor-2", "second")
		policy := &hubv1.TuningPolicy{ObjectMeta: Named("failover")}
		policy.Spec.Template = sysctlSpec(map[string]spokev1.SysctlValue{versionKey: "1"})
		policy.Spec.Placement = hubv1.Placement{ClusterSelector: labelled("play", "yes"), Pick: &hubv1.Pick{
			Count: 1, Prefer: []hubv1.Preference{{Weight: 1, ClusterSelector: *labelled("role", "first")}}, FailoverAfter: &metav1.Duration{Duration: time.Second},
		}}
		Eventually(ctx, Fetch(hub, Create(ctx, hub, policy))).Should(And(beReady(), havePicked("actor-1")))
		Expect(hubward(ctx, "", "explain", "failover", "--cluster", "actor-1")).To(exitWith(0, "yes: preference 1"))
		Expect(hubward(ctx, "", "explain", "failover", "--cluster", "actor-2")).To(exitWith(0, "no: it fits, with preference 0, but actor-1 ranked higher"))

		first.leave()
		// Clusters that other specs have just reconnected may count as an outage for a minute.
		Eventually(ctx, Fetch(hub, policy)).WithTimeout(2 * time.Minute).Should(And(beReady(), havePicked("actor-2")))
		Eventually(ctx, eventsOf(hub, policy)).Should(ContainElement("Picked"))
		first.connect(ctx)
		Eventually(first.got).Should(Equal("1 withdrawn"))
		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), havePicked("actor-2"), Have("Status.Pick.Leaving", BeEmpty())))
		Expect(second.got()).To(Equal("1"))
	})
})

var _ = DescribeTable("kubectl apply refuses", func(ctx SpecContext, kind, spec, field, fix string) {
	Expect(dryRun(ctx, hub, manifest("hub", kind, "{"+spec+"}"))).To(MatchError(And(ContainSubstring(field), ContainSubstring(fix))))
},
	Entry("a pick of none", "TuningPolicy", picking("count: 0"), "pick.count", "greater than or equal to 1"),
	Entry("a pick of too many", "TuningPolicy", picking("count: 501"), "pick.count", "500"),
	Entry("a misspelt resource", "TuningPolicy", picking("count: 1, requires: {cpus: 4}"), "pick.requires", "takes cpu, memory"),
	Entry("a selector for a label", "TuningPolicy", picking("count: 1, spreadBy: region=eu"), "pick.spreadBy", "such as region"),
	Entry("a failover in days", "TuningPolicy", picking("count: 1, failoverAfter: 1d"), "pick.failoverAfter", "such as 5m"),
	Entry("a bad preference", "TuningPolicy", picking(`count: 1, prefer: [{weight: 1, clusterSelector: {matchLabels: {a: "b c"}}}]`), "pick.prefer", "not a label value"),
	Entry("a grant to a pattern", "ClusterGrant", `namespaces: ["team-*"], clusterSelector: {}`, "spec.namespaces", "no wildcards"),
	Entry("a grant with no selector", "ClusterGrant", `namespaces: [team]`, "spec.clusterSelector", "Required"),
	Entry("a grant with a bad selector", "ClusterGrant", `namespaces: [team], clusterSelector: {matchLabels: {a: "b c"}}`, "spec.clusterSelector", "not a label value"),
)

func picking(pick string) string {
	return `placement: {clusterSelector: {}, pick: {` + pick + `}}, template: {sysctls: {vm.swappiness: "1"}}`
}

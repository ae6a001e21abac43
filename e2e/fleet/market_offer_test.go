package fleet_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("Market: a Flavor", func() {
	It("offers what its usable nodes have free, with no hub, and follows them", func(ctx SpecContext) {
		nodes := pool(ctx, solo, "gpu", "cpu=4 memory=16Gi pods=16 ephemeral-storage=64Gi example.com/gpu=2", "gpu-1", "gpu-2")
		f := Create(ctx, solo, &spokev1.Flavor{ObjectMeta: Named("gpu"), Spec: spokev1.FlavorSpec{NodeSelector: nodes, Limit: amounts("example.com/gpu=8")}})
		Eventually(ctx, Fetch(solo, f)).Should(And(
			beReady(), haveAvailable("cpu=8 memory=32Gi pods=32 ephemeral-storage=128Gi example.com/gpu=4"),
			Have("Status.LargestPiece", include("cpu=4 memory=16Gi example.com/gpu=2")),
			Have("Status.Architecture", "amd64"), Have("Status.Access", spokev1.AccessFunctionsOnly),
		))

		By("filling up")
		occupy(ctx, solo, "gpu-1", "large", "cpu=3 memory=8Gi")
		small := occupy(ctx, solo, "gpu-2", "small", "cpu=1 memory=4Gi")
		Eventually(ctx, Fetch(solo, f)).Should(And(haveAvailable("cpu=4 memory=20Gi pods=30"), Have("Status.LargestPiece", include("cpu=3 memory=12Gi"))))
		small = Get(ctx, solo, small)
		small.Status.Phase = corev1.PodSucceeded
		Expect(solo.Client.Status().Update(ctx, small)).To(Succeed())
		Eventually(ctx, Fetch(solo, f)).Should(haveAvailable("cpu=5"))

		By("losing nodes")
		second := &corev1.Node{ObjectMeta: Named("gpu-2")}
		for _, lose := range []func(*corev1.Node){
			func(n *corev1.Node) { n.Spec.Unschedulable = true },
			func(n *corev1.Node) {
				n.Spec.Taints = []corev1.Taint{{Key: "mine", Effect: corev1.TaintEffectNoSchedule}}
			},
		} {
			Edit(ctx, solo, second, lose)
			Eventually(ctx, Fetch(solo, f)).Should(haveAvailable("cpu=1 example.com/gpu=2"))
			Edit(ctx, solo, second, func(n *corev1.Node) { n.Spec = corev1.NodeSpec{} })
			Eventually(ctx, Fetch(solo, f)).Should(haveAvailable("cpu=5"))
		}
		second = Get(ctx, solo, second)
		second.Status.Conditions[0].Status = corev1.ConditionUnknown
		Expect(solo.Client.Status().Update(ctx, second)).To(Succeed())
		Eventually(ctx, Fetch(solo, f)).Should(haveAvailable("cpu=1"))
		Remove(ctx, solo, &corev1.Node{ObjectMeta: Named("gpu-1")})
		Eventually(ctx, Fetch(solo, f)).Should(And(beUnready("NoNodes", "spec.nodeSelector"), Have("Status.Available", BeEmpty())))
	})

	It("is not written again, on the spoke or the hub, for pods that come and go", func(ctx SpecContext) {
		f := offer(ctx, us, &spokev1.Flavor{ObjectMeta: Named("steady"), Spec: spokev1.FlavorSpec{
			NodeSelector: pool(ctx, us, "steady", "cpu=32 memory=128Gi pods=128", "steady-1"),
		}})
		// This one crosses the edge of a grain, which each of the others crosses again.
		first := occupy(ctx, us, "steady-1", "first", "cpu=100m memory=100Mi")
		Eventually(ctx, Fetch(us, f)).Should(haveAvailable("cpu=31"))
		Remove(ctx, us, first)
		version := Get(ctx, us, f).ResourceVersion
		for i := range 3 {
			pod := occupy(ctx, us, "steady-1", fmt.Sprint("churn-", i), "cpu=100m memory=100Mi")
			Consistently(ctx, Fetch(us, f), 300*time.Millisecond).Should(Have("ResourceVersion", version))
			Remove(ctx, us, pod)
			Consistently(ctx, Fetch(us, f), 300*time.Millisecond).Should(Have("ResourceVersion", version))
		}
	})

	It("never sells what another over the same nodes has sold", func(ctx SpecContext) {
		nodes := pool(ctx, us, "twice", "cpu=4 memory=16Gi pods=110", "twice-1")
		cheap, dear := flavor("cheap"), flavor("dear")
		cheap.Spec.NodeSelector, dear.Spec.NodeSelector, dear.Spec.Price = nodes, nodes, euros("0.09")
		offer(ctx, us, cheap)
		offer(ctx, us, dear)
		late := reservation(ctx, "late", "cpu=2 memory=1Gi")
		late.Spec.Candidate = "late-us-dear"

		Expect(buy(ctx, solver("early", "cpu=3 memory=1Gi")).Status.Flavor).To(Equal("cheap"))
		Eventually(ctx, Fetch(us, dear)).Should(And(haveAvailable("cpu=1"), Have("Status.Lent", BeEmpty())))
		Eventually(ctx, Fetch(us, cheap)).Should(And(haveAvailable("cpu=1"), Have("Status.Lent", include("cpu=3"))))
		Eventually(ctx, Fetch(eu, Create(ctx, eu, late))).Should(And(inPhase(spokev1.ContractRefused), beUnready("InsufficientCapacity", "2 of cpu", "1 is left")))
	})

	It("takes an Allocation that was applied by hand, and ends it at its expiry", func(ctx SpecContext) {
		Create(ctx, solo, flavor("by-hand"))
		now := time.Now()
		a := Create(ctx, solo, &spokev1.Allocation{ObjectMeta: Named("by-hand"), Spec: spokev1.AllocationSpec{Terms: spokev1.Terms{
			Buyer: "neighbour", Flavor: "by-hand", Resources: amounts("cpu=1 memory=1Gi pods=5"), Price: euros("0.03"),
			AcceptBy: metav1.NewTime(now.Add(time.Minute)), PurchasedAt: new(metav1.NewTime(now)), ExpiresAt: metav1.NewTime(now.Add(time.Hour)),
		}}})

		Eventually(ctx, Fetch(solo, a)).Should(And(beReady(), Have("Status.Namespace", "hubward-by-hand")))
		Edit(ctx, solo, a, func(a *spokev1.Allocation) {
			a.Spec.AcceptBy, a.Spec.ExpiresAt = metav1.NewTime(now), metav1.NewTime(time.Now().Add(time.Second))
		})

		Eventually(ctx, Fetch(solo, a)).Should(And(inPhase(spokev1.ContractEnded), beUnready("Expired")))
		Eventually(ctx, Fetch(solo, &corev1.Namespace{ObjectMeta: Named("hubward-by-hand")})).Should(BeNil())
	})

	DescribeTable("and its kin refuse at kubectl apply", func(ctx SpecContext, kind, spec, field, reason string) {
		Expect(dryRun(ctx, solo, manifest("spoke", kind, spec))).To(MatchError(And(ContainSubstring(field), ContainSubstring(reason))))
	},
		Entry("a negative limit", "Flavor", "{limit: {cpu: -1}}", "spec.limit.cpu", "zero or more"),
		Entry("a misspelt resource", "Flavor", "{partition: {min: {cpus: 1}}}", "spec.partition.min", `"cpus" is not a resource`),
		Entry("millibytes", "Flavor", "{limit: {memory: 512m}}", "spec.limit.memory", "write Mi"),
		Entry("an exponent that would take minutes to read", "Flavor", `{limit: {cpu: "1e999999999"}}`, "spec.limit.cpu", "such as 2"),
		Entry("a decimal comma", "Flavor", `{price: {amount: "0,03", currency: EUR}}`, "spec.price.amount", "with a point"),
		Entry("a bad buyerSelector", "Flavor", "{buyerSelector: {matchExpressions: [{key: a, operator: In}]}}", "spec.buyerSelector", "needs values"),
		Entry("a range that nothing is in", "Discovery", "{selector: {resources: {memory: {min: 2Gi, max: 1Gi}}}}", "spec.selector.resources.memory", "min is more than max"),
		Entry("a GPU without its vendor", "Discovery", "{selector: {resources: {gpu: {min: 1}}}}", "spec.selector.resources", "example.com/gpu"),
		Entry("a purchase of nothing", "Solver", "{purchase: true}", "spec.request", "both cpu and memory"),
		Entry("a duration in days", "Solver", "{duration: 7d}", "spec.duration", "no unit for days"),
		Entry("a hold without memory", "Reservation", "{candidate: a, request: {cpu: 1}}", "spec.request", "both cpu and memory"),
		Entry("a hold for a day", "Reservation", "{candidate: a, request: {cpu: 1, memory: 1Gi}, holdFor: 24h}", "spec.holdFor", "between 1s and 1h"),
	)
})

package fleet_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

func candidate(name string) *spokev1.PeeringCandidate {
	return &spokev1.PeeringCandidate{ObjectMeta: In("default", name)}
}

// candidatesOf returns a function that lists the names of a Discovery's candidates on eu.
func candidatesOf(d *spokev1.Discovery) func(context.Context) ([]string, error) {
	return func(ctx context.Context) (names []string, _ error) {
		var list spokev1.PeeringCandidateList
		err := eu.Client.List(ctx, &list, client.InNamespace(d.Namespace))
		for _, c := range list.Items {
			if c.Spec.Discovery == d.Name {
				names = append(names, c.Name)
			}
		}
		return names, err
	}
}

var _ = Describe("Market: a Discovery", func() {
	It("ranks by price and then fit, and leaves out its own cluster and what is closed to it", func(ctx SpecContext) {
		roomy, snug, cheap, closed := flavor("roomy"), flavor("snug"), flavor("cheap"), flavor("closed")
		snug.Spec.Limit, snug.Spec.Price = amounts("cpu=2"), &spokev1.Price{Amount: "0.72", Currency: "EUR", Period: lasting(24 * time.Hour)}
		cheap.Spec.Price, cheap.Spec.BuyerSelector = euros("0.02"), selecting("region", "eu")
		closed.Spec.Price, closed.Spec.BuyerSelector = nil, selecting("region", "asia")
		offer(ctx, eu, flavor("own"))
		for _, f := range []*spokev1.Flavor{roomy, snug, cheap, closed} {
			offer(ctx, us, f)
		}
		d := discovery("two-cores")
		d.Spec.Subscribe = true
		d.Spec.Selector = spokev1.OfferSelector{Architecture: "amd64", Access: spokev1.AccessKubeconfig, ClusterSelector: selecting("region", "us")}
		d.Spec.Selector.Resources = map[corev1.ResourceName]spokev1.Range{"cpu": {Min: new(resource.MustParse("2"))}}
		ranked := []string{"two-cores-us-cheap", "two-cores-us-snug", "two-cores-us-roomy"}
		Eventually(ctx, Fetch(eu, Create(ctx, eu, d))).Should(And(
			beReady(), inPhase(spokev1.RunSolved), Have("Status.Candidates", ranked), Have("Status.StartTime", Not(BeNil())), Have("Status.EndTime", Not(BeNil())),
		))
		Expect(Get(ctx, eu, candidate(ranked[0]))).To(And(
			Have("Spec.Provider", "us"), Have("Spec.Price.Amount", "0.02"), Have("Spec.Available", include("cpu=4 memory=16Gi")),
			Have("Labels", HaveKeyWithValue(spokev1.DiscoveryLabel, d.Name)), Have("OwnerReferences", ConsistOf(HaveField("UID", d.UID))),
		))

		By("bounding their number, and running again when it is edited")
		began := Get(ctx, eu, d).Status.StartTime.Time
		Edit(ctx, eu, d, func(d *spokev1.Discovery) { d.Spec.MaxCandidates = 2 })
		Eventually(ctx, Fetch(eu, d)).Should(And(beReady(), Have("Status.Candidates", ranked[:2]), Have("Status.StartTime.Time", BeTemporally(">", began))))
		Eventually(ctx, candidatesOf(d)).Should(ConsistOf(ranked[:2]))

		By("taking everything else on offer when it has no selector")
		everything := Create(ctx, eu, discovery("everything"))
		Eventually(ctx, Fetch(eu, everything)).Should(Have("Status.Candidates", ConsistOf("everything-us-cheap", "everything-us-roomy", "everything-us-snug")))
		Remove(ctx, eu, everything)
		Eventually(ctx, candidatesOf(everything)).Should(BeEmpty())
		Expect(candidatesOf(d)(ctx)).To(ConsistOf(ranked[:2]))
	})

	It("with subscribe sees candidates appear, change and go, and without it keeps them", func(ctx SpecContext) {
		following, once := discovery("following"), discovery("once")
		following.Spec.Subscribe = true
		for _, d := range []*spokev1.Discovery{following, once} {
			Eventually(ctx, Fetch(eu, Create(ctx, eu, d))).Should(And(inPhase(spokev1.RunRunning), beUnready("NoMatch", "no other cluster has a Flavor")))
		}
		f := offer(ctx, us, flavor("moving"))
		Eventually(ctx, Fetch(eu, following)).Should(beReady())
		Eventually(ctx, Fetch(eu, once)).Should(beReady())

		Edit(ctx, us, f, func(f *spokev1.Flavor) { f.Spec.Limit = amounts("cpu=1") })
		Eventually(ctx, Fetch(eu, candidate("following-us-moving"))).Should(Have("Spec.Available", include("cpu=1")))
		Expect(Get(ctx, eu, candidate("once-us-moving"))).To(Have("Spec.Available", include("cpu=4")))

		By("closing the offer to this cluster's labels")
		Edit(ctx, us, f, func(f *spokev1.Flavor) { f.Spec.BuyerSelector = selecting("friend", "true") })
		Eventually(ctx, candidatesOf(following)).Should(BeEmpty())
		spoke := &hubv1.Spoke{ObjectMeta: Named("eu")}
		Edit(ctx, hub, spoke, func(s *hubv1.Spoke) { s.Labels["friend"] = "true" })
		DeferCleanup(func(ctx context.Context) { Edit(ctx, hub, spoke, func(s *hubv1.Spoke) { delete(s.Labels, "friend") }) })
		Eventually(ctx, candidatesOf(following)).Should(HaveLen(1))

		By("deleting a candidate by hand")
		uid := Get(ctx, eu, candidate("once-us-moving")).UID
		Expect(eu.Client.Delete(ctx, candidate("once-us-moving"))).To(Succeed())
		Eventually(ctx, Fetch(eu, candidate("once-us-moving"))).Should(Have("UID", Not(Equal(uid))))

		By("taking the provider offline")
		stop(us.Spoke())
		Eventually(ctx, Fetch(eu, following)).Should(beUnready("NoMatch", "1 by the provider being offline"))
		Expect(candidatesOf(following)(ctx)).To(BeEmpty())
		Expect(candidatesOf(once)(ctx)).To(HaveLen(1))
	})

	It("that nothing matches fails at its timeout, and says which filter ruled out how many", func(ctx SpecContext) {
		small := flavor("small")
		small.Spec.Limit = amounts("cpu=1")
		offer(ctx, us, small)
		offer(ctx, us, flavor("large"))
		d := discovery("picky")
		d.Spec.Timeout = lasting(2 * time.Second)
		d.Spec.Selector.Resources = map[corev1.ResourceName]spokev1.Range{
			"cpu": {Min: new(resource.MustParse("2"))}, "example.com/gpu": {Min: new(resource.MustParse("1"))},
		}
		Eventually(ctx, Fetch(eu, Create(ctx, eu, d))).Should(And(
			inPhase(spokev1.RunFailed),
			beUnready("NoMatch", "among 2 offers", "1 by selector.resources.cpu.min", "1 by selector.resources.example.com/gpu.min"),
		))
		status := Get(ctx, eu, d).Status
		Expect(status.EndTime.Sub(status.StartTime.Time)).To(BeNumerically(">=", 2*time.Second))

		Edit(ctx, eu, d, func(d *spokev1.Discovery) { delete(d.Spec.Selector.Resources, "example.com/gpu") })
		Eventually(ctx, Fetch(eu, d)).Should(And(beReady(), Have("Status.Candidates", ConsistOf("picky-us-large"))))
	})

	It("and a Solver time out where there is no hub", func(ctx SpecContext) {
		d, s := discovery("alone"), solver("alone", "cpu=1 memory=1Gi")
		d.Spec.Timeout, s.Spec.Timeout = lasting(time.Second), lasting(time.Second)
		Create(ctx, solo, d)
		Create(ctx, solo, s)
		timedOut := And(inPhase(spokev1.RunTimeout), beUnready("HubUnreachable", "hub.address"))
		Eventually(ctx, Fetch(solo, d)).Should(timedOut)
		Eventually(ctx, Fetch(solo, s)).Should(timedOut)
	})

	It("shares no candidate with another, whatever their names", func(ctx SpecContext) {
		// "a" with "us-b" and "a-us" with "b" both make a-us-us-b.
		offer(ctx, us, flavor("us-b"))
		offer(ctx, us, flavor("b"))
		offer(ctx, us, flavor(strings.Repeat("f", 253)))
		var all []string
		for _, name := range []string{"a", "a-us", strings.Repeat("d", 253)} {
			d := discovery(name)
			d.Spec.Subscribe = true
			Eventually(ctx, Fetch(eu, Create(ctx, eu, d))).Should(And(beReady(), Have("Status.Candidates", HaveLen(3))))
			found := Get(ctx, eu, d).Status.Candidates
			Expect(candidatesOf(d)(ctx)).To(ConsistOf(found))
			Expect(all).NotTo(ContainElement(BeElementOf(found)))
			all = append(all, found...)
		}
		Expect(buy(ctx, solver(strings.Repeat("s", 253), "cpu=1 memory=1Gi")).Status.KubeconfigSecret).NotTo(BeEmpty())
	})
})

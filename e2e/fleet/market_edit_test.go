package fleet_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("Market: an edited Solver", func() {
	edit := func(ctx context.Context, s *spokev1.Solver, change func(*spokev1.SolverSpec)) {
		GinkgoHelper()
		Edit(ctx, eu, s, func(s *spokev1.Solver) { change(&s.Spec) })
	}

	It("grows and shrinks in place, and keeps its contract through every slip", func(ctx SpecContext) {
		f := offer(ctx, us, flavor("elastic"))
		s := buy(ctx, solver("elastic", "cpu=2 memory=2Gi"))
		bought, untouched := s.Status.Purchase, beUntouched(ctx, s.Status.Purchase)
		buyer, work := tenantOf(ctx, bought), restrictedPod(bought.Namespace, "work", "cpu=2500m memory=1Gi")
		request := func(text string) { edit(ctx, s, func(s *spokev1.SolverSpec) { s.Request = amounts(text) }) }

		request("cpu=2700m memory=2Gi")
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Resources", include("cpu=3 memory=2Gi pods=30"))))
		Eventually(ctx, func() error { return buyer.Create(ctx, work.DeepCopy()) }).Should(Succeed())
		Eventually(ctx, Fetch(us, f)).Should(haveAvailable("cpu=1"))

		request("cpu=30 memory=2Gi")
		Eventually(ctx, Fetch(eu, s)).Should(beUnready("ResizeRefused", "30 of cpu", "4 is left", "stays at 3 CPU"))
		request("cpu=1 memory=2Gi")
		Eventually(ctx, Fetch(eu, s)).Should(beUnready("ResizeRefused", "its pods take 2500m"))
		Remove(ctx, us, work)
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Resources", include("cpu=1 pods=10"))))
		Expect(Get(ctx, hub, contractOf(bought))).To(Have("Status.Resources", include("cpu=1")))

		edit(ctx, s, func(s *spokev1.SolverSpec) { s.Selector.MaxPrice = euros("0.01") })
		Eventually(ctx, Fetch(eu, s)).Should(beUnready("SelectorMismatch", "selector.maxPrice", "spec.move"))
		edit(ctx, s, func(s *spokev1.SolverSpec) { s.Selector.MaxPrice = euros("0.05") })
		Eventually(ctx, Fetch(eu, s)).Should(beReady())

		edit(ctx, s, func(s *spokev1.SolverSpec) { s.Purchase = false })
		Eventually(ctx, Fetch(eu, s)).Should(beUnready("TermsDiffer", "spec.purchase"))
		Eventually(time.Now).Should(BeTemporally(">", Get(ctx, eu, reservationOf(s)).Status.PurchasedAt.Add(time.Second)))
		edit(ctx, s, func(s *spokev1.SolverSpec) { s.Purchase, s.Duration = true, lasting(time.Second) })
		Eventually(ctx, Fetch(eu, s)).Should(And(beUnready("TermsDiffer", "spec.duration"), Have("Status.ExpiresAt", bought.ExpiresAt)))

		Expect(contractsFor(f)(ctx)).To(ConsistOf(And(Have("Name", bought.Contract), inPhase(spokev1.ContractActive))))
		Expect(Get(ctx, us, namespaceOf(bought))).To(untouched)
	})

	It("renews its contract by itself", func(ctx SpecContext) {
		offer(ctx, us, flavor("renewed"))
		s := solver("renewing", "cpu=1 memory=1Gi")
		s.Spec.Renew = true
		bought := buy(ctx, s).Status.Purchase
		By("letting 13 of its 24 hours pass, which is simulated")
		Eventually(time.Now).Should(BeTemporally(">", Get(ctx, eu, reservationOf(s)).Status.PurchasedAt.Add(time.Second)))
		Edit(ctx, eu, reservationOf(s), func(r *spokev1.Reservation) { r.Spec.RenewedAt = new(metav1.NewTime(time.Now().Add(-13 * time.Hour))) })
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Contract", bought.Contract), Have("Status.ExpiresAt.Time", BeTemporally(">", bought.ExpiresAt.Time))))
	})

	It("buys before it moves, takes its policies along, and fails over when it gets notice", func(ctx SpecContext) {
		first, namespace := flavor("origin"), functionNamespace(ctx, hub)
		offer(ctx, us, first)
		s := solver("nomad", "cpu=1 memory=2Gi")
		s.Spec.FunctionNamespaces = []string{namespace}
		old := buy(ctx, s).Status.Purchase
		untouched, policy := beUntouched(ctx, old), sitePolicy(ctx, namespace)
		policy.Spec.Placement.Contracts = []string{"eu/default/nomad"}
		Create(ctx, hub, policy)
		appear(ctx, us, functionIn(old.Namespace))

		edit(ctx, s, func(s *spokev1.SolverSpec) { s.Move++ })
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Contract", old.Contract), haveCondition("Moving", metav1.ConditionTrue, "NoMatch", "spec.move")))
		second := flavor("destination")
		second.Spec.Notice = new(lasting(2 * time.Second))
		offer(ctx, us, second)
		// The Solver must go before the Flavors, which wait for that.
		DeferCleanup(func(ctx context.Context) { Remove(ctx, eu, s) })
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Flavor", second.Name), Have("Status.Replaced", []string{"nomad-solver"})))
		moved := Get(ctx, eu, s).Status.Purchase
		Expect(moved.KubeconfigSecret).To(Equal(old.KubeconfigSecret))
		tenantOf(ctx, moved)
		Eventually(ctx, Fetch(eu, reservationOf(s))).Should(Have("Status.KubeconfigSecret", "nomad-solver-kubeconfig"))
		tenantOf(ctx, Get(ctx, eu, reservationOf(s)).Status.Purchase)

		rollOut(ctx, us, partsOf(appear(ctx, us, functionIn(moved.Namespace))).set, 1)
		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), Have("Status.Clusters.Selected", int32(1))))
		Expect(Get(ctx, us, functionIn(old.Namespace)).DeletionTimestamp).To(BeNil())
		Expect(Get(ctx, us, namespaceOf(old))).To(untouched)
		Remove(ctx, eu, reservationOf(s))
		Eventually(ctx, Fetch(us, namespaceOf(old))).Should(BeNil())

		By("getting notice")
		edit(ctx, s, func(s *spokev1.SolverSpec) { s.FailoverAfter = new(lasting(time.Hour)) })
		Expect(us.Client.Delete(ctx, allocationOf(moved))).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Flavor", first.Name), Have("Status.Replaced", BeEmpty())))
		appear(ctx, us, functionIn(Get(ctx, eu, s).Status.Namespace))
		Eventually(ctx, Fetch(hub, contractOf(moved))).Should(beUnready("EndedByProvider"))
	})

	It("looks elsewhere while its provider is offline, and stays if that returns first", func(ctx SpecContext) {
		offer(ctx, us, flavor("doomed"))
		s := solver("survivor", "cpu=500m memory=512Mi")
		s.Spec.FailoverAfter = new(lasting(time.Second))
		old := buy(ctx, s).Status.Purchase
		stop(us.Spoke())
		Eventually(ctx, Fetch(eu, s)).Should(haveCondition("Moving", metav1.ConditionTrue, "NoMatch", "us is not connected"))

		Expect(us.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Contract", old.Contract), Not(haveCondition("Moving", metav1.ConditionTrue, ""))))
	})
})

package fleet_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("Market: buying", func() {
	It("a Reservation holds capacity, buys it when told to, and gives it back when deleted", func(ctx SpecContext) {
		f := offer(ctx, us, flavor("held"))
		r := Create(ctx, eu, reservation(ctx, "chosen", "cpu=1200m memory=1Gi"))
		Eventually(ctx, Fetch(eu, r)).Should(And(beReady(), inPhase(spokev1.ContractHeld), Have("Status.Resources", include("cpu=1500m memory=1Gi pods=15"))))
		held := Get(ctx, eu, r).Status.Purchase
		Expect(held).To(And(HaveField("Namespace", ""), HaveField("ExpiresAt.Time", BeTemporally("~", time.Now().Add(10*time.Minute), time.Minute))))
		Eventually(ctx, Fetch(us, f)).Should(haveAvailable("cpu=2500m memory=15Gi"))

		By("changing what cannot change")
		Expect(eu.Kubectl(ctx, "patch", "reservation", r.Name, "--type=merge", "-p", `{"spec":{"candidate":"other"}}`)).Error().To(MatchError(ContainSubstring("candidate cannot change")))

		Edit(ctx, eu, r, func(r *spokev1.Reservation) { r.Spec.Purchase = true })
		Eventually(ctx, Fetch(eu, r)).Should(And(beReady(), inPhase(spokev1.ContractActive), Have("Status.KubeconfigSecret", "chosen-kubeconfig")))
		bought := Get(ctx, eu, r).Status.Purchase
		Expect(bought).To(And(HaveField("Contract", held.Contract), HaveField("ExpiresAt.Time", BeTemporally("~", time.Now().Add(24*time.Hour), time.Minute))))
		Expect(Get(ctx, hub, contractOf(bought))).To(And(beReady(), Have("Spec.Buyer", "eu"), Have("Spec.Reservation", "default/chosen"), Have("Spec.Price.Amount", "0.03")))

		Remove(ctx, eu, r)
		Eventually(ctx, Fetch(hub, contractOf(bought))).Should(And(beUnready("EndedByBuyer"), Have("Status.Released", true)))
		Eventually(ctx, Fetch(us, f)).Should(haveAvailable("cpu=4 memory=16Gi"))
	})

	It("a hold expires when its buyer vanishes", func(ctx SpecContext) {
		f := offer(ctx, us, flavor("abandoned"))
		r := reservation(ctx, "vanishing", "cpu=4 memory=1Gi")
		r.Spec.HoldFor = lasting(3 * time.Second)
		Create(ctx, eu, r)
		Eventually(ctx, contractsFor(f)).Should(ConsistOf(Have("Status.ExpiresAt", Not(BeNil()))))
		stop(eu.Spoke())
		Eventually(ctx, contractsFor(f)).Should(ConsistOf(Have("Status.Phase", spokev1.ContractEnded)))
		Eventually(ctx, Fetch(us, f)).Should(haveAvailable("cpu=4"))

		By("asking for the purchase too late")
		Edit(ctx, eu, r, func(r *spokev1.Reservation) { r.Spec.Purchase = true })
		Expect(eu.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, r)).Should(And(inPhase(spokev1.ContractEnded), beUnready("Expired")))
	})

	It("a refusal stands when capacity frees later", func(ctx SpecContext) {
		f := offer(ctx, us, flavor("full"))
		late := reservation(ctx, "late", "cpu=1 memory=1Gi")
		first := buy(ctx, solver("first", "cpu=4 memory=1Gi"))
		Eventually(ctx, Fetch(us, f)).Should(haveCondition("Ready", "True", "SoldOut"))
		Eventually(ctx, Fetch(eu, Create(ctx, eu, late))).Should(inPhase(spokev1.ContractRefused))

		Remove(ctx, eu, first)
		Eventually(ctx, Fetch(us, f)).Should(haveAvailable("cpu=4"))
		Edit(ctx, eu, late, func(r *spokev1.Reservation) { r.Spec.Purchase = true })
		Eventually(ctx, Fetch(eu, late)).Should(beUnready("InsufficientCapacity"))
		Consistently(ctx, liveAllocations(us)).Should(BeEmpty())
	})

	It("a Solver tries the next candidate after a refusal, and fails when none is left", func(ctx SpecContext) {
		brief, second := flavor("brief"), flavor("second")
		brief.Spec.Price, brief.Spec.MaxDuration = euros("0.01"), new(lasting(time.Hour))
		offer(ctx, us, brief)
		offer(ctx, us, second)
		s := buy(ctx, solver("persistent", "cpu=4 memory=1Gi"))
		Expect(s.Status).To(And(HaveField("Flavor", "second"), HaveField("Refusals", ConsistOf(
			And(HaveField("Flavor", "brief"), HaveField("Message", ContainSubstring("at most 1h"))),
		))))
		Expect(Get(ctx, hub, contractOf(s.Status.Purchase))).To(Have("Spec.Solver", s.Name))
		Expect(Get(ctx, eu, candidate(s.Status.Candidates[0]))).To(And(Have("Spec.Solver", s.Name), Have("Labels", HaveKeyWithValue(spokev1.SolverLabel, s.Name))))

		unlucky := solver("unlucky", "cpu=4 memory=1Gi")
		unlucky.Spec.Timeout = lasting(3 * time.Second)
		Eventually(ctx, Fetch(eu, Create(ctx, eu, unlucky))).Should(And(inPhase(spokev1.RunFailed), beUnready("Refused", "refused")))
		Eventually(ctx, Fetch(eu, reservationOf(unlucky))).Should(BeNil())
	})

	It("a Solver that only finds buys nothing, and one that is edited runs again", func(ctx SpecContext) {
		f := offer(ctx, us, flavor("edited"))
		s := solver("fickle", "cpu=1 memory=1Gi")
		s.Spec.Purchase = false
		Expect(buy(ctx, s).Status).To(And(HaveField("Candidates", HaveLen(1)), HaveField("Contract", "")))
		Expect(contractsFor(f)(ctx)).To(BeEmpty())

		Edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Purchase = true })
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Resources", include("cpu=1"))))
	})

	It("a Solver takes a fraction of a gibibyte", func(ctx SpecContext) {
		offer(ctx, us, flavor("fractions"))
		s := solver("fraction", "")
		DeferCleanup(func(ctx context.Context) {
			Remove(ctx, eu, s)
			Eventually(ctx, Fetch(eu, reservationOf(s))).Should(BeNil())
		})
		Expect(eu.Apply(ctx, `
apiVersion: spoke.hubward.dev/v1alpha1
kind: Solver
metadata: {name: fraction, namespace: default}
spec: {selector: {piece: {memory: 0.1Gi}}, request: {cpu: "1", memory: 1.2Gi}, purchase: true}
`)).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Resources", include("memory=1536Mi"))))
	})

	DescribeTable("a Solver says so when its own cluster refuses it", func(ctx SpecContext, resource, reason string) {
		offer(ctx, us, flavor("rationed"))
		quota := &corev1.ResourceQuota{ObjectMeta: In("default", "rationed"), Spec: corev1.ResourceQuotaSpec{Hard: amounts(resource + "=0")}}
		Eventually(ctx, Fetch(eu, Create(ctx, eu, quota))).Should(Have("Status.Used", HaveLen(1)))
		s := solver("rationed", "cpu=1 memory=1Gi")
		DeferCleanup(func(ctx context.Context) { Eventually(ctx, Fetch(eu, reservationOf(s))).Should(BeNil()) })
		Eventually(ctx, Fetch(eu, Create(ctx, eu, s))).Should(beUnready(reason, "exceeded quota"))
	},
		Entry("a candidate", "count/peeringcandidates.spoke.hubward.dev", "WriteRefused"),
		Entry("a Reservation", "count/reservations.spoke.hubward.dev", "WriteRefused"),
		Entry("a Secret", "secrets", "KubeconfigUnusable"),
	)

	It("a Solver leaves alone what it did not make", func(ctx SpecContext) {
		offer(ctx, us, flavor("polite"))
		theirs := Create(ctx, eu, &corev1.Secret{ObjectMeta: In("default", "polite-kubeconfig"), StringData: map[string]string{"kubeconfig": "theirs"}})
		Create(ctx, eu, discovery("taken-solver"))
		Eventually(ctx, Fetch(eu, Create(ctx, eu, solver("taken", "cpu=1 memory=1Gi")))).Should(beUnready("Conflict", "Discovery taken-solver"))

		s := Create(ctx, eu, solver("polite", "cpu=1 memory=1Gi"))
		Eventually(ctx, Fetch(eu, s)).Should(beUnready("KubeconfigUnusable", "polite-kubeconfig"))
		Expect(Get(ctx, eu, theirs).Data).To(HaveKeyWithValue("kubeconfig", []byte("theirs")))
		Expect(eu.Client.Delete(ctx, theirs)).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(beReady())
	})

	It("20 Solvers that race for 8 slots get them, and the losers buy from the next Flavor", func(ctx SpecContext) {
		slots, overflow := flavor("slots"), flavor("overflow")
		overflow.Spec.Limit, overflow.Spec.Price = amounts("cpu=1"), euros("0.5")
		offer(ctx, us, slots)
		offer(ctx, us, overflow)
		for i := range 20 {
			Create(ctx, eu, solver(fmt.Sprint("racer-", i), "cpu=500m memory=512Mi"))
		}
		Eventually(ctx, func(ctx context.Context) (map[string]int, error) {
			var list spokev1.SolverList
			outcomes, err := map[string]int{}, eu.Client.List(ctx, &list)
			for _, s := range list.Items {
				if ready := s.Status.Conditions; len(ready) > 0 && (s.Status.Flavor != "" || ready[0].Reason == "NoMatch") {
					outcomes[s.Status.Flavor]++
				}
			}
			return outcomes, err
		}, "100s", "500ms").Should(Equal(map[string]int{"slots": 8, "overflow": 2, "": 10}))
		Expect(liveAllocations(us)(ctx)).To(HaveLen(10))
		// The losers first, or they would buy what the winners give back.
		for _, winners := range []bool{false, true} {
			var list spokev1.SolverList
			Expect(eu.Client.List(ctx, &list)).To(Succeed())
			for _, s := range list.Items {
				if (s.Status.Contract != "") == winners {
					Expect(eu.Client.Delete(ctx, &s)).To(Succeed())
				}
			}
		}
	})

	It("ends with one contract each, whichever party is killed on the way", func(ctx SpecContext) {
		f := offer(ctx, us, flavor("shaken"))
		var bought []string
		// Each party is killed at the first sign of the step that falls to it.
		for i, step := range []struct {
			party lab.Workload
			on    *lab.Cluster
			list  client.ObjectList
		}{
			{eu.Spoke(), hub, &hubv1.ContractList{}},
			{us.Spoke(), us, &spokev1.AllocationList{}},
			{hub.Hub(), us, &spokev1.AllocationList{}},
		} {
			Expect(step.on.Client.List(ctx, step.list)).To(Succeed())
			changes, err := step.on.Client.Watch(ctx, step.list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: step.list.GetResourceVersion()}})
			Expect(err).NotTo(HaveOccurred())
			s := Create(ctx, eu, solver(fmt.Sprint("shaken-", i), "cpu=1 memory=1Gi"))
			Eventually(changes.ResultChan()).WithPolling(time.Millisecond).Should(Receive(HaveField("Type", watch.Added)))
			changes.Stop()
			Expect(step.party.Restart(ctx)).To(Succeed())
			Eventually(ctx, Fetch(eu, s)).Should(beReady())
			bought = append(bought, Get(ctx, eu, s).Status.Contract)
		}
		Expect(contractsFor(f)(ctx)).To(HaveLen(3))
		Expect(liveAllocations(us)(ctx)).To(ConsistOf(bought))
	})
})

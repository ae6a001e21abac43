package fleet_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("Market: a contract", func() {
	var (
		f      *spokev1.Flavor
		s      *spokev1.Solver
		bought spokev1.Purchase
		buyer  tenant
	)
	BeforeEach(func(ctx SpecContext) {
		f = offer(ctx, us, flavor("ending"))
		s = buy(ctx, solver("ending", "cpu=3 memory=1Gi"))
		bought, buyer = s.Status.Purchase, tenantOf(ctx, s.Status.Purchase)
	})
	expectVacated := func(ctx context.Context) {
		GinkgoHelper()
		Eventually(ctx, buyer.listPods).WithArguments(bought.Namespace).ShouldNot(Succeed())
		Eventually(ctx, Fetch(us, namespaceOf(bought))).Should(BeNil())
		Eventually(ctx, Fetch(us, f)).Should(haveAvailable("cpu=4"))
	}
	expectOver := func(ctx context.Context, reason string) {
		GinkgoHelper()
		expectVacated(ctx)
		Eventually(ctx, Fetch(eu, s)).Should(And(inPhase(spokev1.RunIdle), beUnready(reason, "edit the Solver to buy again")))
		Eventually(ctx, Fetch(eu, secretOf(bought))).Should(BeNil())
		Expect(liveAllocations(us)(ctx)).To(BeEmpty())
	}
	// lastFor sets the duration so that about d is left.
	lastFor := func(ctx context.Context, d time.Duration) {
		since := time.Since(Get(ctx, eu, reservationOf(s)).Status.PurchasedAt.Time)
		Edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Duration = lasting((since + d).Round(time.Second)) })
	}

	It("ends when its Solver is deleted", func(ctx SpecContext) {
		Remove(ctx, eu, s)
		expectVacated(ctx)
		Eventually(ctx, Fetch(eu, secretOf(bought))).Should(BeNil())
		Eventually(ctx, kubectl(eu, "get", "discoveries,peeringcandidates,reservations", "-o", "name")).Should(BeEmpty())
	})

	It("ends when its Reservation is deleted, and the Solver buys again only once it is edited", func(ctx SpecContext) {
		Remove(ctx, eu, reservationOf(s))
		expectOver(ctx, "EndedByBuyer")
		Edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Timeout = lasting(time.Minute) })
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Contract", Not(Equal(bought.Contract)))))
	})

	It("runs on through its notice when the provider's administrator deletes the Allocation, unless that is forced", func(ctx SpecContext) {
		Expect(bought.Notice).To(HaveValue(Equal(lasting(time.Hour))))
		Expect(us.Client.Delete(ctx, allocationOf(bought), client.PropagationPolicy(metav1.DeletePropagationForeground))).To(MatchError(ContainSubstring("no notice")))
		Expect(us.Client.Delete(ctx, allocationOf(bought))).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(And(
			beUnready("NoticeGiven", "will be deleted at"), Have("Status.ExpiresAt.Time", BeTemporally("~", time.Now().Add(time.Hour), time.Minute)),
		))
		Expect(buyer.listPods(ctx, bought.Namespace)).To(Succeed())

		endNow(ctx, bought)
		expectOver(ctx, "EndedByProvider")
		past := Have("Status.ExpiresAt.Time", BeTemporally("<=", time.Now()))
		Expect(Get(ctx, hub, contractOf(bought))).To(past)
		Expect(Get(ctx, eu, s)).To(past)
	})

	It("is not Ready once its token has expired", func(ctx SpecContext) {
		r := Get(ctx, eu, reservationOf(s))
		Expect(r.Status.TokenExpiresAt.Time).To(BeTemporally("~", time.Now().Add(24*time.Hour), time.Hour))
		stop(hub.Hub())
		By("letting a day pass with no hub, which is simulated")
		Eventually(ctx, func(g Gomega) {
			g.Expect(eu.Client.Status().Patch(ctx, r, client.RawPatch(types.MergePatchType, []byte(`{"status":{"tokenExpiresAt":"2020-01-01T00:00:00Z"}}`)))).To(Succeed())
			g.Expect(Fetch(eu, s)(ctx)).To(beUnready("TokenExpired", "2020-01-01"))
		}).Should(Succeed())
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(beReady())
	})

	It("ends when the hub's administrator deletes it, also for parties that are offline", func(ctx SpecContext) {
		stop(us.Spoke())
		Remove(ctx, hub, contractOf(bought))
		Eventually(ctx, Fetch(eu, s)).Should(beUnready("EndedByHub"))
		Expect(us.Spoke().Start(ctx)).To(Succeed())
		expectOver(ctx, "EndedByHub")
		Expect(Fetch(hub, contractOf(bought))(ctx)).To(BeNil())
	})

	It("ends when its buyer is revoked", func(ctx SpecContext) {
		revoke := func(ctx context.Context, revoked bool) {
			Edit(ctx, hub, &hubv1.Spoke{ObjectMeta: Named("eu")}, func(s *hubv1.Spoke) { s.Spec.Revoked = revoked })
		}
		DeferCleanup(revoke, false)
		revoke(ctx, true)
		expectVacated(ctx)
		revoke(ctx, false)
		expectOver(ctx, "EndedByHub")
	})

	It("is extended in place, as far as the provider allows", func(ctx SpecContext) {
		uid := Get(ctx, us, namespaceOf(bought)).UID
		Edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Duration = lasting(48 * time.Hour) })
		extended := Have("Status.ExpiresAt.Time", BeTemporally("==", bought.ExpiresAt.Add(24*time.Hour)))
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), extended, Have("Status.Contract", bought.Contract)))
		Expect(Get(ctx, us, allocationOf(bought))).To(extended)

		Edit(ctx, us, f, func(f *spokev1.Flavor) { f.Spec.MaxDuration = new(lasting(50 * time.Hour)) })
		Eventually(ctx, Fetch(us, f)).Should(beReady())
		Edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Duration = lasting(72 * time.Hour) })
		Eventually(ctx, Fetch(eu, s)).Should(And(beUnready("ExtensionRefused", "at most 50h", "still ends at"), extended, inPhase(spokev1.RunSolved)))
		Expect(Get(ctx, us, namespaceOf(bought))).To(Have("UID", uid))
		Expect(buyer.listPods(ctx, bought.Namespace)).To(Succeed())
	})

	It("announces its expiry, which the provider enforces with no hub", func(ctx SpecContext) {
		lastFor(ctx, 8*time.Second)
		Eventually(ctx, Fetch(eu, s)).Should(Have("Status.ExpiresAt.Time", BeTemporally("<", bought.ExpiresAt.Time)))
		stop(hub.Hub())
		for cluster, obj := range map[*lab.Cluster]client.Object{eu: s, us: Get(ctx, us, allocationOf(bought))} {
			Eventually(ctx, eventsOf(cluster, obj)).Should(ContainElement("Expiring"))
		}
		Eventually(ctx, Fetch(eu, s)).Should(Or(haveCondition("Expiring", metav1.ConditionTrue, "", "longer duration"), beUnready("Expired")))
		expectOver(ctx, "Expired")

		By("waiting for the hub with a Discovery, and deleting what cannot tell it")
		waiting := Create(ctx, eu, discovery("waiting"))
		Eventually(ctx, Fetch(eu, waiting)).Should(And(inPhase(spokev1.RunRunning), beUnready("HubUnreachable")))
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, waiting)).Should(beReady())
		Eventually(ctx, Fetch(hub, contractOf(bought))).Should(And(beUnready("Expired"), Have("Status.Released", true)))
	})

	It("can be ended by its buyer while both others are away", func(ctx SpecContext) {
		stop(hub.Hub())
		stop(us.Spoke())
		Remove(ctx, eu, s)
		Eventually(ctx, Fetch(eu, reservationOf(s))).Should(BeNil())
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(hub, contractOf(bought))).Should(And(beUnready("EndedByBuyer"), Have("Status.Released", false)))
		Eventually(ctx, Fetch(eu, &corev1.ConfigMap{ObjectMeta: In(lab.SpokeNamespace, "ended-"+bought.Contract)})).Should(BeNil())
		Expect(us.Spoke().Start(ctx)).To(Succeed())
		expectVacated(ctx)
	})

	It("runs on when a restored hub has an expiry that has passed, and its provider is the last to return", func(ctx SpecContext) {
		namespace := Get(ctx, us, namespaceOf(bought))
		stop(us.Spoke())
		past := metav1.NewTime(time.Now().Add(-time.Hour)).Rfc3339Copy()
		// As a backup from before an extension would have it.
		patch := fmt.Appendf(nil, `{"status":{"expiresAt":%q}}`, past.UTC().Format(time.RFC3339))
		Expect(hub.Client.Status().Patch(ctx, contractOf(bought), client.RawPatch(types.MergePatchType, patch))).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(And(Have("Status.ExpiresAt.Time", BeTemporally("==", past.Time)), beUnready("Pending", "waiting for us")))

		Expect(us.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.ExpiresAt", bought.ExpiresAt)))
		Expect(Get(ctx, us, namespace)).To(Have("ResourceVersion", namespace.ResourceVersion))
	})

	It("is not ended by its buyer's clock alone", func(ctx SpecContext) {
		stop(us.Spoke())
		By("moving the purchase two days back on the hub, which is how a clock that is ahead sees it")
		patch := fmt.Appendf(nil, `{"spec":{"purchasedAt":%q,"expiresAt":%[2]q},"status":{"expiresAt":%[2]q}}`,
			bought.ExpiresAt.Add(-72*time.Hour).UTC().Format(time.RFC3339), bought.ExpiresAt.Add(-48*time.Hour).UTC().Format(time.RFC3339))
		Expect(hub.Client.Patch(ctx, contractOf(bought), client.RawPatch(types.MergePatchType, patch))).To(Succeed())
		Expect(hub.Client.Status().Patch(ctx, contractOf(bought), client.RawPatch(types.MergePatchType, patch))).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(And(inPhase(spokev1.RunSolved), beUnready("Overdue", "clocks differ")))
		Expect(Get(ctx, hub, contractOf(bought))).To(inPhase(spokev1.ContractActive))
		Expect(us.Spoke().Start(ctx)).To(Succeed())
	})

	It("runs on when the hub loses it, and is written again", func(ctx SpecContext) {
		lost, namespace := Get(ctx, hub, contractOf(bought)), Get(ctx, us, namespaceOf(bought))
		stop(hub.Hub())
		Edit(ctx, hub, lost, func(c *hubv1.Contract) { c.Finalizers = nil })
		Remove(ctx, hub, lost)
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(hub, lost)).Should(And(beReady(), Have("UID", Not(Equal(lost.UID))), Have("Status.ExpiresAt", lost.Status.ExpiresAt)))
		Expect(Get(ctx, us, namespace)).To(Have("ResourceVersion", namespace.ResourceVersion))
		Expect(Get(ctx, eu, s)).To(Have("ResourceVersion", s.ResourceVersion))
	})
})

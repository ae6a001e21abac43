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
		Eventually(ctx, fetch(us, namespaceOf(bought))).Should(BeNil())
		Eventually(ctx, fetch(us, f)).Should(haveAvailable("cpu=4"))
	}
	expectOver := func(ctx context.Context, reason string) {
		GinkgoHelper()
		expectVacated(ctx)
		Eventually(ctx, fetch(eu, s)).Should(And(inPhase(spokev1.RunIdle), beUnready(reason, "edit the Solver to buy again")))
		Eventually(ctx, fetch(eu, secretOf(bought))).Should(BeNil())
		Expect(liveAllocations(us)(ctx)).To(BeEmpty())
	}
	// lastFor sets the duration so that about d is left.
	lastFor := func(ctx context.Context, d time.Duration) {
		since := time.Since(get(ctx, eu, reservationOf(s)).Status.PurchasedAt.Time)
		edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Duration = lasting((since + d).Round(time.Second)) })
	}

	It("ends when its Solver is deleted", func(ctx SpecContext) {
		remove(ctx, eu, s)
		expectVacated(ctx)
		Eventually(ctx, fetch(eu, secretOf(bought))).Should(BeNil())
		Eventually(ctx, kubectl(eu, "get", "discoveries,peeringcandidates,reservations", "-o", "name")).Should(BeEmpty())
	})

	It("ends when its Reservation is deleted, and the Solver buys again only once it is edited", func(ctx SpecContext) {
		remove(ctx, eu, reservationOf(s))
		expectOver(ctx, "EndedByBuyer")
		edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Timeout = lasting(time.Minute) })
		Eventually(ctx, fetch(eu, s)).Should(And(beReady(), have("Status.Contract", Not(Equal(bought.Contract)))))
	})

	It("ends when the provider's administrator deletes the Allocation", func(ctx SpecContext) {
		remove(ctx, us, allocationOf(bought))
		expectOver(ctx, "EndedByProvider")
	})

	It("ends when the hub's administrator deletes it, also for parties that are offline", func(ctx SpecContext) {
		stop(us.Spoke())
		remove(ctx, hub, contractOf(bought))
		Eventually(ctx, fetch(eu, s)).Should(beUnready("EndedByHub"))
		Expect(us.Spoke().Start(ctx)).To(Succeed())
		expectOver(ctx, "EndedByHub")
		Expect(fetch(hub, contractOf(bought))(ctx)).To(BeNil())
	})

	It("ends when its buyer is revoked", func(ctx SpecContext) {
		revoke := func(ctx context.Context, revoked bool) {
			edit(ctx, hub, &hubv1.Spoke{ObjectMeta: named("eu")}, func(s *hubv1.Spoke) { s.Spec.Revoked = revoked })
		}
		DeferCleanup(revoke, false)
		revoke(ctx, true)
		expectVacated(ctx)
		revoke(ctx, false)
		expectOver(ctx, "EndedByHub")
	})

	It("is extended in place, as far as the provider allows", func(ctx SpecContext) {
		uid := get(ctx, us, namespaceOf(bought)).UID
		edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Duration = lasting(48 * time.Hour) })
		extended := have("Status.ExpiresAt.Time", BeTemporally("==", bought.ExpiresAt.Add(24*time.Hour)))
		Eventually(ctx, fetch(eu, s)).Should(And(beReady(), extended, have("Status.Contract", bought.Contract)))
		Expect(get(ctx, us, allocationOf(bought))).To(extended)

		edit(ctx, us, f, func(f *spokev1.Flavor) { f.Spec.MaxDuration = new(lasting(50 * time.Hour)) })
		Eventually(ctx, fetch(us, f)).Should(beReady())
		edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Duration = lasting(72 * time.Hour) })
		Eventually(ctx, fetch(eu, s)).Should(And(beUnready("ExtensionRefused", "at most 50h", "still ends at"), extended, inPhase(spokev1.RunSolved)))
		Expect(get(ctx, us, namespaceOf(bought))).To(have("UID", uid))
		Expect(buyer.listPods(ctx, bought.Namespace)).To(Succeed())
	})

	It("announces its expiry, which the provider enforces with no hub", func(ctx SpecContext) {
		lastFor(ctx, 8*time.Second)
		Eventually(ctx, fetch(eu, s)).Should(have("Status.ExpiresAt.Time", BeTemporally("<", bought.ExpiresAt.Time)))
		stop(hub.Hub())
		for cluster, obj := range map[*lab.Cluster]client.Object{eu: s, us: get(ctx, us, allocationOf(bought))} {
			Eventually(ctx, eventsOf(cluster, obj)).Should(ContainElement("Expiring"))
		}
		Eventually(ctx, fetch(eu, s)).Should(Or(haveCondition("Expiring", metav1.ConditionTrue, "", "longer duration"), beUnready("Expired")))
		expectOver(ctx, "Expired")

		By("waiting for the hub with a Discovery, and deleting what cannot tell it")
		waiting := create(ctx, eu, discovery("waiting"))
		Eventually(ctx, fetch(eu, waiting)).Should(And(inPhase(spokev1.RunRunning), beUnready("HubUnreachable")))
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, fetch(eu, waiting)).Should(beReady())
		Eventually(ctx, fetch(hub, contractOf(bought))).Should(And(beUnready("Expired"), have("Status.Released", true)))
	})

	It("can be ended by its buyer while both others are away", func(ctx SpecContext) {
		stop(hub.Hub())
		stop(us.Spoke())
		remove(ctx, eu, s)
		Eventually(ctx, fetch(eu, reservationOf(s))).Should(BeNil())
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, fetch(hub, contractOf(bought))).Should(And(beUnready("EndedByBuyer"), have("Status.Released", false)))
		Eventually(ctx, fetch(eu, &corev1.ConfigMap{ObjectMeta: in(lab.SpokeNamespace, "ended-"+bought.Contract)})).Should(BeNil())
		Expect(us.Spoke().Start(ctx)).To(Succeed())
		expectVacated(ctx)
	})

	It("runs on when a restored hub has an expiry that has passed, and its provider is the last to return", func(ctx SpecContext) {
		namespace := get(ctx, us, namespaceOf(bought))
		stop(us.Spoke())
		past := metav1.NewTime(time.Now().Add(-time.Hour)).Rfc3339Copy()
		// As a backup from before an extension would have it.
		patch := fmt.Appendf(nil, `{"status":{"expiresAt":%q}}`, past.UTC().Format(time.RFC3339))
		Expect(hub.Client.Status().Patch(ctx, contractOf(bought), client.RawPatch(types.MergePatchType, patch))).To(Succeed())
		Eventually(ctx, fetch(eu, s)).Should(And(have("Status.ExpiresAt.Time", BeTemporally("==", past.Time)), beUnready("Pending", "waiting for us")))

		Expect(us.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, fetch(eu, s)).Should(And(beReady(), have("Status.ExpiresAt", bought.ExpiresAt)))
		Expect(get(ctx, us, namespace)).To(have("ResourceVersion", namespace.ResourceVersion))
	})

	It("is not ended by its buyer's clock alone", func(ctx SpecContext) {
		stop(us.Spoke())
		By("moving the purchase two days back on the hub, which is how a clock that is ahead sees it")
		patch := fmt.Appendf(nil, `{"spec":{"purchasedAt":%q,"expiresAt":%[2]q},"status":{"expiresAt":%[2]q}}`,
			bought.ExpiresAt.Add(-72*time.Hour).UTC().Format(time.RFC3339), bought.ExpiresAt.Add(-48*time.Hour).UTC().Format(time.RFC3339))
		Expect(hub.Client.Patch(ctx, contractOf(bought), client.RawPatch(types.MergePatchType, patch))).To(Succeed())
		Expect(hub.Client.Status().Patch(ctx, contractOf(bought), client.RawPatch(types.MergePatchType, patch))).To(Succeed())
		Eventually(ctx, fetch(eu, s)).Should(And(inPhase(spokev1.RunSolved), beUnready("Overdue", "clocks differ")))
		Expect(get(ctx, hub, contractOf(bought))).To(inPhase(spokev1.ContractActive))
		Expect(us.Spoke().Start(ctx)).To(Succeed())
	})

	It("runs on when the hub loses it, and is written again", func(ctx SpecContext) {
		lost, namespace := get(ctx, hub, contractOf(bought)), get(ctx, us, namespaceOf(bought))
		stop(hub.Hub())
		edit(ctx, hub, lost, func(c *hubv1.Contract) { c.Finalizers = nil })
		remove(ctx, hub, lost)
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, fetch(hub, lost)).Should(And(beReady(), have("UID", Not(Equal(lost.UID))), have("Status.ExpiresAt", lost.Status.ExpiresAt)))
		Expect(get(ctx, us, namespace)).To(have("ResourceVersion", namespace.ResourceVersion))
		Expect(get(ctx, eu, s)).To(have("ResourceVersion", s.ResourceVersion))
	})
})

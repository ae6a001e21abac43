package fleet_test

import (
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// backUp returns objects as Velero restores them: with no status, UID or owner.
func backUp(ctx context.Context, cluster *lab.Cluster, objects ...client.Object) (saved []client.Object) {
	GinkgoHelper()
	for _, like := range objects {
		obj := Get(ctx, cluster, like)
		obj.SetUID("")
		obj.SetResourceVersion("")
		obj.SetOwnerReferences(nil)
		obj.SetManagedFields(nil)
		if status := reflect.ValueOf(obj).Elem().FieldByName("Status"); status.IsValid() {
			status.SetZero()
		}
		saved = append(saved, obj)
	}
	return saved
}

// lose removes objects behind the back of a controller that is stopped.
func lose(ctx context.Context, cluster *lab.Cluster, objects ...client.Object) {
	GinkgoHelper()
	for _, obj := range objects {
		Edit(ctx, cluster, obj.DeepCopyObject().(client.Object), func(obj client.Object) { obj.SetFinalizers(nil) })
		Remove(ctx, cluster, obj)
	}
}

func restore(ctx context.Context, cluster *lab.Cluster, saved ...client.Object) {
	GinkgoHelper()
	for _, obj := range saved {
		Expect(cluster.Client.Create(ctx, obj.DeepCopyObject().(client.Object))).To(Succeed())
	}
}

var _ = Describe("Market: a party that is restored without status", func() {
	var (
		f            *spokev1.Flavor
		s            *spokev1.Solver
		hold, over   *spokev1.Reservation
		bought, held spokev1.Purchase
		ended        spokev1.Purchase
	)
	// There is a contract in each phase: bought, held and ended.
	BeforeEach(func(ctx SpecContext) {
		f = offer(ctx, us, flavor(strings.ToLower("restored-"+rand.Text()[:6])))
		hold, over = Create(ctx, eu, reservation(ctx, "hold", "cpu=500m memory=512Mi")), Create(ctx, eu, reservation(ctx, "over", "cpu=500m memory=512Mi"))
		s = buy(ctx, solver("restored", "cpu=1 memory=1Gi"))
		Eventually(ctx, Fetch(eu, hold)).Should(beReady())
		Eventually(ctx, Fetch(eu, over)).Should(beReady())
		bought, held, ended = s.Status.Purchase, Get(ctx, eu, hold).Status.Purchase, Get(ctx, eu, over).Status.Purchase
		Remove(ctx, hub, contractOf(ended))
		Eventually(ctx, Fetch(eu, over)).Should(inPhase(spokev1.ContractEnded))
		Eventually(ctx, Fetch(us, allocationOf(ended))).Should(Have("Annotations", HaveKeyWithValue("hubward.dev/grant", ContainSubstring("Ended"))))
	})
	resize := func(ctx context.Context, cpu string) {
		GinkgoHelper()
		Edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Request = amounts("memory=1Gi cpu=" + cpu) })
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Contract", bought.Contract), Have("Status.Resources", include("cpu="+cpu))))
	}
	expectTheSameContracts := func(ctx context.Context) {
		GinkgoHelper()
		Eventually(ctx, Fetch(eu, hold)).Should(And(beReady(), Have("Status.Contract", held.Contract)))
		Eventually(ctx, Fetch(eu, over)).Should(inPhase(spokev1.ContractEnded))
		Expect(contractsFor(f)(ctx)).To(ConsistOf(Have("Name", bought.Contract), Have("Name", held.Contract)))
		Expect(liveAllocations(us)(ctx)).To(ConsistOf(bought.Contract, held.Contract))
		tenantOf(ctx, bought)
	}

	It("is a provider, and keeps what it has lent, also from an old backup or before its Allocations are back", func(ctx SpecContext) {
		untouched := beUntouched(ctx, bought)
		saved := backUp(ctx, us, allocationOf(bought), allocationOf(held), allocationOf(ended))
		resize(ctx, "2")
		By("making the backup older than the time to accept, and than an expiry that was extended since")
		past := metav1.NewTime(time.Now().Add(-time.Hour))
		for _, obj := range saved {
			obj.(*spokev1.Allocation).Spec.AcceptBy = past
		}
		saved[0].(*spokev1.Allocation).Spec.ExpiresAt = past
		stop(us.Spoke())
		lose(ctx, us, saved...)
		Edit(ctx, us, namespaceOf(bought), func(n *corev1.Namespace) {
			n.OwnerReferences = nil
			n.Annotations["hubward.dev/grant"] = strings.Replace(saved[0].GetAnnotations()["hubward.dev/grant"], bought.ExpiresAt.UTC().Format(time.RFC3339), past.UTC().Format(time.RFC3339), 1)
		})
		restore(ctx, us, saved...)
		Expect(us.Spoke().Start(ctx)).To(Succeed())
		whole := And(beReady(), Have("Status.Resources", include("cpu=2")), Have("Status.ExpiresAt", bought.ExpiresAt))
		Eventually(ctx, Fetch(us, allocationOf(bought))).Should(whole)
		Eventually(ctx, Fetch(us, allocationOf(held))).Should(And(beReady(), inPhase(spokev1.ContractHeld)))
		Eventually(ctx, Fetch(us, allocationOf(ended))).Should(beUnready("EndedByHub"))

		By("connecting with nothing, and then getting only the namespace back")
		Expect(Get(ctx, us, namespaceOf(bought))).To(untouched)
		us.Spoke().Stop()
		saved = backUp(ctx, us, namespaceOf(bought))
		lose(ctx, us, allocationOf(bought), namespaceOf(bought))
		Expect(us.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(beUnready("AllocationMissing"))
		restore(ctx, us, saved...)
		untouched = beUntouched(ctx, bought)
		Eventually(ctx, Fetch(us, allocationOf(bought))).Should(whole)
		resize(ctx, "3")
		expectTheSameContracts(ctx)
		Expect(Get(ctx, us, namespaceOf(bought))).To(untouched)
	})

	It("is a buyer, and finds its contracts again, also from an old backup or for a Solver that has bought since", func(ctx SpecContext) {
		untouched := beUntouched(ctx, bought)
		children := []client.Object{secretOf(bought), discovery("restored-solver"), candidate(s.Status.Candidates[0]), reservationOf(s)}
		saved := backUp(ctx, eu, append(children, s, hold, over)...)
		// Format version 1 has no record of the origin.
		delete(saved[5].GetAnnotations(), "hubward.dev/origin")
		resize(ctx, "2")
		stop(eu.Spoke())
		lose(ctx, eu, saved...)
		restore(ctx, eu, saved...)
		Expect(eu.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Contract", bought.Contract), Have("Status.Resources", include("cpu=2"))))
		resize(ctx, "3")

		By("restoring the Solver with a Reservation for an earlier contract, whose name it has used again")
		alone := backUp(ctx, eu, s, reservationOf(s))
		alone[1].GetAnnotations()["hubward.dev/origin"] = "default/restored-solver/earlier"
		eu.Spoke().Stop()
		lose(ctx, eu, s, reservationOf(s), secretOf(bought))
		restore(ctx, eu, alone...)
		Expect(eu.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Contract", bought.Contract)))
		resize(ctx, "1")
		expectTheSameContracts(ctx)
		Expect(Get(ctx, us, namespaceOf(bought))).To(untouched)
	})

	It("is a buyer whose Reservation is deleted before it has found its contract, which ends", func(ctx SpecContext) {
		saved := backUp(ctx, eu, hold)
		stop(eu.Spoke())
		lose(ctx, eu, saved...)
		restore(ctx, eu, saved...)
		Expect(eu.Client.Delete(ctx, Get(ctx, eu, hold))).To(Succeed())
		Expect(eu.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, liveAllocations(us)).Should(ConsistOf(bought.Contract))
	})

	It("is a buyer whose etcd goes back to a pending purchase, and whose Solver is edited before the hub answers", func(ctx SpecContext) {
		untouched := beUntouched(ctx, bought)
		stop(eu.Spoke())
		stop(hub.Hub())
		r, running := Get(ctx, eu, reservationOf(s)), Get(ctx, eu, s)
		r.Status.Phase, r.Status.PurchasedAt, r.Status.Conditions = spokev1.ContractPending, nil, nil
		running.Status.Phase, running.Status.Purchase, running.Status.Conditions = spokev1.RunRunning, spokev1.Purchase{}, nil
		Expect(errors.Join(eu.Client.Status().Update(ctx, r), eu.Client.Status().Update(ctx, running))).To(Succeed())
		Edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Request = amounts("memory=1Gi cpu=2") })
		Expect(eu.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(beUnready("HubUnreachable"))

		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(eu, s)).Should(And(beReady(), Have("Status.Contract", bought.Contract), Have("Status.Resources", include("cpu=2"))))
		Expect(Get(ctx, us, namespaceOf(bought))).To(untouched)
	})

	It("is the hub, or any party while a provider has yet to decide", func(ctx SpecContext) {
		untouched := beUntouched(ctx, bought)
		saved := backUp(ctx, hub, contractOf(bought), contractOf(held))
		resize(ctx, "2")
		stop(hub.Hub())
		lose(ctx, hub, saved...)
		restore(ctx, hub, saved...)
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(hub, contractOf(bought))).Should(And(beReady(), Have("Status.Resources", include("cpu=2"))))
		expectTheSameContracts(ctx)
		Expect(Get(ctx, us, namespaceOf(bought))).To(untouched)

		By("restoring the buyer and the provider of a contract that is pending")
		Expect(hub.WaitConnected(ctx, us.Name)).To(Succeed())
		allow := RefuseSpoke(ctx, us, admissionv1.Update, "allocations/status", "")
		pending := Create(ctx, eu, reservation(ctx, "pending", "cpu=500m memory=512Mi"))
		Eventually(ctx, Fetch(eu, pending)).Should(inPhase(spokev1.ContractPending))
		asked := Get(ctx, eu, pending).Status.Purchase
		appear(ctx, us, allocationOf(asked))
		for cluster, obj := range map[*lab.Cluster]client.Object{eu: pending, us: allocationOf(asked)} {
			stop(cluster.Spoke())
			saved := backUp(ctx, cluster, obj)
			lose(ctx, cluster, saved...)
			restore(ctx, cluster, saved...)
		}
		allow(ctx)
		Expect(errors.Join(us.Spoke().Start(ctx), eu.Spoke().Start(ctx))).To(Succeed())
		// On a slow machine, the time to accept passes meanwhile.
		Eventually(ctx, Fetch(eu, pending)).Should(And(Have("Status.Contract", asked.Contract), Or(beReady(), inPhase(spokev1.ContractRefused))))
		Expect(contractsFor(f)(ctx)).To(HaveLen(3))
	})
})

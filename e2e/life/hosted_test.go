package life_test

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// host has edge's spoke serve the hub's own cluster, until the spec ends. That gives
// the fleet a second member, with no second process.
func host(ctx context.Context) {
	GinkgoHelper()
	Expect(hub.InstallSpoke(ctx, lab.Values{"controller.enabled": false})).To(Succeed())
	path, err := hub.ServiceAccountKubeconfig(ctx, lab.SpokeNamespace, "hubward-spoke")
	Expect(err).NotTo(HaveOccurred())
	kubeconfig, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	token, err := hub.CreateToken(ctx, hub.Name, nil)
	Expect(err).NotTo(HaveOccurred())

	secret := &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, hub.Name), Data: map[string][]byte{"kubeconfig": kubeconfig, "token": []byte(token.Token)}}
	secret.Labels = map[string]string{spokev1.ClusterLabel: "true"}
	Create(ctx, edge, secret)
	Expect(hub.WaitConnected(ctx, hub.Name)).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		Expect(hub.Hubward(ctx, "leave", "--restore", "--yes", "--timeout=1m", "--hub-kubeconfig", hub.Kubeconfig)).Error().NotTo(HaveOccurred())
		Expect(hub.Uninstall(lab.SpokeRelease)).To(Succeed())
	})
}

// trade has one cluster buy a CPU of another's.
func trade(ctx context.Context, provider, buyer *lab.Cluster) spokev1.Purchase {
	GinkgoHelper()
	Create(ctx, provider, flavor())
	solver := Create(ctx, buyer, &spokev1.Solver{ObjectMeta: In("default", "burst"), Spec: spokev1.SolverSpec{Request: oneCPU(), Purchase: true}})
	Eventually(ctx, Fetch(buyer, solver)).Should(beReady())
	return Get(ctx, buyer, solver).Status.Purchase
}

var _ = Describe("A cluster that another's spoke serves", func() {
	It("leaves on its own, and ends what it had bought", func(ctx SpecContext) {
		host(ctx)
		place(ctx, hub, "hosted")
		Expect(mirrored(hub, "hosted")()).To(BeTrue())
		bought := trade(ctx, edge, hub)

		cmd := hub.Command(ctx, theLab.Binary("hubward"), "leave", "--restore", "--yes", "--timeout=1m", "--hub-kubeconfig", hub.Kubeconfig)
		out, err := cmd.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", out)
		GinkgoWriter.Printf("%s", out)
		Expect(string(out)).To(And(ContainSubstring("solver/default/burst deleted"), ContainSubstring("delete its kubeconfig Secret")))
		Expect(mirrored(hub, "hosted")()).To(BeFalse())
		Expect(Fetch(hub, spokeOf(hub))(ctx)).To(BeNil())
		Eventually(ctx, Fetch(edge, &corev1.Namespace{ObjectMeta: Named(bought.Namespace)})).Should(BeNil())
		Expect(mirrored(edge, "hosted")()).To(BeTrue())
		Expect(hasStream(ctx)).To(BeTrue())
	})

	It("has the hub end a contract that it cannot end itself", func(ctx SpecContext) {
		host(ctx)
		bought := trade(ctx, hub, edge)
		contract := Get(ctx, hub, &hubv1.Contract{ObjectMeta: Named(bought.Contract)})
		Expect(hub.Kubectl(ctx, "annotate", "allocation", bought.Contract, spokev1.ManagedAnnotation+"=false", spokev1.ForceEndAnnotation+"=true")).Error().NotTo(HaveOccurred())
		DeferCleanup(func(ctx context.Context) { Remove(ctx, hub, &spokev1.Allocation{ObjectMeta: Named(bought.Contract)}) })

		Expect(hub.Hubward(ctx, "leave", "--keep", "--yes", "--hub-kubeconfig", hub.Kubeconfig)).To(MatchRegexp(`keep +allocation/`))
		Expect(Get(ctx, hub, contract).Status.Phase).To(Equal(spokev1.ContractEnded))
		Eventually(ctx, reasonsFor(hub, contract)).Should(ContainElement("EndedByHub"))
	})

	It("stays in the fleet when the cluster that serves it leaves, and hears that what it had bought there is gone", func(ctx SpecContext) {
		host(ctx)
		bought := trade(ctx, edge, hub)
		DeferCleanup(rejoin)

		_, err := edge.Hubward(ctx, "leave", "--keep", "--yes")
		Expect(err).To(MatchError(ContainSubstring("its buyers have notice until")))
		Eventually(ctx, Fetch(hub, &spokev1.Solver{ObjectMeta: In("default", "burst")})).Should(beUnready("NoticeGiven"))
		Expect(edge.Hubward(ctx, "leave", "--keep", "--yes", "--no-notice", "--hub-kubeconfig", hub.Kubeconfig)).To(ContainSubstring("allocation/" + bought.Contract + " deleted"))
		Eventually(ctx, Fetch(edge, &corev1.Namespace{ObjectMeta: Named(bought.Namespace)})).Should(BeNil())
		Eventually(ctx, Fetch(hub, &spokev1.Solver{ObjectMeta: In("default", "burst")})).ShouldNot(beReady())
		place(ctx, hub, "still-served")
		Expect(mirrored(hub, "still-served")()).To(BeTrue())
	})
})

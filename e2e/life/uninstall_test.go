package life_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

const hookName = "hubward-spoke-cleanup"

const functionSpec = `{className: alerts.Detect, python: {py: alerts.py, pyLocation: "function://public/default/alerts@v3"},
  input: {topics: [in]}, pulsar: {pulsarConfig: absent}}`

// heldFunction makes a Function on edge, which lacks its ConfigMap, and waits for its finalizer.
func heldFunction(ctx context.Context, name string) *spokev1.Function {
	GinkgoHelper()
	f := &spokev1.Function{ObjectMeta: In("default", name)}
	Expect(edge.Apply(ctx, "{apiVersion: spoke.hubward.dev/v1alpha1, kind: Function, metadata: {name: "+name+"}, spec: "+functionSpec+"}")).To(Succeed())
	DeferCleanup(func(ctx context.Context) { Remove(ctx, edge, f) })
	Eventually(ctx, Fetch(edge, f)).Should(Have("Finalizers", ContainElement(spokev1.FunctionFinalizer)))
	Eventually(ctx, reasonsFor(edge, Get(ctx, edge, f))).Should(ContainElement(HaveSuffix("Missing")))
	return f
}

var _ = Describe("Uninstalling the hub", func() {
	It("leaves every spoke as it is, holds up no deletion, and is undone by an install", func(ctx SpecContext) {
		kept, deleted := place(ctx, hub, "kept"), place(ctx, hub, "deleted")
		began := time.Now()
		Expect(hub.Uninstall(lab.HubRelease)).To(Succeed())
		Eventually(ctx, hasStream).Should(BeFalse())
		Expect(Fetch(hub, &rbacv1.ClusterRoleBinding{ObjectMeta: Named("hubward-hub-cleanup")})(ctx)).To(BeNil())
		Expect(Get(ctx, hub, kept).Finalizers).To(BeEmpty())
		// It may own the CA's Secret.
		Expect(hub.Kubectl(ctx, "get", "certificates.cert-manager.io/hubward-ca", "--namespace", lab.HubNamespace)).Error().NotTo(HaveOccurred())
		Remove(ctx, hub, deleted)

		By("installing it again")
		Expect(hub.InstallHub(ctx, nil)).To(Succeed())
		Eventually(ctx, Fetch(edge, configNamed("deleted"))).Should(Have("Labels", HaveKeyWithValue(spokev1.OrphanedLabel, "true")))
		Eventually(ctx, Fetch(hub, kept)).Should(And(beReady(), Have("Finalizers", ConsistOf(hubv1.TombstoneFinalizer))))
		Expect(edge.WritesSince(began, lab.SpokeUser)).NotTo(ContainElement(Or(HaveField("Name", "kept"), HaveField("Resource", "nodestates"))))
		Expect(mirrored(edge, "deleted")()).To(BeTrue())
	})

	It("without hooks leaves finalizers, which hubward cleanup lifts, so that a CRD can go", func(ctx SpecContext) {
		place(ctx, hub, "unhooked")
		Expect(hub.Hubward(ctx, "cleanup", "hub")).Error().To(MatchError(ContainSubstring("still installed")))
		Expect(hub.Command(ctx, theLab.Binary("hubward-hub"), "cleanup", "--patience=0s").Output()).To(HavePrefix("Nothing to do"), "Argo CD would repeat a hook that fails")
		Expect(hub.UninstallWithoutHooks(lab.HubRelease)).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			Expect(hub.InstallHub(ctx, nil)).To(Succeed())
			Eventually(ctx, Fetch(edge, configNamed("unhooked"))).Should(Have("Labels", HaveKey(spokev1.OrphanedLabel)))
		})

		crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: Named("registrypolicies.hub.hubward.dev")}
		Expect(hub.Client.Delete(ctx, crd)).To(Succeed())
		Consistently(ctx, Fetch(hub, crd)).ShouldNot(BeNil())
		Expect(hub.Hubward(ctx, "cleanup", "hub")).To(ContainSubstring("Removed 1 finalizer"))
		Eventually(ctx, Fetch(hub, crd)).Should(BeNil())
		Expect(mirrored(edge, "unhooked")()).To(BeTrue())
	})
})

var _ = Describe("Uninstalling a spoke", func() {
	It("keeps its nodes and what it has lent, takes the agent, leaves no finalizer, and is undone by an install", func(ctx SpecContext) {
		place(ctx, hub, "uninstalled")
		f := heldFunction(ctx, "uninstalled")
		host(ctx)
		bought := trade(ctx, edge, hub)
		lent := Get(ctx, edge, &corev1.Namespace{ObjectMeta: Named(bought.Namespace)})
		Eventually(ctx, placeholders).ShouldNot(BeEmpty())
		key := Get(ctx, edge, identity).Data[corev1.TLSPrivateKeyKey]

		Expect(edge.Uninstall(lab.SpokeRelease)).To(Succeed())
		Eventually(ctx, Fetch(edge, agentNamespace)).Should(BeNil())
		Eventually(ctx, Fetch(edge, &rbacv1.ClusterRole{ObjectMeta: Named(lab.AgentNamespace)})).Should(BeNil())
		Eventually(ctx, Fetch(edge, &rbacv1.ClusterRoleBinding{ObjectMeta: Named(lab.AgentNamespace)})).Should(BeNil())
		Eventually(ctx, placeholders).Should(BeEmpty())
		Expect(Fetch(edge, &rbacv1.ClusterRole{ObjectMeta: Named("hubward-buyer")})(ctx)).To(BeNil(), "it has all of the buyer's rights")
		pinned := podOf(bought.Namespace, "pinned", "100m")
		pinned.Spec.NodeName = node
		Consistently(ctx, func() error { return edge.Client.Create(ctx, pinned, client.DryRunAll) }).Should(MatchError(ContainSubstring("may not set spec.nodeName")))
		for _, right := range []client.Object{
			&rbacv1.ClusterRoleBinding{ObjectMeta: Named(hookName)}, &rbacv1.ClusterRole{ObjectMeta: Named(hookName)}, &corev1.ServiceAccount{ObjectMeta: In(lab.SpokeNamespace, hookName)},
		} {
			Eventually(ctx, Fetch(edge, right)).Should(BeNil())
		}
		Expect(Get(ctx, edge, f).Finalizers).To(BeEmpty())
		Expect(mirrored(edge, "uninstalled")()).To(BeTrue())
		Expect(Get(ctx, edge, identity).Data).To(HaveKeyWithValue(corev1.TLSPrivateKeyKey, key))

		By("installing it again, with no token")
		token, err := hub.CreateToken(ctx, "unused", nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(edge.InstallSpoke(ctx, token.Values().With(lab.Values{"clusterName": edge.Name, "token": ""}))).To(Succeed())
		awaitStream(ctx)
		Eventually(ctx, Fetch(edge, f)).Should(Have("Finalizers", ContainElement(spokev1.FunctionFinalizer)))
		Eventually(ctx, Fetch(edge, agentNamespace)).ShouldNot(BeNil())
		Eventually(ctx, Fetch(edge, &spokev1.Allocation{ObjectMeta: Named(bought.Contract)})).Should(And(beReady(), Have("Finalizers", Not(BeEmpty()))))
		Eventually(ctx, placeholders).ShouldNot(BeEmpty())
		Expect(Get(ctx, edge, lent)).To(And(Have("UID", lent.UID), Have("DeletionTimestamp", BeNil())))
	})

	It("after hubward leave --restore --include-own leaves its nodes as it found them", func(ctx SpecContext) {
		place(ctx, hub, "delivered")
		Create(ctx, edge, configNamed("own"))
		Eventually(mirrored(edge, "own")).Should(BeTrue())
		f := heldFunction(ctx, "unhooked")
		DeferCleanup(rejoin)

		Expect(edge.Hubward(ctx, "leave", "--restore", "--include-own", "--yes")).To(ContainSubstring("1 node restored"))
		Expect(edge.UninstallWithoutHooks(lab.SpokeRelease)).To(Succeed())
		Expect(mirrored(edge, "delivered")()).To(BeFalse())
		Expect(mirrored(edge, "own")()).To(BeFalse())
		Eventually(ctx, Fetch(edge, agentNamespace)).Should(BeNil())

		By("removing by hand what the hook would have")
		Expect(edge.Client.Delete(ctx, f)).To(Succeed())
		Expect(Get(ctx, edge, f).Finalizers).NotTo(BeEmpty())
		Expect(edge.Hubward(ctx, "cleanup", "spoke")).To(ContainSubstring("Removed"))
		Expect(Fetch(edge, f)(ctx)).To(BeNil())
		Expect(edge.Kubectl(ctx, "get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "--output", "name")).NotTo(ContainSubstring("hubward-lent"))
		Eventually(ctx, Fetch(edge, &rbacv1.ClusterRole{ObjectMeta: Named(hookName)})).Should(BeNil())
		Eventually(ctx, Fetch(edge, &corev1.ServiceAccount{ObjectMeta: In(lab.SpokeNamespace, hookName)})).Should(BeNil())
	})
})

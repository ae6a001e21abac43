package life_test

import (
	"context"
	"encoding/json"
	"os"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("hubward leave", func() {
	It("--restore undoes what the hub delivered, and spares what is paused or the cluster's own", func(ctx SpecContext) {
		place(ctx, hub, "withdrawn")
		place(ctx, hub, "paused")
		annotate := func(ctx context.Context, change string) error {
			_, err := edge.Kubectl(ctx, "annotate", "registryconfig/paused", spokev1.ManagedAnnotation+change)
			return err
		}
		Expect(annotate(ctx, "=false")).To(Succeed())
		DeferCleanup(annotate, "-")
		Create(ctx, edge, configNamed("mine"))
		Eventually(mirrored(edge, "mine")).Should(BeTrue())
		DeferCleanup(rejoin)

		out, err := edge.Hubward(ctx, "leave", "--restore", "--yes", "--hub-kubeconfig", hub.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		GinkgoWriter.Print(out)
		Expect(out).To(And(MatchRegexp(`keep +registryconfig/paused +it is paused`), ContainSubstring("1 node restored")))
		Expect(mirrored(edge, "withdrawn")()).To(BeFalse())
		Expect(mirrored(edge, "paused")()).To(BeTrue())
		Expect(mirrored(edge, "mine")()).To(BeTrue())
		Expect(Fetch(hub, spokeOf(edge))(ctx)).To(BeNil())

		By("staying away through an upgrade, and saying why")
		Expect(edge.InstallSpoke(ctx, lab.Values{"accept.localReferences": []string{"changed"}})).To(Succeed())
		logs, err := edge.Test(ctx, lab.SpokeRelease, "--patience=0s")
		Expect(err).To(HaveOccurred())
		Expect(logs).To(ContainSubstring("has left its hub"))
		Eventually(ctx, reasonsFor(edge, Get(ctx, edge, spokeSettings))).Should(ContainElement("Left"))
		Expect(Fetch(edge, identity)(ctx)).To(BeNil())
		Expect(Fetch(edge, configNamed("withdrawn"))(ctx)).To(BeNil())
	})

	It("prints a command that gives the cluster its labels back after it has joined again", func(ctx SpecContext) {
		Expect(hub.Kubectl(ctx, "label", "spoke", edge.Name, "site=store-7", "example.com/pilot=")).Error().NotTo(HaveOccurred())
		labels := Get(ctx, hub, spokeOf(edge)).Labels
		DeferCleanup(hub.Kubectl, "label", "spoke", edge.Name, "site-", "example.com/pilot-")

		out, err := edge.Hubward(ctx, "leave", "--keep", "--yes", "--hub-kubeconfig", hub.Kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		Expect(rejoin(ctx)).To(Succeed())
		Expect(edge.Shell(ctx, regexp.MustCompile(`kubectl label .*`).FindString(out))).Error().NotTo(HaveOccurred())
		Expect(Get(ctx, hub, spokeOf(edge)).Labels).To(Equal(labels))
	})

	It("--keep makes it all the cluster's own, with the hub down, and can be followed by --restore", func(ctx SpecContext) {
		place(ctx, hub, "inherited")
		DeferCleanup(rejoin)
		hub.Hub().Stop()
		DeferCleanup(hub.Hub().Start)

		Expect(edge.Hubward(ctx, "leave", "--keep", "--yes")).To(ContainSubstring("key destroyed"))
		var secrets corev1.SecretList
		Expect(edge.Client.List(ctx, &secrets, client.InNamespace(lab.SpokeNamespace))).To(Succeed())
		Expect(secrets.Items).NotTo(ContainElement(HaveField("Type", BeElementOf(corev1.SecretType(spokev1.IdentitySecretType), corev1.SecretType(spokev1.RecordSecretType)))))

		By("still repairing its nodes")
		Expect(os.Remove(edge.NodePath(node, "etc/containerd/certs.d/inherited.example.com/hosts.toml"))).To(Succeed())
		Eventually(mirrored(edge, "inherited")).Should(BeTrue())

		Expect(edge.Hubward(ctx, "leave", "--restore", "--yes")).To(ContainSubstring("1 node restored"))
		Expect(mirrored(edge, "inherited")()).To(BeFalse())
	})

	It("names a node that it could not restore, and finishes when it is repeated", func(ctx SpecContext) {
		place(ctx, hub, "stuck")
		DeferCleanup(rejoin)
		Expect(edge.Hubward(ctx, "leave", "--keep", "--yes")).Error().NotTo(HaveOccurred())
		edge.Agent(node).Stop()
		DeferCleanup(edge.Agent(node).Release)

		Eventually(ctx, func(ctx context.Context) error {
			_, err := edge.Hubward(ctx, "leave", "--restore", "--yes", "--timeout=2s")
			return err
		}).Should(MatchError(ContainSubstring("gave up waiting for node-a to be restored")))
		Expect(mirrored(edge, "stuck")()).To(BeTrue())
		edge.Agent(node).Release()
		Expect(edge.Hubward(ctx, "leave", "--restore", "--yes")).To(Or(ContainSubstring("1 node restored"), ContainSubstring("No node has anything left")))
		Expect(mirrored(edge, "stuck")()).To(BeFalse())
	})

	It("changes nothing on a dry run, without a yes, or on a mistake", func(ctx SpecContext) {
		place(ctx, hub, "untouched")
		Expect(edge.Hubward(ctx, "leave", "--restore", "--dry-run")).To(MatchRegexp(`delete +registryconfig/untouched`))
		Create(ctx, both, spokeOf(edge))
		for complaint, flags := range map[string][]string{
			"the cluster has not left":        {"--restore"},
			"pass either --keep":              {"--yes"},
			"--include-own goes with":         {"--yes", "--keep", "--include-own"},
			"no spoke chart in the namespace": {"--yes", "--keep", "--namespace=default"},
			"is not a hub":                    {"--yes", "--keep", "--hub-kubeconfig", edge.Kubeconfig},
			"does not pin this cluster's key": {"--yes", "--keep", "--hub-kubeconfig", both.Kubeconfig},
		} {
			_, err := edge.Hubward(ctx, append([]string{"leave"}, flags...)...)
			Expect(err).To(MatchError(ContainSubstring(complaint)))
		}
		Expect(Get(ctx, edge, spokeSettings).Annotations).NotTo(HaveKey(spokev1.LeftAnnotation))
		Expect(mirrored(edge, "untouched")()).To(BeTrue())
	})
})

var _ = Describe("A cluster", func() {
	It("moves to another hub by an upgrade, which adopts what it knows, and keeps the rest", func(ctx SpecContext) {
		place(ctx, hub, "shared")
		place(ctx, hub, "forgotten")
		DeferCleanup(rejoin)
		DeferCleanup(func(ctx context.Context) { Remove(ctx, both, spokeOf(edge)) })
		adopting := place(ctx, both, "shared")
		state := Get(ctx, edge, &spokev1.NodeState{ObjectMeta: Named(node)})

		Expect(edge.Join(ctx, both, nil, lab.Values{"tokenSecretRef.name": ""})).To(Succeed())
		Eventually(ctx, Fetch(both, adopting)).Should(Have("Status.Clusters", HaveValue(Equal(hubv1.ClusterCount{Selected: 2, Ready: 2}))))
		Eventually(ctx, Fetch(edge, configNamed("forgotten"))).Should(Have("Labels", HaveKey(spokev1.OrphanedLabel)))
		Expect(Get(ctx, edge, configNamed("shared")).Labels).NotTo(HaveKey(spokev1.OrphanedLabel))
		Expect(Get(ctx, edge, state).Generation).To(Equal(state.Generation))
	})

	It("that was rebuilt takes its name and labels back with a --replace token", func(ctx SpecContext) {
		place(ctx, hub, "rebuilt")
		Expect(hub.Kubectl(ctx, "label", "spoke", edge.Name, "site=old")).Error().NotTo(HaveOccurred())
		before := Get(ctx, hub, spokeOf(edge))

		By("losing its key and what it held")
		Expect(edge.Hubward(ctx, "leave", "--restore", "--yes")).Error().NotTo(HaveOccurred())
		Expect(edge.UninstallWithoutHooks(lab.SpokeRelease)).To(Succeed())
		Eventually(ctx, Fetch(hub, before)).ShouldNot(beReady())
		Expect(hub.CreateToken(ctx, edge.Name, nil)).Error().To(MatchError(ContainSubstring("--replace")))

		out, err := hub.Hubward(ctx, "token", "create", edge.Name, "--replace", "-o", "json")
		Expect(err).NotTo(HaveOccurred())
		var token lab.Token
		Expect(json.Unmarshal([]byte(out), &token)).To(Succeed())
		Expect(edge.InstallSpoke(ctx, token.Values())).To(Succeed())
		Eventually(mirrored(edge, "rebuilt")).Should(BeTrue())
		Expect(Get(ctx, hub, before)).To(And(
			HaveField("Labels", HaveKeyWithValue("site", "old")),
			HaveField("Annotations", Not(HaveKeyWithValue(hubv1.KeyAnnotation, before.Annotations[hubv1.KeyAnnotation]))),
		))
	})
})

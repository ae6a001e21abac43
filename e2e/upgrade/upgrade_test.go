package upgrade_test

import (
	"context"
	"maps"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/e2e/usage"
)

// step upgrades a part of a fleet.
type step struct {
	part    string
	upgrade func(context.Context, *fleet)
}

var (
	theHub      = step{"the hub", func(ctx context.Context, f *fleet) { f.installHub(ctx, workingTree, nil) }}
	theCanary   = step{"the buyer's spoke", func(ctx context.Context, f *fleet) { f.upgradeSpoke(ctx, f.canary) }}
	theProvider = step{"the provider's spoke", func(ctx context.Context, f *fleet) { f.upgradeSpoke(ctx, f.provider) }}
	theAgents   = step{"the node agents", func(ctx context.Context, f *fleet) { f.upgradeAgents(ctx) }}
)

var _ = Describe("A fleet of the last release that is upgraded hub first", Ordered, func() {
	describeUpgrade("hub-first", theHub, theCanary, theProvider, theAgents)
})

var _ = Describe("A fleet of the last release that is upgraded spokes first", Ordered, func() {
	describeUpgrade("spokes-first", theProvider, theCanary, theAgents, theHub)
})

func describeUpgrade(name string, steps ...step) {
	var (
		f      *fleet
		before snapshot
	)
	changes := func(ctx context.Context) []string { return f.snapshot(ctx).since(before) }

	BeforeAll(func(ctx SpecContext) {
		f = installRelease(ctx, name)
		Expect(versionOf(ctx, release, f.hub)).NotTo(Equal(versionOf(ctx, workingTree, f.hub)))
		f.fill(ctx)
		f.awaitPrograms(ctx)
		before = f.settledSnapshot(ctx)
	}, NodeTimeout(10*time.Minute))

	for _, step := range steps {
		It("rewrites no node, pod template or object, repeats no stage and keeps its contract, after the upgrade of "+step.part, func(ctx SpecContext) {
			step.upgrade(ctx, f)
			f.awaitPrograms(ctx)
			f.awaitReasons(ctx, filled)
			Consistently(ctx, changes).Should(BeEmpty())
			Eventually(ctx, f.checkContract).Should(Succeed())
		})

		It("delivers a change, and nothing else, after the upgrade of "+step.part, func(ctx SpecContext) {
			f.changeProbes(ctx)
			before.records = f.settledSnapshot(ctx).records // They hold the probes too.
			Expect(changes(ctx)).To(BeEmpty())
		})
	}

	It("goes on from the stage that awaited approval, and leaves the canary alone", func(ctx SpecContext) {
		const hosts = "etc/containerd/certs.d/ghcr.io/hosts.toml"
		Expect(onNode(f.canary, "node-a", hosts)()).To(ContainSubstring("second.example.com"))
		Expect(onNode(f.provider, "node-a", hosts)()).To(ContainSubstring("first.example.com"))

		hubward(ctx, workingTree, f.hub, "rollout", "approve", "registrypolicy/staged")
		f.awaitReasons(ctx, reasons{"RegistryPolicy/staged": ready})
		Expect(onNode(f.provider, "node-a", hosts)()).To(ContainSubstring("second.example.com"))
		Expect(changes(ctx)).To(And(
			ContainElements(HavePrefix("the rollout of RegistryPolicy/staged was changed"), HavePrefix(f.provider.Name+": node-a/"+hosts+" was changed")),
			Not(ContainElement(HavePrefix(f.canary.Name+":"))),
			Not(ContainElement(And(HavePrefix("the event "), ContainSubstring("canary")))),
		))
	})

	It("is restored from the release's backup, which changes only what was edited since", func(ctx SpecContext) {
		backedUp := before.stored.without(f.canary.Name+":", f.provider.Name+":")
		before = f.settledSnapshot(ctx)
		before.stored = before.stored.without("hub: ")
		maps.Copy(before.stored, backedUp)
		f.restoreHub(ctx)
		f.probes = 1
		f.awaitProbes(ctx)
		f.awaitPrograms(ctx)
		f.awaitReasons(ctx, filled)
		Eventually(ctx, f.checkContract).Should(Succeed())

		// The hub's objects are new, and its rollouts start again, as they do after any restore.
		restored := f.settledSnapshot(ctx)
		before.hubGenerations, before.rollouts, before.records = restored.hubGenerations, restored.rollouts, restored.records
		Consistently(ctx, changes).Should(BeEmpty())
	})

	It("rolls back to a revision that the release recorded", func(ctx SpecContext) {
		hubward(ctx, workingTree, f.hub, "rollout", "undo", "registrypolicy/staged")
		for _, spoke := range f.spokes() {
			Eventually(ctx, onNode(spoke, "node-a", "etc/containerd/certs.d/ghcr.io/hosts.toml")).Should(ContainSubstring("first.example.com"))
		}
	})

	It("extends the contract, and gives the buyer its kubeconfig again", func(ctx SpecContext) {
		kubectl(ctx, f.canary, "patch", "solver/burst", "--type=merge", `--patch={"spec": {"duration": "48h"}}`)
		Eventually(ctx, Fetch(f.provider, f.allocation())).Should(Have("Status.ExpiresAt.Time", BeTemporally("~", f.purchase.ExpiresAt.Add(usage.Day), time.Minute)))

		Expect(f.canary.Client.Delete(ctx, boughtSecret())).To(Succeed())
		Eventually(ctx, Fetch(f.canary, boughtSecret())).ShouldNot(BeNil())
		Expect(kubectl(ctx, f.canary, "get", "statefulsets", "--kubeconfig", saveKubeconfig(Get(ctx, f.canary, boughtSecret())))).To(ContainSubstring("guest"))
	})

	It("renews a function's pods when asked to, and says until then that they are the release's", func(ctx SpecContext) {
		status := func() string { return kubectl(ctx, f.canary, "get", "function/enrich", "--no-headers") }
		Eventually(status).Should(ContainSubstring("kubectl rollout restart statefulset/enrich-function"))
		kubectl(ctx, f.canary, "rollout", "restart", "statefulset/enrich-function")
		Eventually(ctx, f.canary.Kubectl).WithArguments("get", "statefulset/enrich-function", "--output=jsonpath={..readinessProbe}").Should(ContainSubstring("exec"))
		Eventually(func(g Gomega) {
			g.Expect(f.rollOutWorkloads(ctx)).To(Succeed())
			g.Expect(status()).To(And(ContainSubstring("True"), Not(ContainSubstring("rollout restart"))))
		}).Should(Succeed())
	})

	It("undoes the advice that the release adopted", func(ctx SpecContext) {
		for _, name := range []string{"api", "search"} {
			hubward(ctx, workingTree, f.canary, "recommendations", "undo", "deployment/"+name, "--namespace", "shop")
			requests := Get(ctx, f.canary, shop(name)).Spec.Template.Spec.Containers[0].Resources.Requests
			Expect(requests.Cpu().String() + " " + requests.Memory().String()).To(Equal("2 4Gi"))
			Expect(changes(ctx)).To(ContainElement(HavePrefix(f.canary.Name + ": the pod template of shop/" + name + " was changed")))
		}
	})

	// Without this, a comparison that saw nothing would pass all of the above.
	It("would have noticed a file that was written again as it was, a lost field and an ended contract", func(ctx SpecContext) {
		before = f.settledSnapshot(ctx)
		file := f.canary.NodePath("node-c", "etc/docker/daemon.json")
		content, err := os.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(file, content, 0o644)).To(Succeed())
		kubectl(ctx, f.provider, "patch", "flavor/spare", "--type=merge", `--patch={"spec": {"price": null}}`)
		Expect(changes(ctx)).To(ContainElements(
			HavePrefix(f.canary.Name+": node-c/etc/docker/daemon.json was changed"), f.provider.Name+": Flavor spare spec.price.amount was removed"))

		Remove(ctx, f.canary, solver())
		Eventually(ctx, Fetch(f.provider, &corev1.Namespace{ObjectMeta: Named(f.purchase.Namespace)})).Should(BeNil())
		Expect(InterceptGomegaFailure(func() { f.checkContract(Default, ctx) })).To(HaveOccurred())
	})

	It("gives the nodes their first originals back when everything is withdrawn", func(ctx SpecContext) {
		kubectl(ctx, f.hub, "delete", "registrypolicies,tuningpolicies,functionpolicies,recommendationpolicies", "--all", "--all-namespaces")
		Remove(ctx, f.provider, tuning("local"))
		for _, spoke := range f.spokes() {
			Eventually(ctx, Fetch(spoke, tuning("kernel"))).Should(BeNil())
			Expect(Get(ctx, spoke, tuning("orphan")).Labels).To(HaveKey(spokev1.OrphanedLabel))
			Expect(onNode(spoke, "node-a", "proc/sys/kernel/msgmax")()).To(Equal("100001"))
		}
		hubward(ctx, workingTree, f.hub, "prune", "tuning/orphan", "--yes")

		Eventually(ctx, func() []string {
			files := f.nodeFiles(contentOf)
			maps.DeleteFunc(files, func(name, _ string) bool { return leadsToRecords(name) })
			return files.differences(f.originals)
		}).Should(BeEmpty())
		for _, spoke := range f.spokes() {
			Eventually(ctx, spoke.Kubectl).WithArguments("get", "functions,statefulsets,recommendationrules", "--all-namespaces", "--output=name").Should(BeEmpty())
		}
	})
}

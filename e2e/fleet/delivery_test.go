package fleet_test

import (
	"context"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A policy", func() {
	It("reaches every node, reports back, and leaves the nodes as they were when it is deleted", func(ctx SpecContext) {
		awaitNoAgent(ctx, eu)
		original, err := etc(eu)()
		Expect(err).NotTo(HaveOccurred())
		policy := mirrorPolicy("everywhere", "eu")
		policy.Spec.Placement.ClusterNames = []string{"us"}
		policy.Labels = map[string]string{"argocd.argoproj.io/instance": "fleet"}
		policy.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": "fleet"}
		place(ctx, policy)

		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), haveClusters(hubv1.ClusterCount{Selected: 2, Ready: 2})))
		Expect(Get(ctx, hub, policy).Status.Nodes).To(Equal([]spokev1.NodeCount{
			{Runtime: "containerd", Total: 2, Ready: 2}, {Runtime: "cri-o", Total: 2, Ready: 2}, {Runtime: "docker", Total: 2, Ready: 2},
		}))
		for _, spoke := range []*lab.Cluster{eu, us} {
			for node, file := range map[string]string{"node-a": hostsFile, "node-b": crioFile, "node-c": dockerFile} {
				Expect(nodeFile(spoke, node, file)()).To(ContainSubstring("mirror.example.com"))
			}
		}
		Expect(eu.Kubectl(ctx, "get", "registryconfig", policy.Name, "-o", "yaml")).NotTo(ContainSubstring("argocd"))

		By("showing up in kubectl and in hubward status")
		Expect(hub.Kubectl(ctx, "get", "hubward")).To(MatchRegexp(`registrypolicy.hub.hubward.dev/everywhere +2 +0 +True +2 of 2 clusters ready`))
		Expect(eu.Kubectl(ctx, "get", "regcfg")).To(MatchRegexp(`everywhere +True +3 of 3 nodes ready`))
		Expect(hub.Hubward(ctx, "status")).To(And(
			MatchRegexp(`eu +True +1/1 +v1\.\S+ +region=eu`),
			MatchRegexp(`registrypolicy/everywhere +True +2/2 +6/6`),
		))

		By("following an edit")
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Template = mirrorSpec("second") })
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(nodeFile(us, "node-a", hostsFile)()).To(ContainSubstring("second.example.com"))

		By("being deleted")
		Remove(ctx, hub, policy)
		Eventually(etc(eu)).Should(Equal(original))
		Eventually(ctx, kubectl(eu, "get", "events", "--field-selector", "involvedObject.name="+policy.Name)).Should(ContainSubstring("Withdrawn"))
		awaitNoAgent(ctx, eu)
		Expect(eu.Kubectl(ctx, "get", "nodestates,clusterroles,clusterrolebindings", "-o", "name")).NotTo(MatchRegexp(`(?m)node-a|/hubward-node$`))
		Expect(eu.Kubectl(ctx, "get", "secrets", "-A", "-l", spokev1.DeliveredLabel, "-o", "name")).To(BeEmpty())
	})

	It("moves when a Spoke's labels change", func(ctx SpecContext) {
		policy := mirrorPolicy("moving")
		policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "canary"}}
		place(ctx, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("NoClusterSelected"))

		label := func(ctx context.Context, spoke, change string) {
			GinkgoHelper()
			Expect(hub.Kubectl(ctx, "label", "spoke", spoke, change)).Error().NotTo(HaveOccurred())
		}
		label(ctx, "eu", "tier=canary")
		Eventually(nodeFile(eu, "node-a", hostsFile)).Should(ContainSubstring("mirror.example.com"))
		Expect(Fetch(us, configOf(policy))(ctx)).To(BeNil())

		label(ctx, "eu", "tier-")
		label(ctx, "us", "tier=canary")
		DeferCleanup(label, "us", "tier-")
		Eventually(nodeFile(us, "node-a", hostsFile)).Should(ContainSubstring("mirror.example.com"))
		Eventually(nodeFile(eu, "node-a", hostsFile)).Should(BeEmpty())
		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), haveClusters(hubv1.ClusterCount{Selected: 1, Ready: 1})))
	})

	It("is withdrawn from the clusters that an edit of its placement drops", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("shrinking", "eu", "us"))
		Eventually(ctx, Fetch(us, configOf(policy))).ShouldNot(BeNil())
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Placement = hubv1.Placement{ClusterNames: []string{"eu"}} })
		Eventually(ctx, Fetch(us, configOf(policy))).Should(BeNil())
		Eventually(ctx, Fetch(eu, configOf(policy))).ShouldNot(BeNil())
	})

	It("has its object repaired on a spoke, and then writes nothing", func(ctx SpecContext) {
		repairs := func(ctx context.Context) (float64, error) {
			metrics, err := eu.Spoke().Metrics(ctx)
			if err != nil {
				return 0, err
			}
			return metrics.Sum("hubward_delivery_drift_repairs_total")
		}
		repairedBefore, err := repairs(ctx)
		Expect(err).NotTo(HaveOccurred())
		policy := place(ctx, mirrorPolicy("repaired", "eu"))
		config := configOf(policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		By("deleting it, which the nodes never notice")
		file, err := os.Stat(eu.NodePath("node-a", hostsFile))
		Expect(err).NotTo(HaveOccurred())
		old, since := Get(ctx, eu, config), time.Now()
		Expect(eu.Client.Delete(ctx, old)).To(Succeed())
		Eventually(ctx, Fetch(eu, config)).Should(And(beReady(), Not(HaveField("UID", old.UID))))
		Expect(os.Stat(eu.NodePath("node-a", hostsFile))).To(HaveField("ModTime()", file.ModTime()))
		Expect(eu.WritesSince(since, lab.SpokeUser)).NotTo(ContainElement(HaveField("Resource", "nodestates")))

		for what, change := range map[string]func(*spokev1.RegistryConfig){
			"editing it": func(c *spokev1.RegistryConfig) { c.Spec = mirrorSpec("rogue") },
			"adding to it": func(c *spokev1.RegistryConfig) {
				c.Spec.Registries = append(c.Spec.Registries, spokev1.Registry{Name: "quay.io"})
			},
			"taking its marks": func(c *spokev1.RegistryConfig) { c.Labels, c.Annotations, c.Spec = nil, nil, mirrorSpec("rogue") },
		} {
			By(what)
			Edit(ctx, eu, config, change)
			Eventually(ctx, Fetch(eu, config)).Should(And(haveMirror("mirror"), beReady(), Have("Labels", HaveKey(spokev1.DeliveredLabel))))
		}

		By("telling of the repairs, and of the delivery")
		Eventually(ctx, kubectl(eu, "get", "events", "-A", "--field-selector", "reason=DriftRepaired,involvedObject.name="+policy.Name)).
			Should(ContainSubstring("is put back"))
		Eventually(ctx, repairs).Should(Equal(repairedBefore + 4))
		metrics, err := hub.Hub().Metrics(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(metrics.Sum("hubward_gateway_delivery_seconds_count", "kind", spokev1.RegistryConfigKind)).To(BeNumerically(">", 0))

		By("being left alone")
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		awaitQuiet(3 * time.Second)
	})

	It("does not touch an object of its name that someone else made", func(ctx SpecContext) {
		policy := mirrorPolicy("taken", "eu")
		theirs := Create(ctx, eu, &spokev1.RegistryConfig{ObjectMeta: Named(policy.Name), Spec: mirrorSpec("theirs")})
		Create(ctx, hub, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(And(
			beUnready("ClustersFailed", "eu", "Hubward did not make it"),
			Have("Status.Problems", ConsistOf(HaveField("Reason", "Conflict"))),
		))

		Remove(ctx, hub, policy)
		Eventually(ctx, Fetch(hub, &hubv1.SpokeReport{ObjectMeta: Named("eu")})).Should(Have("Objects.Total", BeZero()))
		Expect(Get(ctx, eu, theirs)).To(And(haveMirror("theirs"), HaveField("UID", theirs.UID)))
	})

	It("takes over in place an object that is handed over as its message says", func(ctx SpecContext) {
		policy := mirrorPolicy("handed", "eu")
		theirs := Create(ctx, eu, &spokev1.RegistryConfig{ObjectMeta: Named(policy.Name), Spec: mirrorSpec("theirs")})
		annotation := "hubward.dev/delivered-as=RegistryConfig/" + policy.Name
		Eventually(ctx, Fetch(hub, place(ctx, policy))).Should(beUnready("ClustersFailed", annotation))

		Expect(eu.Kubectl(ctx, "annotate", "registryconfig", policy.Name, annotation)).Error().To(Succeed())
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(Get(ctx, eu, theirs)).To(And(Not(haveMirror("theirs")), HaveField("UID", theirs.UID)))
	})

	It("waits for an object that the cluster's owner has paused", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("paused", "eu"))
		config := configOf(policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		Edit(ctx, eu, config, func(c *spokev1.RegistryConfig) { pause(c); c.Spec = mirrorSpec("emergency") })
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Template = mirrorSpec("second") })
		Eventually(ctx, Fetch(hub, policy)).Should(And(
			beUnready("ClustersWaiting", "eu", "paused"), haveClusters(hubv1.ClusterCount{Selected: 1, Waiting: 1}),
		))
		Eventually(nodeFile(eu, "node-a", hostsFile)).Should(ContainSubstring("emergency.example.com"))

		Edit(ctx, eu, config, unpause)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(nodeFile(eu, "node-a", hostsFile)()).To(ContainSubstring("second.example.com"))

		By("deleting the policy during a pause")
		Edit(ctx, eu, config, pause)
		Remove(ctx, hub, policy)
		Consistently(ctx, Fetch(eu, config), time.Second).ShouldNot(BeNil())
		Eventually(ctx, Fetch(hub, &hubv1.SpokeReport{ObjectMeta: Named("eu")})).Should(Have("Objects.Paused", BeEquivalentTo(1)))
		Expect(Get(ctx, hub, &hubv1.SpokeReport{ObjectMeta: Named("eu")}).ManagedFields).To(BeEmpty())
		Expect(hub.Hubward(ctx, "status")).To(MatchRegexp(`registryconfig/paused +eu +- +WithdrawalBlocked`))
		Edit(ctx, eu, config, unpause)
		Eventually(ctx, Fetch(eu, config)).Should(BeNil())
	})

	It("fails on a cluster whose owner does not accept its kind", func(ctx SpecContext) {
		accept := func(ctx context.Context, kind string) error {
			return us.InstallSpoke(ctx, lab.Values{"accept.kinds": []string{kind}})
		}
		Expect(accept(ctx, "Tuning")).To(Succeed())
		DeferCleanup(accept, "*")
		Eventually(us.Spoke().Log).Should(MatchRegexp(`(?s)Connected to the hub.*Serving a cluster.*Connected to the hub`))

		policy := place(ctx, mirrorPolicy("unwelcome", "eu", "us"))
		Eventually(ctx, Fetch(hub, policy)).Should(And(
			beUnready("ClustersFailed", "us", "accept.kinds"), haveClusters(hubv1.ClusterCount{Selected: 2, Ready: 1, Failed: 1}),
		))
		Expect(Fetch(us, configOf(policy))(ctx)).To(BeNil())

		Expect(accept(ctx, "RegistryConfig")).To(Succeed())
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
	})

	It("changes nothing anywhere while it is suspended", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("suspended", "eu"))
		Eventually(ctx, Fetch(eu, configOf(policy))).ShouldNot(BeNil())
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) {
			p.Spec.Suspend, p.Spec.Template, p.Spec.Placement = true, mirrorSpec("second"), hubv1.Placement{ClusterNames: []string{"us"}}
		})

		Eventually(ctx, Fetch(hub, policy)).Should(And(beUnready("Suspended"), haveClusters(hubv1.ClusterCount{Selected: 1, Waiting: 1})))
		Consistently(ctx, Fetch(eu, configOf(policy)), time.Second).Should(haveMirror("mirror"))
		Expect(Fetch(us, configOf(policy))(ctx)).To(BeNil())

		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Suspend = false })
		Eventually(ctx, Fetch(us, configOf(policy))).Should(haveMirror("second"))
		Eventually(ctx, Fetch(eu, configOf(policy))).Should(BeNil())
	})

	It("works under the longest name that Kubernetes allows", func(ctx SpecContext) {
		var policies []*hubv1.RegistryPolicy
		for _, registry := range []string{"a", "b"} {
			policy := mirrorPolicy(strings.Repeat("x", 252)+registry, "eu")
			policy.Spec.Template.Registries = []spokev1.Registry{{Name: registry + ".example.com", Connection: spokev1.Connection{InsecureSkipVerify: true}}}
			policies = append(policies, place(ctx, policy))
		}
		for _, policy := range policies {
			Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		}
	})
})

// awaitQuiet waits for a spell in which no part of Hubward writes anything but
// Leases, on the hub or on eu.
func awaitQuiet(spell time.Duration) {
	GinkgoHelper()
	began := time.Now()
	Eventually(func(g Gomega) {
		g.Expect(time.Since(began)).To(BeNumerically(">", spell))
		g.Expect(writesSince(time.Now().Add(-spell), hub, lab.HubUser)).To(BeEmpty())
		g.Expect(writesSince(time.Now().Add(-spell), eu, lab.SpokeUser, lab.AgentUser)).To(BeEmpty())
	}).WithPolling(250 * time.Millisecond).Should(Succeed())
}

// writesSince returns what some users have written to a cluster, Leases aside.
func writesSince(since time.Time, cluster *lab.Cluster, users ...string) (lab.Writes, error) {
	var all lab.Writes
	for _, user := range users {
		writes, err := cluster.WritesSince(since, user)
		if err != nil {
			return nil, err
		}
		all = append(all, writes.Except("leases")...)
	}
	return all, nil
}

var _ = Describe("A hub", func() {
	It("can be its own spoke", func(ctx SpecContext) {
		// From here on, the hub has the spoke's CRDs for good.
		Expect(hub.Hubward(ctx, "recommendations", "apply", "--all")).Error().To(MatchError(ContainSubstring("not a spoke")))
		Expect(hub.Join(ctx, hub, map[string]string{"region": "home"}, nil)).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			Expect(hub.Uninstall(lab.SpokeRelease)).To(Succeed())
			Remove(ctx, hub, &hubv1.Spoke{ObjectMeta: Named("hub")})
		})
		addNode(ctx, hub, lab.Node{Name: "node-a"})
		policy := Create(ctx, hub, mirrorPolicy("homely", "home"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(nodeFile(hub, "node-a", hostsFile)()).To(ContainSubstring("mirror.example.com"))
		Remove(ctx, hub, policy)
		awaitNoAgent(ctx, hub)
	})
})

package fleet_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// addNode adds a node until the spec ends.
func addNode(ctx context.Context, cluster *lab.Cluster, node lab.Node) *corev1.Node {
	GinkgoHelper()
	Expect(cluster.AddNodes(ctx, node)).To(Succeed())
	obj := &corev1.Node{ObjectMeta: Named(node.Name)}
	DeferCleanup(func(ctx context.Context) { Remove(ctx, cluster, obj) })
	return obj
}

// mirrorConfig applies mirrorSpec(host) by hand, on the cluster with no hub.
func mirrorConfig(ctx context.Context, name, host string, change ...func(*spokev1.RegistryConfigSpec)) *spokev1.RegistryConfig {
	GinkgoHelper()
	config := &spokev1.RegistryConfig{ObjectMeta: Named(name), Spec: mirrorSpec(host)}
	for _, f := range change {
		f(&config.Spec)
	}
	return Create(ctx, solo, config)
}

func onPool(pool string) func(*spokev1.RegistryConfigSpec) {
	return func(spec *spokev1.RegistryConfigSpec) {
		spec.NodeSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"pool": pool}}
	}
}

func haveNodes(counts ...spokev1.NodeCount) types.GomegaMatcher {
	return Have("Status.Nodes", ConsistOf(counts))
}

func haveProblem(node string, state spokev1.State, reason, message string) types.GomegaMatcher {
	return Have("Status.Problems", ContainElement(And(
		HaveField("Node", node), HaveField("State", state), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)),
	)))

}

var _ = Describe("A RegistryConfig on a cluster with no hub", func() {
	It("follows the nodes that join, change labels and leave", func(ctx SpecContext) {
		config := mirrorConfig(ctx, "pooled", "mirror", onPool("blue"))
		Eventually(ctx, Fetch(solo, config)).Should(haveCondition("Ready", metav1.ConditionTrue, "NoNodeSelected"))

		node := addNode(ctx, solo, lab.Node{Name: "joiner", Runtime: "cri-o://1.34", Labels: map[string]string{"pool": "blue"}})
		Eventually(ctx, Fetch(solo, config)).Should(haveNodes(spokev1.NodeCount{Runtime: "cri-o", Total: 1, Ready: 1}))
		Expect(nodeFile(solo, "joiner", crioFile)()).To(ContainSubstring("mirror.example.com"))
		Expect(nodeFile(solo, "node-b", crioFile)()).To(BeEmpty())

		Edit(ctx, solo, node, func(n *corev1.Node) { n.Labels["pool"] = "green" })
		Eventually(ctx, Fetch(solo, config)).Should(haveNodes())
		Eventually(nodeFile(solo, "joiner", crioFile)).Should(BeEmpty())

		Edit(ctx, solo, node, func(n *corev1.Node) { n.Labels["pool"] = "blue" })
		Eventually(ctx, Fetch(solo, config)).ShouldNot(haveNodes())
		Remove(ctx, solo, node)
		Eventually(ctx, Fetch(solo, config)).Should(haveNodes())
		Eventually(ctx, Fetch(solo, &spokev1.NodeState{ObjectMeta: Named("joiner")})).Should(BeNil())
	})

	It("counts and names nodes that it cannot serve, which block Ready only when no other is left", func(ctx SpecContext) {
		addNode(ctx, solo, lab.Node{Name: "exotic", Runtime: "isulad://2.1", Labels: map[string]string{"pool": "odd"}})
		addNode(ctx, solo, lab.Node{Name: "windows", Labels: map[string]string{"pool": "odd", corev1.LabelOSStable: "windows"}})
		config := mirrorConfig(ctx, "mixed", "mirror")
		Eventually(ctx, Fetch(solo, config)).Should(And(
			haveCondition("Ready", metav1.ConditionTrue, "NodesReady", "3 of 5 nodes ready, 2 unsupported"),
			Have("Status.Nodes", ContainElement(spokev1.NodeCount{Runtime: "isulad", Total: 1, Unsupported: 1})),
			haveProblem("exotic", spokev1.StateUnsupported, "UnknownRuntime", "isulad"),
			haveProblem("windows", spokev1.StateUnsupported, "UnsupportedOS", "windows"),
		))
		Edit(ctx, solo, config, func(c *spokev1.RegistryConfig) { onPool("odd")(&c.Spec) })
		Eventually(ctx, Fetch(solo, config)).Should(beUnready("NodesUnsupported"))
	})

	It("keeps the agent off Fargate's and virtual nodes, and is Ready without them", func(ctx SpecContext) {
		addNode(ctx, solo, lab.Node{Name: "fargate", Labels: map[string]string{"eks.amazonaws.com/compute-type": "fargate"}})
		solo.Agent("virtual").Stop()
		defer solo.Agent("virtual").Release()
		virtual := addNode(ctx, solo, lab.Node{Name: "virtual"})
		config := mirrorConfig(ctx, "serverless", "mirror")
		state := &spokev1.NodeState{ObjectMeta: Named("virtual")}
		Eventually(ctx, Fetch(solo, state)).ShouldNot(BeNil())

		Edit(ctx, solo, virtual, func(n *corev1.Node) { metav1.SetMetaDataLabel(&n.ObjectMeta, "type", "virtual-kubelet") })
		Eventually(ctx, Fetch(solo, config)).Should(And(
			haveCondition("Ready", metav1.ConditionTrue, "NodesReady", "3 of 5 nodes ready, 2 unsupported"),
			haveProblem("fargate", spokev1.StateUnsupported, "VirtualNode", "compute-type=fargate"),
			haveProblem("virtual", spokev1.StateUnsupported, "VirtualNode", "type=virtual-kubelet"),
		))
		Eventually(ctx, Fetch(solo, state)).Should(BeNil())
		Eventually(ctx, kubectl(solo, "get", "pods", "-n", lab.AgentNamespace, "-o", "jsonpath={..nodeName}")).
			Should(And(ContainSubstring("node-a"), Not(ContainSubstring("fargate")), Not(ContainSubstring("virtual"))))
	})

	It("gives a node the keys to only those Secrets that its own configs name", func(ctx SpecContext) {
		login := sharedLogin("blue-login", "only-for-blue")
		login.Namespace = lab.SpokeNamespace
		Create(ctx, solo, login)
		addNode(ctx, solo, lab.Node{Name: "blue", Labels: map[string]string{"pool": "blue"}})
		config := mirrorConfig(ctx, "blue", "mirror", onPool("blue"), func(s *spokev1.RegistryConfigSpec) {
			s.Registries[0].Mirrors[0].CredentialsSecretRef = &spokev1.LocalReference{Name: login.Name}
		})
		Eventually(ctx, Fetch(solo, config)).Should(haveNodes(spokev1.NodeCount{Runtime: "containerd", Total: 1, Ready: 1}))
		Expect(nodeFile(solo, "blue", hostsFile)()).To(ContainSubstring(basicAuth("only-for-blue")))

		shared := Get(ctx, solo, &corev1.Secret{ObjectMeta: In(lab.AgentNamespace, "hubward-node")})
		Expect(shared.Data).To(And(HaveKey(HaveSuffix("_password.enc")), Not(ContainElement(ContainSubstring("only-for-blue")))))
		Expect(Get(ctx, solo, &spokev1.NodeState{ObjectMeta: Named("blue")}).Spec.Keys).NotTo(BeNil())
		Eventually(ctx, Fetch(solo, &spokev1.NodeState{ObjectMeta: Named("node-a")})).Should(Have("Spec.Keys", BeNil()))

		By("losing the spoke's key, and then changing the password")
		Expect(solo.Client.Delete(ctx, &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, "hubward-node-key")})).To(Succeed())
		Edit(ctx, solo, login, func(s *corev1.Secret) { s.Data["password"] = []byte("rotated") })
		Eventually(nodeFile(solo, "blue", hostsFile)).Should(ContainSubstring(basicAuth("rotated")))
	})

	It("loses a registry to the first config by name, names the winner, and takes over when that goes", func(ctx SpecContext) {
		loser := mirrorConfig(ctx, "b-loser", "loser")
		Eventually(ctx, Fetch(solo, loser)).Should(beReady())
		winner := mirrorConfig(ctx, "a-winner", "winner")
		Eventually(ctx, Fetch(solo, winner)).Should(beReady())
		Expect(nodeFile(solo, "node-a", hostsFile)()).To(And(ContainSubstring("winner.example.com"), Not(ContainSubstring("loser.example.com"))))
		Eventually(ctx, Fetch(solo, loser)).Should(And(beUnready("NodesFailed"), haveProblem("node-a", spokev1.StateFailed, "Conflict", "a-winner")))

		Remove(ctx, solo, winner)
		Eventually(ctx, Fetch(solo, loser)).Should(beReady())
		Expect(nodeFile(solo, "node-c", dockerFile)()).To(And(ContainSubstring("loser.example.com"), Not(ContainSubstring("winner.example.com"))))
	})

	It("is not unsettled by an edit of another", func(ctx SpecContext) {
		steady := mirrorConfig(ctx, "steady", "mirror")
		busy := mirrorConfig(ctx, "busy", "first", func(s *spokev1.RegistryConfigSpec) { s.Registries[0].Name = "quay.io" })
		Eventually(ctx, Fetch(solo, steady)).Should(beReady())
		Eventually(ctx, Fetch(solo, busy)).Should(beReady())
		version := Get(ctx, solo, steady).ResourceVersion

		Edit(ctx, solo, busy, func(c *spokev1.RegistryConfig) { c.Spec.Registries[0].Mirrors[0].URL = "https://second.example.com" })
		Eventually(ctx, Fetch(solo, busy)).Should(beReady())
		Expect(Get(ctx, solo, steady).ResourceVersion).To(Equal(version))
	})

	It("fails a node after its retries, goes quiet, and heals without an edit", func(ctx SpecContext) {
		addNode(ctx, solo, lab.Node{Name: "broken", Runtime: lab.Docker, Labels: map[string]string{"pool": "broken"}, Prepare: func(root string) error {
			return os.WriteFile(filepath.Join(root, dockerFile), []byte("{oops"), 0o644)
		}})
		config := mirrorConfig(ctx, "retried", "mirror", onPool("broken"), func(s *spokev1.RegistryConfigSpec) { s.Retries = new(int32(2)) })
		Eventually(ctx, Fetch(solo, config)).Should(And(
			beUnready("NodesFailed", "broken", "daemon.json"), haveNodes(spokev1.NodeCount{Runtime: "docker", Total: 1, Failed: 1}),
		))
		state := Get(ctx, solo, &spokev1.NodeState{ObjectMeta: Named("broken")})
		Expect(state.Status.Entries).To(ConsistOf(And(HaveField("State", spokev1.StateFailed), HaveField("Attempts", int32(3)))))
		Expect(nodeFile(solo, "broken", dockerFile)()).To(Equal("{oops"))
		Consistently(ctx, Fetch(solo, state), 2*time.Second).Should(Have("ResourceVersion", state.ResourceVersion))

		Expect(os.WriteFile(solo.NodePath("broken", dockerFile), []byte("{}"), 0o644)).To(Succeed())
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
	})

	It("is not Ready while a node's agent is not running", func(ctx SpecContext) {
		config := mirrorConfig(ctx, "watched", "mirror")
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
		stop(solo.Agent("node-b"))
		Eventually(ctx, Fetch(solo, config)).Should(And(beUnready("Progressing"), haveProblem("node-b", spokev1.StateProgressing, "AgentNotRunning", "not ready")))
		Expect(solo.Agent("node-b").Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
	})

	It("has a file repaired that was edited or deleted by hand, with an event", func(ctx SpecContext) {
		config := mirrorConfig(ctx, "guarded", "mirror")
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
		for node, file := range map[string]string{"node-a": hostsFile, "node-b": crioFile} {
			path, content := solo.NodePath(node, file), nodeFile(solo, node, file)
			right := content()
			Expect(os.WriteFile(path, []byte("# edited\n"), 0o644)).To(Succeed())
			Eventually(content).Should(Equal(right))
			Expect(os.Remove(path)).To(Succeed())
			Eventually(content).Should(Equal(right))
		}
		Eventually(ctx, kubectl(solo, "describe", "nodestate", "node-a")).Should(MatchRegexp(`Repaired .*hosts.toml`))
	})

	It("keeps nodes as they are, and repaired, while a Secret is missing", func(ctx SpecContext) {
		login := sharedLogin("local-login", "by-hand")
		login.Namespace = lab.SpokeNamespace
		Create(ctx, solo, login)
		config := mirrorConfig(ctx, "local", "mirror", func(s *spokev1.RegistryConfigSpec) {
			s.Registries[0].Mirrors[0].CredentialsSecretRef = &spokev1.LocalReference{Name: login.Name}
		})
		Eventually(ctx, Fetch(solo, config)).Should(beReady())

		Remove(ctx, solo, login)
		Eventually(ctx, Fetch(solo, config)).Should(beUnready("ReferenceMissing", "credentialsSecretRef", "hubward-spoke/local-login"))
		Expect(os.Remove(solo.NodePath("node-a", hostsFile))).To(Succeed())
		Eventually(nodeFile(solo, "node-a", hostsFile)).Should(ContainSubstring(basicAuth("by-hand")))
	})

	It("has a new node's start-up taint lifted only once that is configured", func(ctx SpecContext) {
		config := mirrorConfig(ctx, "first", "mirror")
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
		solo.Agent("fresh").Stop()
		other := corev1.Taint{Key: "dedicated", Effect: corev1.TaintEffectNoExecute}
		node := addNode(ctx, solo, lab.Node{Name: "fresh", Taints: []corev1.Taint{{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}, other}})
		Eventually(ctx, Fetch(solo, config)).Should(beUnready("Progressing", "fresh"))
		Consistently(ctx, Fetch(solo, node), time.Second).Should(Have("Spec.Taints", ContainElement(HaveField("Key", startupTaint))))

		solo.Agent("fresh").Release()
		Eventually(ctx, Fetch(solo, node)).Should(Have("Spec.Taints", ConsistOf(other)))
		Expect(nodeFile(solo, "fresh", hostsFile)()).To(ContainSubstring("mirror.example.com"))
	})

	It("has Cluster Autoscaler's start-up taint lifted too, once pulls can do without a failing mirror", func(ctx SpecContext) {
		mirror := httptest.NewServer(http.NotFoundHandler())
		DeferCleanup(mirror.Close)
		config := mirrorConfig(ctx, "failing", "mirror", onPool("scaled"), func(s *spokev1.RegistryConfigSpec) {
			s.Retries, s.Registries[0].Fallback, s.Registries[0].Verify = new(int32(0)), new(false), &spokev1.Verify{Image: "busybox"}
			s.Registries[0].Mirrors = []spokev1.Mirror{{URL: mirror.URL, AllowPullSecrets: true}}
		})
		// The spoke must know the config first, or it finds nothing for the node to wait for.
		Eventually(ctx, Fetch(solo, config)).Should(haveCondition("Ready", metav1.ConditionTrue, "NoNodeSelected"))
		taint := corev1.Taint{Key: "startup-taint.cluster-autoscaler.kubernetes.io/hubward", Effect: corev1.TaintEffectNoSchedule}
		node := addNode(ctx, solo, lab.Node{Name: "scaled", Labels: map[string]string{"pool": "scaled"}, Taints: []corev1.Taint{taint}})
		Eventually(ctx, Fetch(solo, config)).Should(haveProblem("scaled", spokev1.StateFailed, "VerifyFailed", "404"))
		Expect(Get(ctx, solo, node).Spec.Taints).To(ContainElement(taint))

		Edit(ctx, solo, config, func(c *spokev1.RegistryConfig) { c.Spec.Registries[0].Fallback = nil })
		Eventually(ctx, Fetch(solo, node)).Should(Have("Spec.Taints", BeEmpty()))
		Expect(nodeFile(solo, "scaled", hostsFile)()).To(ContainSubstring(mirror.URL))
		Eventually(ctx, Fetch(solo, config)).Should(haveProblem("scaled", spokev1.StateFailed, "VerifyFailed", "404"))
	})
})

const startupTaint = "hubward.dev/unconfigured"

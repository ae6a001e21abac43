package fleet_test

import (
	"context"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// blockedOnEU returns a function that gives the causes which eu reports for an object.
func blockedOnEU(name string) func(context.Context) []hubv1.Cause {
	return func(ctx context.Context) []hubv1.Cause {
		for _, problem := range Get(ctx, hub, &hubv1.SpokeReport{ObjectMeta: Named(eu.Name)}).Problems {
			if problem.Name == name {
				return problem.Causes
			}
		}
		return nil
	}
}

func blockWithdrawal(node, message string) types.GomegaMatcher {
	return ConsistOf(And(HaveField("Node", node), HaveField("Reason", "WithdrawalBlocked"), HaveField("Message", ContainSubstring(message))))
}

var _ = Describe("A write that a cluster keeps refusing", func() {
	It("shows on the hub for a NodeState, whether the policy is edited or deleted", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("unwritable", "eu"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		allow := RefuseSpoke(ctx, eu, admissionv1.Update, "nodestates", "node-a")

		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Template = mirrorSpec("second") })
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ClustersFailed", "eu/node-a", Refusal, "remove the admission rule"))
		Eventually(ctx, Fetch(eu, &spokev1.NodeState{ObjectMeta: Named("node-a")})).Should(beUnready("WriteFailed", Refusal))
		Eventually(nodeFile(eu, "node-b", crioFile)).Should(ContainSubstring("second.example.com"))

		Remove(ctx, hub, policy)
		Eventually(ctx, blockedOnEU(policy.Name)).Should(blockWithdrawal("node-a", Refusal))
		allow(ctx)
		Eventually(ctx, blockedOnEU(policy.Name)).Should(BeEmpty())
		Eventually(nodeFile(eu, "node-a", hostsFile)).Should(BeEmpty())
	})

	It("shows on the hub for the agent's Secret, a config's status, and the agent's removal", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("unkept", "eu"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		allow := RefuseSpoke(ctx, eu, admissionv1.Update, "secrets", "hubward-node")
		Edit(ctx, eu, &corev1.Secret{ObjectMeta: In(lab.AgentNamespace, "hubward-node")}, func(s *corev1.Secret) { s.Data["drift"] = []byte("x") })
		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(),
			Have("Status.Problems", ContainElement(HaveField("Message", And(ContainSubstring("Secret hubward-node"), ContainSubstring(Refusal)))))))
		allow(ctx)

		allow = RefuseSpoke(ctx, eu, admissionv1.Update, "registryconfigs/status", policy.Name)
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Template = mirrorSpec("second") })
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ClustersFailed", "status of the RegistryConfig", Refusal))
		allow(ctx)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		allow = RefuseSpoke(ctx, eu, admissionv1.Delete, "daemonsets", "hubward-node")
		Remove(ctx, hub, policy)
		Eventually(ctx, blockedOnEU(policy.Name)).Should(blockWithdrawal("", "removing the DaemonSet"))
		allow(ctx)
		Eventually(ctx, blockedOnEU(policy.Name)).Should(BeEmpty())
	})

	It("shows in a config's status for a start-up taint", func(ctx SpecContext) {
		config := mirrorConfig(ctx, "tainted", "mirror")
		allow := RefuseSpoke(ctx, solo, admissionv1.Update, "nodes", "tainted")
		addNode(ctx, solo, lab.Node{Name: "tainted", Taints: []corev1.Taint{{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}}})
		Eventually(ctx, Fetch(solo, config)).Should(haveProblem("tainted", spokev1.StateFailed, "WriteFailed", "start-up taint"))
		allow(ctx)
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
	})

	It("shows on the hub for a Function's finalizer, and for a part that cannot be deleted", func(ctx SpecContext) {
		namespace := functionNamespace(ctx, hub, eu)
		config := pulsarConfig(namespace)
		config.Labels = map[string]string{hubv1.ShareLabel: "true"}
		Create(ctx, hub, config)
		policy := &hubv1.FunctionPolicy{ObjectMeta: In(namespace, "hindered")}
		policy.Spec.Placement.ClusterNames, policy.Spec.Template = []string{eu.Name}, functionSpec("")
		f := &spokev1.Function{ObjectMeta: In(namespace, policy.Name)}

		allow := RefuseSpoke(ctx, eu, admissionv1.Update, "functions", f.Name)
		Eventually(ctx, Fetch(hub, Create(ctx, hub, policy))).Should(beUnready("ClustersFailed", "finalizer", Refusal))
		Eventually(ctx, Fetch(eu, f)).Should(beUnready("WriteFailed", "finalizer"))
		allow(ctx)
		rollOut(ctx, eu, partsOf(f).set, 1)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		allow = RefuseSpoke(ctx, eu, admissionv1.Delete, "services", f.Name)
		Remove(ctx, hub, policy)
		Eventually(ctx, blockedOnEU(f.Name)).Should(blockWithdrawal("", "deleting the Service"))
		allow(ctx)
		Eventually(ctx, Fetch(eu, f)).Should(BeNil())
		Eventually(ctx, blockedOnEU(f.Name)).Should(BeEmpty())
	})

	It("shows on the hub for a rule's status, and for the Recommendations of a deleted rule", func(ctx SpecContext) {
		createBalancer(ctx, eu, "lingering")
		policy := &hubv1.RecommendationPolicy{ObjectMeta: Named("hindered-advice")}
		policy.Spec.Placement.ClusterNames, policy.Spec.Template = []string{eu.Name}, unusedRuleSpec("Service", spokev1.RecommenderService)

		allow := RefuseSpoke(ctx, eu, admissionv1.Update, "recommendationrules/status", policy.Name)
		Eventually(ctx, Fetch(hub, Create(ctx, hub, policy))).Should(beUnready("ClustersFailed", "rule's status", Refusal))
		allow(ctx)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		allow = RefuseSpoke(ctx, eu, admissionv1.Delete, "recommendations", "lingering")
		Remove(ctx, hub, policy)
		Eventually(ctx, blockedOnEU(policy.Name)).Should(blockWithdrawal("", "deleting the Recommendation"))
		allow(ctx)
		Eventually(ctx, adviceOf(eu, policy.Name)).Should(BeEmpty())
		Eventually(ctx, blockedOnEU(policy.Name)).Should(BeEmpty())
	})

	It("reaches the buyer and the hub for an Allocation, and stays on the provider's for its namespace", func(ctx SpecContext) {
		offer(ctx, us, flavor("hindered"))
		allow := RefuseSpoke(ctx, us, admissionv1.Create, "allocations", "")
		refused := Create(ctx, eu, reservation(ctx, "unallocated", "cpu=1 memory=1Gi"))
		Eventually(ctx, Fetch(eu, refused)).Should(And(inPhase(spokev1.ContractRefused), beUnready("WriteFailed", "provider's Allocation", Refusal)))
		allow(ctx)

		s := buy(ctx, solver("hindered", "cpu=1 memory=1Gi"))
		allow = RefuseSpoke(ctx, us, admissionv1.Update, "allocations", s.Status.Contract)
		Edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.Duration.Duration += time.Hour })
		Eventually(ctx, Fetch(hub, contractOf(s.Status.Purchase))).Should(And(inPhase(spokev1.ContractActive), beUnready("WriteFailed", Refusal)))
		allow(ctx)
		Eventually(ctx, Fetch(eu, s)).Should(beReady())

		allow = RefuseSpoke(ctx, us, admissionv1.Delete, "namespaces", s.Status.Namespace)
		Remove(ctx, eu, s)
		allocation := allocationOf(s.Status.Purchase)
		Eventually(ctx, Fetch(us, allocation)).Should(And(
			beUnready("EndedByBuyer"), haveCondition("Synced", metav1.ConditionFalse, "WriteFailed", "deleting the Namespace", Refusal),
		))
		allow(ctx)
		Eventually(ctx, Fetch(us, allocation)).ShouldNot(haveCondition("Synced", metav1.ConditionFalse, ""))
	})
})

var _ = Describe("A deleted policy that a node does not undo", func() {
	It("shows on the hub with the node's own cause, also after the spoke restarts, until it is undone", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("sticky", "eu"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		path, applied := eu.NodePath("node-c", dockerFile), nodeFile(eu, "node-c", dockerFile)()
		Expect(os.WriteFile(path, []byte("{oops"), 0o644)).To(Succeed())
		Remove(ctx, hub, policy)
		Eventually(ctx, blockedOnEU(policy.Name)).Should(blockWithdrawal("node-c", "daemon.json"))
		Expect(hub.Hubward(ctx, "status")).To(MatchRegexp(`registryconfig/sticky +eu +node-c +WithdrawalBlocked`))

		report := &hubv1.SpokeReport{ObjectMeta: Named(eu.Name)}
		stream := Get(ctx, hub, report).Stream.ID
		Expect(eu.Spoke().Restart(ctx)).To(Succeed())
		Eventually(ctx, Fetch(hub, report)).Should(And(Have("Stream.ID", Not(Equal(stream))), Have("Objects.Failed", BeEquivalentTo(1))))
		Eventually(ctx, blockedOnEU(policy.Name)).Should(blockWithdrawal("node-c", "daemon.json"))

		Expect(os.WriteFile(path, []byte(applied), 0o644)).To(Succeed())
		Eventually(ctx, blockedOnEU(policy.Name)).Should(BeEmpty())
		Expect(nodeFile(eu, "node-c", dockerFile)()).NotTo(ContainSubstring("mirror.example.com"))
	})

	It("shows on the hub after the spoke has given up on the node, and is undone when that comes back", func(ctx SpecContext) {
		node := addNode(ctx, eu, lab.Node{Name: "absent"})
		policy := place(ctx, mirrorPolicy("stranded", "eu"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		eu.Agent(node.Name).Stop()
		DeferCleanup(eu.Agent(node.Name).Release)
		turn := func(ready corev1.ConditionStatus, at time.Time) {
			editStatus(ctx, eu, node, func(n *corev1.Node) {
				n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: metav1.NewTime(at)}}
			})
		}

		Remove(ctx, hub, policy)
		Eventually(ctx, blockedOnEU(policy.Name)).Should(blockWithdrawal(node.Name, "bring the node and its agent back"))
		turn(corev1.ConditionUnknown, time.Now().Add(-time.Hour))
		Eventually(ctx, Fetch(eu, &appsv1.DaemonSet{ObjectMeta: In(lab.AgentNamespace, "hubward-node")})).Should(BeNil())
		Eventually(ctx, blockedOnEU(policy.Name)).Should(blockWithdrawal(node.Name, "delete the Node"))
		Eventually(ctx, Fetch(eu, &spokev1.NodeState{ObjectMeta: Named(node.Name)})).Should(beUnready("UndoAbandoned"))
		Expect(blockedOnEU(policy.Name)(ctx)).NotTo(BeEmpty())

		eu.Agent(node.Name).Release()
		turn(corev1.ConditionTrue, time.Now())
		Eventually(nodeFile(eu, node.Name, hostsFile)).Should(BeEmpty())
		Eventually(ctx, blockedOnEU(policy.Name)).Should(BeEmpty())
	})
})

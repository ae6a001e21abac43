package fleet_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// sitePolicy places plainFunction, and shares its ConfigMap.
func sitePolicy(ctx context.Context, namespace string, clusters ...string) *hubv1.FunctionPolicy {
	GinkgoHelper()
	config := pulsarConfig(namespace)
	config.Labels = map[string]string{hubv1.ShareLabel: "true"}
	Create(ctx, hub, config)
	policy := &hubv1.FunctionPolicy{ObjectMeta: In(namespace, "enrich"), Spec: hubv1.FunctionPolicySpec{Template: functionSpec("")}}
	policy.Spec.Placement.ClusterNames = clusters
	return policy
}

func functionIn(namespace string) *spokev1.Function {
	return &spokev1.Function{ObjectMeta: In(namespace, "enrich")}
}

func haveClusterProblem(cluster, reason, message string) types.GomegaMatcher {
	return Have("Status.Problems", ContainElement(And(
		HaveField("Cluster", cluster), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)),
	)))

}

var _ = Describe("Sites differ: a namespaced policy", func() {
	It("fails where its namespace is missing, until that is made or it says createNamespace", func(ctx SpecContext) {
		namespace := functionNamespace(ctx, hub)
		policy := Create(ctx, hub, sitePolicy(ctx, namespace, "eu", "us"))
		Eventually(ctx, Fetch(hub, policy)).Should(And(haveClusterProblem("eu", "NamespaceMissing", "createNamespace"), haveClusterProblem("us", "NamespaceMissing", namespace)))

		Expect(eu.Client.Create(ctx, &corev1.Namespace{ObjectMeta: Named(namespace)})).To(Succeed())
		appear(ctx, eu, functionIn(namespace))
		Edit(ctx, hub, policy, func(p *hubv1.FunctionPolicy) { p.Spec.CreateNamespace = true })
		copied := &corev1.ConfigMap{ObjectMeta: In(namespace, appear(ctx, us, functionIn(namespace)).Spec.Pulsar.PulsarConfig)}

		By("stripping a copy of its marks and its content")
		Edit(ctx, us, copied, func(c *corev1.ConfigMap) { c.Labels, c.Annotations, c.Data = nil, nil, nil })
		Eventually(ctx, Fetch(us, copied)).Should(Have("Data", pulsarConfig("").Data))

		Remove(ctx, hub, policy)
		Eventually(ctx, Fetch(us, functionIn(namespace))).Should(BeNil())
		Eventually(ctx, Fetch(us, copied)).Should(BeNil())
		Expect(Get(ctx, us, &corev1.Namespace{ObjectMeta: Named(namespace)}).DeletionTimestamp).To(BeNil())
	})

	It("takes shared objects from its own namespace alone", func(ctx SpecContext) {
		policy := sitePolicy(ctx, functionNamespace(ctx, hub), "eu")
		policy.Namespace = functionNamespace(ctx, hub, eu)
		Eventually(ctx, Fetch(hub, Create(ctx, hub, policy))).Should(beUnready("ReferenceNotShared", policy.Namespace+"/pulsar"))
	})

	It("uses a site's own ConfigMap only where the cluster's owner allows it", func(ctx SpecContext) {
		namespace := functionNamespace(ctx, hub, eu, us)
		policy := sitePolicy(ctx, namespace, "eu", "us")
		policy.Spec.Template.Pulsar.PulsarConfig = "site-pulsar"
		policy.Spec.LocalReferences = []hubv1.SiteReference{{Kind: spokev1.ConfigMapReference, Name: "site-pulsar"}}
		Eventually(ctx, Fetch(hub, Create(ctx, hub, policy))).Should(And(
			haveClusterProblem("eu", "NotAccepted", "accept.localReferences"), haveClusterProblem("us", "ConfigMapMissing", "site-pulsar"),
		))
		Expect(Fetch(eu, functionIn(namespace))(ctx)).To(BeNil())

		own := pulsarConfig(namespace)
		own.Name = "site-pulsar"
		Create(ctx, us, own)
		rollOut(ctx, us, partsOf(policy).set, 1)
		Eventually(ctx, Fetch(hub, policy)).Should(haveClusters(hubv1.ClusterCount{Selected: 2, Ready: 1, Failed: 1}))
		Remove(ctx, hub, policy)
		Eventually(ctx, Fetch(us, functionIn(namespace))).Should(BeNil())
		Expect(Get(ctx, us, own).ResourceVersion).To(Equal(own.ResourceVersion))
	})

	It("is refused in the namespaces that a cluster excludes", func(ctx SpecContext) {
		Create(ctx, hub, GrantOf("kube-public"))
		policy := Create(ctx, hub, sitePolicy(ctx, "kube-public", "eu"))
		Eventually(ctx, Fetch(hub, policy)).Should(haveClusterProblem("eu", "NotAccepted", "accept.excludeNamespaces"))
		Expect(Fetch(eu, functionIn("kube-public"))(ctx)).To(BeNil())
	})
})

var _ = Describe("Sites differ: placement.contracts", func() {
	It("runs a function in a bought namespace, on the lent nodes, while the buyer allows it", func(ctx SpecContext) {
		f := flavor("for-functions")
		f.Spec.NodeSelector = selecting(corev1.LabelHostname, "node-b")
		offer(ctx, us, f)
		s, namespace := buy(ctx, solver("streams", "cpu=1 memory=2Gi")), functionNamespace(ctx, hub)
		bought, allow := s.Status.Purchase, func(namespaces ...string) {
			Edit(ctx, eu, s, func(s *spokev1.Solver) { s.Spec.FunctionNamespaces = namespaces })
		}
		policy := sitePolicy(ctx, namespace)
		policy.Spec.Placement.Contracts, policy.Spec.Template.CleanupSubscription = []string{bought.Contract, "no-such-contract"}, true
		Eventually(ctx, Fetch(hub, Create(ctx, hub, policy))).Should(And(
			beUnready("ClustersFailed"), Have("Status.Problems", And(HaveLen(2), HaveEach(And(
				HaveField("Cluster", ""), HaveField("Reason", "ContractNotFound"), HaveField("Message", ContainSubstring(namespace+" in functionNamespaces")),
			)))),
		))
		Edit(ctx, hub, policy, func(p *hubv1.FunctionPolicy) { p.Spec.Placement.Contracts = []string{bought.Contract} })

		allow(namespace)
		function := functionIn(bought.Namespace)
		// Admission checks this pod: Pod Security, the quota, and the lent nodes.
		pod := addPod(ctx, us, partsOf(function).set, 0, corev1.PodStatus{})
		Expect(pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms).
			To(ConsistOf(HaveField("MatchExpressions", ConsistOf(HaveField("Values", ConsistOf("node-b"))))))
		rollOut(ctx, us, partsOf(function).set, 1)
		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), Have("Status.Replicas", HaveValue(Equal(hubv1.ReplicaCount{Desired: 1, Ready: 1})))))

		By("explaining what stays under a contract that the policy no longer lists")
		Edit(ctx, hub, policy, func(p *hubv1.FunctionPolicy) { p.Spec.Suspend, p.Spec.Placement.Contracts = true, []string{"another"} })
		Expect(hubward(ctx, "", "explain", "functionpolicy/enrich", "--namespace", namespace, "--cluster", "us")).
			To(exitWith(0, "function/"+bought.Namespace+"/enrich", "leaves it, because the policy is suspended"))
		Edit(ctx, hub, policy, func(p *hubv1.FunctionPolicy) {
			p.Spec.Suspend, p.Spec.Placement.Contracts = false, []string{bought.Contract}
		})

		By("shutting the policy's namespace out, which runs the clean-up there too")
		Remove(ctx, us, pod)
		allow()
		job := appear(ctx, us, partsOf(function).job)
		Expect(us.Client.Create(ctx, &corev1.Pod{ObjectMeta: In(job.Namespace, "cleanup"), Spec: job.Spec.Template.Spec}, client.DryRunAll)).To(Succeed())
		endJob(ctx, us, job, true)
		Eventually(ctx, Fetch(us, function)).Should(BeNil())

		By("ending the contract")
		allow(namespace)
		appear(ctx, us, partsOf(function).set)
		Remove(ctx, eu, s)
		Eventually(ctx, Fetch(us, namespaceOf(bought))).Should(BeNil())
		Eventually(ctx, Fetch(hub, policy)).Should(haveClusterProblem("us", "ContractEnded", bought.Contract))
		Eventually(ctx, kubectl(us, "get", "secrets", "-n", lab.SpokeNamespace, "-o", "name")).ShouldNot(ContainSubstring("record-function-hubward"))
	})

	It("is refused for the other kinds", func(ctx SpecContext) {
		Expect(dryRun(ctx, hub, manifest("hub", "TuningPolicy", "{placement: {contracts: [a]}, template: {sysctls: {vm.swappiness: '1'}}}"))).
			To(MatchError(ContainSubstring("only a FunctionPolicy")))
	})
})

package fleet_test

import (
	"encoding/json"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/spoke/lent"
)

var _ = Describe("Market: a bought namespace", Ordered, func() {
	var (
		f      *spokev1.Flavor
		bought spokev1.Purchase
		buyer  tenant
		part   metav1.ObjectMeta
	)
	BeforeAll(func(ctx SpecContext) {
		f = flavor("lent")
		f.Spec.Limit, f.Spec.NodeSelector = nil, pool(ctx, us, "lent", "cpu=4 memory=16Gi pods=110 example.com/fpga=1", "lent-1")
		f.Spec.NodeSelector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "reserved", Operator: metav1.LabelSelectorOpDoesNotExist}}
		offer(ctx, us, f)
		bought = buy(ctx, solver("burst", "cpu=2 memory=4Gi")).Status.Purchase
		buyer, part = tenantOf(ctx, bought), In(bought.Namespace, "hubward-buyer")
	})
	pod := func(ctx SpecContext, name, requests string) *corev1.Pod {
		p := restrictedPod(bought.Namespace, name, requests)
		lent.Confine(Get(ctx, us, namespaceOf(bought)), &p.Spec)
		return p
	}

	It("takes the buyer's workloads through its kubeconfig, and they are not subtracted twice", func(ctx SpecContext) {
		Expect(bought).To(And(HaveField("KubeconfigSecret", "burst-kubeconfig"), HaveField("Namespace", "hubward-"+bought.Contract), HaveField("NodeSelector", "pool=lent,!reserved")))
		Expect(us.Kubectl(ctx, "--kubeconfig", buyer.kubeconfig, "create", "deployment", "web", "--image", "web")).To(ContainSubstring("created"))
		Expect(us.Kubectl(ctx, "--kubeconfig", buyer.kubeconfig, "get", "all")).To(ContainSubstring("deployment.apps/web"))
		Expect(us.Kubectl(ctx, "get", "deployments", "-n", bought.Namespace)).To(ContainSubstring("web"))

		work := pod(ctx, "work", "cpu=1500m memory=3Gi")
		Expect(buyer.Create(ctx, work)).To(Succeed())
		// The scheduler's part.
		Expect(us.Client.SubResource("binding").Create(ctx, work, &corev1.Binding{Target: corev1.ObjectReference{Name: "lent-1"}})).To(Succeed())
		occupy(ctx, us, "lent-1", "own", "cpu=1")
		Eventually(ctx, Fetch(us, f)).Should(haveAvailable("cpu=1 memory=12Gi"))

		Expect(buyer.Create(ctx, pod(ctx, "greedy", "cpu=1"))).To(MatchError(ContainSubstring("exceeded quota")))
		modest := pod(ctx, "modest", "")
		modest.Spec.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: selecting("app", "modest")},
		}}
		Expect(buyer.Create(ctx, modest)).To(Succeed())
		Expect(modest.Spec.Containers[0].Resources).To(And(HaveField("Requests", include("cpu=100m memory=128Mi")), HaveField("Limits", include("cpu=100m memory=204Mi"))))
		bursting := pod(ctx, "bursting", "memory=128Mi")
		bursting.Spec.Containers[0].Resources.Limits = amounts("memory=4Gi")
		Expect(buyer.Create(ctx, bursting)).To(MatchError(ContainSubstring("limits.memory")))
		onGKE := pod(ctx, "on-gke", "")
		onGKE.Spec.SchedulerName = "gke.io/optimize-utilization-scheduler"
		Expect(buyer.Create(ctx, onGKE, client.DryRunAll)).To(Succeed())

		Expect(buyer.Delete(ctx, work, client.GracePeriodSeconds(31536000))).To(MatchError(ContainSubstring("within 600 seconds")))
		Expect(buyer.Delete(ctx, work)).To(Succeed())
	})

	It("refuses the kubeconfig everything else", func(ctx SpecContext) {
		for _, err := range []error{
			buyer.listPods(ctx, "default"),
			buyer.listPods(ctx, ""),
			buyer.Create(ctx, restrictedPod("default", "stray", "")),
			buyer.List(ctx, &corev1.SecretList{}, client.InNamespace(lab.SpokeNamespace)),
			buyer.List(ctx, &corev1.NodeList{}),
			buyer.List(ctx, &spokev1.AllocationList{}),
			buyer.Update(ctx, Get(ctx, us, namespaceOf(bought))),
			buyer.Delete(ctx, &corev1.ResourceQuota{ObjectMeta: part}),
			buyer.Delete(ctx, &corev1.LimitRange{ObjectMeta: part}),
			buyer.Create(ctx, &networkingv1.NetworkPolicy{ObjectMeta: In(bought.Namespace, "open")}),
			buyer.Create(ctx, &rbacv1.Role{ObjectMeta: In(bought.Namespace, "more")}),
			buyer.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: bought.Namespace, Name: "forever", Finalizers: []string{"example.com/never"}}}),
			buyer.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: bought.Namespace, Name: "posing", Labels: map[string]string{spokev1.DeliveredLabel: "true"}}}),
			buyer.Create(ctx, &corev1.Service{ObjectMeta: In(bought.Namespace, "port"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}}}),
			buyer.Create(ctx, &corev1.Service{ObjectMeta: In(bought.Namespace, "ip"), Spec: corev1.ServiceSpec{ExternalIPs: []string{"192.0.2.1"}, Ports: []corev1.ServicePort{{Port: 80}}}}),
		} {
			Expect(err).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
		}
	})

	It("takes no pod whose finalizer would keep it from going", func(ctx SpecContext) {
		// As a controller makes it, from the buyer's template.
		ownedBy := func(apiVersion, kind string) *corev1.Pod {
			p := pod(ctx, "tracked", "")
			p.Finalizers, p.OwnerReferences = []string{batchv1.JobTrackingFinalizer}, []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: "x", UID: "x", Controller: new(true)}}
			return p
		}
		Expect(us.Client.Create(ctx, ownedBy("batch/v1", "Job"), client.DryRunAll)).To(Succeed())
		Expect(us.Client.Create(ctx, ownedBy("apps/v1", "ReplicaSet"), client.DryRunAll)).To(MatchError(ContainSubstring("only a Job's pod")))

		job := &batchv1.Job{ObjectMeta: In(bought.Namespace, "unmanaged"), Spec: batchv1.JobSpec{ManagedBy: new("example.com/nobody")}}
		job.Spec.Template.Spec = pod(ctx, "", "").Spec
		job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
		if err := buyer.Create(ctx, job, client.DryRunAll); err != nil || job.Spec.ManagedBy != nil { // Before 1.32, the API server drops the field.
			Expect(err).To(MatchError(ContainSubstring("spec.managedBy")))
		}
	})

	It("is closed to the provider's public addresses, and to a node with GPUs that joins later", func(ctx SpecContext) {
		pool(ctx, us, "lent", "cpu=4 memory=16Gi pods=110 nvidia.com/gpu=1", "lent-gpu")
		Edit(ctx, us, &corev1.Node{ObjectMeta: Named("lent-gpu")}, func(n *corev1.Node) {
			n.Spec.PodCIDR, n.Spec.PodCIDRs = "2001:db8:7::/64", []string{"2001:db8:7::/64"}
		})
		Eventually(ctx, Fetch(us, &networkingv1.NetworkPolicy{ObjectMeta: part})).Should(Have("Spec.Egress", ContainElements(
			HaveField("To", ContainElement(HaveField("IPBlock", HaveValue(Equal(networkingv1.IPBlock{CIDR: "2000::/3", Except: []string{"2001:db8:7::/64"}}))))),
			HaveField("Ports", ContainElement(HaveField("Port.IntVal", int32(5353)))),
		)))
		Eventually(ctx, Fetch(hub, contractOf(bought))).Should(beUnready("NodesClosed", "lent-gpu"))
		p := Create(ctx, us, pod(ctx, "curious", ""))
		Eventually(ctx, func() error {
			return us.Client.SubResource("binding").Create(ctx, p, &corev1.Binding{ObjectMeta: p.ObjectMeta, Target: corev1.ObjectReference{Name: "lent-gpu"}}, client.DryRunAll)
		}).Should(MatchError(ContainSubstring("GPUs that are not lent")))
	})

	DescribeTable("refuses a pod with", func(ctx SpecContext, change func(*corev1.PodSpec), reason string) {
		Create(ctx, us, &schedulingv1.PriorityClass{ObjectMeta: Named("urgent"), Value: 1000})
		Create(ctx, us, &nodev1.RuntimeClass{ObjectMeta: Named("devices"), Handler: "devices"})
		p := pod(ctx, "bad", "")
		change(&p.Spec)
		Eventually(ctx, func() error { return buyer.Create(ctx, p.DeepCopy(), client.DryRunAll) }).Should(MatchError(ContainSubstring(reason)))
	},
		Entry("the host's network", func(p *corev1.PodSpec) { p.HostNetwork = true }, `violates PodSecurity "restricted`),
		Entry("no word on its nodes", func(p *corev1.PodSpec) { p.Affinity = nil }, "pool In lent; reserved DoesNotExist"),
		Entry("only half of the Flavor's selector", func(p *corev1.PodSpec) { p.Affinity, p.NodeSelector = nil, map[string]string{"pool": "lent"} }, "only some nodes are lent"),
		Entry("a second term, for other nodes", func(p *corev1.PodSpec) {
			selector := p.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
			other := selector.NodeSelectorTerms[0].DeepCopy()
			other.MatchExpressions[0].Values = []string{"lent", "other"}
			selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, *other)
		}, "only some nodes are lent"),
		Entry("a scheduler of its choice", func(p *corev1.PodSpec) { p.SchedulerName = "mine" }, "discovery.schedulerNames"),
		Entry("a node's name", func(p *corev1.PodSpec) { p.NodeName = "node-a" }, "spec.nodeName"),
		Entry("a toleration of everything", func(p *corev1.PodSpec) { p.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} }, "spec.tolerations"),
		Entry("a priority that preempts", func(p *corev1.PodSpec) { p.PriorityClassName = "urgent" }, "discovery.priorityClassNames"),
		Entry("a runtime of its choice", func(p *corev1.PodSpec) { p.RuntimeClassName = new("devices") }, "discovery.runtimeClassNames"),
		Entry("a year to stop in", func(p *corev1.PodSpec) { p.TerminationGracePeriodSeconds = new(int64(31536000)) }, "within 600 seconds"),
		Entry("a GPU that was not bought", func(p *corev1.PodSpec) { p.Containers[0].Resources.Limits = amounts("example.com/gpu=1") }, "resources that were bought"),
		Entry("a device that no node has yet", func(p *corev1.PodSpec) {
			p.InitContainers = []corev1.Container{*p.Containers[0].DeepCopy()}
			p.InitContainers[0].Name, p.InitContainers[0].Resources.Limits = "first", amounts("example.com/tpu=1")
		}, "resources that were bought"),
		Entry("an anti-affinity to the provider's pods", func(p *corev1.PodSpec) {
			p.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{}, NamespaceSelector: &metav1.LabelSelector{}},
			}}
		}, "no other namespace"),
	)

	It("is put right when somebody loosens it", func(ctx SpecContext) {
		Eventually(ctx, Fetch(hub, contractOf(bought))).Should(beReady())
		network := Get(ctx, us, &networkingv1.NetworkPolicy{ObjectMeta: part})
		Expect(network.Spec).To(And(HaveField("PolicyTypes", HaveLen(2)), HaveField("Egress", HaveLen(4))))
		Edit(ctx, us, network, func(n *networkingv1.NetworkPolicy) {
			n.Spec.Ingress = append(n.Spec.Ingress, networkingv1.NetworkPolicyIngressRule{})
		})

		Edit(ctx, us, namespaceOf(bought), func(n *corev1.Namespace) { n.Labels = nil })
		Expect(us.Client.Delete(ctx, &corev1.ResourceQuota{ObjectMeta: part})).To(Succeed())
		Eventually(ctx, Fetch(us, network)).Should(Have("Spec", network.Spec))
		Eventually(ctx, Fetch(us, namespaceOf(bought))).Should(Have("Labels", HaveKeyWithValue("pod-security.kubernetes.io/enforce", "restricted")))
		Eventually(ctx, Fetch(us, &corev1.ResourceQuota{ObjectMeta: part})).Should(Have("Spec.Hard", include("requests.cpu=2 requests.memory=4Gi pods=20")))
	})

	It("has a token that the hub cannot read, and that is renewed", func(ctx SpecContext) {
		token := func(g Gomega) string {
			secret, err := Fetch(eu, secretOf(bought))(ctx)
			g.Expect(secret, err).NotTo(BeNil())
			config, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["kubeconfig"])
			g.Expect(err).NotTo(HaveOccurred())
			return config.BearerToken
		}
		first, contract := token(Default), Get(ctx, hub, contractOf(bought))
		stored, err := json.Marshal(contract)
		Expect(err).NotTo(HaveOccurred())
		Expect(len(contract.Status.SealedCredentials)).To(BeNumerically(">", len(first)))
		Expect(string(stored) + string(contract.Status.SealedCredentials)).NotTo(ContainSubstring(first[len(first)-20:]))

		By("letting half of its life pass, which is simulated")
		a := Get(ctx, us, allocationOf(bought))
		Expect(a.Status.Credentials.RenewAt.Time).To(BeTemporally("~", time.Now().Add(12*time.Hour), time.Hour))
		Expect(us.Client.Status().Patch(ctx, a, client.RawPatch("application/merge-patch+json", []byte(`{"status":{"credentials":{"renewAt":"2020-01-01T00:00:00Z"}}}`)))).To(Succeed())
		Eventually(ctx, token).ShouldNot(Equal(first))

		By("losing the buyer's key, and the Secret")
		second := token(Default)
		Expect(eu.Client.Delete(ctx, &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, "hubward-buyer-key")})).To(Succeed())
		Expect(eu.Spoke().Restart(ctx)).To(Succeed())
		Expect(eu.Client.Delete(ctx, secretOf(bought))).To(Succeed())
		Eventually(ctx, token).ShouldNot(Equal(second))
		tenantOf(ctx, bought)
	})
})

var _ = Describe("Market: a GPU that was bought", func() {
	It("is one that the Flavor names, and can be asked for", func(ctx SpecContext) {
		f := flavor("gpus")
		f.Spec.NodeSelector = pool(ctx, us, "gpus", "cpu=4 memory=16Gi pods=110 example.com/gpu=2", "gpus-1")
		Eventually(ctx, Fetch(us, Create(ctx, us, &spokev1.Flavor{ObjectMeta: Named("no-gpus"), Spec: f.Spec}))).Should(beUnready("NoNodes", "spec.limit"))
		f.Spec.Limit = amounts("example.com/gpu=1")
		offer(ctx, us, f)
		bought := buy(ctx, solver("training", "cpu=1 memory=1Gi example.com/gpu=1")).Status.Purchase
		buyer, p := tenantOf(ctx, bought), restrictedPod(bought.Namespace, "train", "")
		p.Spec.NodeSelector, p.Spec.Containers[0].Resources.Limits = f.Spec.NodeSelector.MatchLabels, amounts("example.com/gpu=2")
		Expect(buyer.Create(ctx, p.DeepCopy())).To(MatchError(ContainSubstring("exceeded quota")))
		p.Spec.Containers[0].Resources.Limits = amounts("example.com/gpu=1")
		Expect(buyer.Create(ctx, p)).To(Succeed())
	})
})

var _ = Describe("Market: a provider that names no API address", func() {
	It("lends a namespace without a kubeconfig", func(ctx SpecContext) {
		offer(ctx, eu, flavor("closed-api"))
		s := Create(ctx, us, solver("functions", "cpu=1 memory=1Gi"))
		Eventually(ctx, Fetch(us, s)).Should(And(beReady(), Have("Status.KubeconfigSecret", "")))
		bought := Get(ctx, us, s).Status.Purchase
		Expect(Fetch(eu, &corev1.ResourceQuota{ObjectMeta: In(bought.Namespace, "hubward-buyer")})(ctx)).NotTo(BeNil())
		Expect(Fetch(eu, &rbacv1.RoleBinding{ObjectMeta: In(bought.Namespace, "hubward-buyer")})(ctx)).To(BeNil())
	})
})

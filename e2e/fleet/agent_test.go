package fleet_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("The agent's workload", func() {
	var (
		global    = Named("hubward-node")
		local     = In(lab.AgentNamespace, "hubward-node")
		daemonSet = &appsv1.DaemonSet{ObjectMeta: local}
	)

	It("is healed when any part of it is edited or deleted", func(ctx SpecContext) {
		config := mirrorConfig(ctx, "anchor", "mirror")
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
		right := Get(ctx, solo, daemonSet)
		Expect(right.Spec.Template.Spec).To(And(
			HaveField("HostNetwork", true), HaveField("HostIPC", true), HaveField("PriorityClassName", "system-node-critical"),
			HaveField("Tolerations", ConsistOf(corev1.Toleration{Operator: corev1.TolerationOpExists})),
		))

		By("asking what OpenShift's admission asks")
		Eventually(ctx, func(ctx context.Context) (bool, error) {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: lab.AgentUser, ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: "use", Group: "security.openshift.io", Resource: "securitycontextconstraints", Name: "privileged", Namespace: lab.AgentNamespace,
			}}}
			err := solo.Client.Create(ctx, review)
			return review.Status.Allowed, err
		}).Should(BeTrue())

		By("editing")
		Edit(ctx, solo, daemonSet, func(d *appsv1.DaemonSet) { d.Labels, d.Spec.MinReadySeconds = nil, 5 })
		Eventually(ctx, Fetch(solo, daemonSet)).Should(And(Have("Spec", right.Spec), Have("Labels", right.Labels)))
		role := Get(ctx, solo, &rbacv1.ClusterRole{ObjectMeta: global})
		Edit(ctx, solo, role, func(r *rbacv1.ClusterRole) {
			r.Rules = append(r.Rules, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"secrets"}, Verbs: []string{"get"}})
		})

		Eventually(ctx, Fetch(solo, role)).Should(Have("Rules", role.Rules))
		binding := Get(ctx, solo, &rbacv1.RoleBinding{ObjectMeta: local})
		Edit(ctx, solo, binding, func(b *rbacv1.RoleBinding) {
			b.Subjects = append(b.Subjects, rbacv1.Subject{Kind: "User", Name: "guest"})
		})

		Eventually(ctx, Fetch(solo, binding)).Should(Have("Subjects", binding.Subjects))
		namespace := Get(ctx, solo, &corev1.Namespace{ObjectMeta: global})
		Edit(ctx, solo, namespace, func(n *corev1.Namespace) { n.Labels["pod-security.kubernetes.io/enforce"] = "restricted" })
		Eventually(ctx, Fetch(solo, namespace)).Should(Have("Labels", namespace.Labels))

		By("deleting")
		for _, part := range []client.Object{
			role, binding, &rbacv1.ClusterRoleBinding{ObjectMeta: global}, &rbacv1.Role{ObjectMeta: local}, &corev1.Secret{ObjectMeta: local},
			&corev1.ResourceQuota{ObjectMeta: local},
			&corev1.ServiceAccount{ObjectMeta: local}, daemonSet, &spokev1.NodeState{ObjectMeta: Named("node-a")}, namespace,
		} {
			old := Get(ctx, solo, part)
			Expect(solo.Client.Delete(ctx, old)).To(Succeed())
			Eventually(ctx, Fetch(solo, part)).Should(Have("GetUID()", Not(Equal(old.GetUID()))), "%T", part)
			Expect(nodeFile(solo, "node-a", hostsFile)()).To(ContainSubstring("mirror.example.com"))
		}

		Edit(ctx, solo, config, func(c *spokev1.RegistryConfig) { c.Spec = mirrorSpec("second") })
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
	})

	It("stays for a node that has yet to undo its changes, but not once that has been NotReady for ten minutes", func(ctx SpecContext) {
		node := addNode(ctx, solo, lab.Node{Name: "dying"})
		config := mirrorConfig(ctx, "last", "mirror")
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
		solo.Agent("dying").Stop()
		DeferCleanup(solo.Agent("dying").Release)
		Remove(ctx, solo, config)
		Eventually(nodeFile(solo, "node-a", hostsFile)).Should(BeEmpty())

		notReadyFor := func(d time.Duration) {
			GinkgoHelper()
			current := Get(ctx, solo, node)
			current.Status.Conditions = []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.NewTime(time.Now().Add(-d)),
			}}
			Expect(solo.Client.Status().Patch(ctx, current, client.MergeFrom(node))).To(Succeed())
		}
		notReadyFor(5 * time.Minute)
		Consistently(ctx, Fetch(solo, daemonSet), time.Second).ShouldNot(BeNil())
		notReadyFor(10*time.Minute - 2*time.Second)
		awaitNoAgent(ctx, solo)
	})

	It("undoes the nodes even when their NodeStates are deleted with the last config", func(ctx SpecContext) {
		config := mirrorConfig(ctx, "swept", "mirror")
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
		stop(solo.Spoke())
		Expect(solo.Kubectl(ctx, "delete", "hubward", "--all")).Error().NotTo(HaveOccurred())
		Expect(solo.Spoke().Start(ctx)).To(Succeed())
		awaitNoAgent(ctx, solo)
		Expect(etc(solo)()).NotTo(ContainElement(ContainSubstring("mirror.example.com")))
	})

	It("comes back for a new config while a pod of the old one cannot be deleted", func(ctx SpecContext) {
		addNode(ctx, solo, lab.Node{Name: "clinging"})
		config := mirrorConfig(ctx, "before", "mirror")
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
		running, err := solo.Agent("clinging").Pod()
		Expect(err).NotTo(HaveOccurred())
		pod := &corev1.Pod{ObjectMeta: In(lab.AgentNamespace, running.Name)}
		Edit(ctx, solo, pod, func(p *corev1.Pod) { p.Finalizers = []string{"example.com/simulated-dead-kubelet"} })
		DeferCleanup(func(ctx context.Context) { Edit(ctx, solo, pod, func(p *corev1.Pod) { p.Finalizers = nil }) })

		Remove(ctx, solo, config)
		Eventually(ctx, Fetch(solo, daemonSet)).Should(BeNil())
		mirrorConfig(ctx, "after", "second")
		Eventually(nodeFile(solo, "node-a", hostsFile)).Should(ContainSubstring("second.example.com"))
	})

	It("gets the chart's pull credentials and environment", func(ctx SpecContext) {
		login := `{"auths":{"registry.example.com":{"auth":"YTpi"}}}`
		Create(ctx, solo, &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, "pull"), StringData: map[string]string{corev1.DockerConfigJsonKey: login}})
		Expect(solo.InstallSpoke(ctx, lab.Values{
			"imagePullSecrets": []map[string]string{{"name": "pull"}}, "nodeAgent.env": []map[string]string{{"name": "NO_PROXY", "value": "*"}},
		})).To(Succeed())
		DeferCleanup(solo.InstallSpoke, lab.Values{"imagePullSecrets": []string{}, "nodeAgent.env": []string{}})
		Eventually(ctx, Fetch(solo, mirrorConfig(ctx, "private-agent", "mirror"))).Should(beReady())

		pod := Get(ctx, solo, daemonSet).Spec.Template.Spec
		Expect(pod.Containers[0].Env).To(ContainElement(corev1.EnvVar{Name: "NO_PROXY", Value: "*"}))
		secret := Get(ctx, solo, &corev1.Secret{ObjectMeta: In(lab.AgentNamespace, pod.ImagePullSecrets[0].Name)})
		Expect(secret.Type).To(Equal(corev1.SecretTypeDockerConfigJson))
		Expect(secret.Data[corev1.DockerConfigJsonKey]).To(MatchJSON(login))
	})

	It("does not take over a namespace that someone else made", func(ctx SpecContext) {
		awaitNoAgent(ctx, solo)
		namespace := &corev1.Namespace{ObjectMeta: global}
		Expect(solo.Client.Create(ctx, namespace.DeepCopy())).To(Succeed())
		config := mirrorConfig(ctx, "homeless", "mirror")
		Eventually(ctx, Fetch(solo, config)).Should(haveProblem("node-a", spokev1.StateFailed, "AgentConflict", "app.kubernetes.io/managed-by=hubward-spoke"))

		Edit(ctx, solo, namespace, func(n *corev1.Namespace) { n.Labels["app.kubernetes.io/managed-by"] = "hubward-spoke" })
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
	})

	It("has a token that can neither write another node's state nor read the spoke's key", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("confined", "eu"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		pod, err := eu.Agent("node-a").Pod()
		Expect(err).NotTo(HaveOccurred())
		asAgent := func(ctx context.Context, args ...string) error {
			_, err := eu.Kubectl(ctx, append([]string{"--kubeconfig", pod.Kubeconfig}, args...)...)
			return err
		}
		agent := clientFor(pod.Kubeconfig)
		writeStatus := func(ctx context.Context, node string) error {
			return agent.Status().Update(ctx, Get(ctx, eu, &spokev1.NodeState{ObjectMeta: Named(node)}))
		}

		Eventually(ctx, writeStatus).WithArguments("node-a").Should(Succeed())
		Eventually(ctx, writeStatus).WithArguments("node-b").Should(MatchError(ContainSubstring("ValidatingAdmissionPolicy")))
		forbidden := MatchError(ContainSubstring("orbidden"))
		Expect(agent.Update(ctx, Get(ctx, eu, &spokev1.NodeState{ObjectMeta: Named("node-a")}))).To(forbidden)
		Expect(asAgent(ctx, "-n", lab.SpokeNamespace, "get", "secret", "hubward-identity")).To(forbidden)
		Expect(asAgent(ctx, "-n", lab.SpokeNamespace, "get", "secret", "hubward-node-key")).To(forbidden)
		Expect(asAgent(ctx, "get", "secrets", "-A")).To(forbidden)

		By("refusing a config that would carry the key to the nodes")
		config := &spokev1.RegistryConfig{ObjectMeta: Named("leaky"), Spec: mirrorSpec("mirror")}
		config.Spec.Registries[0].Mirrors[0].ClientCertSecretRef = &spokev1.LocalReference{Name: "hubward-identity"}
		Create(ctx, eu, config)
		Eventually(ctx, Fetch(eu, config)).Should(beUnready("ReferenceForbidden"))
		Expect(Get(ctx, eu, &corev1.Secret{ObjectMeta: local}).Data).To(HaveLen(1), "it has only the pull credentials")
	})
})

func clientFor(kubeconfig string) client.Client {
	GinkgoHelper()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	Expect(err).NotTo(HaveOccurred())
	c, err := client.New(config, client.Options{Scheme: eu.Client.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	return c
}

//go:build real && linux

package registries_test

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/node/host"
)

// One cluster is the hub and its own spoke. Its nodes take turns at being the sandbox.
var _ = Describe("A RegistryPolicy", Ordered, ContinueOnFailure, func() {
	var cluster *lab.Cluster
	ctx := context.Background()

	BeforeAll(func() {
		l, err := lab.New(ctx, lab.Options{})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(l.Close)
		cluster, err = l.StartCluster(ctx, "edge")
		Expect(err).NotTo(HaveOccurred())
		Expect(cluster.InstallHub(ctx, lab.Values{"replicas": 1})).To(Succeed())
		Expect(cluster.Join(ctx, cluster, nil, lab.Values{"nodeAgent.manageContainerdConfig": true})).To(Succeed())
		for name, data := range secrets {
			Expect(cluster.Client.Create(ctx, &corev1.Secret{Data: data, ObjectMeta: metav1.ObjectMeta{
				Name: name, Namespace: lab.HubNamespace, Labels: map[string]string{"hubward.dev/share": "true"},
			}})).To(Succeed())
		}
	})

	addNode := func(name string, info spokev1.NodeInfo) {
		GinkgoHelper()
		Expect(cluster.AddNodes(ctx, lab.Node{Name: name, Runtime: info.Runtime + "://" + info.RuntimeVersion, Root: "/"})).To(Succeed())
		DeferCleanup(func() {
			if CurrentSpecReport().Failed() {
				GinkgoWriter.Println(cluster.Agent(name).Log())
			}
			cluster.Agent(name).Stop()
			Expect(cluster.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
		})
	}
	create := func(name string, registries []spokev1.Registry) *hubv1.RegistryPolicy {
		GinkgoHelper()
		policy := &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: name}}
		policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
		policy.Spec.Template.Registries, policy.Spec.Template.Retries = registries, new(int32(0))
		Expect(cluster.Client.Create(ctx, policy)).To(Succeed())
		DeferCleanup(func() { Expect(client.IgnoreNotFound(cluster.Client.Delete(ctx, policy))).To(Succeed()) })
		return policy
	}
	status := func(policy *hubv1.RegistryPolicy) (hubv1.PolicyStatus, error) {
		err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(policy), policy)
		return policy.Status, err
	}
	beReadyOnItsNode := And(
		HaveField("Nodes", ConsistOf(HaveField("Ready", BeEquivalentTo(1)))),
		Satisfy(func(s hubv1.PolicyStatus) bool { return meta.IsStatusConditionTrue(s.Conditions, "Ready") }),
	)
	withdraw := func(policy *hubv1.RegistryPolicy) {
		GinkgoHelper()
		Expect(cluster.Client.Delete(ctx, policy)).To(Succeed())
		// The agent keeps a record until the runtime has forgotten the policy.
		Eventually(os.ReadDir).WithArguments(host.StateDir).Should(BeEmpty())
	}

	DescribeTable("makes a pull go through its mirror until it is deleted",
		func(name string, e puller, mirror, settings, file string) {
			addNode(name, e.prepare())
			img := push("")
			Expect(e.pull("docker.io/" + img.tagged)).NotTo(Succeed())

			policy := create(name, parse(hubMirror+", verify: {image: '%s'}", "https://"+mirror, settings, img.tagged))
			Eventually(status).WithArguments(policy).Should(beReadyOnItsNode)
			Expect(e.pull("docker.io/" + img.tagged)).To(Succeed())

			By("deleting the node's file by hand")
			Expect(os.Remove(file)).To(Succeed())
			Eventually(os.ReadFile).WithArguments(file).Should(ContainSubstring(mirror))

			withdraw(policy)
			Expect(file).NotTo(BeAnExistingFile())
			Expect(e.pull("docker.io/" + img.tagged)).NotTo(Succeed())
		},
		Entry("on containerd", "containerd", containerdDaemon, passwordHost, withLogin, "/etc/containerd/certs.d/docker.io/hosts.toml"),
		Entry("with containerd 2's resolver", "resolver", containerdResolver, bearerHost, withLogin, "/etc/containerd/certs.d/docker.io/hosts.toml"),
		Entry("with skopeo, for CRI-O", "crio", skopeo, bearerHost, withLogin, "/etc/containers/registries.conf.d/zz-hubward-docker.io.conf"),
		Entry("on Docker", "docker", dockerDaemon, mutualHost, withCA+", clientCertSecretRef: {name: client}", "/etc/docker/daemon.json"),
	)

	It("names a wrong password on the hub, and heals when the Secret is corrected", func() {
		addNode("rotating", containerdDaemon.prepare())
		img := push("")
		policy := create("rotating", parse(hubMirror+", verify: {image: '%s'}", "https://"+passwordHost, withCA+", credentialsSecretRef: {name: wrong}", img.tagged))
		Eventually(status).WithArguments(policy).Should(HaveField("Problems", ConsistOf(And(
			HaveField("Node", "rotating"), HaveField("Reason", "VerifyFailed"), HaveField("Message", ContainSubstring("check the credentials"))))))

		secret := &corev1.Secret{}
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: lab.HubNamespace, Name: "wrong"}, secret)).To(Succeed())
		secret.Data = secrets["login"]
		Expect(cluster.Client.Update(ctx, secret)).To(Succeed())
		Eventually(status).WithArguments(policy).Should(beReadyOnItsNode)
		Expect(containerdDaemon.pull("docker.io/" + img.tagged)).To(Succeed())
		withdraw(policy)
	})

	It("has containerd restarted with config_path, where the chart allows it", func() {
		freshNode()
		write(containerdConfig, withoutConfigPath)
		containerd := startContainerd()
		writeUnit(containerd, "always")
		addNode("bare", spokev1.NodeInfo{Runtime: spokev1.RuntimeContainerd, RuntimeVersion: versionOf("containerd")})

		policy := create("bare", parse(hubMirror, "https://"+openHost, withCA))
		Eventually(containerd.ended).Should(BeClosed())
		start("containerd")
		Eventually(status).WithArguments(policy).Should(beReadyOnItsNode)
		Expect(containerdDaemon.pull("docker.io/" + push("").tagged)).To(Succeed())

		withdraw(policy)
		Expect(os.ReadFile(containerdConfig)).To(BeEquivalentTo(withoutConfigPath))
	})
})

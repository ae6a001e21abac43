package fleet_test

import (
	"encoding/base64"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func sharedLogin(name, password string) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: In(lab.HubNamespace, name), Type: corev1.SecretTypeBasicAuth}
	secret.Labels = map[string]string{hubv1.ShareLabel: "true"}
	secret.Data = map[string][]byte{"username": []byte("fleet"), "password": []byte(password)}
	return secret
}

// withLogin gives the policy's mirror credentials, which Docker cannot use.
func withLogin(policy *hubv1.RegistryPolicy, secret string) *hubv1.RegistryPolicy {
	policy.Spec.Template.Registries[0].Mirrors[0].CredentialsSecretRef = &spokev1.LocalReference{Name: secret}
	return policy
}

// loginCopy names the Secret that a delivered config's mirror refers to.
func loginCopy(config *spokev1.RegistryConfig) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, config.Spec.Registries[0].Mirrors[0].CredentialsSecretRef.Name)}
}

func basicAuth(password string) string {
	return base64.StdEncoding.EncodeToString([]byte("fleet:" + password))
}

var _ = Describe("A Secret that a policy names", func() {
	It("travels only with its label, rotates, and stays when its source vanishes", func(ctx SpecContext) {
		login := sharedLogin("login", "first-password")
		login.Labels = nil
		Create(ctx, hub, login)
		policy := place(ctx, withLogin(mirrorPolicy("private", "eu"), login.Name))
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ReferenceNotShared", "credentialsSecretRef", "hubward-system/login", hubv1.ShareLabel))
		Expect(Fetch(eu, configOf(policy))(ctx)).To(BeNil())

		Edit(ctx, hub, login, func(s *corev1.Secret) { s.Labels = map[string]string{hubv1.ShareLabel: "true"} })
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(nodeFile(eu, "node-a", hostsFile)()).To(ContainSubstring(basicAuth("first-password")))
		Expect(os.Stat(eu.NodePath("node-a", hostsFile))).To(HaveField("Mode()", os.FileMode(0o600)))
		copied := loginCopy(Get(ctx, eu, configOf(policy)))
		Expect(copied.Name).NotTo(Equal(login.Name))

		By("naming the node that cannot use it, without blocking Ready")
		Expect(Get(ctx, hub, policy).Status.Nodes).To(ContainElement(spokev1.NodeCount{Runtime: "docker", Total: 1, Unsupported: 1}))
		Expect(Get(ctx, hub, policy).Status.Problems).To(ConsistOf(And(HaveField("Cluster", "eu"), HaveField("Node", "node-c"))))

		By("rotating it, which is not Ready until the nodes have it")
		revision := Get(ctx, hub, policy).Status.Revision
		Edit(ctx, eu, &spokev1.NodeState{ObjectMeta: Named("node-a")}, pause)
		Edit(ctx, hub, login, func(s *corev1.Secret) { s.Data["password"] = []byte("second-password") })
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("Progressing", "node-a"))
		Edit(ctx, eu, &spokev1.NodeState{ObjectMeta: Named("node-a")}, unpause)
		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), Have("Status.Revision", revision)))
		Expect(nodeFile(eu, "node-a", hostsFile)()).To(ContainSubstring(basicAuth("second-password")))

		By("repairing the copy")
		Edit(ctx, eu, copied, func(s *corev1.Secret) { s.Data["extra"], s.Immutable = []byte("x"), new(true) })
		Eventually(ctx, Fetch(eu, copied)).Should(Have("Data", Get(ctx, hub, login).Data))

		By("pausing the copy, which holds nothing else back")
		Edit(ctx, eu, copied, pause)
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ClustersWaiting", copied.Name))
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) {
			p.Spec.Template.Registries[0].Mirrors[0].URL = "https://second.example.com"
		})

		Eventually(nodeFile(eu, "node-a", hostsFile)).Should(ContainSubstring("second.example.com"))
		Edit(ctx, eu, copied, unpause)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		By("deleting the source")
		Remove(ctx, hub, login)
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ReferenceNotShared"))
		Consistently(nodeFile(eu, "node-a", hostsFile)).Should(ContainSubstring(basicAuth("second-password")))
		Expect(Get(ctx, eu, copied).Data).To(HaveKey("password"))

		By("keeping its content out of objects, events and logs")
		everything := []string{hub.Hub().Log(), eu.Spoke().Log(), eu.Agent("node-a").Log(), eu.Agent("node-b").Log()}
		for _, cluster := range []*lab.Cluster{hub, eu} {
			objects, err := cluster.Kubectl(ctx, "get", "hubward,events", "-A", "-o", "yaml")
			Expect(err).NotTo(HaveOccurred())
			everything = append(everything, objects)
		}
		for _, content := range []string{"second-password", basicAuth("second-password"), base64.StdEncoding.EncodeToString([]byte("second-password"))} {
			Expect(strings.Contains(strings.Join(everything, "\n"), content)).To(BeFalse(), "%s has leaked", content)
		}

		By("deleting the policy, which takes its copy, and not the one that the owner saved")
		saved := Get(ctx, eu, copied)
		saved.Name, saved.ResourceVersion = "saved", ""
		Create(ctx, eu, saved)
		Remove(ctx, hub, policy)
		Eventually(ctx, Fetch(eu, copied)).Should(BeNil())
		Consistently(ctx, Fetch(eu, saved), time.Second).ShouldNot(BeNil())
	})

	It("may be a ConfigMap, whose copy goes when the policy no longer names it", func(ctx SpecContext) {
		ca, _, err := certutil.GenerateSelfSignedCertKey("mirror.example.com", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		bundle := &corev1.ConfigMap{ObjectMeta: In(lab.HubNamespace, "bundle"), Data: map[string]string{"ca.crt": string(ca)}}
		bundle.Labels = map[string]string{hubv1.ShareLabel: "true"}
		Create(ctx, hub, bundle)
		policy := mirrorPolicy("trusting", "eu")
		policy.Spec.Template.Registries[0].Mirrors[0].CAConfigMapRef = &spokev1.LocalReference{Name: bundle.Name}
		place(ctx, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(etc(eu)()).To(ContainElement(HaveSuffix(string(ca))))

		copies := kubectl(eu, "get", "configmaps", "-A", "-l", spokev1.DeliveredLabel, "-o", "name")
		Expect(copies(ctx)).To(ContainSubstring("trusting"))
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Template = mirrorSpec("mirror") })
		Eventually(ctx, copies).Should(BeEmpty())
		Eventually(etc(eu)).ShouldNot(ContainElement(HaveSuffix(string(ca))))
	})

	It("never reaches a spoke that the policy is not placed on, whatever that spoke claims", func(ctx SpecContext) {
		login := Create(ctx, hub, sharedLogin("eu-only", "for-eu"))
		private := place(ctx, withLogin(mirrorPolicy("eu-only", "eu"), login.Name))
		Eventually(ctx, Fetch(hub, private)).Should(beReady())
		Expect(us.Kubectl(ctx, "get", "hubward,secrets,configmaps", "-A", "-o", "name")).NotTo(ContainSubstring("eu-only"))

		By("claiming to hold it, as a scripted spoke")
		g := enrolledGuest(ctx, "nosy")
		own := mirrorPolicy("nosy-only")
		own.Spec.Placement = hubv1.Placement{ClusterNames: []string{g.Name}}
		Create(ctx, hub, own)
		received := g.Connect(ctx, failing(private.Name, "made up"))
		Eventually(received.Applied).Should(ContainElement(own.Name))
		Eventually(received.Withdrawn).Should(ContainElement(private.Name))
		Consistently(received.Applied).Should(ConsistOf(own.Name))
		Expect(Get(ctx, hub, private)).To(And(beReady(), haveClusters(hubv1.ClusterCount{Selected: 1, Ready: 1})))
	})

	It("is refused when it makes the policy too large to hold", func(ctx SpecContext) {
		login := sharedLogin("huge", "x")
		login.Data["ca.crt"] = make([]byte, 950<<10)
		Create(ctx, hub, login)
		policy := place(ctx, withLogin(mirrorPolicy("huge", "eu"), login.Name))
		Eventually(ctx, Fetch(hub, policy)).Should(haveCondition("Stalled", metav1.ConditionTrue, "TooLarge", "900 KiB"))
		Consistently(ctx, Fetch(eu, configOf(policy)), time.Second).Should(BeNil())
	})
})

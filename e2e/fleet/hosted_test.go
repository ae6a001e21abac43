package fleet_test

import (
	"context"
	"crypto/x509"
	"os"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/guest"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A cluster that another's spoke serves", func() {
	var (
		spoke    = &hubv1.Spoke{ObjectMeta: Named("hosted")}
		identity = &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, "hubward-identity")}

		secret         *corev1.Secret
		kubeconfigPath string
	)
	BeforeEach(func(ctx SpecContext) {
		var err error
		kubeconfigPath, err = hosted.ServiceAccountKubeconfig(ctx, lab.SpokeNamespace, "hubward-spoke")
		Expect(err).NotTo(HaveOccurred())
		kubeconfig, err := os.ReadFile(kubeconfigPath)
		Expect(err).NotTo(HaveOccurred())
		token, err := hub.CreateToken(ctx, spoke.Name, map[string]string{"region": "hosted"})
		Expect(err).NotTo(HaveOccurred())

		secret = &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, spoke.Name), Data: map[string][]byte{"kubeconfig": kubeconfig, "token": []byte(token.Token + "\n")}}
		secret.Labels = map[string]string{spokev1.ClusterLabel: "true"}
		DeferCleanup(func(ctx context.Context) {
			Remove(ctx, hub, spoke)
			Remove(ctx, hosted, identity)
		})
	})

	It("is added and removed while the process runs, and delays no other when it hangs", func(ctx SpecContext) {
		process, err := eu.Spoke().Pod()
		Expect(err).NotTo(HaveOccurred())

		By("hanging before it is engaged")
		Expect(hosted.Freeze()).To(Succeed())
		DeferCleanup(hosted.Thaw)
		Create(ctx, eu, secret)
		policy := place(ctx, mirrorPolicy("shared-process", "eu", "hosted"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(hosted.Thaw()).To(Succeed())
		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), haveClusters(hubv1.ClusterCount{Selected: 2, Ready: 2})))
		Expect(nodeFile(hosted, "node-a", hostsFile)()).To(ContainSubstring("mirror.example.com"))
		Expect(Get(ctx, hosted, identity).Data["tls.key"]).NotTo(Equal(Get(ctx, eu, identity).Data["tls.key"]))

		By("hanging with more work waiting than there are workers")
		Expect(hosted.Freeze()).To(Succeed())
		var blockers []*hubv1.RegistryPolicy
		for name := range strings.FieldsSeq("a b c d e f g h") {
			blocker := mirrorPolicy("blocker-"+name, "hosted")
			blocker.Spec.Template.Registries[0].Name = name + ".example.com"
			blockers = append(blockers, Create(ctx, hub, blocker))
		}
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Template = mirrorSpec("second") })
		// Sooner than any call to the hung cluster gives up.
		Eventually(nodeFile(eu, "node-a", hostsFile)).WithTimeout(25 * time.Second).Should(ContainSubstring("second.example.com"))
		Expect(hosted.Thaw()).To(Succeed())
		for _, p := range append(blockers, policy) {
			Eventually(ctx, Fetch(hub, p)).Should(beReady())
		}
		for _, p := range append(blockers, policy) {
			Remove(ctx, hub, p)
		}
		awaitNoAgent(ctx, hosted)

		By("deleting its Secret")
		Remove(ctx, eu, secret)
		Eventually(ctx, Fetch(hub, spoke)).Should(haveCondition("Connected", metav1.ConditionFalse, "Disconnected"))
		Expect(Get(ctx, hub, &hubv1.Spoke{ObjectMeta: Named("eu")})).To(beConnected)
		Expect(eu.Spoke().Pod()).To(HaveField("PID", process.PID))
	})

	It("tells its owner why the hub refuses it, and joins once that is mended", func(ctx SpecContext) {
		warnings := kubectl(hosted, "-n", lab.SpokeNamespace, "get", "events", "--field-selector", "type=Warning")
		setHub := func(ctx context.Context, address, pin string) error {
			return hosted.InstallSpoke(ctx, lab.Values{"hub.address": address, "hub.caPin": pin, "hub.serverName": guest.GatewayName})
		}
		Expect(setHub(ctx, hub.GatewayAddress(), "sha256:"+strings.Repeat("0", 64))).To(Succeed())
		DeferCleanup(setHub, "", "")
		token := secret.Data["token"]
		secret.Data["token"] = []byte("mistyped")
		Create(ctx, eu, secret)
		Eventually(ctx, warnings).Should(ContainSubstring("does not match hub.caPin"))

		Expect(setHub(ctx, "", "")).To(Succeed())
		Eventually(ctx, warnings).Should(ContainSubstring("matches no JoinToken"))

		Edit(ctx, eu, secret, func(s *corev1.Secret) { s.Data["token"] = token })
		Eventually(ctx, Fetch(hub, spoke)).Should(beConnected)

		By("not coming back by its old token when its Spoke is deleted")
		Remove(ctx, hub, spoke)
		Eventually(ctx, warnings).Should(ContainSubstring("give the spoke a new token"))
		Consistently(ctx, Fetch(hub, spoke), 2*time.Second).Should(BeNil())
	})

	It("renews its certificate with the same key, and comes back after that has expired", func(ctx SpecContext) {
		issueFor := func(ctx context.Context, duration string) error {
			return hub.InstallHub(ctx, lab.Values{"clientCertificateDuration": duration})
		}
		Expect(issueFor(ctx, "9s")).To(Succeed())
		DeferCleanup(issueFor, "720h")
		Create(ctx, eu, secret)
		Eventually(ctx, Fetch(hub, spoke)).Should(beConnected)
		certificate := func(ctx context.Context) ([]*x509.Certificate, error) {
			return certutil.ParseCertsPEM(Get(ctx, hosted, identity).Data["tls.crt"])
		}
		old, err := certificate(ctx)
		Expect(err).NotTo(HaveOccurred())

		Eventually(ctx, certificate).Should(ContainElement(And(
			HaveField("RawSubjectPublicKeyInfo", old[0].RawSubjectPublicKeyInfo), HaveField("SerialNumber", Not(Equal(old[0].SerialNumber))),
		)))

		Remove(ctx, eu, secret)
		Eventually(ctx, Fetch(hub, spoke)).ShouldNot(beConnected)
		Eventually(func(ctx context.Context) (bool, error) {
			last, err := certificate(ctx)
			return err == nil && time.Now().After(last[0].NotAfter), err
		}).WithContext(ctx).Should(BeTrue())
		secret.ResourceVersion = ""
		delete(secret.Data, "token")
		Create(ctx, eu, secret)
		Eventually(ctx, Fetch(hub, spoke)).Should(beConnected)
	})

	It("keeps its nodes' start-up taint until it has what the hub holds for it", func(ctx SpecContext) {
		Expect(hosted.InstallSpoke(ctx, lab.Values{"nodeAgent.startupTaint": startupTaint})).To(Succeed())
		node := addNode(ctx, hosted, lab.Node{Name: "newborn", Taints: []corev1.Taint{{Key: startupTaint, Effect: corev1.TaintEffectNoSchedule}}})
		policy := Create(ctx, hub, mirrorPolicy("awaited", "hosted"))
		token := secret.Data["token"]
		secret.Data["token"] = []byte("not yet")
		since := time.Now()
		Create(ctx, eu, secret)
		Eventually(func() (lab.Writes, error) { return hosted.WritesSince(since, lab.SpokeUser) }).Should(ContainElement(HaveField("Resource", "events")))
		Consistently(ctx, Fetch(hosted, node), time.Second).Should(Have("Spec.Taints", ContainElement(HaveField("Key", startupTaint))))

		Edit(ctx, eu, secret, func(s *corev1.Secret) { s.Data["token"] = token })
		Eventually(ctx, Fetch(hosted, node)).Should(Have("Spec.Taints", BeEmpty()))
		Expect(nodeFile(hosted, "newborn", hostsFile)()).To(ContainSubstring("mirror.example.com"))
		Remove(ctx, hub, policy)
		awaitNoAgent(ctx, hosted)
	})

	It("is no longer Connected once it refuses the kubeconfig", func(ctx SpecContext) {
		Create(ctx, eu, secret)
		Eventually(ctx, Fetch(hub, spoke)).Should(beConnected)
		Remove(ctx, hosted, &corev1.ServiceAccount{ObjectMeta: In(lab.SpokeNamespace, "hubward-spoke")})
		DeferCleanup(hosted.InstallSpoke, lab.Values{})
		// The API server remembers a token for some seconds.
		Eventually(ctx, func(ctx context.Context) error {
			return clientFor(kubeconfigPath).Get(ctx, client.ObjectKeyFromObject(identity), &corev1.Secret{})
		}).ShouldNot(Succeed())

		Create(ctx, hub, mirrorPolicy("undeliverable", "hosted"))
		Eventually(ctx, Fetch(hub, spoke)).ShouldNot(beConnected)
		Expect(eu.Kubectl(ctx, "-n", lab.SpokeNamespace, "get", "events")).To(ContainSubstring("no longer accepts"))
	})

	It("is not served from a kubeconfig that runs a command", func(ctx SpecContext) {
		secret.Data["kubeconfig"] = []byte("{apiVersion: v1, kind: Config, users: [{name: cloud, user: {exec: {command: cloud-login}}}]}")
		Create(ctx, eu, secret)
		Eventually(ctx, kubectl(eu, "-n", lab.SpokeNamespace, "get", "events")).Should(ContainSubstring("runs a plugin"))
	})
})

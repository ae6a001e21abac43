package upgrade_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http/httptest"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/hubward/hubward/e2e/guest"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
)

var _ = Describe("A spoke of the last release, under a corporate root", func() {
	It("comes to trust only the hub's intermediate CA, and follows that to a new key although it was offline", func(ctx SpecContext) {
		cluster, err := theLab.StartCluster(ctx, "intermediate")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Destroy)
		values, err := cluster.PrepareHub(ctx)
		Expect(err).NotTo(HaveOccurred())
		kubectl(ctx, cluster, "create", "namespace", lab.HubNamespace)

		secret := func(name string) *corev1.Secret { return &corev1.Secret{ObjectMeta: In(lab.HubNamespace, name)} }
		apply := func(kind, name, spec string) {
			GinkgoHelper()
			Expect(cluster.Apply(ctx, fmt.Sprintf("{apiVersion: cert-manager.io/v1, kind: %s, metadata: {name: %s, namespace: %s}, spec: {%s}}",
				kind, name, lab.HubNamespace, spec))).To(Succeed())
		}
		issue := func(name, issuer, spec string) map[string][]byte {
			GinkgoHelper()
			apply("Certificate", name, fmt.Sprintf("secretName: %s, issuerRef: {name: %s}, privateKey: {algorithm: ECDSA}, %s", name, issuer, spec))
			Eventually(ctx, Fetch(cluster, secret(name))).Should(Have("Data", HaveKey("ca.crt")))
			return Get(ctx, cluster, secret(name)).Data
		}
		pinsOf := func(pem []byte) []string {
			cas, _ := certutil.ParseCertsPEM(pem)
			return wire.CAPins(cas)
		}
		newCA := func(name, parent string) (pin string) {
			GinkgoHelper()
			data := issue(name, parent, "isCA: true, commonName: "+name)
			apply("Issuer", name, "ca: {secretName: "+name+"}")
			return pinsOf(data["tls.crt"])[0]
		}
		apply("Issuer", "self", "selfSigned: {}")
		root := newCA("root", "self")
		first, second := newCA("first", "root"), newCA("second", "root")
		trusted := func(ctx context.Context) []string {
			if identity, err := Fetch(cluster, &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, names.IdentitySecret)})(ctx); err == nil && identity != nil {
				return pinsOf(identity.Data["ca.crt"])
			}
			return nil
		}

		By("joining with the root's pin")
		Expect(cluster.InstallHub(ctx, values.With(lab.Values{"replicas": 1, "issuerRef.name": "first"}))).To(Succeed())
		token, err := cluster.CreateToken(ctx, cluster.Name, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(token.CAPin).To(Equal(first))
		Expect(cluster.Install(ctx, release.chart(lab.SpokeRelease), token.Values().With(lab.Values{"hub.caPin": root}))).To(Succeed())
		Eventually(ctx, trusted).Should(ConsistOf(first))

		By("giving the issuer another intermediate, and the gateway a certificate from it, while the spoke is away")
		retained := secret("hubward-gateway-retained")
		Eventually(ctx, Fetch(cluster, retained)).Should(Have("Data", HaveLen(1)))
		cluster.Spoke().Stop()
		apply("Issuer", "first", "ca: {secretName: second}")
		probes := 0
		Eventually(ctx, func() []string {
			probes++ // cert-manager's cache may still have the Issuer as it was.
			return pinsOf(issue(fmt.Sprint("probe-", probes), "first", "commonName: probe")["tls.crt"])
		}).Should(ContainElement(second))
		Expect(cluster.Client.Delete(ctx, secret(names.GatewaySecret))).To(Succeed())
		Eventually(ctx, Fetch(cluster, retained)).Should(Have("Data", HaveLen(2)))
		Expect(cluster.Hub().Restart(ctx)).To(Succeed())
		Expect(cluster.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, trusted).Should(Equal([]string{second, first}))

		By("ending the overlap")
		Expect(cluster.Client.Delete(ctx, retained)).To(Succeed())
		Eventually(ctx, trusted).Should(ConsistOf(second))

		By("refusing a server that has the gateway's name from another CA below the root")
		newCA("sibling", "root")
		data := issue("impostor", "sibling", "dnsNames: ["+guest.GatewayName+"]")
		pair, err := tls.X509KeyPair(slices.Concat(data["tls.crt"], data["ca.crt"]), data["tls.key"])
		Expect(err).NotTo(HaveOccurred())
		impostor := httptest.NewUnstartedServer(nil)
		impostor.TLS, impostor.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{pair}}, true
		impostor.StartTLS()
		DeferCleanup(impostor.Close)
		Expect(cluster.Install(ctx, release.chart(lab.SpokeRelease), lab.Values{"hub.address": impostor.Listener.Addr().String(), "hub.serverName": guest.GatewayName})).To(Succeed())
		Eventually(ctx, cluster.Spoke().Log).Should(ContainSubstring("does not match hub.caPin"))
	})
})

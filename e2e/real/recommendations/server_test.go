//go:build real

package recommendations_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/crypto/bcrypt"
	"k8s.io/client-go/util/keyutil"

	"github.com/hubward/hubward/e2e/backtest"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/e2e/usage"
)

// writeCertificate writes one that is its own CA, for a server on loopback and
// for a client.
func writeCertificate(dir string) (certificate, key string) {
	GinkgoHelper()
	private := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	template.Subject.CommonName = "prometheus"
	der := must(x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private))
	certificate, key = filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	Expect(os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600)).To(Succeed())
	Expect(os.WriteFile(key, must(keyutil.MarshalPrivateKeyToPEM(private)), 0o600)).To(Succeed())
	return certificate, key
}

var _ = Describe("The spoke", func() {
	It("reads 90 days from a Prometheus that wants a client certificate and a password, and allows few samples", func(ctx SpecContext) {
		dir := GinkgoT().TempDir()
		certificate, key := writeCertificate(dir)
		webConfig := filepath.Join(dir, "web.yaml")
		Expect(os.WriteFile(webConfig, fmt.Appendf(nil, `
tls_server_config: {cert_file: %[1]q, key_file: %[2]q, client_ca_file: %[1]q, client_auth_type: RequireAndVerifyClientCert}
basic_auth_users: {hubward: %[3]q}`, certificate, key, must(bcrypt.GenerateFromPassword([]byte("p:w $x"), bcrypt.MinCost))), 0o600)).To(Succeed())

		must(spare.Kubectl(ctx, "create", "namespace", "shop"))
		var history []usage.Series
		for i := range 4 {
			name := fmt.Sprint("app", i)
			Expect(spare.Client.Create(ctx, usage.Deployment("shop", name, 1, "1", "1Gi"))).To(Succeed())
			history = append(history, scraped(usage.Pod(name, 0), longAgo, now, steady(0.2, 200))...)
		}
		address := must(theLab.StartPrometheus(ctx, "guarded-prometheus", history, "--web.config.file="+webConfig, "--query.max-samples=400"))
		Expect(spare.InstallSpoke(ctx, lab.Values{
			"prometheus.address": "https://" + address, "prometheus.tlsSecretRef.name": "prometheus", "prometheus.credentialsSecretRef.name": "prometheus",
		})).To(Succeed())
		DeferCleanup(func(ctx SpecContext) { Expect(spare.InstallSpoke(ctx, plainHTTP)).To(Succeed()) })

		r := startRuleOn(ctx, spare, "{adoption: Auto, recommenders: [{name: Resource, config: {mem-model-history-length: 2160h}}]}")
		Eventually(ctx, r.ready).Should(ContainSubstring(`prometheus.credentialsSecretRef: secrets "prometheus" not found`))
		must(spare.Kubectl(ctx, "create", "secret", "generic", "prometheus", "-n", lab.SpokeNamespace, "--from-literal=username=hubward", "--from-literal=password=p:w $x",
			"--from-file=ca.crt="+certificate, "--from-file="+certificate, "--from-file="+key))
		r.await(ctx, 1)
		Expect(r.recommendations(ctx)).To(And(HaveLen(4), HaveEach(HaveField("Status", And(advise("210m 220Mi"), HaveField("Evidence", ContainSubstring("over 2 days")))))))

		By("and may change no workload unless the chart allows it")
		Expect(r.ready(ctx)).To(MatchRegexp("^False AdoptionNotAllowed.*recommendations.allowAdoption"))
		answer, _ := spare.Kubectl(ctx, "auth", "can-i", "patch", "deployments", "-n", "shop", "--as", lab.SpokeUser)
		Expect(answer).To(HavePrefix("no"))
	})

	It("beats each baseline on cost and risk at once, on the Bitbrains trace", func(ctx SpecContext) {
		trace := spec.EnvOrSkip("HUBWARD_TRACE")
		machines := must(backtest.ReadTrace(trace))
		Expect(backtest.Load(ctx, theLab, spare, machines)).To(Succeed())
		for preset, most := range map[string]backtest.Score{
			"default":  {Cores: 86, AbovePercent: 2.7, GiB: 367, Exceeded: 17},
			"cautious": {Cores: 117, AbovePercent: 0.5, GiB: 430, Exceeded: 13},
		} {
			score := must(backtest.Run(ctx, spare, machines, preset))
			AddReportEntry(preset, score.String())
			Expect(score).To(And(
				HaveField("Cores", BeNumerically("<=", most.Cores)), HaveField("AbovePercent", BeNumerically("<=", most.AbovePercent)),
				HaveField("GiB", BeNumerically("<=", most.GiB)), HaveField("Exceeded", BeNumerically("<=", most.Exceeded)),
			), preset)
		}
	})
})

var plainHTTP = lab.Values{"prometheus.tlsSecretRef.name": "", "prometheus.credentialsSecretRef.name": "", "prometheus.address": ""}

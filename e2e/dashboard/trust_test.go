package dashboard_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"net"
	"net/http"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

// ask returns the status of the dashboard's answer, and its first line of data.
func ask(ctx context.Context, method, address, host string) (int, string) {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	Expect(err).NotTo(HaveOccurred())
	request.Host = host
	answer, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer answer.Body.Close()
	lines := bufio.NewScanner(answer.Body)
	lines.Buffer(nil, 1<<20)
	if lines.Scan() && lines.Text() == "retry: 1000" {
		lines.Scan()
	}
	return answer.StatusCode, lines.Text()
}

var _ = Describe("The dashboard", func() {
	It("answers only GETs that name loopback and know its address", func(ctx SpecContext) {
		parsed, err := url.Parse(address)
		Expect(err).NotTo(HaveOccurred())
		Expect(parsed.Hostname()).To(Equal("127.0.0.1"))
		status := func(method, address, host string) int {
			code, _ := ask(ctx, method, address, net.JoinHostPort(host, parsed.Port()))
			return code
		}
		Expect(status(http.MethodGet, address+"api/events", "localhost")).To(Equal(http.StatusOK))
		Expect(status(http.MethodGet, address+"api/events", "example.com")).To(Equal(http.StatusForbidden))
		Expect(status(http.MethodGet, "http://"+parsed.Host+"/api/events", "localhost")).To(Equal(http.StatusForbidden))
		Expect(status(http.MethodPost, address, "localhost")).To(Equal(http.StatusMethodNotAllowed))

		Expect(core.Hubward(ctx, "ui", "--port", parsed.Port())).Error().To(MatchError(ContainSubstring("choose another with --port")))
	})

	It("has the browser refuse to parse a string as markup", func() {
		p := visit(address, "")
		Eventually(p.text(".indicator")).Should(Equal("Live"))
		Expect(value[string](p, `document.createElement('p').innerHTML = '<b></b>'`)()).Error().To(MatchError(ContainSubstring("TrustedHTML")))
		Eventually(p.takeComplaints).Should(ContainElement(ContainSubstring("TrustedHTML")))
	})

	It("sends no Secret's content, and no contract's credentials", func(ctx SpecContext) {
		var contracts hubv1.ContractList
		Eventually(func() ([]hubv1.Contract, error) {
			err := core.Client.List(ctx, &contracts)
			return contracts.Items, err
		}).Should(ConsistOf(HaveField("Status.SealedCredentials", Not(BeEmpty()))))
		const password = "not-for-any-browser"
		encode, contract := base64.StdEncoding.EncodeToString, contracts.Items[0]

		for path, wanted := range map[string]string{"api/events": contract.Name, "api/clusters/edge": "registrypolicy/mirror"} {
			var sent string
			Eventually(func() string {
				_, sent = ask(ctx, http.MethodGet, address+path, "localhost")
				return sent
			}).Should(ContainSubstring(wanted))
			for _, secret := range []string{password, encode([]byte(password)), encode(contract.Status.SealedCredentials)} {
				Expect(sent).NotTo(ContainSubstring(secret))
			}
		}
	})

	It("shows a user who may not read Secrets or Contracts the rest, and says what is missing", func(ctx SpecContext) {
		kubeconfig, err := core.ServiceAccountKubeconfig(ctx, "default", "viewer")
		Expect(err).NotTo(HaveOccurred())
		limited, _ := ui(core, "--kubeconfig", kubeconfig)
		p := visit(limited, "#/fleet?cluster=edge&policy=registrypolicy/mirror")
		Eventually(p.text(".notices")).Should(MatchRegexp("^Some of the fleet is not visible to you.*Contracts.*shared Secrets.*ClusterBundlePolicies"))
		Eventually(p.state("mirror", "edge")).Should(Equal("Ready"))
		Eventually(p.state("mirror", "far")).Should(Equal("Unreachable"))
		Eventually(p.state("queues", "edge")).Should(Equal("Failed"))
		Eventually(p.text("#panel")).Should(ContainSubstring("inferred from the hub's counts"))
		p.screenshot("limited")
		p.click(`nav a[href="#/market"]`)
		Eventually(p.texts(".empty h2")).Should(Equal([]string{"Not visible to you"}))
		p.click(`nav a[href="#/rollouts"]`)
		Eventually(p.text(".empty")).Should(MatchRegexp("^Not visible to you.*ClusterBundlePolicy"))
		p.click(`nav a[href="#/costs"]`)
		Eventually(p.text(".empty")).Should(MatchRegexp("^Not visible to you.*ContractHistory"))
	})

	It("says that the page is stale while the hub hangs, and once it is itself stopped", func(ctx SpecContext) {
		spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "remembered"}}
		Expect(blank.Client.Create(ctx, spoke)).To(Succeed())
		DeferCleanup(func(ctx SpecContext) error { return blank.Client.Delete(ctx, spoke) })
		own, stop := ui(blank)
		p := visit(own, "")
		Eventually(p.texts(rowNames)).Should(ConsistOf("remembered"))

		Expect(blank.Freeze()).To(Succeed())
		DeferCleanup(blank.Thaw)
		Eventually(p.text(".notices")).Should(HavePrefix("The hub is unreachable. This page is stale since"))
		Expect(p.text(".indicator")()).To(Equal("Stale"))
		Expect(p.texts(rowNames)()).To(ConsistOf("remembered"))
		p.screenshot("stale")
		Expect(blank.Thaw()).To(Succeed())
		Eventually(p.text(".notices")).ShouldNot(ContainSubstring("unreachable"))

		stop()
		Eventually(p.text(".notices")).Should(HavePrefix("hubward ui has stopped."))
	})
})

package cli_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/hubward/hubward/internal/source/sourcetest"
)

// saved returns the path of a file with this content.
func saved(content string) string {
	GinkgoHelper()
	path := filepath.Join(GinkgoT().TempDir(), "saved.yaml")
	Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
	return path
}

// created returns what `hubward bundle create` prints.
func created(ctx context.Context, line string, more ...string) string {
	GinkgoHelper()
	r := hubward(ctx, "bundle create "+line, more...)
	Expect(r).To(exit(0))
	return r.Out
}

func serve(handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	DeferCleanup(server.Close)
	return server
}

// unjoined are Spokes that never connect.
const unjoined = `
{apiVersion: hub.hubward.dev/v1alpha1, kind: Spoke, metadata: {name: shop-1, labels: {role: shop}}}
---
{apiVersion: hub.hubward.dev/v1alpha1, kind: Spoke, metadata: {name: shop-2, labels: {role: shop}}}`

const (
	shopSite = `
{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {cluster: "${cluster.name}"}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: limits}, data: {size: small}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, labels: {app: shop}}, stringData: {password: open-sesame}}
`
	shopRest = `---
{apiVersion: v1, kind: Namespace, metadata: {name: stock}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: clerk}}
`
)

// earlierViewer has a role from before there were bundles.
const earlierViewer = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: earlier}
rules:
  - apiGroups: [hub.hubward.dev]
    resources: [spokes, spokereports, contracts, tombstones, registrypolicies, tuningpolicies, functionpolicies, recommendationpolicies]
    verbs: [get, list, watch, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: earlier}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: earlier}
subjects: [{kind: User, name: earlier}]`

var _ = Describe("Bundles on the command line", func() {
	It("makes a policy that the hub accepts, and that every command knows", func(ctx SpecContext) {
		given(ctx, unjoined)
		const line = "shop --cluster-selector role=shop --target-namespace shop -f"
		first := created(ctx, line, saved(shopSite+shopRest))
		Expect(hubward(ctx, "diff -f", saved(first))).To(exit(1, "gain: shop-1, shop-2\n", "added: ConfigMap shop/site\n", "added: Namespace stock\n", "added: Secret shop/login\n"))
		given(ctx, first)
		Expect(hubward(ctx, "diff -f", saved(first))).To(exit(0, "No cluster is affected"))
		Eventually(ctx, polling("rollout history cbunpol/shop")).Should(exit(0))
		Expect(hubward(ctx, "status")).To(exit(0, "clusterbundlepolicy/shop"))
		Expect(hubward(ctx, "describe spoke shop-1")).To(exit(0, "clusterbundlepolicy/shop +"))
		Expect(hubward(ctx, "explain shop --cluster shop-2")).To(exit(0, "cluster: shop-2", "Shared: +Secret/hubward-system/shop-login-"))
		Expect(hubward(ctx, "__complete rollout status clusterb")).To(exit(0, "clusterbundlepolicy/shop\n"))
	})

	It("pushes what is too large to inline, and the hub fetches it", func(ctx SpecContext) {
		given(ctx, unjoined)
		large := saved(shopSite + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: large}, data: {a: " + strings.Repeat("x", 950<<10) + "}}")
		Expect(hubward(ctx, "bundle create large --clusters shop-1 -f", large)).To(exit(1, "pass --push"))
		address := "oci://" + serve(&sourcetest.Registry{}).Listener.Addr().String() + "/large:1"
		policy := created(ctx, "large --clusters shop-1 --push "+address+" -f", large)
		Expect(hubward(ctx, "diff -f", saved(policy))).To(exit(1, "added: ConfigMap default/large\n", "added: Secret default/login\n"))
		given(ctx, policy)
		Eventually(ctx, polling("explain large --cluster shop-1")).Should(exit(0, "digest: sha256:", `"value":"shop-1"`))
	})

	It("shows what changes on a cluster that has the bundle", func(ctx SpecContext) {
		const line = "edited --clusters edge --target-namespace shop -f"
		given(ctx, created(ctx, line, saved(shopSite+shopRest)))
		Eventually(ctx, polling("explain edited --cluster edge")).Should(exit(0, `Reported: +[^A ]`))
		changed := hubward(ctx, "diff -f", saved(created(ctx, line, saved(strings.Replace(shopSite, "small", "large", 1)))))
		Expect(changed).To(exit(1, `change: edge\n +changed: ConfigMap shop/limits\n(?s:.*)-  size: small\n +\+  size: large\n`, "removed: ServiceAccount shop/clerk\n", "stays: Namespace stock "))
		Expect(changed.Out).NotTo(Or(ContainSubstring("site"), ContainSubstring("login")))
		Expect(hubward(ctx, "diff -f", saved(created(ctx, "edited --clusters elsewhere --target-namespace shop -f", saved(shopSite))))).To(exit(1, `lose: edge\n +removed: `, "stays: Namespace stock "))

		By("comparing a chart with the hub's copy of its earlier version")
		chart := func(version string) []byte {
			return sourcetest.Chart("web", version, sourcetest.Files{"templates/all.yaml": `
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {version: "{{ .Chart.Version }}"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {token: "{{ randAlpha 20 }}"}}`})
		}
		var version atomic.Value
		version.Store("1.0.0")
		repository := serve(sourcetest.WithLogin("fleet", "open-sesame", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			only := version.Load().(string)
			sourcetest.Repository("web", map[string][]byte{only: chart(only)}).ServeHTTP(w, r)
		})))
		given(ctx, "{apiVersion: v1, kind: Secret, metadata: {name: charts, namespace: hubward-system}, stringData: {username: fleet, password: open-sesame}}")
		policy := func(version string) string {
			return created(ctx, "web --clusters edge --credentials-secret charts --chart web --repo "+repository.URL+" --version "+version)
		}
		given(ctx, policy("1.0.0"))
		Eventually(ctx, polling("explain web --cluster edge")).Should(exit(0, `Reported: +[^A ]`))
		version.Store("1.1.0")
		Expect(hubward(ctx, "diff -f", saved(policy("1.0.0")))).To(exit(0, "No cluster is affected"))
		upgraded := hubward(ctx, "diff -f", saved(policy("1.x")))
		Expect(upgraded).To(exit(1, `changed: ConfigMap default/web\n(?s:.*)\+  version: 1.1.0`, "lookups find nothing"))
		Expect(upgraded.Out).NotTo(ContainSubstring("Secret"))

		By("falling back on the spec for a source that cannot be fetched")
		missing := hubward(ctx, "diff -f", saved(policy("2.0.0")))
		Expect(missing).To(exit(1, `change: edge`, `\+  version: 2.0.0`, "cannot be shown: fetching .* its newest is 1.1.0"))
		Expect(missing.Out).NotTo(ContainSubstring("digest"))
	})

	It("fetches nothing for a BundlePolicy that the hub would not", func(ctx SpecContext) {
		var requests atomic.Int32
		repository := serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
		policy := created(ctx, "tenant -n default --clusters edge -f", saved(shopSite)) +
			fmt.Sprintf("  overrides: [{clusterNames: [edge], patch: {manifests: null, chart: {repository: %q, name: web, version: 1.0.0}}}]", repository.URL)
		Expect(hubward(ctx, "diff -f", saved(policy))).To(exit(1, "fail: edge", "sources.allowedPrefixes"))
		Expect(requests.Load()).To(BeZero())
	})

	It("warns a user whose role predates bundles, and goes on", func(ctx SpecContext) {
		given(ctx, earlierViewer)
		given(ctx, tuning("earlier", onEdge))
		const warning = "you may not list clusterbundlepolicies.hub.hubward.dev"
		Eventually(ctx, polling("status --as earlier")).Should(exit(0, warning, "tuningpolicy/earlier"))
		for _, line := range []string{"describe spoke edge", "explain earlier --cluster edge", "prune"} {
			Expect(hubward(ctx, line+" --as earlier")).To(exit(0, warning))
		}
		Expect(hubward(ctx, "recommendations --as earlier")).To(exit(0))
		Expect(hubward(ctx, "diff --as earlier -f", saved(tuning("later", onEdge)))).To(exit(1, warning, "1 to gain"))
		Expect(hubward(ctx, "explain clusterbundlepolicy/any --cluster edge --as earlier")).To(exit(1, "reading the policies of kind ClusterBundlePolicy"))

		watching, stop := context.WithCancel(ctx)
		watch, out := command(watching, theLab.Binary("hubward"), "status", "--watch", "--as", "earlier"), gbytes.NewBuffer()
		watch.Stdout = out
		Expect(watch.Start()).To(Succeed())
		defer func() {
			stop()
			_ = watch.Wait()
		}()
		Eventually(ctx, out).Should(gbytes.Say("tuningpolicy/earlier"))
		given(ctx, tuning("later", onEdge))
		Eventually(ctx, out).Should(gbytes.Say("tuningpolicy/later"))
	})
})

package bundles_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	helmregistry "helm.sh/helm/v4/pkg/registry"
	corev1 "k8s.io/api/core/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/source"
)

// push stores an artifact with the tag 1, as `flux push artifact` does, and returns the template's field for it.
func push(ctx context.Context, repository string, files map[string]string, more ...string) string {
	GinkgoHelper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	packed := tar.NewWriter(zipped)
	for name, content := range files {
		Expect(packed.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))})).To(Succeed())
		Expect(io.WriteString(packed, content)).Error().To(Succeed())
	}
	Expect(errors.Join(packed.Close(), zipped.Close())).To(Succeed())

	target, err := remote.NewRepository(registry + "/" + repository)
	Expect(err).NotTo(HaveOccurred())
	target.PlainHTTP = true
	layer, err := oras.PushBytes(ctx, target, "application/vnd.cncf.flux.content.v1.tar+gzip", archive.Bytes())
	Expect(err).NotTo(HaveOccurred())
	manifest, err := oras.PackManifest(ctx, target, oras.PackManifestVersion1_0, "application/vnd.cncf.flux.config.v1+json", oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}})
	Expect(err).NotTo(HaveOccurred())
	Expect(target.Tag(ctx, manifest, "1")).To(Succeed())
	return "artifact: " + fields(append(more, fmt.Sprintf("url: 'oci://%s/%s:1'", registry, repository))...)
}

// loseArchive deletes the Secrets in which a cluster keeps an archive.
func loseArchive(ctx context.Context, cluster *lab.Cluster, namespace, digest string) {
	GinkgoHelper()
	chunk := source.Store{Namespace: namespace}.FirstChunk(digest)
	Expect(cluster.Client.Delete(ctx, &corev1.Secret{ObjectMeta: In(chunk.Namespace, chunk.Name)})).To(Succeed())
}

func received(cluster *lab.Cluster, digest string) int {
	return strings.Count(cluster.Spoke().Log(), `"digest":"`+digest)
}

var _ = Describe("Sources", func() {
	It("are fetched once and pinned, so that a tag that is pushed again changes nothing, and a rollback gets the old bytes", func(ctx SpecContext) {
		publishAs := func(value string) {
			publish(charts, "pinned", "1.0.0", map[string]string{"templates/a.yaml": configMap("a", value)})
		}
		publishAs("first")
		place := func(clusters, values string) {
			apply(ctx, hub, clusterPolicy("pinned", "placement: {clusterNames: ["+clusters+"]}", "targetNamespace: pinned", chart("pinned", "1.0.0", "values: "+values)))
		}
		place("canary", "{}")
		awaitReady(ctx, "pinned")
		first := on(canary, "ClusterBundle pinned").now(ctx, ".spec.chart.digest")

		publishAs("second")
		place("canary, prod", "{}")
		awaitReady(ctx, "pinned")
		Expect(on(prod, "ConfigMap pinned/a").now(ctx, key)).To(Equal("first"))
		Expect(charts.Requests("/pinned-1.0.0.tgz")).To(Equal(1))

		place("canary, prod", "{any: edit}")
		awaitReady(ctx, "pinned")
		Expect(on(prod, "ConfigMap pinned/a").now(ctx, key)).To(Equal("second"))
		Expect(hub.Hubward(ctx, "rollout", "undo", "clusterbundlepolicy/pinned")).Error().To(Succeed())
		Expect(on(prod, "ConfigMap pinned/a").now(ctx, key)).To(Equal("first"))
		Expect(received(prod, first)).To(Equal(1))

		By("saying why, once neither the hub nor the repository has them")
		loseArchive(ctx, hub, lab.HubNamespace, first)
		loseArchive(ctx, prod, lab.SpokeNamespace, first)
		Expect(hub.Hub().Restart(ctx)).To(Succeed())
		Expect(prod.Spoke().Restart(ctx)).To(Succeed())
		Eventually(ctx, statusOf("pinned")).Should(say("prod SourceFailed", "has lost this revision's archive", "it now has the digest"))
		Expect(on(prod, "ConfigMap pinned/a").now(ctx, key)).To(Equal("first"))
		place("canary, prod", "{another: edit}")
		awaitReady(ctx, "pinned")
	})

	It("leave every cluster as it is while they are unreachable, missing or empty", func(ctx SpecContext) {
		publish(charts, "flaky", "1.0.0", map[string]string{"templates/a.yaml": "{{ if not .Values.empty }}" + configMap("a", "{{ .Values.value }}") + "{{ end }}"})
		ship(ctx, "flaky", chart("flaky", "1.x", "values: {value: one}"))
		awaitReady(ctx, "flaky")
		ship(ctx, "flaky", chart("flaky", "2.0.0"))
		Eventually(ctx, statusOf("flaky")).Should(beStalled("SourceFailed", "no such version; its newest is 1.0.0"))
		ship(ctx, "flaky", chart("flaky", "1.x", "values: {empty: true}"))
		Eventually(ctx, statusOf("flaky")).Should(beStalled("canary RenderFailed", "renders to no object"))
		chartsDown.Store(true)
		DeferCleanup(chartsDown.Store, false)
		ship(ctx, "flaky", chart("flaky", "1.x", "values: {value: two}"))
		Eventually(ctx, statusOf("flaky")).Should(beStalled("SourceFailed", "503"))
		Expect(on(canary, "ConfigMap flaky/a").now(ctx, key)).To(Equal("one"))

		chartsDown.Store(false)
		awaitReady(ctx, "flaky")
		Expect(on(canary, "ConfigMap flaky/a").now(ctx, key)).To(Equal("two"))
	})

	It("can be an OCI chart that differs by cluster, or need a login that never travels", func(ctx SpecContext) {
		pusher, err := helmregistry.NewClient(helmregistry.ClientOptPlainHTTP(), helmregistry.ClientOptCredentialsFile(filepath.Join(GinkgoT().TempDir(), "config.json")))
		Expect(err).NotTo(HaveOccurred())
		for _, version := range []string{"1.0.0", "1.1.0+build"} {
			archive, err := os.ReadFile(publish(private, "remote", version, map[string]string{"templates/a.yaml": configMap("a", "{{ .Chart.Version }}")}))
			Expect(err).NotTo(HaveOccurred())
			Expect(pusher.Push(archive, registry+"/charts/remote:"+version)).Error().To(Succeed())
		}
		apply(ctx, hub, clusterPolicy("remote", "placement: {clusterSelector: {}}, overrides: [{clusterNames: [canary], patch: {chart: {version: 1.x}}}]",
			"targetNamespace: remote", "chart: {repository: 'oci://"+registry+"/charts', name: remote, version: 1.0.0}"))
		awaitReady(ctx, "remote")
		Expect(on(canary, "ConfigMap remote/a").now(ctx, key)).To(Equal("1.1.0+build"))
		Expect(on(prod, "ConfigMap remote/a").now(ctx, key)).To(Equal("1.0.0"))

		apply(ctx, hub, object("v1", "Secret", "chart-login, namespace: "+lab.HubNamespace, "stringData: {username: robot, password: wrong}"))
		ship(ctx, "login", "chart: {repository: '"+private.URL+"', name: remote, version: 1.0.0, credentialsSecretRef: {name: chart-login}}")
		Eventually(ctx, statusOf("login")).Should(beStalled("401", "credentialsSecretRef"))
		apply(ctx, hub, object("v1", "Secret", "chart-login, namespace: "+lab.HubNamespace, "stringData: {username: robot, password: open sesame}"))
		awaitReady(ctx, "login")
		Expect(canary.Kubectl(ctx, "get", "clusterbundles,secrets", "-A", "-o", "yaml")).NotTo(Or(say("chart-login"), say(base64.StdEncoding.EncodeToString([]byte("open sesame")))))
	})

	It("can be a Kustomization of 20 MiB, whose drift is repaired after a restart with the hub gone", func(ctx SpecContext) {
		ballast := make([]byte, 20<<20)
		Expect(rand.Read(ballast)).Error().To(Succeed())
		ship(ctx, "large", push(ctx, "large", map[string]string{
			"ballast.bin":                      string(ballast),
			"base/kustomization.yaml":          "resources: [a.yaml]",
			"base/a.yaml":                      configMap("a", "base"),
			"overlays/prod/kustomization.yaml": "{resources: [../../base], namePrefix: prod-}",
		}, "path: overlays/prod"))
		awaitReady(ctx, "large")

		hub.Hub().Stop()
		DeferCleanup(func(ctx context.Context) {
			Expect(errors.Join(hub.Hub().Start(ctx), hub.WaitConnected(ctx, "canary"), hub.WaitConnected(ctx, "prod"))).To(Succeed())
		})
		restartSpoke(ctx, canary, "large/prod-a")
	})

	DescribeTable("are refused when they reach outside themselves", func(ctx SpecContext, name string, files func() map[string]string, complaint string) {
		ship(ctx, name, push(ctx, name, files()))
		Eventually(ctx, statusOf(name)).Should(beStalled(complaint))
		Expect(charts.Requests("/outside.yaml")).To(BeZero())
	},
		Entry("with ../", "dots", func() map[string]string { return map[string]string{"../a.yaml": configMap("a", "a")} }, "leads out of it"),
		Entry("by unpacking to too much", "bomb", func() map[string]string { return map[string]string{"a.yaml": strings.Repeat(" ", 101<<20)} }, "unpacks to more than"),
		Entry("with a URL", "url", func() map[string]string {
			return map[string]string{"kustomization.yaml": "resources: ['" + charts.URL + "/outside.yaml']"}
		}, "outside the source"),
	)

	It("that take all memory to render fail alone", func(ctx SpecContext) {
		ship(ctx, "bystander", manifests(configMap("a", "a")))
		awaitReady(ctx, "bystander")
		spoke, err := canary.Spoke().Pod()
		Expect(err).NotTo(HaveOccurred())
		publish(charts, "greedy", "1.0.0", map[string]string{"templates/a.yaml": `{{ range until 100000 }}{{ repeat 1000000 "x" }}{{ end }}`})
		ship(ctx, "greedy", chart("greedy", "1.0.0"))
		Eventually(ctx, statusOf("greedy")).Should(beStalled("canary RenderFailed", "look for a loop"))
		on(canary, "ConfigMap bystander/a").delete(ctx)
		Eventually(ctx, on(canary, "ConfigMap bystander/a").field(key)).Should(Equal("a"))
		Expect(canary.Spoke().Pod()).To(HaveField("PID", spoke.PID))
	})

	It("of a namespaced policy lie under the allowed prefixes, also after an override or a redirect", func(ctx SpecContext) {
		const spec = onCanary + ", createNamespace: true"
		apply(ctx, hub, namespace("prefixes"))
		files := map[string]string{"a.yaml": configMap("a", "a")}
		Eventually(ctx, func(ctx context.Context) error {
			return tryApply(ctx, hub, teamPolicy("prefixes", spec, push(ctx, "others/app", files)))
		}).Should(MatchError(ContainSubstring("sources.allowedPrefixes")))

		asked, allowed := private.Requests("/index.yaml"), push(ctx, "teams/app", files)
		for _, policy := range []string{
			teamPolicy("prefixes", spec, push(ctx, "teams-not/app", files)),
			teamPolicy("prefixes", spec+", overrides: [{clusterSelector: {}, patch: {"+push(ctx, "others/app", files)+"}}]", allowed),
			teamPolicy("prefixes", spec, "chart: {repository: '"+charts.URL+"/moved', name: remote, version: 1.0.0}"),
		} {
			apply(ctx, hub, policy)
			Eventually(ctx, statusOf("prefixes/app")).Should(beStalled("SourceFailed", "sources.allowedPrefixes"))
		}
		Expect(private.Requests("/index.yaml")).To(Equal(asked))
		apply(ctx, hub, teamPolicy("prefixes", spec, allowed))
		awaitReady(ctx, "prefixes/app")
	})

	It("are fetched by a bundle that is applied by hand, once for a spec", func(ctx SpecContext) {
		publish(charts, "by-hand", "1.0.0", map[string]string{"templates/a.yaml": configMap("a", "first")})
		apply(ctx, solo, namespace("by-hand"), object("spoke.hubward.dev/v1alpha1", "Bundle", "app, namespace: by-hand", "spec: "+fields(chart("by-hand", "1.0.0"))))
		Eventually(ctx, on(solo, "Bundle by-hand/app").field(readyMessage)).Should(HavePrefix("True"))
		publish(charts, "by-hand", "1.0.0", map[string]string{"templates/a.yaml": configMap("a", "second")})
		restartSpoke(ctx, solo, "by-hand/a")
		Expect(charts.Requests("/by-hand-1.0.0.tgz")).To(Equal(1))

		on(solo, "Bundle by-hand/app").delete(ctx)
		Eventually(ctx, on(solo, "RoleBinding by-hand/hubward-bundles").uid).Should(Equal(absent))
		Expect(solo.Kubectl(ctx, "get", "configmaps,secrets,bundles", "-n", "by-hand")).To(BeEmpty())
	})
})

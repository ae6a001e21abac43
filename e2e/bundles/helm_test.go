package bundles_test

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/e2e/chartrepo"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/bundle"
)

// publish returns the path of the chart's archive.
func publish(repository *chartrepo.Repository, name, version string, files map[string]string) string {
	GinkgoHelper()
	loaded := []*archive.BufferedFile{{Name: "Chart.yaml", Data: fmt.Appendf(nil, "{apiVersion: v2, name: %s, version: %s}", name, version)}}
	for path, content := range files {
		// A document that begins with a brace would be taken for JSON.
		loaded = append(loaded, &archive.BufferedFile{Name: path, Data: []byte("# " + path + "\n" + content)})
	}
	chart, err := loader.LoadFiles(loaded)
	Expect(err).NotTo(HaveOccurred())
	path, err := repository.Publish(chart)
	Expect(err).NotTo(HaveOccurred())
	return path
}

func chart(name, version string, more ...string) string {
	return "chart: " + fields(append(more, "repository: '"+charts.URL+"'", "name: "+name, "version: "+version)...)
}

func hook(name, events string, annotations ...string) string {
	return name + ", annotations: " + fields(append(annotations, "helm.sh/hook: '"+events+"'")...)
}

// history returns a function that lists a release's revisions as Helm's own library reads them.
func history(cluster *lab.Cluster, name string) func() ([]string, error) {
	return func() (revisions []string, _ error) {
		releases, err := cluster.History(lab.Release{Name: name, Namespace: name})
		for _, release := range releases {
			revisions = append(revisions, fmt.Sprint(release.Version, " ", release.Info.Status, " ", release.Info.Description))
		}
		return revisions, err
	}
}

// expectAsHelmInstalls installs a chart on solo with Helm, and compares each of that release's
// objects with the canary's. It leaves out what is random, and what a cluster allocates.
func expectAsHelmInstalls(ctx context.Context, name, archive string, values lab.Values) {
	GinkgoHelper()
	release := lab.Release{Name: name, Namespace: name, Chart: archive}
	apply(ctx, solo, namespace(name))
	Expect(solo.Install(ctx, release, values)).To(Succeed())
	objectsOf := func(cluster *lab.Cluster) map[string]string {
		releases, err := cluster.History(release)
		Expect(err).NotTo(HaveOccurred())
		objects, err := bundle.ReleaseObjects(releases[len(releases)-1])
		Expect(err).NotTo(HaveOccurred())
		byName := map[string]string{}
		for _, like := range objects {
			like.SetNamespace(cmp.Or(like.GetNamespace(), name))
			obj := Get(ctx, cluster, like)
			for _, path := range [][]string{
				{"status"}, {"metadata", "uid"}, {"metadata", "resourceVersion"}, {"metadata", "creationTimestamp"}, {"metadata", "managedFields"}, {"metadata", "generation"},
				{"metadata", "labels", "hubward.dev/bundle"}, {"metadata", "annotations", "hubward.dev/bundle"}, {"metadata", "annotations", "deployment.kubernetes.io/revision"},
				{"spec", "clusterIP"}, {"spec", "clusterIPs"}, {"data", "random"},
			} {
				unstructured.RemoveNestedField(obj.Object, path...)
			}
			text, err := yaml.Marshal(obj.Object)
			Expect(err).NotTo(HaveOccurred())
			byName[bundle.Describe(obj)] = string(text)
		}
		return byName
	}
	Expect(objectsOf(canary)).To(And(Not(BeEmpty()), BeComparableTo(objectsOf(solo))))
}

var randomSecret = object("v1", "Secret", "password", `stringData: {random: "{{ randAlphaNum 16 }}"}`)

var _ = Describe("A chart", func() {
	It("is a Helm release with the cluster's capabilities, lookups, subcharts, values from Secrets and upgraded crds/", func(ctx SpecContext) {
		files := map[string]string{
			"values.yaml":       "{a: chart, b: chart, c: chart, dropped: chart, big: 10000000}",
			"crds/widgets.yaml": crd("full", "Widget", "schema: {openAPIV3Schema: {type: object}}"),
			"templates/all.yaml": strings.Join([]string{
				configMap("values", "{{ .Values.a }} {{ .Values.b }} {{ .Values.c }} {{ .Values.dropped }} {{ .Values.big }} {{ .Release.IsInstall }}"),
				configMap("cluster", "{{ .Capabilities.KubeVersion }} {{ .Capabilities.APIVersions.Has `full.example.com/v1/Widget` }} {{ (lookup `v1` `Namespace` `` `default`).metadata.name }}"),
				object("full.example.com/v1", "Widget", "w"), deployment("web", "web"), randomSecret,
			}, "\n---\n# next\n"),
			"templates/NOTES.txt":         "Enjoy.",
			"charts/sub/Chart.yaml":       "{apiVersion: v2, name: sub, version: 1.0.0}",
			"charts/sub/templates/a.yaml": configMap("sub", "{{ .Values.global.site }}"),
		}
		archive := publish(charts, "full", "1.0.0", files)
		apply(ctx, hub, shared("full-values", `{values.yaml: "{b: secret, c: secret}"}`))
		settings := []string{`values: {c: inline, dropped: null, global: {site: "${cluster.name}"}}`, "valuesFrom: [{secretRef: {name: full-values}}]"}
		ship(ctx, "full", chart("full", "1.0.0", settings...))
		awaitReady(ctx, "full")
		Expect(history(canary, "full")()).To(HaveExactElements("1 deployed Install complete"))
		Expect(on(canary, "ConfigMap full/cluster").now(ctx, key)).To(MatchRegexp(`^v1\.\d+\S* true default$`))
		expectAsHelmInstalls(ctx, "full", archive, lab.Values{"b": "secret", "c": "inline", "dropped": nil, "global.site": "canary"})

		By("repairing from the same render, also after a restart")
		password := on(canary, "Secret full/password")
		first := password.now(ctx, ".data.random")
		restartSpoke(ctx, canary, "full/sub")
		password.delete(ctx)
		Eventually(ctx, password.field(".data.random")).Should(Equal(first))
		Expect(history(canary, "full")()).To(HaveLen(1))

		By("upgrading")
		files["crds/widgets.yaml"] = crd("full", "Widget", anySchema)
		files["templates/all.yaml"] = object("full.example.com/v1", "Widget", "w", "spec: {new: '{{ .Values.b }}'}")
		publish(charts, "full", "2.0.0", files)
		ship(ctx, "full", chart("full", "2.0.0", settings...))
		awaitReady(ctx, "full")
		Expect(on(canary, "Deployment full/web").uid(ctx)).To(Equal(absent))
		apply(ctx, hub, shared("full-values", `{values.yaml: "{b: rotated}"}`))
		Eventually(ctx, on(canary, "Widget.full.example.com full/w").field(".spec.new")).Should(Equal("rotated"))
		Eventually(history(canary, "full")).Should(HaveExactElements(HavePrefix("1 superseded"), HavePrefix("2 superseded"), "3 deployed Upgrade complete"))
	})

	It("runs each hook when Helm would, and once, though the spoke dies meanwhile", func(ctx SpecContext) {
		files := map[string]string{
			"templates/a.yaml":       configMap("a", "{{ .Values.value }}"),
			"templates/account.yaml": object("v1", "ServiceAccount", hook("setup", "pre-install", "helm.sh/hook-weight: '-1'", "helm.sh/hook-delete-policy: hook-succeeded")),
			"templates/test.yaml":    job(hook("test", "test"), "tool"),
		}
		events := []string{"pre-install", "post-install", "pre-upgrade", "post-upgrade", "pre-delete", "post-delete"}
		for _, event := range events {
			files["templates/"+event+".yaml"] = job(hook(event, event), "{{ .Values.image | default `tool` }}")
		}
		files["templates/post-upgrade.yaml"] = job(hook("post-upgrade", "post-upgrade"), "tool", "ttlSecondsAfterFinished: 0")
		files["templates/pre-install.yaml"] = job(hook("pre-install", "pre-install"), "{{ .Values.first }}")
		archive := publish(charts, "hooks", "1.0.0", files)
		runs := func(ctx context.Context) (counts []int, _ error) {
			for _, event := range append(events, "test") {
				count, err := jobsRun(canary, "hooks", event)(ctx)
				if counts = append(counts, count); err != nil {
					return nil, err
				}
			}
			return counts, nil
		}

		ship(ctx, "hooks", chart("hooks", "1.0.0", "values: {value: one, first: hang}"))
		Eventually(ctx, statusOf("hooks")).Should(beWaiting("canary HookRunning", "Job pre-install"))
		Expect(on(canary, "ConfigMap hooks/a").uid(ctx)).To(Equal(absent))
		Expect(on(canary, "ServiceAccount hooks/setup").uid(ctx)).NotTo(Equal(absent))
		Expect(history(canary, "hooks")()).To(HaveExactElements(HavePrefix("1 pending-install")))
		Expect(canary.Spoke().Restart(ctx)).To(Succeed())
		finishPod(ctx, canary, "hooks", "pre-install")
		awaitReady(ctx, "hooks")
		Eventually(ctx, runs).Should(Equal([]int{1, 1, 0, 0, 0, 0, 0}))
		Expect(on(canary, "ServiceAccount hooks/setup").uid(ctx)).To(Equal(absent))
		Expect(history(canary, "hooks")()).To(HaveExactElements("1 deployed Install complete"))
		expectAsHelmInstalls(ctx, "hooks", archive, lab.Values{"value": "one", "first": "tool"})

		By("failing one, which leaves the objects and does not lock the release")
		ship(ctx, "hooks", chart("hooks", "1.0.0", "values: {value: two, image: crash}"))
		Eventually(ctx, statusOf("hooks")).Should(beStalled("canary HookFailed", "Job pre-upgrade", "exit code 1"))
		Expect(on(canary, "ConfigMap hooks/a").now(ctx, key)).To(Equal("one"))
		Expect(history(canary, "hooks")()).To(HaveExactElements(HavePrefix("1 deployed"), HavePrefix("2 failed")))
		ship(ctx, "hooks", chart("hooks", "1.0.0", "values: {value: three}"))
		awaitReady(ctx, "hooks")
		Eventually(ctx, runs).Should(Equal([]int{1, 1, 2, 1, 0, 0, 0}))

		withdraw(ctx, "hooks")
		Eventually(ctx, on(canary, "ClusterBundle hooks").uid).Should(Equal(absent))
		Eventually(ctx, runs).Should(Equal([]int{1, 1, 2, 1, 1, 1, 0}))
		Expect(canary.Kubectl(ctx, "get", "configmaps,secrets", "-n", "hooks")).To(BeEmpty())
	})

	It("that crashes on the canary is rolled back to the render that worked", func(ctx SpecContext) {
		archive := publish(charts, "rolled", "1.0.0", map[string]string{"templates/web.yaml": deployment("web", "'{{ .Values.image }}'"), "templates/password.yaml": randomSecret})
		apply(ctx, hub, clusterPolicy("rolled", canaryFirst, "targetNamespace: rolled", chart("rolled", "1.0.0", "values: {image: web}")))
		awaitReady(ctx, "rolled")
		password := on(canary, "Secret rolled/password").now(ctx, ".data.random")
		apply(ctx, hub, clusterPolicy("rolled", canaryFirst, "targetNamespace: rolled", chart("rolled", "1.0.0", "values: {image: crash}")))
		Eventually(ctx, statusOf("rolled")).Should(beStalled("RolledBack", "canary", "Deployment rolled/web", "CrashLoopBackOff"))
		Expect(history(canary, "rolled")()).To(HaveExactElements(HavePrefix("1 superseded"), HavePrefix("2 superseded"), "3 deployed Rollback complete"))
		Expect(history(prod, "rolled")()).To(HaveLen(1))
		Expect(on(canary, "Secret rolled/password").now(ctx, ".data.random")).To(Equal(password))
		expectAsHelmInstalls(ctx, "rolled", archive, lab.Values{"image": "web"})
	})

	It("takes over a release without a restart, undoes a helm upgrade, and passes it on to a renamed policy", func(ctx SpecContext) {
		archive := publish(charts, "adopted", "1.0.0", map[string]string{
			"templates/web.yaml":   deployment("web", "'web:{{ randAlphaNum 8 | lower }}'"),
			"templates/a.yaml":     object("v1", "ConfigMap", "a", "data: {'{{ .Values.key }}': a}"),
			"templates/extra.yaml": "{{ if eq .Values.key `old` }}" + configMap("extra", "a") + "{{ end }}",
		})
		release := lab.Release{Name: "adopted", Namespace: "adopted", Chart: archive}
		Expect(canary.Install(ctx, release, lab.Values{"key": "old"})).To(Succeed())
		web := on(canary, "Deployment adopted/web")
		template := web.now(ctx, ".spec.template")
		ship(ctx, "adopted", chart("adopted", "1.0.0", "values: {key: old}"))
		Eventually(ctx, statusOf("adopted")).Should(say("Conflict", "release adopted/adopted exists", "takeOver"))
		ship(ctx, "adopted", chart("adopted", "1.0.0", "values: {key: old}"), "takeOver: IfSame")
		awaitReady(ctx, "adopted")
		Expect(web.now(ctx, ".spec.template")).To(Equal(template))
		Expect(history(canary, "adopted")()).To(HaveLen(1))

		ship(ctx, "adopted", chart("adopted", "1.0.0", "values: {key: new}"))
		awaitReady(ctx, "adopted")
		Expect(on(canary, "ConfigMap adopted/a").now(ctx, ".data")).To(MatchJSON(`{"new": "a"}`))
		Expect(on(canary, "ConfigMap adopted/extra").uid(ctx)).To(Equal(absent))

		template = web.now(ctx, ".spec.template")
		Expect(canary.Install(ctx, release, lab.Values{"key": "old"})).To(Succeed())
		Eventually(history(canary, "adopted")).Should(ContainElement("4 deployed Rollback complete"))
		Eventually(ctx, on(canary, "ConfigMap adopted/extra").uid).Should(Equal(absent))
		Expect(web.now(ctx, ".spec.template")).To(Equal(template))

		first := web.now(ctx, uid)
		withdraw(ctx, "adopted")
		apply(ctx, hub, clusterPolicy("renamed", onCanary, "targetNamespace: adopted", chart("adopted", "1.0.0", "values: {key: new}", "releaseName: adopted")))
		awaitReady(ctx, "renamed")
		Expect(web.uid(ctx)).To(Equal(first))
		Expect(history(canary, "adopted")()).To(HaveLen(4))
	})

	It("of cert-manager's own installs as Helm does it, and a bundle of Certificates follows", func(ctx SpecContext) {
		module, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/cert-manager/cert-manager").Output()
		Expect(err).NotTo(HaveOccurred())
		loaded, err := loader.Load(filepath.Join(strings.TrimSpace(string(module)), "deploy/charts/cert-manager"))
		Expect(err).NotTo(HaveOccurred())
		archive, err := charts.Publish(loaded)
		Expect(err).NotTo(HaveOccurred())

		ship(ctx, "certificates", "dependsOn: [{kind: ClusterBundle, name: cert-manager}]", manifests(
			object("cert-manager.io/v1", "Certificate", "web", "spec: {secretName: web-tls, dnsNames: [web.example.com], issuerRef: {name: own}}"),
			object("cert-manager.io/v1", "Issuer", "own", "spec: {selfSigned: {}}")))
		// No pod serves the chart's webhooks here, so they are kept from the two namespaces' objects.
		const unused = "{namespaceSelector: {matchLabels: {served: 'true'}}}"
		ship(ctx, "cert-manager", chart("cert-manager", loaded.Metadata.Version,
			"values: {crds: {enabled: true}, webhook: {validatingWebhookConfiguration: "+unused+", mutatingWebhookConfiguration: "+unused+"}}"))
		awaitReady(ctx, "cert-manager")
		Expect(jobsRun(canary, "cert-manager", "cert-manager-startupapicheck")(ctx)).To(Equal(1))
		Eventually(ctx, statusOf("certificates")).Should(beWaiting("has no status yet"))

		By("running cert-manager's controllers, in place of the chart's pods")
		Expect(canary.RunCertManager()).To(Succeed())
		awaitReady(ctx, "certificates")
		Expect(on(canary, "Secret certificates/web-tls").now(ctx, `.data.tls\.crt`)).NotTo(BeEmpty())
		expectAsHelmInstalls(ctx, "cert-manager", archive, lab.Values{
			"crds.enabled": true,
			"webhook.validatingWebhookConfiguration.namespaceSelector.matchLabels.served": "true",
			"webhook.mutatingWebhookConfiguration.namespaceSelector.matchLabels.served":   "true",
		})
	})
})

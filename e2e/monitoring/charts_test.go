package monitoring_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	monitoringv1 "github.com/prometheus-operator/prometheus-operator/pkg/apis/monitoring/v1"
	"helm.sh/helm/v4/pkg/chart/common"
	chartutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader"
	"helm.sh/helm/v4/pkg/engine"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/e2e/lab"
)

// render returns the documents of a chart's monitoring.yaml, as `helm template` would.
func render(release lab.Release, values string) []string {
	GinkgoHelper()
	chart, err := loader.Load(filepath.Join(theLab.Source, release.Chart))
	Expect(err).NotTo(HaveOccurred())
	given, err := common.ReadValues([]byte(values))
	Expect(err).NotTo(HaveOccurred())
	all, err := chartutil.ToRenderValues(chart, given, common.ReleaseOptions{Name: release.Name, Namespace: release.Namespace}, common.DefaultCapabilities)
	Expect(err).NotTo(HaveOccurred())
	files, err := engine.Render(chart, all)
	Expect(err).NotTo(HaveOccurred())
	Expect(files).To(HaveKey(release.Name + "/templates/monitoring.yaml"))
	return strings.Split(files[release.Name+"/templates/monitoring.yaml"], "\n---\n")[1:]
}

const bothObjects = "monitoring: {serviceMonitor: true, prometheusRule: true, labels: {release: prometheus}}\n"

var _ = DescribeTableSubtree("The chart of", func(release lab.Release) {
	var (
		monitor monitoringv1.ServiceMonitor
		rule    monitoringv1.PrometheusRule
	)
	BeforeEach(func() {
		documents := render(release, bothObjects)
		Expect(documents).To(HaveLen(2))
		Expect(yaml.UnmarshalStrict([]byte(documents[0]), &monitor)).To(Succeed())
		Expect(yaml.UnmarshalStrict([]byte(documents[1]), &rule)).To(Succeed())
	})

	It("has a ServiceMonitor that finds one port", func(ctx SpecContext) {
		Expect(monitor.Labels).To(HaveKeyWithValue("release", "prometheus"))
		var services corev1.ServiceList
		Expect(cluster.Client.List(ctx, &services, client.InNamespace(monitor.Namespace), client.MatchingLabels(monitor.Spec.Selector.MatchLabels))).To(Succeed())
		var scraped []corev1.Service
		Expect(services.Items).To(ContainElement(HaveField("Spec.Ports", ContainElement(HaveField("Name", monitor.Spec.Endpoints[0].Port))), &scraped))
		Expect(scraped).To(ConsistOf(HaveField("Name", release.Name+"-metrics")))
	})

	It("has alerts that promtool accepts, and that fire when they should", func(ctx SpecContext) {
		Expect(rule.Labels).To(HaveKeyWithValue("release", "prometheus"))
		dir, cases := GinkgoT().TempDir(), source("e2e/monitoring/testdata/"+release.Name+".yaml")
		rules, err := json.Marshal(rule.Spec)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.WriteFile(filepath.Join(dir, "rules.yaml"), rules, 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "cases.yaml"), []byte(cases), 0o600)).To(Succeed())

		promtool := filepath.Join(run(ctx, ".", "hack/prometheus.sh"), "promtool")
		run(ctx, ".", promtool, "check", "rules", "--lint-fatal", filepath.Join(dir, "rules.yaml"))
		run(ctx, ".", promtool, "test", "rules", filepath.Join(dir, "cases.yaml"))
		for _, alert := range rule.Spec.Groups[0].Rules {
			Expect(cases).To(ContainSubstring(`alertname="%s"`, alert.Alert))
			Expect(source("docs/reference/metrics.md")).To(ContainSubstring("`%s`", alert.Alert))
		}
	})

	It("has neither by default, nor when an upgrade lacks the values", func() {
		Expect(render(release, "")).To(BeEmpty())
		Expect(render(release, "monitoring: null")).To(BeEmpty())
	})
},
	Entry("the hub", lab.HubRelease),
	Entry("the spoke", lab.SpokeRelease),
)

var _ = Describe("The spoke's chart", func() {
	It("watches nothing where it has no controller", func() {
		Expect(render(lab.SpokeRelease, bothObjects+"controller: {enabled: false}")).To(BeEmpty())
	})

	It("says what to install on a cluster without the Prometheus Operator", func(ctx SpecContext) {
		Expect(cluster.Install(ctx, lab.SpokeRelease, lab.Values{"monitoring.prometheusRule": true})).
			To(MatchError(ContainSubstring("install the Prometheus Operator's CRDs first")))
	})
})

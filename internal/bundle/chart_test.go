package bundle_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"helm.sh/helm/v4/pkg/chart/common"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/runtime"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/source/sourcetest"
)

const chartYAML = "apiVersion: v2\nname: web\nversion: 1.0.0\n"

var target = bundle.Target{ReleaseOptions: common.ReleaseOptions{Name: "front", Namespace: "shop", Revision: 1, IsInstall: true}}

func load(files sourcetest.Files, values string, valuesFrom ...[]byte) (*bundle.Chart, error) {
	return bundle.LoadChart(&spokev1.Chart{Values: &runtime.RawExtension{Raw: []byte(values)}}, sourcetest.Chart("web", "1.0.0", files), valuesFrom)
}

func render(t *testing.T, files sourcetest.Files, values string, patches ...spokev1.BundlePatch) (*releasev1.Release, error) {
	chart, err := load(files, values)
	if err != nil {
		return nil, err
	}
	return chart.Render(t.Context(), target, patches)
}

func TestAChartBecomesARelease(t *testing.T) {
	g := NewWithT(t)
	chart, err := load(sourcetest.Files{
		"values.yaml":            "a: chart\nb: chart\nc: chart\nd: chart\ngone: chart",
		"templates/_helpers.tpl": `{{ define "name" }}{{ .Release.Name }}-{{ .Release.Namespace }}{{ end }}`,
		"templates/site.yaml":    "\uFEFF" + strings.ReplaceAll(configMap(`{{ include "name" . }}`)+"data: {{ toJson .Values }}\n", "\n", "\r\n"),
		"templates/off.yaml":     "# Nothing\n{{ if lookup \"v1\" \"Secret\" \"shop\" \"a\" }}" + configMap("found") + "{{ end }}",
		"templates/hook.yaml":    "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: migrate-, annotations: {helm.sh/hook: pre-upgrade}}",
		"templates/NOTES.txt":    "Hello, {{ .Release.Name }}",
		"crds/queue.yaml":        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: queues.example.com}",
		"files/large.txt":        strings.Repeat("x", 20<<20),
	}, `{"d": "spec", "gone": null}`, []byte("b: first\nc: first"), []byte("\uFEFFc: second\r\nd: second\r\n"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(described(chart.CRDs())).To(ConsistOf("CustomResourceDefinition queues.example.com"))

	release, err := chart.Render(t.Context(), target, []spokev1.BundlePatch{ofKind("Job|ConfigMap", "metadata: {labels: {patched: 'true'}}")})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(release.Info.Notes).To(Equal("Hello, front"))
	g.Expect(release.Chart.Files).To(BeEmpty())
	g.Expect(release.Hooks).To(ConsistOf(HaveField("Manifest", ContainSubstring("patched"))))
	g.Expect(asYAML(bundle.ReleaseObjects(release))).To(MatchYAML(`
apiVersion: v1
kind: ConfigMap
metadata:
  name: front-shop
  labels: {app.kubernetes.io/managed-by: Helm, patched: "true"}
  annotations: {meta.helm.sh/release-name: front, meta.helm.sh/release-namespace: shop}
data: {a: chart, b: first, c: second, d: spec}`))
}

func TestSubchartsFollowTheirConditions(t *testing.T) {
	files := sourcetest.Files{
		"Chart.yaml":       chartYAML + "dependencies: [{name: db, version: 1.0.0, alias: store, condition: store.enabled}]",
		"templates/a.yaml": configMap("a"),
		"charts/db-1.0.0.tgz": string(sourcetest.Chart("db", "1.0.0", sourcetest.Files{
			"templates/b.yaml": configMap("{{ .Chart.Name }}"), "templates/NOTES.txt": "Not: an: object", "crds/c.yaml": configMap("crd"),
		})),
	}
	for enabled, want := range map[bool][]string{true: {"ConfigMap crd", "ConfigMap a", "ConfigMap store"}, false: {"ConfigMap a"}} {
		g := NewWithT(t)
		chart, err := load(files, fmt.Sprintf(`{"store": {"enabled": %t}}`, enabled))
		g.Expect(err).NotTo(HaveOccurred())
		release, err := chart.Render(t.Context(), target, nil)
		g.Expect(err).NotTo(HaveOccurred())
		crds, _ := chart.CRDs()
		objects, err := bundle.ReleaseObjects(release)
		g.Expect(described(append(crds, objects...), err)).To(ConsistOf(want))
	}
}

func TestChartsThatAreRefused(t *testing.T) {
	for want, files := range map[string]sourcetest.Files{
		"a library chart":           {"Chart.yaml": chartYAML + "type: library"},
		"without its dependency db": {"Chart.yaml": chartYAML + "dependencies: [{name: db, version: 1.0.0}]"},
		"needs Kubernetes <1.0.0":   {"Chart.yaml": chartYAML + "kubeVersion: <1.0.0"},
		"reading the chart":         {"Chart.yaml": "name: web"},
		"renders to no object":      {"templates/a.yaml": "# off"},
		"give a host":               {"templates/a.yaml": `{{ required "give a host" .Values.host }}`},
		`function "env" not`:        {"templates/a.yaml": `{{ env "HOME" }}`},
		"missing property 'host'":   {"values.schema.json": `{"required": ["host"]}`},
		"leads out of it":           {"../../a.yaml": ""},
	} {
		t.Run(want, func(t *testing.T) { NewWithT(t).Expect(render(t, files, "{}")).Error().To(failsWith(want)) })
	}
	NewWithT(t).Expect(load(nil, "{}", []byte("hunter2"))).Error().To(MatchError("chart.valuesFrom[0] is not a YAML map"))
}

func TestAValuesSchemaReadsNothingOutside(t *testing.T) {
	url, file := outside(t, "{}")
	for _, schema := range []string{`{"$ref": %q}`, `{"$schema": %q}`, `{"properties": {"a": {"$ref": %q}}}`, `{"$dynamicRef": %q}`, "\uFEFF" + `{"$ref": %q}`, `{"$id": %q, "$ref": "other.json"}`} {
		for _, where := range []string{url, "file://" + file} {
			own := sourcetest.Files{"templates/a.yaml": configMap("a"), "values.schema.json": fmt.Sprintf(schema, where)}
			for _, files := range []sourcetest.Files{own, {"charts/db.tgz": string(sourcetest.Chart("db", "1.0.0", own))}} {
				NewWithT(t).Expect(render(t, files, `{"a": 1}`)).Error().To(failsWith("lies outside the chart"), own["values.schema.json"])
			}
		}
	}
	local := `{"$schema": "http://json-schema.org/draft-07/schema#", "properties": {"a": {"$ref": "#/definitions/n"}}, "definitions": {"n": {"type": "integer"}}}`
	NewWithT(t).Expect(render(t, sourcetest.Files{"templates/a.yaml": configMap("a"), "values.schema.json": local}, `{"a": 1}`)).NotTo(BeNil())
}

func TestTextSurvivesAPatchOfAChartAndAKustomization(t *testing.T) {
	g, manifest := NewWithT(t), configMap("a")+`data: {a: "x\u0085y\u007f"}`
	intact := ConsistOf(HaveField("Object", HaveKeyWithValue("data", HaveKeyWithValue("a", "x\u0085y\x7f"))))

	release, err := render(t, sourcetest.Files{"templates/a.yaml": manifest}, "{}", ofKind("ConfigMap", "metadata: {labels: {a: b}}"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(bundle.ReleaseObjects(release)).To(intact)
	g.Expect(artifact(sourcetest.Files{"kustomization.yaml": "resources: [a.yaml]", "a.yaml": manifest}, "")).To(intact)
}

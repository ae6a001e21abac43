package bundle_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/source/sourcetest"
)

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func described(objects []*bundle.Object, err error) (all []string, _ error) {
	for _, obj := range objects {
		all = append(all, bundle.Describe(obj))
	}
	return all, err
}

func asYAML(objects []*bundle.Object, err error) (string, error) {
	var all strings.Builder
	for _, obj := range objects {
		data, _ := yaml.Marshal(obj.Object)
		all.Write(data)
	}
	return all.String(), err
}

func failsWith(text string) OmegaMatcher { return MatchError(ContainSubstring(text)) }

func utf16(order unicode.Endianness, text string) string {
	encoded, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func artifact(files sourcetest.Files, folder string) ([]*bundle.Object, error) {
	return bundle.Manifests(&spokev1.BundleSpec{Artifact: &spokev1.Artifact{Path: folder}}, sourcetest.Archive(files), "shop")
}

// aliasBomb stands for a thousand million values.
func aliasBomb() string {
	var bomb strings.Builder
	bomb.WriteString(configMap("a") + "l0: &l0 [x]\n")
	for i := range 9 {
		fmt.Fprintf(&bomb, "l%d: &l%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*l%d, ", i), 10))
	}
	return bomb.String()
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	plain := configMap("a") + "---\n" + configMap("b")
	a, b := `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}`
	for name, text := range map[string]string{
		"plain":               plain,
		"a BOM":               "\uFEFF" + plain,
		"joined with BOMs":    "\uFEFF" + configMap("a") + "\uFEFF---\n" + configMap("b"),
		"CRLF":                strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16LE":            utf16(unicode.LittleEndian, strings.ReplaceAll(plain, "\n", "\r\n")),
		"UTF-16BE":            utf16(unicode.BigEndian, plain),
		"no last line break":  strings.TrimSpace(plain),
		"only comments":       "# Licence\n---\n---\n" + configMap("a") + "--- # next\n# off\n\n---\nnull\n---\n" + configMap("b") + "---\n",
		"an end marker":       configMap("a") + "...\n---\n" + configMap("b") + "...\n",
		"JSON":                "\uFEFF" + a + "\n" + b,
		"JSON between dashes": a + "\n---\n" + b,
		"flow style":          "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n" + configMap("b"),
		"lists":               "kind: List\nitems: [" + a + ", {kind: ConfigMapList, items: [" + b + "]}, {kind: List, items: null}]",
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(described(bundle.Parse([]byte(text)))).To(Equal([]string{"ConfigMap a", "ConfigMap b"}))
		})
	}
}

func TestParseRefusesWhatItWouldMisread(t *testing.T) {
	for text, want := range map[string]string{
		"just words":                "not an object",
		"replicas: 2":               "needs an apiVersion and a kind",
		"apiVersion: v1\nkind: Pod": "needs a metadata.name",
		configMap("123"):            "as a string",
		configMap("a") + "  labels: {version: 1}":    "quote numbers and booleans",
		configMap("a") + "  namespace: 2024":         "metadata.namespace",
		"kind: List\nitems: {a: b}":                  "items",
		configMap("a") + "\tdata: {}":                "line 5",
		aliasBomb():                                  "excessive aliasing",
		configMap("a") + "---\n" + configMap("true"): "as a string",
	} {
		t.Run(want, func(t *testing.T) { NewWithT(t).Expect(bundle.Parse([]byte(text))).Error().To(failsWith(want)) })
	}
}

func TestAnArtifactsFolder(t *testing.T) {
	g := NewWithT(t)
	files := sourcetest.Files{
		"README.md": "# Shop", ".github/ci.yaml": "on: push", "prod/._a.yaml": "\x00", "prod/a.yaml": configMap("a"), "prod/deep/B.YML": configMap("b"),
		"prod/built/kustomization.yaml": "namePrefix: my-\nresources: [c.yaml]", "prod/built/c.yaml": configMap("c"), "prod/built/patch.yaml": "no: object",
		"production/d.yaml": configMap("d"), "empty/a.yaml": "# nothing",
	}
	for _, folder := range []string{"prod", "./prod/", "/prod"} {
		g.Expect(described(artifact(files, folder))).To(Equal([]string{"ConfigMap a", "ConfigMap my-c", "ConfigMap b"}))
	}
	g.Expect(artifact(files, "")).To(HaveLen(4))
	g.Expect(artifact(files, "../prod")).Error().To(failsWith("has no folder"))
	g.Expect(artifact(files, "empty")).Error().To(failsWith("renders to no object"))
	g.Expect(artifact(sourcetest.Files{"values.yaml": "replicas: 2"}, "")).Error().To(failsWith("values.yaml: "))
	g.Expect(artifact(sourcetest.Files{"../a.yaml": configMap("a")}, "")).Error().To(failsWith("leads out of it"))

	many := make([]runtime.RawExtension, bundle.MaxObjects+1)
	for i := range many {
		many[i].Raw = fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c%d"}}`, i)
	}
	g.Expect(bundle.Manifests(&spokev1.BundleSpec{Manifests: many}, nil, "")).Error().To(failsWith("the limit is 5000"))
}

func TestWhatStays(t *testing.T) {
	for text, want := range map[string]bool{
		"v1 ConfigMap {}": false, "v1 Namespace {}": true, "v1 PersistentVolumeClaim {}": true, "example.com/v1 Namespace {}": false,
		"apiextensions.k8s.io/v1 CustomResourceDefinition {}": true,
		"v1 Namespace {hubward.dev/prune: 'true'}":            false,
		"v1 ConfigMap {hubward.dev/prune: 'false'}":           true,
		"v1 ConfigMap {hubward.dev/prune: 'never'}":           true,
		"v1 ConfigMap {helm.sh/resource-policy: keep}":        true,
	} {
		parts := strings.SplitN(text, " ", 3)
		objects, err := bundle.Parse(fmt.Appendf(nil, "apiVersion: %s\nkind: %s\nmetadata: {name: a, annotations: %s}", parts[0], parts[1], parts[2]))
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(bundle.Stays(objects[0])).To(Equal(want), text)
	}
}

package bundle_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/hubward/hubward/internal/source/sourcetest"
)

// outside returns a server and a file with this content, of which a source must read neither.
func outside(t *testing.T, content string) (url, file string) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, content)
	}))
	t.Cleanup(func() {
		server.Close()
		NewWithT(t).Expect(requests.Load()).To(BeZero(), "requests to the server")
	})
	file = filepath.Join(t.TempDir(), "outside.yaml")
	NewWithT(t).Expect(os.WriteFile(file, []byte(content), 0o600)).To(Succeed())
	return server.URL + "/team/outside.yaml", file
}

func TestAnOverlayIsBuilt(t *testing.T) {
	files := sourcetest.Files{
		"base/kustomization.yaml": "resources: [web.yaml]\nconfigMapGenerator: [{name: site, files: [page=index.html, logo@2x.txt], envs: [site.env], literals: ['url=https://example.com/']}]",
		"base/web.yaml":           "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec: {template: {spec: {containers: [{name: web, image: web}]}}}",
		"base/index.html":         "<p>Tom &amp; *Jerry*</p>", "base/logo@2x.txt": "logo", "base/site.env": "A=1",
		"ha/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nreplicas: [{name: web, count: 3}]",
		"overlays/prod/labels.yaml": "apiVersion: builtin\nkind: LabelTransformer\nmetadata: {name: l}\nlabels: {env: prod}\n" +
			"fieldSpecs: [{path: /metadata/labels, create: true}]",
		"overlays/prod/kustomization.yaml": `
namespace: shop
resources: [../../base]
components: [../../ha]
commonAnnotations: {path: /metrics, env: "eu:prod"}
images: [{name: web, newName: "registry.example.com:5000/web", newTag: "2"}]
transformers: [labels.yaml]
patchesStrategicMerge:
  - '{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"web","annotations":{"docs":"https://example.com/a"}}}'
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/minReadySeconds, value: 5}
`,
	}
	g := NewWithT(t)
	text, err := asYAML(artifact(files, "overlays/prod"))
	g.Expect(err).NotTo(HaveOccurred())
	for _, want := range []string{"namespace: shop", "replicas: 3", "example.com:5000/web:2", "env: prod", "minReadySeconds: 5", "name: site-", `A: "1"`, "path: /metrics", "docs: https"} {
		g.Expect(text).To(ContainSubstring(want))
	}
}

func TestAKustomizationAsWindowsSavesIt(t *testing.T) {
	for name, save := range map[string]func(string) string{
		"a BOM":  func(s string) string { return "\uFEFF" + s },
		"CRLF":   func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"UTF-16": func(s string) string { return utf16(unicode.LittleEndian, strings.ReplaceAll(s, "\n", "\r\n")) },
	} {
		t.Run(name, func(t *testing.T) {
			files := sourcetest.Files{"kustomization.yaml": save("resources:\n- a.yaml\n"), "a.yaml": save("# Two\n---\n" + configMap("a") + "---\n" + configMap("b"))}
			NewWithT(t).Expect(described(artifact(files, ""))).To(Equal([]string{"ConfigMap a", "ConfigMap b"}))
		})
	}
}

func TestAKustomizationReadsNothingOutside(t *testing.T) {
	const plugin = "apiVersion: builtin\nmetadata: {name: p}\n"
	// In these, WHERE stands for what lies outside.
	for name, files := range map[string]sourcetest.Files{
		"resources":             {"": "resources: [WHERE]"},
		"another case":          {"": "Resources: [WHERE]"},
		"bases":                 {"": "bases: [WHERE]"},
		"components":            {"": "components: [WHERE]"},
		"crds":                  {"": "crds: [WHERE]"},
		"configurations":        {"": "configurations: [WHERE]"},
		"openapi":               {"": "openapi: {path: WHERE}"},
		"patches":               {"": "patches: [{path: WHERE}]"},
		"patchesJson6902":       {"": "patchesJson6902: [{path: WHERE, target: {name: a}}]"},
		"patchesStrategicMerge": {"": "patchesStrategicMerge: [WHERE]"},
		"replacements":          {"": "replacements: [{path: WHERE}]"},
		"a generator's files":   {"": "configMapGenerator: [{name: c, files: [WHERE]}]"},
		"a generator's envs":    {"": "secretGenerator: [{name: c, envs: [WHERE]}]"},
		"transformers":          {"": "transformers: [WHERE]"},
		"validators":            {"": "validators: [WHERE]"},
		"an alias":              {"": "commonAnnotations: {a: &a WHERE}\nresources: [*a]"},
		"a base's own":          {"": "resources: [base]", "base/kustomization.yaml": "resources: [WHERE]"},
		"a plugin's file":       {"": "transformers: [p.yaml]", "p.yaml": plugin + "kind: PatchTransformer\npath: WHERE"},
		"a plugin's alias":      {"": "transformers: [p.yaml]", "p.yaml": plugin + "kind: PatchTransformer\ntarget: {name: &a WHERE}\npath: *a"},
		"a plugin's paths":      {"": "transformers: [p.yaml]", "p.yaml": plugin + "kind: PatchStrategicMergeTransformer\npaths: [WHERE]"},
		"a plugin's generator":  {"": "generators: [p.yaml]", "p.yaml": plugin + "kind: ConfigMapGenerator\nfiles: [WHERE]"},
		"an inline plugin":      {"": "transformers:\n- |\n  {apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: WHERE}"},
		"a folder of plugins":   {"": "transformers: [kinds]", "kinds/kustomization.yaml": "resources: [p.yaml]", "kinds/p.yaml": plugin + "kind: PatchTransformer\npath: WHERE"},
	} {
		t.Run(name, func(t *testing.T) {
			url, file := outside(t, configMap("outside"))
			for _, where := range []string{
				fmt.Sprintf("%q", url), fmt.Sprintf("%q", strings.ToUpper(url)), fmt.Sprintf("%q", url+"#\n"), fmt.Sprintf("%q", url+"?a b"), fmt.Sprintf("%q", "key="+url),
				"!!binary " + base64.StdEncoding.EncodeToString([]byte(url)),
				fmt.Sprintf("%q", file), fmt.Sprintf("%q", "file://"+file), fmt.Sprintf("%q", "../../../../../.."+file),
			} {
				filled := sourcetest.Files{}
				for path, text := range files {
					filled[path] = strings.ReplaceAll(text, "WHERE", where)
				}
				filled["kustomization.yaml"] = filled[""]
				delete(filled, "")
				NewWithT(t).Expect(artifact(filled, "")).Error().To(MatchError(MatchRegexp("outside the source|must be a file of the source")), where)
			}
		})
	}
}

func TestKustomizationsThatAreRefused(t *testing.T) {
	// Each level includes the next one twice.
	doubling := sourcetest.Files{"kustomization.yaml": "resources: [l0]", "l30/kustomization.yaml": "namePrefix: a"}
	for i := range 30 {
		doubling[fmt.Sprintf("l%d/kustomization.yaml", i)] = fmt.Sprintf("resources: [../l%d, ../l%[1]d]", i+1)
	}
	for name, c := range map[string]struct {
		files sourcetest.Files
		want  string
	}{
		"a chart":        {sourcetest.Files{"kustomization.yaml": "helmCharts: [{name: web}]"}, "a bundle of its own"},
		"a typo":         {sourcetest.Files{"kustomization.yaml": "resorces: [a.yaml]"}, "resorces"},
		"a missing file": {sourcetest.Files{"kustomization.yaml": "resources: [b.yaml]"}, "b.yaml"},
		"a circle":       {sourcetest.Files{"kustomization.yaml": "resources: [b]", "b/kustomization.yaml": "resources: [..]"}, "cycle"},
		"a program": {sourcetest.Files{
			"kustomization.yaml": "generators: [p.yaml]",
			"p.yaml":             "apiVersion: example.com/v1\nkind: Run\nmetadata: {name: p, annotations: {config.kubernetes.io/function: 'exec: {path: ./run}'}}",
		}, "external plugins disabled"},
		"aliases":           {sourcetest.Files{"kustomization.yaml": "resources: [b]", "b": aliasBomb()}, "excessive aliasing"},
		"aliases in patch":  {sourcetest.Files{"kustomization.yaml": fmt.Sprintf("resources: [a.yaml]\npatches: [{patch: %q}]", aliasBomb())}, "excessive aliasing"},
		"aliases in plugin": {sourcetest.Files{"kustomization.yaml": "transformers: [b]", "b": aliasBomb()}, "excessive aliasing"},
		"endless bases":     {doubling, "includes more than"},
	} {
		t.Run(name, func(t *testing.T) {
			files := sourcetest.Files{"a.yaml": configMap("a")}
			maps.Copy(files, c.files)
			NewWithT(t).Expect(artifact(files, "")).Error().To(failsWith(c.want))
		})
	}
}

func BenchmarkAKustomizationOf2000Objects(b *testing.B) {
	var objects strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&objects, "---\n%sdata: {a: b}\n---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web-%d}\n", configMap(fmt.Sprint("site-", i)), i)
		fmt.Fprintf(&objects, "spec: {template: {spec: {containers: [{name: web, image: web, envFrom: [{configMapRef: {name: site-%d}}]}]}}}\n", i)
	}
	for name, kustomization := range map[string]string{
		"plain":   "resources: [base]",
		"overlay": "resources: [base]\nnamespace: shop\nnamePrefix: my-\nlabels: [{pairs: {a: b}}]\nimages: [{name: web, newTag: '2'}]",
	} {
		b.Run(name, func(b *testing.B) {
			files := sourcetest.Files{"kustomization.yaml": kustomization, "base/kustomization.yaml": "resources: [all.yaml]", "base/all.yaml": objects.String()}
			for b.Loop() {
				NewWithT(b).Expect(artifact(files, "")).To(HaveLen(2000))
			}
		})
	}
}

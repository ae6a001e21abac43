package importer

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/cli/userfile"
	"github.com/hubward/hubward/internal/names"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var (
	forSpoke = options{HubNamespace: names.HubNamespace, SpokeNamespace: names.SpokeNamespace}
	forHub   = options{HubNamespace: names.HubNamespace, ClusterSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"region": "eu"}}}
	modes    = map[string]options{"spoke": forSpoke, "hub": forHub}
)

func run(tb testing.TB, opts options, text string) *result {
	tb.Helper()
	result, err := importFiles(tb.Context(), input{Files: []userfile.File{{Name: "in.yaml", Data: []byte(text)}}}, opts)
	NewWithT(tb).Expect(err).NotTo(HaveOccurred())
	return result
}

func messages(result *result) string {
	var all strings.Builder
	for _, finding := range result.Findings {
		fmt.Fprintln(&all, finding)
	}
	return all.String()
}

// inputs returns the files of testdata by name. Each secret in them starts with hush.
func inputs(tb testing.TB) map[string]string {
	tb.Helper()
	g, texts := NewWithT(tb), map[string]string{}
	files, _ := filepath.Glob("testdata/*.yaml")
	g.Expect(files).NotTo(BeEmpty())
	for _, file := range files {
		data, err := os.ReadFile(file)
		g.Expect(err).NotTo(HaveOccurred())
		texts[strings.TrimSuffix(filepath.Base(file), ".yaml")] = string(data)
	}
	return texts
}

func TestGolden(t *testing.T) {
	for name, text := range inputs(t) {
		for mode, opts := range modes {
			t.Run(name+" for a "+mode, func(t *testing.T) {
				g, result := NewWithT(t), run(t, opts, text)
				got, file := messages(result)+"\n"+string(result.YAML), filepath.Join("testdata", name+"."+mode+".golden")
				if *update {
					g.Expect(os.WriteFile(file, []byte(got), 0o644)).To(Succeed())
				}
				want, err := os.ReadFile(file)
				g.Expect(err).NotTo(HaveOccurred())
				g.Expect(got).To(BeComparableTo(string(want)))
				g.Expect(result.Count(manifest.Error)).To(BeZero())
				g.Expect(messages(result)).NotTo(ContainSubstring("hush"))
			})
		}
	}
}

func TestImportingAgainChangesNothing(t *testing.T) {
	for name, text := range inputs(t) {
		for mode, opts := range modes {
			once := run(t, opts, text)
			opts.Strict = true
			NewWithT(t).Expect(string(run(t, opts, string(once.YAML)).YAML)).To(BeComparableTo(string(once.YAML)), "%s for a %s", name, mode)
		}
	}
}

func TestSpokeObjectsBecomeTheSamePoliciesAsTheirSources(t *testing.T) {
	for name, text := range inputs(t) {
		first := string(run(t, forSpoke, text).YAML)
		if strings.Contains(first, "apiVersion: hub.hubward.dev") {
			continue // It describes a fleet, so it has no objects for one cluster.
		}
		inTwoSteps := run(t, forHub, first)
		NewWithT(t).Expect(string(inTwoSteps.YAML)).To(BeComparableTo(string(run(t, forHub, text).YAML)), name)
	}
}

func TestStrictFailsOnAWarningAndNotOnANote(t *testing.T) {
	g, strict := NewWithT(t), forSpoke
	strict.Strict = true
	const tuned = `{apiVersion: tuned.openshift.io/v1, kind: Tuned, metadata: {name: a}, spec: {recommend: [{profile: elsewhere, priority: 1%s}]}}`

	noted := run(t, strict, fmt.Sprintf(tuned, ""))
	g.Expect(messages(noted)).To(HavePrefix("note: "))
	g.Expect(noted.YAML).NotTo(BeEmpty())

	warned := run(t, strict, fmt.Sprintf(tuned, ", operand: {debug: true}"))
	g.Expect(messages(warned)).To(HavePrefix("error: in.yaml: Tuned a: spec.recommend[0].operand.debug: dropped"))
	g.Expect(warned.YAML).To(BeEmpty())
}

func TestNamespaceIsForObjectsThatNameNone(t *testing.T) {
	opts := forHub
	opts.Namespace = "chosen"
	result := run(t, opts, `
{apiVersion: v1, kind: ConfigMap, metadata: {name: pulsar}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: own}}
---
{apiVersion: compute.functionmesh.io/v1alpha1, kind: Function, metadata: {name: f}, spec: {golang: {go: f}, input: {topics: [t]}, pulsar: {pulsarConfig: pulsar}}}`)
	NewWithT(t).Expect(regexp.MustCompile(`namespace: \w+`).FindAllString(string(result.YAML), -1)).
		To(HaveExactElements("namespace: chosen", "namespace: chosen", "namespace: own"))
}

// Each page's first example is a command's input, and what follows is its output.
func TestTheManualShowsWhatIsPrinted(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/reference/import/*.md")
	NewWithT(t).Expect(pages).To(HaveLen(len(systems)))
	for _, page := range pages {
		g := NewWithT(t)
		data, err := os.ReadFile(page)
		g.Expect(err).NotTo(HaveOccurred())
		blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(string(data), 3)
		g.Expect(blocks).To(HaveLen(3), page)
		opts := forSpoke
		if strings.Contains(blocks[1][1], "--cluster-selector region=eu") {
			opts = forHub
		}
		g.Expect(string(run(t, opts, blocks[0][1]).YAML)).To(BeComparableTo(blocks[2][1]), page)
	}
}

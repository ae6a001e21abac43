package importer

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/cli/userfile"
)

// trees returns the objects of a file as JSON values.
func trees(g *WithT, text string) (all []map[string]any) {
	objects, err := new(manifest.Reader).Read("in.yaml", []byte(text))
	g.Expect(err).NotTo(HaveOccurred())
	for _, o := range objects {
		all = append(all, o.Content())
	}
	return all
}

func toJSON(g *WithT, value any) string {
	data, err := json.MarshalIndent(value, "", "\t")
	g.Expect(err).NotTo(HaveOccurred())
	return string(data)
}

func TestEachWayToSaveAFileGivesTheSameResult(t *testing.T) {
	for name, text := range inputs(t) {
		g, want := NewWithT(t), run(t, forHub, text)
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		g.Expect(err).NotTo(HaveOccurred())
		objects := trees(g, text)
		var stream bytes.Buffer
		for _, o := range objects {
			stream.WriteString(toJSON(g, o))
		}
		for form, saved := range map[string]string{
			"a BOM and CRLF":   "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n"),
			"CR":               strings.ReplaceAll(text, "\n", "\r"),
			"joined files":     "\uFEFF" + strings.ReplaceAll(text, "\n---\n", "\n\uFEFF---\n\uFEFF"),
			"UTF-16":           utf16,
			"empty documents":  "# Saved by hand.\n---\n" + strings.ReplaceAll(text, "\n---\n", "\n...\n--- # nothing\n---\n") + "---\n",
			"a list":           toJSON(g, map[string]any{"apiVersion": "v1", "kind": "List", "items": objects}),
			"an array":         "\uFEFF" + toJSON(g, objects),
			"a stream of JSON": stream.String(),
		} {
			g.Expect(run(t, forHub, saved)).To(BeComparableTo(want), "%s as %s", name, form)
		}
	}
}

func TestAnchorsAndTypedListsAreReadAsKubectlReadsThem(t *testing.T) {
	g := NewWithT(t)
	got := run(t, forSpoke, `
apiVersion: compute.functionmesh.io/v1alpha1
kind: FunctionList
items:
  - metadata: {name: a}
    spec: &base {golang: {go: f}, input: {topics: [t]}, pulsar: {pulsarConfig: p}, replicas: 1, autoAck: yes, name: 2026-01-02}
  - metadata: {name: b}
    spec: {<<: *base, replicas: 010}`)
	g.Expect(got.Findings).To(BeEmpty())
	const same = "autoAck: true, name: '2026-01-02', "
	want := run(t, forSpoke, functionWith(same+"replicas: 1")+"\n---\n"+strings.Replace(functionWith(same+"replicas: 8"), "{name: a}", "{name: b}", 1))
	g.Expect(got).To(BeComparableTo(want))
	g.Expect(got.Converted).To(Equal(2))
}

func TestLoad(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for _, name := range []string{"b.yml", "a.JSON", "notes.txt", "._a.yaml", "kustomization.yaml", "sub/c.yaml", ".git/d.yaml"} {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(name), 0o644)).To(Succeed())
	}
	file := func(name string) userfile.File {
		return userfile.File{Name: filepath.Join(dir, name), Data: []byte(name)}
	}
	skipped := func(level, name string) OmegaMatcher {
		return And(HaveField("Level", BeEquivalentTo(level)), HaveField("File", filepath.Join(dir, name)))
	}

	g.Expect(load([]string{dir, "-", filepath.Join(dir, "notes.txt")}, false, strings.NewReader("piped"))).To(And(
		HaveField("Files", HaveExactElements(file("a.JSON"), file("b.yml"), userfile.File{Name: "standard input", Data: []byte("piped")}, file("notes.txt"))),
		HaveField("Skipped", HaveExactElements(skipped("warning", "kustomization.yaml"), skipped("note", "sub")))))
	g.Expect(load([]string{dir}, true, nil)).To(HaveField("Files", HaveExactElements(file("a.JSON"), file("b.yml"), file("sub/c.yaml"))))
	g.Expect(load([]string{filepath.Join(dir, "missing.yaml")}, false, nil)).Error().To(MatchError(os.ErrNotExist))
}

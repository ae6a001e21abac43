package bundle_test

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/tools/txtar"

	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/yamltext"
)

// FuzzArtifact renders any files of an artifact, which it takes as a txtar. It holds that nothing is fetched,
// that the result is the same each time, and that each object has an identity and is read back as itself.
func FuzzArtifact(f *testing.F) {
	const plugin = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\n"
	for _, seed := range []string{
		"-- a.yaml --\n" + configMap("a") + "---\n\ufeff" + configMap("b") + "data: {a: &a 'yes', b: *a}\n-- .git/c.yaml --\n" + configMap("c"),
		"-- app/a.json --\n" + `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "labels": {"a": "1"}}}]}`,
		"-- app/kustomization.yaml --\nresources: [../base]\nnamePrefix: my-\n-- base/kustomization.yaml --\nresources: [a.yaml]\n-- base/a.yaml --\n" + configMap("a"),
		"-- a.json --\n" + `{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "text": "\u007f \u0085", "<<": {"a": 1}}`,
		"-- kustomization.yaml --\nconfigMapGenerator: [{name: c, files: [key=a.txt], envs: [b]}]\n-- a.txt --\ntext\n-- b --\nA=b\n",
		"-- kustomization.yaml --\nresources: [a.yaml]\ntransformers: [p.yaml]\n-- p.yaml --\n" + plugin + "path: a.yaml\n-- a.yaml --\n" + configMap("a"),
		"-- kustomization.yaml --\nresources: ['https://git.invalid/a/b//c?ref=d', 'git@git.invalid:a/b']\n",
		"-- kustomization.yaml --\npatchesStrategicMerge: ['http://files.invalid/a.yaml']\ncomponents: ['file:///a/b']\n",
	} {
		f.Add(seed, "")
		f.Add(seed, "app")
	}
	fetched := recordFetches(f)
	f.Fuzz(func(t *testing.T, text, folder string) {
		g, files := NewWithT(t), map[string][]byte{}
		for _, file := range txtar.Parse([]byte(text)).Files {
			if fs.ValidPath(file.Name) && file.Name != "." {
				files[file.Name] = file.Data
			}
		}
		objects, err := bundle.FromFiles(files, folder)
		g.Expect(fetched()).To(BeEmpty())
		if err != nil {
			return
		}
		g.Expect(bundle.FromFiles(files, folder)).To(Equal(objects))
		for _, obj := range objects {
			g.Expect([]string{obj.GroupVersionKind().Version, obj.GetKind(), obj.GetName() + obj.GetGenerateName()}).NotTo(ContainElement(""))
			want, err := obj.MarshalJSON()
			g.Expect(err).NotTo(HaveOccurred())
			written, err := yamltext.Marshal(obj.Object)
			g.Expect(err).NotTo(HaveOccurred())
			read, err := bundle.Parse(append([]byte("---\n"), written...))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(read).To(HaveLen(1))
			g.Expect(read[0].MarshalJSON()).To(MatchJSON(want))
		}
	})
}

// recordFetches stands in for git and for HTTP, so that nothing leaves the process if the guard fails. The
// function that it returns takes what was asked of them.
func recordFetches(f *testing.F) func() string {
	dir := f.TempDir()
	log := filepath.Join(dir, "log")
	NewWithT(f).Expect(os.WriteFile(filepath.Join(dir, "git"), []byte("#!/bin/sh\necho git \"$@\" >>\"${0%/*}/log\"\nexit 1\n"), 0o755)).To(Succeed())
	f.Setenv("PATH", dir)
	transport := http.DefaultTransport
	f.Cleanup(func() { http.DefaultTransport = transport })
	http.DefaultTransport = recorder(log) // Kustomize takes no client.
	return func() string {
		asked, _ := os.ReadFile(log) // There is none until something is asked.
		_ = os.Remove(log)
		return string(asked)
	}
}

// recorder writes a request's URL to the file that it names, and sends nothing.
type recorder string

func (r recorder) RoundTrip(request *http.Request) (*http.Response, error) {
	return nil, errors.Join(errors.ErrUnsupported, os.WriteFile(string(r), []byte(request.URL.String()), 0o600))
}

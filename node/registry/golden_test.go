package registry_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/tools/txtar"
	"sigs.k8s.io/yaml"

	"github.com/hubward/hubward/node/task"
)

var update = flag.Bool("update", false, "rewrite the files in testdata/golden")

// Each layout is a note, what the kubelet reports, and the node's files.
func TestDistributions(t *testing.T) {
	layouts, _ := filepath.Glob("testdata/layouts/*.txtar")
	NewWithT(t).Expect(layouts).NotTo(BeEmpty())
	for _, layout := range layouts {
		name := strings.TrimSuffix(filepath.Base(layout), ".txtar")
		t.Run(name, func(t *testing.T) {
			n := nodeOf(t, layout)
			before := n.tree()
			got := n.describe(entry("a", oneMirror))
			n.expectUndone(before)

			n.options.ManageContainerdConfig = true
			n.restartAgent()
			if managed := n.describe(entry("a", oneMirror)); managed != got {
				got += "\n== with manageContainerdConfig ==\n" + managed
			}
			n.expectUndone(before)
			n.expectGolden(name, got)
		})
	}
}

func TestEveryField(t *testing.T) {
	const shared = `
- {name: "registry.internal:5000", insecureSkipVerify: true}
- {name: quay.io, caConfigMapRef: {name: ca}, clientCertSecretRef: {name: client}}`
	const ipv6 = `
- {name: "[fd00::1]:5000", plainHTTP: true}`
	const mirrored = `
- name: docker.io
  credentialsSecretRef: {name: other}
  mirrors:
  - {url: "https://harbor.example.com/hub/", caSecretRef: {name: ca}, clientCertSecretRef: {name: client}, credentialsSecretRef: {name: login}}
  - {url: "http://Cache.example.com:5000", capabilities: [pull], allowPullSecrets: true}
- name: ghcr.io
  fallback: false
  mirrors:
  - {url: "https://first.example.com/v2"}
  - {url: "https://last.example.com/v2/ghcr", insecureSkipVerify: true, credentialsSecretRef: {name: login}}`
	for runtime, registries := range map[string]string{
		"containerd://2.1.4": shared + ipv6 + mirrored + `
- {name: "localhost:5000", credentialsSecretRef: {name: login}}
- name: "*"
  mirrors:
  - {url: "https://all.example.com/api/docker/v2", capabilities: [pull, resolve, push], allowPullSecrets: true, headers: {X-Site: "it's #1", X-Empty: ""}}`,
		"cri-o://1.34.1": shared + mirrored,
		"docker://28.2.2": shared + ipv6 + `
- name: docker.io
  mirrors:
  - {url: "https://mirror.example.com/api/docker/v2", caSecretRef: {name: ca}}
  - {url: "https://second.example.com", insecureSkipVerify: true}
  - {url: "http://cache.example.com:5000", allowPullSecrets: true}`,
	} {
		n := newNode(t, runtime)
		before := n.tree()
		n.expectGolden("fields-"+n.in.Node.Runtime, n.describe(entry("a", registries)))
		n.expectUndone(before)
	}
}

func nodeOf(t *testing.T, layout string) *node {
	n := newNode(t, "")
	archive, err := txtar.ParseFile(layout)
	n.Expect(err).NotTo(HaveOccurred())
	_, reported, _ := strings.Cut(string(archive.Comment), "\n\n")
	n.Expect(yaml.UnmarshalStrict([]byte(reported), &n.in.Node)).To(Succeed())
	n.in.Node.Runtime, n.in.Node.RuntimeVersion, _ = strings.Cut(n.in.Node.Runtime, "://")
	for _, file := range archive.Files {
		n.write(file.Name, string(file.Data))
	}
	return n
}

// describe syncs, and returns the result and each file that changed.
func (n *node) describe(e task.Entry) string {
	before := n.tree()
	result := n.result(e)
	text := strings.TrimSpace(fmt.Sprintln(result.State, result.Reason, result.Message)) + "\n"
	after := n.tree()
	for _, name := range slices.Sorted(maps.Keys(after)) {
		if mode, content, _ := strings.Cut(after[name], "\n"); after[name] != before[name] && mode[0] != 'd' {
			text += fmt.Sprintf("\n-- %s %s --\n%s", name, mode, content)
		}
	}
	return strings.NewReplacer(string(testCert), "(certificate)\n", string(testKey), "(key)\n").Replace(text)
}

func (n *node) expectGolden(name, got string) {
	n.t.Helper()
	file := filepath.Join("testdata", "golden", name+".txt")
	if *update {
		n.Expect(os.WriteFile(file, []byte(got), 0o644)).To(Succeed())
	}
	want, err := os.ReadFile(file)
	n.Expect(err).NotTo(HaveOccurred())
	n.Expect(got).To(BeComparableTo(string(want)), "%s differs; if that is meant, run go test -update", file)
}

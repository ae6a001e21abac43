package registry_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

func mirror(fields string) string { return `{name: docker.io, mirrors: [{` + fields + `}]}` }

func TestWhatARuntimeCannotDoIsUnsupportedAndNamesTheField(t *testing.T) {
	const crio, docker, url = "cri-o://1.34.1", "docker://28.2.2", `url: "https://m.example.com"`
	for _, c := range []struct{ runtime, registry, field string }{
		{"containerd://2.1.4", `{name: "*", plainHTTP: true}`, "registries[*].plainHTTP"},
		{crio, `{name: "*", insecureSkipVerify: true}`, "registries[*].name"},
		{crio, `{name: quay.io, headers: {a: b}}`, "registries[quay.io].headers"},
		{crio, mirror(url + `, headers: {a: b}`), "mirrors[0].headers"},
		{crio, mirror(url + `, capabilities: [resolve]`), "mirrors[0].capabilities"},
		{crio, mirror(`url: "https://m.example.com/api/v2"`), "mirrors[0].url"},
		{crio, mirror(`url: "https://m.example.com/Hub"`), "mirrors[0].url"},
		{crio, mirror(`url: "https://mirror"`), "mirrors[0].url"},
		{crio, `{name: quay.io, fallback: false, mirrors: [{url: "https://quay.io/cache"}]}`, "registries[quay.io].fallback"},
		{docker, `{name: "*", insecureSkipVerify: true}`, "registries[*].name"},
		{docker, `{name: quay.io, mirrors: [{` + url + `}]}`, "registries[quay.io].mirrors"},
		{docker, `{name: docker.io, fallback: false, mirrors: [{` + url + `}]}`, "registries[docker.io].fallback"},
		{docker, `{name: docker.io, plainHTTP: true}`, "registries[docker.io].plainHTTP"},
		{docker, `{name: docker.io, caConfigMapRef: {name: ca}}`, "registries[docker.io].caConfigMapRef"},
		{docker, `{name: quay.io, credentialsSecretRef: {name: login}}`, "registries[quay.io].credentialsSecretRef"},
		{docker, `{name: quay.io, insecureSkipVerify: true, clientCertSecretRef: {name: client}}`, "registries[quay.io].clientCertSecretRef"},
		{docker, mirror(url + `, credentialsSecretRef: {name: login}`), "mirrors[0].credentialsSecretRef"},
		{docker, mirror(url + `, headers: {a: b}`), "mirrors[0].headers"},
		{docker, mirror(url + `, capabilities: [pull]`), "mirrors[0].capabilities"},
		{docker, mirror(`url: "https://m.example.com/hub"`), "mirrors[0].url"},
		{"docker://20.10.24", mirror(`url: "https://m.example.com/api/v2"`), "mirrors[0].url"},
	} {
		n := newNode(t, c.runtime)
		before := n.tree()
		result := n.result(entry("a", `[{name: ghcr.io, insecureSkipVerify: true}, `+c.registry+`]`))
		n.Expect(result).To(be(spokev1.StateUnsupported, "FieldUnsupported", c.field+": "), "%v", c)
		n.Expect(n.tree()).To(Equal(before))
	}
}

func TestTextThatCouldEscapeIsRefused(t *testing.T) {
	onEachRuntime(t, func(n *node, _ string) {
		before := n.tree()
		for _, registry := range []string{
			`{name: "../../etc/cron.d"}`, `{name: ".."}`, `{name: ""}`, `{name: "a.io\n"}`, `{name: "a\".io"}`, `{name: "a.io:99999"}`,
			`{name: ` + strings.Repeat("a", 254) + `}`, `{name: a.io}, {name: a.io}`, `{name: a.io, fallback: false}`,
			`{name: a.io, headers: {"a\nb": c}}`, `{name: a.io, headers: {a: "b\"\n[host.evil]"}}`, `{name: a.io, headers: {a: b, A: c}}`,
			`{name: a.io, headers: {authorization: x}, credentialsSecretRef: {name: login}}`,
			`{name: a.io, verify: {image: "../v1/x"}}`, `{name: "*", credentialsSecretRef: {name: login}}`, `{name: "*", verify: {image: x}}`,
			mirror(`url: "https://m.io/../../x"`), mirror(`url: "https://m.io/\"\n"`), mirror(`url: "file:///etc"`),
			mirror(`url: "https://robot:s3cret@m.io"`), mirror(`url: "https://m.io", capabilities: ["pull\"]"]`),
			`{name: docker.io, mirrors: [{url: "https://m.io"}, {url: "https://M.io/v2/"}]}`,
		} {
			result := n.result(entry("a", "["+registry+"]"))
			n.Expect(result).To(be(spokev1.StateFailed, "InvalidSpec", "registries"), registry)
			n.Expect(result.Message).NotTo(Or(ContainSubstring("\n"), ContainSubstring("s3cret")))
			n.Expect(n.tree()).To(Equal(before))
		}
	})
}

func TestTheLongestNameWorks(t *testing.T) {
	name := strings.Repeat(strings.Repeat("a", 62)+".", 4) + "x"
	onEachRuntime(t, func(n *node, _ string) {
		before := n.tree()
		n.Expect(n.result(entry("a", `[{name: `+name+`, caSecretRef: {name: ca}}]`))).To(beReady())
		n.expectUndone(before)
	})
}

func TestAnUnknownRuntimeIsUnsupported(t *testing.T) {
	n := newNode(t, "rkt://1.30.0")
	n.Expect(n.result(entry("a", oneMirror))).To(be(spokev1.StateUnsupported, "UnknownRuntime", `"rkt"`))
}

func TestK3sIsFollowedToAnotherRegistriesFile(t *testing.T) {
	n := nodeOf(t, "testdata/layouts/k3s.txtar")
	n.write("/etc/rancher/k3s/config.yaml.d/50.yml", "private-registry: /srv/registries.yaml\n")
	n.write("/etc/rancher/k3s/config.yaml.d/50.yml.bak", "private-registry: /srv/old.yaml\n")
	n.write("/srv/registries.yaml", "mirrors:\n  docker.io:\n")
	n.Expect(n.result(entry("a", oneMirror))).To(be(spokev1.StateUnsupported, "ManagedElsewhere", "/srv/registries.yaml"))
}

func TestARegistryThatK3sTakesOverIsLeftToIt(t *testing.T) {
	const hosts = "/var/lib/rancher/k3s/agent/etc/containerd/certs.d/docker.io/hosts.toml"
	const theirs = "# File generated by k3s. DO NOT EDIT.\n"
	n := nodeOf(t, "testdata/layouts/k3s.txtar")
	n.Expect(n.result(entry("a", oneMirror))).To(beReady())

	n.write(hosts, theirs)
	out := n.sync(entry("a", oneMirror))
	n.Expect(out.Results["a"]).To(be(spokev1.StateUnsupported, "ManagedElsewhere", "k3s wrote"))
	n.Expect(out.Repairs).To(BeEmpty())
	n.Expect(n.sync().Results).To(Equal(map[string]task.Result{}))
	n.Expect(n.read(hosts)).To(Equal(theirs))
}

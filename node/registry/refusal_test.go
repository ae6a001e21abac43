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
		{"containerd://1.4.13", `{name: quay.io}`, "registries[ghcr.io]"},
		{"containerd://1.5.18", mirror(`url: "https://m.example.com/hub"`), "mirrors[0].url"},
		{"containerd://1.6.16", `{name: "*", insecureSkipVerify: true}`, "registries[*].name"},
		{"containerd://1.6.39", `{name: "[fd00::1]:5000"}`, "registries[[fd00::1]:5000].name"},
		{"containerd://1.7.27", `{name: a.io, fallback: false, mirrors: [{url: "http://127.0.0.1:1"}, {url: "http://[::1]:2"}, {` + url + `}]}`, "mirrors[1].url"},
		{"cri-o://1.21.7", `{name: quay.io}`, "registries[ghcr.io]"},
		{"cri-o://1.24.6", mirror(url + `, capabilities: [pull]`), "mirrors[0].capabilities"},
		{crio, `{name: "[fd00::1]:5000"}`, "registries[[fd00::1]:5000].name"},
		{crio, mirror(`url: "https://[fd00::1]:5000"`), "mirrors[0].url"},
		{crio, mirror(url) + `, {name: m.example.com, fallback: false, mirrors: [{url: "https://b.example.com"}]}`, "mirrors[0].url"},
		{"docker://24.0.9", `{name: "[fd00::1]:5000"}`, "registries[[fd00::1]:5000].name"},
		{"docker://29.0.0", mirror(url + `, caSecretRef: {name: ca}`), "mirrors[0].caSecretRef"},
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
		{"docker://24.0.7", mirror(`url: "https://m.example.com/api/v2"`), "mirrors[0].url"},
	} {
		n := newNode(t, c.runtime)
		before := n.tree()
		result := n.result(entry("a", `[{name: ghcr.io, insecureSkipVerify: true}, `+c.registry+`]`))
		n.Expect(result).To(be(spokev1.StateUnsupported, "FieldUnsupported", c.field+": "), "%v", c)
		n.Expect(n.tree()).To(Equal(before))
	}
}

func TestTheFirstReleaseThatCanTakeAFieldDoes(t *testing.T) {
	for runtime, registry := range map[string]string{
		"containerd://1.5.0":  `{name: quay.io, headers: {a: b}}`,
		"containerd://1.6.0":  mirror(`url: "https://m.example.com/hub"`),
		"containerd://1.6.17": `{name: "*", insecureSkipVerify: true}`,
		"containerd://1.7.0":  `{name: "[fd00::1]:5000", fallback: false, mirrors: [{url: "https://[fd00::2]"}]}`,
		"containerd://2.0.0":  mirror(`url: "https://[fd00::2]"`),
		"cri-o://1.25.0":      mirror(`url: "https://m.example.com", capabilities: [pull]`),
		"docker://24.0.8":     mirror(`url: "https://m.example.com/api/v2"`),
		"docker://25.0.0":     `{name: "[fd00::1]:5000", plainHTTP: true}`,
	} {
		n := newNode(t, runtime)
		n.Expect(n.result(entry("a", "["+registry+"]"))).To(beReady(), runtime)
	}
}

func TestARuntimeInAConfinedSnapIsUnsupported(t *testing.T) {
	for runtime, c := range map[string]struct{ program, unit string }{
		"docker://28.2.2":     {"dockerd", "snap.docker.dockerd.service"},
		"containerd://1.7.27": {"containerd", "snap.microk8s.daemon-containerd.service"},
	} {
		n := newNode(t, runtime)
		n.pretend(100, t.TempDir(), c.program)
		n.Expect(n.result(entry("a", oneMirror))).To(beReady(), "one in a pod does not count")
		n.write("/proc/100/cgroup", "0::/system.slice/"+c.unit+"\n")
		n.Expect(n.result(entry("a", oneMirror))).To(be(spokev1.StateUnsupported, "UnknownRuntime", "snap"))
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

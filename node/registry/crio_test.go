package registry_test

import (
	"os"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

const withLogin = `[{name: docker.io, mirrors: [{url: "https://m.io", credentialsSecretRef: {name: login}}]}]`

func TestCRIOsOwnAuthFileGetsTheLoginAndKeepsTheRest(t *testing.T) {
	const global = "/var/lib/kubelet/config.json"
	n := newNode(t, "cri-o://1.34.1")
	n.write("/etc/crio/crio.conf", "[crio.image]\nglobal_auth_file = '/overridden.json'\n")
	n.write("/etc/crio/crio.conf.d/10-auth", "[crio.image]\nglobal_auth_file = '"+global+"'\n")
	n.write(global, `{"auths": {"m.io": {"auth": "b2xkOm9sZA=="}, "quay.io": {"auth": "YTpi"}}}`)
	before := n.tree()
	n.Expect(n.result(entry("a", withLogin))).To(beReady())
	n.Expect(n.read(global)).To(MatchJSON(`{"auths": {"m.io": {"auth": "cm9ib3Q6czNjcmV0"}, "quay.io": {"auth": "YTpi"}}}`))
	n.Expect(n.tree()[global]).To(HavePrefix("-rw-------"))
	n.expectUndone(before)
}

func TestEntriesShareAMirrorOnlyIfTheyAgreeOnItsLogin(t *testing.T) {
	second := func(secret string) string {
		return `[{name: quay.io, mirrors: [{url: "https://m.io", caSecretRef: {name: ca}, credentialsSecretRef: {name: ` + secret + `}}]}]`
	}
	n := newNode(t, "cri-o://1.34.1")
	before := n.tree()
	out := n.sync(entry("a", withLogin), entry("b", second("other")))
	n.Expect(out.Results["a"]).To(beReady())
	n.Expect(out.Results["b"]).To(be(spokev1.StateFailed, "SettingConflict", "RegistryConfig a already gives m.io in "+authJSON))

	n.Expect(n.sync(entry("a", withLogin), entry("b", second("login"))).Results).To(HaveEach(beReady()))
	n.Expect(n.result(entry("b", second("login")))).To(beReady())
	n.Expect(n.read(authJSON)).To(ContainSubstring("cm9ib3Q6czNjcmV0"))
	n.expectUndone(before)
}

func TestCRIOIsNotReadyWhereAnotherFileWins(t *testing.T) {
	const table = "[[registry]]\nlocation = 'docker.io'\n"
	for _, c := range []struct {
		file, text string
		want       OmegaMatcher
	}{
		{"/etc/containers/registries.conf", table, beReady()},
		{"/etc/containers/registries.conf.d/mirrors.conf", table, beReady()},
		{"/etc/containers/registries.conf.d/zzz.conf", table, be(spokev1.StateFailed, "Overridden", "zzz.conf also configures docker.io")},
		{"/root/.config/containers/registries.conf.d/a.conf", table, be(spokev1.StateFailed, "Overridden", "a.conf")},
		{"/etc/containers/registries.conf", "[[registry]]\nlocation = 'docker.io/library'\n", be(spokev1.StateReady, "Applied", "images under docker.io/library follow")},
		{"/etc/containers/registries.conf.d/a.conf", "\n[[registry]\n", be(spokev1.StateFailed, "RuntimeConfigInvalid", "a.conf is not valid at line 2")},
		{"/run/containers/0/auth.json", `{"auths": {"m.io": {"auth": "YTpi"}}}`, be(spokev1.StateFailed, "Overridden", "/run/containers/0/auth.json")},
		{authJSON, `{"credHelpers": {"m.io": "pass"}}`, be(spokev1.StateFailed, "Overridden", authJSON)},
	} {
		n := newNode(t, "cri-o://1.34.1")
		n.write(c.file, c.text)
		n.Expect(n.result(entry("a", withLogin))).To(c.want, c.file)
	}
}

func TestCRIOsCertificatesJoinTheAdministrators(t *testing.T) {
	n := newNode(t, "cri-o://1.34.1")
	n.write("/etc/docker/certs.d/quay.io/ca.crt", "theirs")
	n.Expect(n.result(entry("a", `[{name: quay.io, caSecretRef: {name: ca}}]`))).To(beReady())
	n.Expect(os.ReadDir(n.path("/etc/docker/certs.d/quay.io"))).To(HaveLen(2))
	n.Expect(n.path("/etc/containers/certs.d")).NotTo(BeAnExistingFile())
}

package registry_test

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/registry/engine"
)

const (
	registriesConf = "/etc/containers/registries.conf"
	firstRoot      = "/etc/containerd/certs.d/"
	secondRoot     = "/etc/docker/certs.d/"

	onlyCA    = `[{name: a.io, caSecretRef: {name: ca}}]`
	mirrored  = `[{name: a.io, mirrors: [{url: "https://m.io"}]}]`
	ourMirror = "\n[host.\"https://m.io\"]\ncapabilities = [\"pull\", \"resolve\"]\n"
)

type files map[string]string

// existingCase is a node's own files, and what an entry makes of them.
type existingCase struct {
	name       string
	files      files
	registries string

	// want is the written file less its banner, or "" if nothing may be written. result is Ready if nil.
	want   string
	result OmegaMatcher
}

func (c existingCase) run(n *node, written string) {
	for name, text := range c.files {
		n.write(name, text)
	}
	if c.result == nil {
		c.result = beReady()
	}
	before := n.tree()
	// The second time, the agent's own files hide the administrator's.
	for range 2 {
		n.restartAgent()
		n.Expect(n.result(entry("a", c.registries))).To(c.result)
		if c.want == "" {
			n.Expect(n.tree()).To(Equal(before))
		} else {
			n.Expect(n.read(written)).To(Equal(engine.Banner + c.want))
		}
	}
	n.expectUndone(before)
}

func failing(reason, message string) OmegaMatcher { return be(spokev1.StateFailed, reason, message) }

func TestWhatHostsTOMLHidesIsCarriedOverOrNamed(t *testing.T) {
	const (
		own, server = firstRoot + "a.io/", "server = \"https://a.io\"\n"
		ourCA       = "ca = \"a.io.ca.pem\"\n"
		airGap      = "[host.'https://gap.io/v2']\nca = 'gap.crt'\ndial_timeout = '1s'\n[host.'https://gap.io/v2'.rewrite]\n'^(.*)' = 'a/$1'\n"
	)
	cert, key := string(testCert), string(testKey)
	for _, c := range []existingCase{
		{
			name: "certificates beside it", files: files{own + "ca.crt": cert, own + "me.cert": cert, own + "me.key": key}, registries: mirrored,
			want: server + "ca = \"" + own + "ca.crt\"\nclient = [[\"" + own + "me.cert\", \"" + own + "me.key\"]]\n" + ourMirror,
		},
		{
			name: "certificates in the second folder", files: files{secondRoot + "a.io/ca.crt": cert}, registries: onlyCA,
			want: server + "ca = [\"a.io.ca.pem\", \"" + secondRoot + "a.io/ca.crt\"]\n\n[host]\n",
		},
		{
			name: "the mirror for all registries", files: files{firstRoot + "_default/hosts.toml": airGap, firstRoot + "_default/gap.crt": cert}, registries: onlyCA,
			want: server + ourCA + "\n[host.\"https://gap.io/v2\"]\nca = \"" + firstRoot + "_default/gap.crt\"\ndial_timeout = \"1s\"\n\n[host.\"https://gap.io/v2\".rewrite]\n\"^(.*)\" = \"a/$1\"\n",
		},
		{
			name: "an empty file that leaves the registry out of that mirror", files: files{firstRoot + "_default/hosts.toml": "[host.'gap.io']\n", own + "hosts.toml": ""},
			registries: onlyCA, want: server + ourCA + "\n[host]\n",
		},
		{
			name: "a folder with no settings that does the same", files: files{firstRoot + "_default/hosts.toml": "server = 'https://gap.io'\n[host]\n", own + "README": "direct"},
			registries: onlyCA, want: server + ourCA + "\n[host]\n",
		},
		{
			name: "a hidden mirror comes after the entry's", files: files{secondRoot + "a.io/hosts.toml": "[host.'gap.io']\n"}, registries: mirrored,
			want: server + ourMirror + "\n[host.\"https://gap.io\"]\n",
		},
		{
			name: "no fallback leaves only the entry's mirrors", files: files{secondRoot + "a.io/hosts.toml": "[host.'gap.io']\n"},
			registries: `[{name: a.io, fallback: false, mirrors: [{url: "https://m.io"}]}]`, want: "server = \"https://m.io\"\ncapabilities = [\"pull\", \"resolve\"]\n\n[host]\n",
		},
		{
			name: "the mirrors of a replaced file stay if the entry has none", files: files{own + "hosts.toml": "[host.'gap.io']\n"}, registries: onlyCA,
			want: server + ourCA + "\n[host.\"https://gap.io\"]\n",
		},
		{
			name: "the entry's mirrors replace those, but not a server in the registry's place", files: files{own + "hosts.toml": "server = 'https://gap.io'\n[host.'old.io']\n"},
			registries: mirrored, want: "server = \"https://gap.io\"\n" + ourMirror,
		},
		{
			name: "settings for a registry that is never asked", files: files{firstRoot + "_default/hosts.toml": "server = 'https://gap.io'\n[host]\n"}, registries: onlyCA,
			want: "server = \"https://gap.io\"\n\n[host]\n", result: failing("Overridden", "_default/hosts.toml keeps pulls from the registry itself"),
		},
		{
			name: "plain HTTP and a login", files: files{own + "hosts.toml": "server = 'http://a.io'\n[header]\nAuthorization = ['a<b']\n[host]\n"}, registries: mirrored,
			want: "server = \"http://a.io\"\n\n[header]\nAuthorization = \"a<b\"\n" + ourMirror,
		},
		{name: "a CA ends skip_verify", files: files{own + "hosts.toml": "skip_verify = true\n[host]\n"}, registries: onlyCA, want: server + ourCA + "\n[host]\n"},
		{
			name: "the entry's login does not inherit skip_verify", files: files{own + "hosts.toml": "skip_verify = true\n[host]\n"},
			registries: `[{name: a.io, credentialsSecretRef: {name: login}}]`, result: failing("Overridden", "without a checked certificate"),
		},
		{
			name: "an entry for all registries", files: files{secondRoot + "b.io/ca.crt": cert}, registries: `[{name: "*", insecureSkipVerify: true}]`,
			result: failing("Overridden", "would stop reading "+secondRoot+"b.io"),
		},
		{
			name: "an entry for all registries, and one for the hidden folder", files: files{secondRoot + "a.io/ca.crt": cert},
			registries: `[{name: "*", insecureSkipVerify: true}, {name: a.io}]`, want: server + "ca = \"" + secondRoot + "a.io/ca.crt\"\n\n[host]\n",
		},
		{name: "a damaged CA", files: files{own + "ca.crt": "junk"}, registries: mirrored, result: failing("RuntimeConfigInvalid", own+"ca.crt")},
		{name: "a certificate with no key", files: files{own + "me.cert": cert}, registries: mirrored, result: failing("RuntimeConfigInvalid", own+"me.cert")},
		{
			name: "a hidden file that containerd discards", files: files{firstRoot + "_default/hosts.toml": "[host.'gap.io']\ncapabilities = ['fetch']\n"}, registries: mirrored,
			result: failing("RuntimeConfigInvalid", "containerd discards "+firstRoot+"_default/hosts.toml"),
		},
		{name: "a replaced file that containerd discards", files: files{own + "hosts.toml": "[junk"}, registries: mirrored, want: server + ourMirror},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(nodeOf(t, "testdata/layouts/eks.txtar"), own+"hosts.toml") })
	}
}

func TestAHiddenFileIsReadAsTheNodesVersionReadsIt(t *testing.T) {
	const server = "server = \"https://a.io\"\n"
	hidden := func(text string) files { return files{firstRoot + "_default/hosts.toml": text} }
	referrers := hidden("[host.'gap.io']\ncapabilities = ['pull', 'referrers']\n")
	inline := hidden("[host]\n'z.io' = {}\n'gap.io'.skip_verify = true\n")
	for _, c := range []struct {
		version string
		existingCase
	}{
		{"1.7.27", existingCase{name: "mirrors with no header", files: inline, want: server + ourMirror + "\n[host.\"https://z.io\"]\n\n[host.\"https://gap.io\"]\nskip_verify = true\n"}},
		{"1.7.27", existingCase{name: "a mirror that no header can name", files: hidden("[host]\n'https://[fd00::1]' = {}\n"), result: failing("RuntimeConfigInvalid", "_default/hosts.toml has a mirror with an IPv6 address")}},
		{"2.1.4", existingCase{name: "mirrors that are ignored for want of a header", files: inline, want: server + ourMirror}},
		{"2.1.4", existingCase{name: "a capability of a later version", files: referrers, result: failing("RuntimeConfigInvalid", "this version does not know")}},
		{"2.2.0", existingCase{name: "a known capability", files: referrers, want: server + ourMirror + "\n[host.\"https://gap.io\"]\ncapabilities = [\"pull\", \"referrers\"]\n"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.registries = mirrored
			c.run(newNode(t, "containerd://"+c.version), firstRoot+"a.io/hosts.toml")
		})
	}
}

func TestAHiddenFileIsFollowedAndSoIsALink(t *testing.T) {
	n := newNode(t, "containerd://2.1.4")
	n.Expect(n.sync(entry("a", onlyCA)).Watch).To(ContainElement(n.path(firstRoot + "_default")))
	n.write(firstRoot+"_default/hosts.toml", "[host.'gap.io']\n")
	n.Expect(n.result(entry("a", onlyCA))).To(beReady())
	n.Expect(n.read(firstRoot + "a.io/hosts.toml")).To(ContainSubstring("gap.io"))

	n.sync()
	n.write("/srv/hosts.toml", "[host.'linked.io']\n")
	n.Expect(os.MkdirAll(n.path(firstRoot+"a.io"), 0o755)).To(Succeed())
	n.Expect(os.Symlink("/srv/hosts.toml", n.path(firstRoot+"a.io/hosts.toml"))).To(Succeed())
	for range 2 {
		n.Expect(n.result(entry("a", onlyCA))).To(beReady())
		n.Expect(n.read(firstRoot + "a.io/hosts.toml")).To(ContainSubstring("linked.io"))
	}
}

func TestTheDropInKeepsWhatTheAdministratorsTableSays(t *testing.T) {
	const (
		theirs = "[[registry]]\nlocation = 'a.io'\n"
		ours   = "\n[[registry]]\nprefix = \"a.io\"\nlocation = \"a.io\"\n"
		mirror = "\n[[registry.mirror]]\nlocation = \"m.io\"\n"
	)
	conf := func(text string) files { return files{registriesConf: text} }
	port := func(number string) string { return strings.ReplaceAll(ours, "a.io", "a.io:"+number) }
	for _, c := range []existingCase{
		{name: "a block", files: conf(theirs + "insecure = true\nblocked = true\n"), registries: mirrored, want: ours + "insecure = true\nblocked = true\n" + mirror},
		{name: "a wildcard that is as long as the name", files: conf("[[registry]]\nprefix = '*.io'\nblocked = true\n"), registries: onlyCA, result: failing("Overridden", "*.io")},
		{name: "the older format", files: conf("[registries.block]\nregistries = ['a.io']\n"), registries: mirrored, want: ours + "blocked = true\n" + mirror},
		{
			name: "a block that leaves the entry nothing to do", files: conf(theirs + "blocked = true\n"), registries: onlyCA,
			want: ours + "blocked = true\n", result: failing("Overridden", registriesConf+" keeps pulls from the registry itself"),
		},
		{
			name: "another location, and mirrors", registries: mirrored,
			files: conf("[[registry]]\nprefix = 'a.io'\nlocation = 'gap.io/a'\nmirror-by-digest-only = true\n[[registry.mirror]]\nlocation = 'old.io'\n"),
			want:  "\n[[registry]]\nprefix = \"a.io\"\nlocation = \"gap.io/a\"\n" + mirror + "\n[[registry.mirror]]\nlocation = \"old.io\"\npull-from-mirror = \"digest-only\"\n",
		},
		{name: "a CA ends insecure", files: conf(theirs + "insecure = true\n"), registries: onlyCA, want: ours},
		{
			name: "the entry's login does not inherit insecure", files: conf(theirs + "insecure = true\n"),
			registries: `[{name: a.io, credentialsSecretRef: {name: login}}]`, result: failing("Overridden", "without a checked certificate"),
		},
		{name: "a blocked mirror", files: conf("[[registry]]\nlocation = 'm.io'\nblocked = true\n"), registries: mirrored, result: failing("Overridden", "blocks m.io")},
		{
			name: "a narrower table that falls back", files: conf("[[registry]]\nlocation = 'a.io/team'\n"), registries: `[{name: a.io, fallback: false, mirrors: [{url: "https://m.io"}]}]`,
			want: ours + "blocked = true\n" + mirror, result: failing("Overridden", "images under a.io/team come from the registry itself"),
		},
		{
			name: "the host's other ports", registries: `[{name: a.io, plainHTTP: true}]`,
			files: files{
				registriesConf: "unqualified-search-registries = ['a.io:1', 'data.io:9']\n[[registry]]\nlocation = 'a.io:8'\n", authJSON: `{"auths": {"a.io:2": {}}}`,
				"/etc/containers/certs.d/a.io:3/ca.crt": "", "/var/lib/containers/storage/overlay-images/images.json": `[{"names": ["a.io:4/app:1"]}]`,
			},
			want: ours + "insecure = true\n" + port("1") + port("2") + port("3") + port("4"),
		},
		{
			name: "a mirror on another port", registries: `[{name: a.io, fallback: false, mirrors: [{url: "https://a.io:5000"}]}]`,
			want: ours + "blocked = true\n\n[[registry.mirror]]\nlocation = \"a.io:5000\"\n" + port("5000"),
		},
		{name: "other helpers", files: conf("credential-helpers = ['pass']\n"), registries: `[{name: a.io, credentialsSecretRef: {name: login}}]`, result: failing("Overridden", "credential-helpers")},
		{name: "a CA with a client's name", files: files{"/etc/containers/certs.d/m.io/ca.cert": string(testCert)}, registries: mirrored, result: failing("RuntimeConfigInvalid", "m.io/ca.cert")},
		{name: "a damaged auth file", files: files{"/root/.docker/config.json": "{"}, registries: mirrored, result: failing("RuntimeConfigInvalid", "/root/.docker/config.json")},
		{name: "a URL for a location", files: conf("[[registry]]\nlocation = 'https://b.io'\n"), registries: mirrored, result: failing("RuntimeConfigInvalid", "number 1 has a URL")},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.run(newNode(t, "cri-o://1.34.1"), "/etc/containers/registries.conf.d/zz-hubward-a.io.conf")
		})
	}
}

func TestAPortKeepsItsOwnTable(t *testing.T) {
	const (
		dropIns = "/etc/containers/registries.conf.d"
		dropIn  = dropIns + "/zz-hubward-a.io.conf"
		images  = "/var/lib/containers/storage/overlay-images/images.json"
		table   = "\n[[registry]]\nprefix = \"a.io:5000\"\nlocation = \"a.io:5000\"\n"
	)
	host := entry("a", `[{name: a.io, plainHTTP: true}]`)

	t.Run("when its last image is removed", func(t *testing.T) {
		n := newNode(t, "cri-o://1.34.1")
		n.write(images, `[{"names": ["a.io:5000/app:1"]}]`)
		n.Expect(n.result(host)).To(beReady())
		n.write(images, "[]")
		n.restartAgent()
		n.Expect(n.result(host)).To(beReady())
		n.Expect(n.read(dropIn)).To(HaveSuffix(table))
	})

	t.Run("until its own entry is in effect", func(t *testing.T) {
		n := newNode(t, "cri-o://1.34.1")
		results := n.sync(host, entry("b", `[{name: "a.io:5000", headers: {a: b}}]`)).Results
		n.Expect(results).To(HaveKeyWithValue("b", be(spokev1.StateUnsupported, "FieldUnsupported", "headers")))
		n.Expect(n.read(dropIn)).To(HaveSuffix(table))

		n.Expect(n.sync(host, entry("b", `[{name: "a.io:5000", mirrors: [{url: "https://m.io"}]}]`)).Results).To(HaveEach(beReady()))
		n.Expect(n.options.Root.List(dropIns)).To(HaveExactElements(dropIn, ContainSubstring("a.io_5000")))
	})
}

func TestABlockOfAWholeDomainOrHostCoversTheEntrysRegistry(t *testing.T) {
	for _, table := range []string{"prefix = '*.example.com'", "location = 'registry.example.com'"} {
		n := newNode(t, "cri-o://1.34.1")
		n.write(registriesConf, "[[registry]]\nblocked = true\n"+table)
		n.Expect(n.result(entry("a", `[{name: "registry.example.com:5000", mirrors: [{url: "https://m.io"}]}]`))).To(beReady())
		n.Expect(n.tree()).To(ContainElement(ContainSubstring("location = \"registry.example.com:5000\"\nblocked = true\n")))
	}
}

func TestAMirrorThatWouldGetPullSecretsIsAChoiceForANewNode(t *testing.T) {
	for _, spec := range []string{`[{name: a.io, mirrors: [{url: "http://m.io", FIELDS}]}]`, `[{name: "*", mirrors: [{url: "https://m.io", FIELDS}]}]`} {
		with := func(fields string) string { return strings.Replace(spec, "FIELDS", fields, 1) }
		n := newNode(t, "containerd://2.1.4")
		before := n.tree()
		n.Expect(n.result(entry("a", with("")))).To(failing("PullSecretsExposed", "mirrors[0]: containerd offers"))
		n.Expect(n.tree()).To(Equal(before))
		n.Expect(n.result(entry("a", with("allowPullSecrets: true")))).To(And(beReady(), HaveField("Message", "")))

		// A node that has the mirror goes on taking changes, and repairs.
		n.remove(firstRoot)
		n.restartAgent()
		n.Expect(n.result(entry("a", with("credentialsSecretRef: {name: login}")))).To(be(spokev1.StateReady, "Applied", "a new one may refuse it"))
		n.Expect(n.tree()).To(ContainElement(ContainSubstring(ourLogin)))
		n.Expect(n.result(entry("a", strings.Replace(with(""), "m.io", "other.io", 1)))).To(failing("PullSecretsExposed", "the previous version stays"))
	}

	plain := entry("a", "["+mirror(`url: "http://m.io"`)+"]")
	n := newNode(t, "docker://28.2.2")
	n.Expect(n.result(plain)).To(failing("PullSecretsExposed", "mirrors[0]: Docker offers"))
	n.Expect(n.result(entry("a", "["+mirror(`url: "http://m.io", allowPullSecrets: true`)+"]"))).To(beReady())
	n.Expect(n.result(plain)).To(beReady())

	// CRI-O, and Docker's containerd store, keep a login to its own registry.
	for _, runtime := range []string{"cri-o://1.34.1", "docker://29.1.0"} {
		n := newNode(t, runtime)
		n.Expect(n.result(plain)).To(beReady())
	}
}

package registry_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

const (
	v1Table = "[plugins.cri.registry]\n"
	v2Table = "[plugins.\"io.containerd.grpc.v1.cri\".registry]\n"
	v3Table = "[plugins.'io.containerd.cri.v1.images'.registry]\n"
	v2, v3  = "version = 2\n", "version = 3\n"
	toA     = "config_path = '/a'\n"
	toList  = "config_path = '/a:/b'\n"
	imports = "imports = ['/etc/containerd/conf.d/*.toml']\n"

	discards   = "[plugins.'io.containerd.grpc.v1.cri'.containerd]\ndiscard_unpacked_layers = true\n"
	runc       = "[plugins.'io.containerd.grpc.v1.cri'.containerd.runtimes.runc]\n"
	localPulls = "[plugins.'io.containerd.cri.v1.images']\nuse_local_image_pull = true\n"
)

func TestHostsGoWhereContainerdReads(t *testing.T) {
	for _, c := range []struct{ name, version, main, imported, dir, reason, message string }{
		{name: "version 1", version: "1.6.20", main: v1Table + toA, dir: "/a"},
		{name: "version 2", version: "1.7.27", main: v2 + v2Table + toA, dir: "/a"},
		{name: "version 2 on 2.x", version: "2.1.4", main: v2 + v2Table + toA, dir: "/a"},
		{name: "version 3", version: "2.0.5", main: v3 + v3Table + toA, dir: "/a"},
		{name: "version 4", version: "2.4.2", main: "version = 4\n" + v3Table + toA, dir: "/a"},
		{name: "the long name needs version 2", version: "1.7.27", main: v2Table + toA, reason: "ConfigPathIgnored", message: "line 2 is ignored because the file has no version; add version = 2 as its first line"},
		{name: "no version on 2.x", version: "2.1.4", main: v2Table + toA, reason: "ConfigPathIgnored", message: "add version = 2"},
		{name: "the old name in version 3", version: "2.1.4", main: v3 + v2Table + toA, reason: "ConfigPathIgnored", message: `under [plugins."io.containerd.cri.v1.images".registry]`},
		{name: "no file", version: "1.7.27", reason: "ConfigPathUnset", message: "write version = 2"},
		{name: "empty", version: "1.7.27", main: v2 + v2Table + "config_path = ''\n", reason: "ConfigPathUnset", message: "change line 3 to"},

		{name: "an import sets it", version: "2.1.4", main: v3 + imports, imported: v3 + v3Table + toA, dir: "/a"},
		{name: "an import keeps it on 2.x", version: "2.1.4", main: v2 + imports + v2Table + toA, imported: v2 + "[plugins.'io.containerd.grpc.v1.cri']\nenable_cdi = true\n", dir: "/a"},
		{name: "an import wipes it on 1.x", version: "1.7.27", main: v2 + imports + v2Table + toA, imported: v2 + "[plugins.'io.containerd.grpc.v1.cri']\nenable_cdi = true\n", reason: "ConfigPathUnset", message: "not set in /etc/containerd/conf.d/a.toml"},
		{name: "an import of version 3 hides it until 2.3", version: "2.1.4", main: v2 + imports + v2Table + toA, imported: v3, reason: "ConfigPathIgnored"},
		{name: "a newer import from 2.3", version: "2.3.4", main: v2 + imports + v2Table + toA, imported: v3, reason: "RuntimeConfigInvalid", message: "a.toml has version = 3"},
		{name: "an older import from 2.3", version: "2.3.4", main: v3 + imports, imported: v2 + v2Table + toA, dir: "/a"},
		{name: "a version that is too new", version: "2.2.1", main: "version = 4\n" + v3Table + toA, reason: "RuntimeConfigInvalid", message: "none above 3"},
		{name: "a short name of a table", version: "1.7.27", main: v2 + v2Table + toA + "[plugins.linux]\n", reason: "RuntimeConfigInvalid", message: `the plugin "linux"`},
		{name: "a short name in a list", version: "2.1.4", main: v3 + "disabled_plugins = ['zfs']\n" + v3Table + toA, reason: "RuntimeConfigInvalid", message: `the plugin "zfs"`},
		{name: "a byte order mark on 2.x", version: "2.1.4", main: "\ufeff" + v3 + v3Table + toA, reason: "RuntimeConfigInvalid", message: "byte order mark"},
		{name: "an IPv6 table on 1.x", version: "1.7.27", main: v2 + v2Table + toA + "[plugins.'io.containerd.grpc.v1.cri'.registry.configs.'[::1]:5000'.auth]\n", reason: "RuntimeConfigInvalid", message: "IPv6"},
		{name: "a setting that is not migrated", version: "2.2.1", main: v2 + discards + v2Table + toList, reason: "ConfigPathIgnored", message: "is a list"},
		{name: "a setting that is migrated with the runtimes", version: "2.2.1", main: v2 + discards + runc + v2Table + toList, dir: "/a"},
		{name: "runtimes in an import until 2.3", version: "2.2.1", main: v2 + imports + discards + v2Table + toList, imported: v2 + runc, dir: "/a"},
		{name: "runtimes in an import from 2.3", version: "2.3.4", main: v2 + imports + discards + v2Table + toList, imported: v2 + runc, reason: "ConfigPathIgnored", message: "is a list"},
		{name: "a migrated table replaces the new one", version: "2.1.4", main: v2 + v3Table + toA + v2Table, reason: "ConfigPathIgnored", message: "line 3 is ignored"},
		{name: "a relative, circular import", version: "1.7.27", main: v2 + "imports = ['conf.d/a.toml']\n", imported: "imports = ['../config.toml']\n" + v2Table + toA, dir: "/a"},
		{name: "a missing import", version: "1.7.27", main: v2 + "imports = ['gone.toml']\n", reason: "RuntimeConfigInvalid", message: "imports /etc/containerd/gone.toml"},
		{name: "broken", version: "1.7.27", main: v2 + "[plugins\n", reason: "RuntimeConfigInvalid", message: "line 2"},

		{name: "a list on 1.x", version: "1.7.27", main: v2 + v2Table + toList, dir: "/a"},
		{name: "a list on 2.0", version: "2.0.5", main: v3 + v3Table + toList, dir: "/a"},
		{name: "a list on 2.1", version: "2.1.4", main: v3 + v3Table + toList, reason: "ConfigPathIgnored", message: `change line 3 to config_path = "/a"`},
		{name: "a list with local pulls", version: "2.1.4", main: v3 + localPulls + v3Table + toList, dir: "/a"},
		{name: "the default is such a list", version: "2.2.0", main: v3, reason: "ConfigPathUnset"},
		{name: "the default with local pulls", version: "2.2.0", main: v3 + "[plugins.'io.containerd.cri.v1.images']\nmax_concurrent_downloads = 5\n", dir: "/etc/containerd/certs.d"},
		{name: "an empty value before 2.2.2", version: "2.2.1", main: v3 + localPulls + v3Table + "config_path = ''\n", reason: "ConfigPathUnset", message: "change line 5 to"},
		{name: "a migrated empty value", version: "2.2.1", main: v2 + "[plugins.'io.containerd.grpc.v1.cri']\nmax_concurrent_downloads = 5\n" + v2Table + "config_path = ''\n", dir: "/etc/containerd/certs.d"},
		{name: "an empty value from 2.2.2", version: "2.2.2", main: v3 + localPulls + v3Table + "config_path = ''\n", dir: "/etc/containerd/certs.d"},
		{name: "the default on 2.4", version: "2.4.3", main: "version = 4\n", reason: "ConfigPathUnset"},
		{name: "a byte order mark", version: "1.7.27", main: "\ufeff" + v2 + v2Table + "config_path = ''\r\n", reason: "ConfigPathUnset", message: "change line 3 to"},

		{name: "inline mirrors", version: "1.7.27", main: v2 + "\n[plugins.'io.containerd.grpc.v1.cri'.registry.mirrors.'docker.io']\nendpoint = ['https://m.io']\n", reason: "InlineMirrors", message: "line 3 has registry.mirrors"},
		{name: "inline TLS", version: "1.7.27", main: v2 + "[plugins.'io.containerd.grpc.v1.cri'.registry.configs.'m.io'.tls]\ninsecure_skip_verify = true\n", reason: "InlineMirrors", message: "line 2 has registry.configs"},
		{name: "an empty table of mirrors", version: "1.7.27", main: v2 + v2Table + toA + "[plugins.'io.containerd.grpc.v1.cri'.registry.mirrors]\n", dir: "/a"},
	} {
		t.Run(c.name, func(t *testing.T) {
			n := newNode(t, "containerd://"+c.version)
			n.Expect(os.Remove(n.path(configTOML))).To(Succeed())
			for name, text := range map[string]string{configTOML: c.main, "/etc/containerd/conf.d/a.toml": c.imported} {
				if text != "" {
					n.write(name, text)
				}
			}
			before := n.tree()
			out := n.sync(entry("a", oneMirror))
			n.Expect(out.Watch).To(ContainElement(n.path(configTOML)))
			if c.dir != "" {
				n.Expect(out.Results["a"]).To(beReady())
				n.Expect(n.path(c.dir + "/docker.io/hosts.toml")).To(BeARegularFile())
				return
			}
			n.Expect(out.Results["a"]).To(be(spokev1.StateFailed, c.reason, c.message))
			n.Expect(n.tree()).To(Equal(before))

			n.options.ManageContainerdConfig = true
			n.restartAgent()
			if strings.HasPrefix(c.reason, "ConfigPath") {
				n.Expect(n.result(entry("a", oneMirror))).To(beReady())
			} else {
				n.Expect(n.result(entry("a", oneMirror))).To(HaveField("Reason", c.reason))
			}
			n.expectUndone(before)
		})
	}
}

func TestTheEditOfConfigTOMLOutlivesAndSparesTheAdministrators(t *testing.T) {
	for _, original := range []string{v2 + v2Table + "  config_path = \"\"  # theirs\r\n", v2 + strings.TrimSpace(v2Table), v2} {
		n := newNode(t, "containerd://1.7.27")
		n.write(configTOML, original)
		n.options.ManageContainerdConfig = true
		n.restartAgent()
		n.Expect(n.result(entry("a", oneMirror))).To(beReady())

		n.write(configTOML, "oom_score = 1\n"+original)
		n.Expect(n.result(entry("a", oneMirror))).To(beReady())
		n.write(configTOML, "# later\n"+n.read(configTOML))
		n.Expect(n.result(entry("a", oneMirror))).To(beReady())
		n.Expect(n.read(configTOML)).To(ContainSubstring(`"/etc/containerd/certs.d" # set by Hubward`))

		n.restartAgent()
		n.sync()
		n.Expect(n.read(configTOML)).To(Equal("# later\noom_score = 1\n" + original))
	}
}

func TestAConfigTOMLThatNoSmallEditFixesIsLeftAlone(t *testing.T) {
	n := newNode(t, "containerd://1.7.27")
	n.write(configTOML, v2+"[plugins.'io.containerd.grpc.v1.cri']\nregistry = {config_path = ''}\n")
	n.options.ManageContainerdConfig = true
	n.restartAgent()
	before := n.tree()
	n.Expect(n.result(entry("a", oneMirror))).To(be(spokev1.StateFailed, "ConfigPathUnset", ""))
	n.Expect(n.tree()).To(Equal(before))
}

func TestHostsMoveToTheFolderThatContainerdPrefers(t *testing.T) {
	e := entry("a", `[{name: "a.io:5000", plainHTTP: true}]`)
	n := newNode(t, "containerd://2.1.4")
	n.Expect(n.sync(e).Watch).To(ContainElement(n.path("/etc/containerd/certs.d/a.io_5000_")))
	n.write("/etc/containerd/certs.d/a.io_5000_/hosts.toml", "# theirs")
	n.Expect(n.result(e)).To(beReady())
	n.Expect(n.read("/etc/containerd/certs.d/a.io_5000_/hosts.toml")).To(ContainSubstring("http://a.io:5000"))
	n.Expect(n.path("/etc/containerd/certs.d/a.io:5000")).NotTo(BeAnExistingFile())
}

// pretend lays out a process in the node's /proc. It started after every file was written.
func (n *node) pretend(pid int, root string, args ...string) {
	dir := fmt.Sprint("/proc/", pid)
	n.write("/proc/uptime", "0.00 0.00\n")
	n.write(dir+"/stat", fmt.Sprintf("%d (%s) S%s %d 0\n", pid, args[0], strings.Repeat(" 0", 18), pid))
	n.write(dir+"/cgroup", "0::/../../system.slice/containerd.service\n")
	n.write(dir+"/cmdline", strings.Join(args, "\x00")+"\x00")
	n.Expect(os.Symlink(root, n.path(dir+"/root"))).To(Succeed())
}

func TestTheKubeletsContainerdIsToldFromOthers(t *testing.T) {
	n := newNode(t, "containerd://2.1.4")
	n.write("/etc/k0s/containerd.toml", v3+v3Table+toA)
	n.pretend(100, t.TempDir(), "containerd", "--config", "/in/a/pod.toml")
	n.pretend(200, n.path("/"), "containerd", "--config", "/var/run/docker/containerd/containerd.toml")
	n.pretend(300, n.path("/"), "containerd", "--config=/etc/k0s/containerd.toml")
	n.Expect(n.result(entry("a", oneMirror))).To(beReady())
	n.Expect(n.path("/a/docker.io/hosts.toml")).To(BeARegularFile())
}

func TestAProcessThatIsOnlyAFolderIsNeverSignalled(t *testing.T) {
	n := supervised(t)
	n.pretend(os.Getpid(), n.path("/"), "containerd")
	n.Expect(n.result(entry("a", oneMirror))).To(be(spokev1.StateFailed, "RestartFailed", "does not share the node's PID namespace"))
}

func TestAContainerdThatStaysAwayGetsItsFileBackAndKeepsTheTurn(t *testing.T) {
	n := supervised(t)
	n.Expect(n.result(entry("a", oneMirror))).To(beReady())
	n.write(host.StateDir+"/registries-containerd.json", `{"stopped": "a process", "stoppedAt": "2020-01-01T00:00:00Z"}`)
	for range 2 {
		out := n.sync(entry("a", oneMirror))
		n.Expect(out.Results["a"]).To(be(spokev1.StateFailed, "RestartFailed", "did not come back"))
		n.Expect(out.WantsRuntimeRestart).To(BeTrue())
		n.Expect(n.read(configTOML)).To(Equal(v2))
	}
}

func TestAFailedRestartKeepsTheTurnUntilTheNodeIsMendedOrLeftOut(t *testing.T) {
	e := entry("a", oneMirror)
	for name, change := range map[string]func(*node) task.Outcome{
		"left out": func(n *node) task.Outcome { return n.sync() },
		"mended": func(n *node) task.Outcome {
			n.write(configTOML, withConfigPath)
			n.Expect(os.RemoveAll(n.path("/proc/100"))).To(Succeed())
			n.pretend(200, n.path("/"), "containerd")
			return n.sync(e)
		},
	} {
		t.Run(name, func(t *testing.T) {
			// containerd serves again, with the file that it had.
			n := supervised(t)
			n.pretend(100, n.path("/"), "containerd")
			n.write(host.StateDir+"/registries-containerd.json", `{"broke": true}`)
			out := n.sync(e)
			n.Expect(out.Results["a"]).To(be(spokev1.StateFailed, "RestartFailed", "no other node restarts"))
			n.Expect(out.WantsRuntimeRestart).To(BeTrue())
			n.Expect(n.read(configTOML)).To(Equal(v2))

			n.write(configTOML, "[half an edit")
			n.Expect(n.sync(e).WantsRuntimeRestart).To(BeTrue())

			out = change(n)
			n.Expect(out.Results).NotTo(ContainElement(Not(beReady())))
			n.Expect(out.WantsRuntimeRestart).To(BeFalse())
		})
	}
}

func TestAContainerdThatSystemdDidNotStartIsNotEnded(t *testing.T) {
	n := supervised(t)
	n.pretend(100, n.path("/"), "containerd")
	n.write("/proc/100/cgroup", "0::/user.slice/user-0.slice/session-1.scope\n")
	out := n.sync(entry("a", oneMirror))
	n.Expect(out.Results["a"]).To(be(spokev1.StateFailed, "RestartNeeded", "systemd did not start it"))
	n.Expect(out.WantsRuntimeRestart).To(BeFalse())
}

// supervised returns a node whose turn it is, and whose containerd lacks config_path.
func supervised(t *testing.T) *node {
	n := newNode(t, "containerd://1.7.27")
	n.write(configTOML, v2)
	n.write("/lib/systemd/system/containerd.service", "[Service]\nKillMode=process\nRestart=no\n")
	n.write("/etc/systemd/system/containerd.service.d/restart.conf", "[Service]\nRestart = always\n")
	n.options.ManageContainerdConfig, n.in.MayRestartRuntime = true, true
	n.restartAgent()
	return n
}

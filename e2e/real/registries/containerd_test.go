//go:build real && linux

package registries_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/real/sandbox"
	"github.com/hubward/hubward/node/registry"
	"github.com/hubward/hubward/node/registry/engine"
)

// These are pieces of a config.toml.
const (
	v2      = "version = 2\n"
	imports = "imports = ['/etc/containerd/parts/*.toml']\n"
	v2Table = "[plugins.'io.containerd.grpc.v1.cri'.registry]\n"
	folder  = "config_path = '/etc/containerd/certs.d'\n"
	list    = "config_path = '/etc/containerd/certs.d:/etc/docker/certs.d'\n"
	discard = "[plugins.'io.containerd.grpc.v1.cri'.containerd]\ndiscard_unpacked_layers = true\nruntimes.runc.runtime_type = 'io.containerd.runc.v2'\n"
)

var _ = Describe("A running containerd", func() {
	var (
		node spokev1.NodeInfo
		name string
	)
	BeforeEach(func() {
		freshNode()
		node = spokev1.NodeInfo{Runtime: spokev1.RuntimeContainerd, RuntimeVersion: versionOf("containerd")}
		name = "docker.io/" + push("").tagged
	})
	mirrored := func(options registry.Options) *agent {
		a := newAgent(node, options)
		a.want(hubMirror, "https://"+openHost, withCA)
		return a
	}
	// edit changes config.toml clearly later than containerd's start.
	edit := func(text string) {
		write(containerdConfig, text)
		Expect(os.Chtimes(containerdConfig, time.Time{}, time.Now().Add(time.Second))).To(Succeed())
	}

	It("fails the node until config_path is set and it has been restarted", func() {
		write(containerdConfig, withoutConfigPath)
		containerd := startContainerd()
		a := mirrored(registry.Options{})
		Expect(a.sync()).To(be(spokev1.StateFailed, "ConfigPathUnset", "config_path is not set in /etc/containerd/config.toml"))

		write(containerdConfig, withConfigPath)
		a.restart()
		Expect(a.sync()).To(be(spokev1.StateFailed, "RestartNeeded", "restart containerd"))

		containerd.stop()
		startContainerd()
		Eventually(a.sync).Should(beReady())
		Expect(containerdDaemon.pull(name)).To(Succeed())
	})

	It("is not believed to have read an edit made before the agent came", func() {
		write(containerdConfig, withoutConfigPath)
		startContainerd()
		edit(withConfigPath)
		Eventually(mirrored(registry.Options{}).sync).Should(be(spokev1.StateFailed, "RestartNeeded", "restart containerd"))
	})

	It("needs no restart for an edit of something else", func() {
		write(containerdConfig, withConfigPath)
		startContainerd()
		a := mirrored(registry.Options{})
		if !engine.Before(node, 2, 0) {
			// Only 1.x tells its config_path; 2.x must have been seen before the edit.
			a.sync()
		}
		edit(withConfigPath + "# a remark\n")
		Eventually(a.sync).Should(beReady())
	})

	It("is followed through its --config flag and an import", func() {
		write(containerdConfig, withConfigPath)
		write("/etc/containerd/other.toml", "imports = [\"/etc/containerd/parts/*.toml\"]\n"+withConfigPath)
		write("/etc/containerd/parts/10-hosts.toml", strings.Replace(withConfigPath, "certs.d", "hosts", 1))
		startContainerd("--config", "/etc/containerd/other.toml")
		Eventually(mirrored(registry.Options{}).sync).Should(beReady())
		Expect("/etc/containerd/hosts/docker.io/hosts.toml").To(BeARegularFile())
		Expect(containerdDaemon.pull(name)).To(Succeed())
	})

	// The result differs by version, so the daemon itself decides.
	DescribeTable("is Ready exactly where it reads hosts.toml",
		func(main, imported string) {
			write(containerdConfig, main)
			write("/etc/containerd/parts/part.toml", imported)
			write("/etc/containerd/certs.d/docker.io/hosts.toml", "[host.\"http://"+plainHost+"\"]\n")
			startContainerd()
			expected := HaveField("Reason", HavePrefix("ConfigPath"))
			// Whether the image can also be unpacked here is beside the point.
			if err := containerdDaemon.pull(name); err == nil || !strings.Contains(err.Error(), "registry-1.docker.io") {
				expected = beReady()
			}
			Eventually(mirrored(registry.Options{}).sync).Should(expected)
		},
		Entry("with nothing set", v2, ""),
		Entry("with a folder", v2+v2Table+folder, ""),
		Entry("with a list", v2+v2Table+list, ""),
		Entry("with a list, and layers discarded", v2+v2Table+list+discard, ""),
		Entry("with no version and the short name", "[plugins.cri.registry]\n"+folder, ""),
		Entry("with no version and the long name", v2Table+folder, ""),
		Entry("with the name that 2.x has", v2+"[plugins.'io.containerd.cri.v1.images'.registry]\n"+folder, ""),
		Entry("with an import that sets it", v2+imports, v2+v2Table+folder),
		Entry("with an import that mentions the plugin", v2+imports+v2Table+folder, v2+discard),
		Entry("with an import that has no version", v2+imports+v2Table+folder, "oom_score = 0\n"),
		Entry("with a relative pattern", v2+"imports = ['parts/*.toml']\n", v2+v2Table+folder),
	)

	Context("whose configuration the agent may manage", func() {
		var (
			containerd *daemon
			a          *agent
		)
		BeforeEach(func() {
			write(containerdConfig, withoutConfigPath)
			containerd, a = startContainerd(), mirrored(registry.Options{ManageContainerdConfig: true})
		})

		It("gets config_path and one restart in its turn, and its file back on withdrawal", func() {
			writeUnit(containerd, "always")
			Expect(a.sync()).To(be(spokev1.StateProgressing, "AwaitingRestart", "this node's turn"))
			Expect(a.last.WantsRuntimeRestart).To(BeTrue())
			Expect(os.ReadFile(containerdConfig)).To(BeEquivalentTo(withoutConfigPath))
			Expect(containerdDaemon.pull(name)).NotTo(Succeed())

			a.in.MayRestartRuntime = true
			Expect(a.sync()).To(be(spokev1.StateProgressing, "Restarting", ""))
			Eventually(containerd.ended).Should(BeClosed())
			a.restart()
			Expect(a.sync()).To(be(spokev1.StateProgressing, "Restarting", ""))
			Expect(a.last.WantsRuntimeRestart).To(BeTrue())

			containerd = start("containerd")
			Eventually(a.sync).Should(beReady())
			Expect(a.last.WantsRuntimeRestart).To(BeFalse())
			Expect(containerdDaemon.pull(name)).To(Succeed())

			a.withdraw()
			Expect(os.ReadFile(containerdConfig)).To(BeEquivalentTo(withoutConfigPath))
			Expect(containerdDaemon.pull(name)).NotTo(Succeed())
			Expect(containerd.ended).NotTo(BeClosed())
		})

		It("keeps the turn after a restart that failed, even once it serves again", func() {
			writeUnit(containerd, "always")
			a.in.MayRestartRuntime = true
			a.sync()
			Eventually(containerd.ended).Should(BeClosed())

			By("dating the restart back, in place of two minutes' wait")
			const record = "/var/lib/hubward/registries-containerd.json"
			text, err := os.ReadFile(record)
			Expect(err).NotTo(HaveOccurred())
			write(record, strings.Replace(string(text), `"stoppedAt": "2`, `"stoppedAt": "1`, 1))
			failed := be(spokev1.StateFailed, "RestartFailed", "no other node restarts")
			Expect(a.sync()).To(failed)
			Expect(os.ReadFile(containerdConfig)).To(BeEquivalentTo(withoutConfigPath))

			containerd = startContainerd()
			Eventually(func() ([]byte, error) { a.sync(); return os.ReadFile(record) }).ShouldNot(ContainSubstring("stopped"))
			Expect(a.sync()).To(failed)
			Expect(a.last.WantsRuntimeRestart).To(BeTrue())

			containerd.stop()
			write(containerdConfig, withConfigPath)
			startContainerd()
			Eventually(a.sync).Should(beReady())
			Expect(a.last.WantsRuntimeRestart).To(BeFalse())
			Expect(containerdDaemon.pull(name)).To(Succeed())
		})

		It("is not ended where nothing would start it again", func() {
			writeUnit(containerd, "no")
			a.in.MayRestartRuntime = true
			Expect(a.sync()).To(be(spokev1.StateFailed, "RestartNeeded", "lacks Restart=always"))
			Expect(a.last.WantsRuntimeRestart).To(BeFalse())
			awaitCRI(containerdSocket)
		})
	})
})

// writeUnit gives the running containerd a unit for the agent to read. The specs
// themselves play systemd's part, and start it again.
func writeUnit(containerd *daemon, restart string) {
	GinkgoHelper()
	cgroup := filepath.Join(GinkgoT().TempDir(), "cgroup")
	write(cgroup, "0::/system.slice/containerd.service\n")
	Expect(sandbox.Bind(cgroup, fmt.Sprintf("/proc/%d/cgroup", containerd.pid))).To(Succeed())
	write("/etc/systemd/system/containerd.service", "[Service]\nKillMode=process\nRestart="+restart+"\n")
}

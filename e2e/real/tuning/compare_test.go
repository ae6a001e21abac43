//go:build real && linux

package tuning_test

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/real/sandbox"
	"github.com/hubward/hubward/internal/tuned"
)

// runDaemon runs Debian's tuned with a simulated tree in place of /proc/sys and
// /sys, and returns that tree's values while it runs and after it has ended.
func runDaemon(choice *spokev1.ProfileChoice) (applied, undone map[string]string) {
	n := newFolder()
	n.set(map[string]string{"etc/tuned/tuned-main.conf": "dynamic_tuning = 0\nreapply_sysctl = 0"})
	for _, definition := range choice.Definitions {
		n.set(map[string]string{"etc/tuned/" + string(definition.Name) + "/tuned.conf": definition.Data})
	}
	for _, name := range []string{"/proc/sys", "/proc/cmdline", "/sys", "/etc/tuned"} {
		Expect(sandbox.Bind(n.path(name), name)).To(Succeed())
		defer func() { Expect(sandbox.Unmount(name)).To(Succeed()) }()
	}

	daemon, err := gexec.Start(exec.Command("/usr/sbin/tuned", "--no-dbus", "--profile", string(choice.Name)), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	defer func() { daemon.Kill().Wait() }()
	Eventually(daemon.Err).Should(gbytes.Say("static tuning from profile .* applied"))
	applied = n.values()
	Eventually(daemon.Terminate()).Should(gexec.Exit(0))
	return applied, n.values()
}

var _ = DescribeTable("Hubward and TuneD's own daemon write the same, and put back the same",
	func(changes int, builtIn bool, texts ...string) {
		entry := profiles(texts...)
		applied, undone := runDaemon(entry.Profile)

		// On a plain folder TuneD never runs, so all is the built-in engine's work.
		n := newFolder()
		if !builtIn {
			n = newNode()
		}
		before := n.values()
		a := startAgent(n)
		Expect(a.apply(entry)).To(beReady())
		Expect(n.values()).To(Equal(applied))

		// Unlike the daemon, the agent never turns forwarding off again.
		const forwarding = "proc/sys/net/ipv4/ip_forward"
		forwards := applied[forwarding]

		maps.DeleteFunc(applied, func(name, value string) bool { return before[name] == value })
		Expect(len(applied)).To(BeNumerically(">=", changes), "the profile changed only %v", applied)

		a.withdraw()
		undone[forwarding], before[forwarding] = forwards, forwards
		Expect(n.values()).To(And(Equal(undone), Equal(before)))
	},

	Entry("operators", 3, true, `main
[sysctl]
vm.max_map_count=>262144
vm.swappiness=<10
net.core.somaxconn=>2048
kernel.pid_max=<4194304
kernel.shmmax=>68719476736
fs.aio-max-nr = > 1048576`),

	Entry("spellings, quotes and comments", 5, true, `main
; a comment
[sysctl]   # another
net/ipv4/ip_forward = 1
net.ipv4.ip_local_port_range="1024 65535"
vm.swappiness=1		# after a tab
  # an indented comment
kernel.domainname=a#b ; c: d=e
vm.dirty_ratio=1
[sysctl]
vm.dirty_ratio=2`),

	Entry("variables", 3, true, `main
[main]
include=base
[variables]
low=7
both=${low} 9000
[sysctl]
net.ipv4.ip_local_port_range=${both}
kernel.domainname=\${low}`, `base
[variables]
low=1
[sysctl]
vm.swappiness=${low}`),

	Entry("includes: several, optional and shared", 3, true, `main
[main]
include=left, -absent; right
[sysctl]
vm.swappiness=4`, `left
[main]
include=base
[sysctl]
vm.dirty_ratio=2`, `right
[main]
include=base
[sysctl]
vm.swappiness=3`, `base
[sysctl]
vm.swappiness=1
vm.dirty_ratio=1
kernel.shmmni=1`),

	Entry("replace, drop and enabled", 2, true, `main
[main]
include=base
[sysctl]
drop=vm.swappiness, kernel.shmmni
[sysfs]
replace=true
/sys/kernel/mm/ksm/run=2
[vm]
enabled=false`, `base
[sysctl]
vm.swappiness=1
kernel.shmmni=1
vm.dirty_ratio=1
[sysfs]
/sys/block/vda/queue/read_ahead_kb=1
[vm]
transparent_hugepages=never`),

	Entry("named sections, priorities and conditions", 3, true, `main
[late]
type=sysctl
priority=5
vm.swappiness=1
vm.dirty_ratio=>25
[early]
type=sysctl
vm.swappiness=2
vm.dirty_ratio=30
[linux]
type=sysctl
uname_regex=^Linux
kernel.shmmni=3
[never]
type=sysctl
cpuinfo_regex=no such processor
kernel.pid_max=4`),

	Entry("defaults", 1, true, `main
[DEFAULT]
type=sysctl
[mine]
vm.swappiness=1`),

	Entry("sysfs patterns, and vm", 5, true, `main
[sysfs]
/sys/devices/system/machinecheck/machinecheck[!0]/ignore_ce=1
/sys/class/block/*/queue/scheduler=kyber
/sys/kernel/mm/../mm/ksm/ru?=1
[vm]
transparent_hugepage=madvise
transparent_hugepage.defrag=never`),

	Entry("functions, which TuneD evaluates", 3, false, `main
[variables]
cpus=${f:cpulist_unpack:0-3,^2}
[sysctl]
kernel.domainname=${f:cpulist2hex:${cpus}}/${f:strip: a\:b }
vm.max_map_count=${f:kb2s:100}
[ahead]
type=sysctl
uname_regex=^(?=Linux)
vm.swappiness=1`),

	Entry("the stock openshift-node, with sections for TuneD", 12, false, `main
[main]
include=openshift-node
[sysctl]
vm.max_map_count=300000
[disk]
elevator=kyber
[scheduler]
sched_migration_cost_ns=5000000`),

	Entry("a profile that takes the place of a stock one, and includes it", 5, false, `main
[main]
include=virtual-guest`, `throughput-performance
[main]
include=throughput-performance
[sysctl]
kernel.shmmni=8192`),
)

var _ = It("sends a node the Tunings' profiles that TuneD's stock ones include", func() {
	paths, err := filepath.Glob("/usr/lib/tuned/*/tuned.conf")
	Expect(err).NotTo(HaveOccurred())
	Expect(paths).NotTo(BeEmpty())
	stock, unparsed := map[string]*tuned.File{}, map[string]*tuned.File{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		Expect(err).NotTo(HaveOccurred())
		name := filepath.Base(filepath.Dir(path))
		unparsed[name] = nil
		stock[name], err = tuned.Parse(string(data))
		Expect(err).NotTo(HaveOccurred(), path)
	}
	// For a name without a file, Reach goes by its own table of stock profiles.
	for _, name := range slices.Sorted(maps.Keys(stock)) {
		Expect(tuned.Reach(name, unparsed)).To(Equal(tuned.Reach(name, stock)), name)
	}
})

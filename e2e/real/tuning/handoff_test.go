//go:build real && linux

package tuning_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
)

const mixed = `
[sysctl]
vm.swappiness=10
[cpu]
governor=performance
force_latency=3
[disk]
readahead=4096
elevator=kyber
[net]
nf_conntrack_hashsize=131072
`

var _ = Describe("A profile with sections for TuneD", func() {
	var (
		n      node
		a      *agent
		before map[string]string
	)
	BeforeEach(func() {
		n = newNode()
		a, before = startAgent(n), n.values()
	})

	Context("once applied", func() {
		BeforeEach(func() {
			Expect(a.apply(profile(mixed))).To(beReady())
			Expect(n.values()).To(And(
				HaveKeyWithValue(governor, "performance"), HaveKeyWithValue(readahead, "4096"),
				HaveKeyWithValue(elevator, "kyber"), HaveKeyWithValue(hashsize, "131072")))
		})

		It("stays Ready with no write across an agent restart, and is still undone afterwards", func() {
			n.set(map[string]string{"dev/cpu_dma_latency": ""})
			Expect(n.written(func() {
				a.restart()
				Expect(a.sync()["test"]).To(beReady())
				Eventually(a.woken).Should(Receive())
				Expect(a.sync()["test"]).To(beReady())
			}, host.StateDir, host.BackupDir)).To(BeEmpty())
			Expect(os.ReadFile(n.path("dev/cpu_dma_latency"))).To(ContainElement(byte(3)), "the new process asks for the latency")

			a.withdraw()
			Expect(n.values()).To(Equal(before))
			Expect(records(n)).To(BeEmpty())
		})

		It("is undone if it was withdrawn while no agent ran", func() {
			a.restart()
			a.withdraw()
			Expect(n.values()).To(Equal(before))
		})

		It("writes only the value that changes", func() {
			edited := strings.Replace(mixed, "readahead=4096", "readahead=8192", 1)
			Expect(n.written(func() { Expect(a.apply(profile(edited))).To(beReady()) })).To(ConsistOf(readahead))
			Expect(n.get(readahead)).To(Equal("8192"))

			edited = strings.Replace(edited, "swappiness=10", "swappiness=11", 1)
			Expect(n.written(func() { Expect(a.apply(profile(edited))).To(beReady()) })).To(ConsistOf("proc/sys/vm/swappiness"))

			edited = strings.Replace(edited, "elevator=kyber", "", 1)
			Expect(n.written(func() { Expect(a.apply(profile(edited))).To(beReady()) })).To(ConsistOf(elevator))
			Expect(n.get(elevator)).To(Equal("none"))

			a.withdraw()
			Expect(n.values()).To(Equal(before))
		})

		It("sets back a value that is changed by hand, and keeps its original", func() {
			n.set(map[string]string{readahead: "1"})
			Eventually(func() []string { a.sync(); return a.repairs }).Should(ConsistOf(ContainSubstring("[disk] readahead")))
			Expect(n.get(readahead)).To(Equal("4096"))
			a.withdraw()
			Expect(n.values()).To(Equal(before))
		})

		It("is applied again after a reboot, and puts back that boot's values", func() {
			a.restart()
			n.set(bootValues)
			n.set(map[string]string{bootID: "second", readahead: "256"})
			before = n.values()
			Expect(a.apply(profile(mixed))).To(beReady())
			Expect(n.get(readahead)).To(Equal("4096"))
			a.withdraw()
			Expect(n.values()).To(Equal(before))
		})

		It("says so when TuneD dies, and starts it again", func() {
			Expect(syscall.Kill(driverPID(a), syscall.SIGKILL)).To(Succeed())
			Eventually(a.sync).Should(HaveKeyWithValue("test", beResult(spokev1.StateFailed, "TuneDFailed", "killed")))
			Eventually(a.sync).Should(HaveKeyWithValue("test", beReady()))
		})
	})

	It("puts back what TuneD's plugins remember only in their process", func() {
		sleeper := exec.Command("sleep", "987")
		Expect(sleeper.Start()).To(Succeed())
		DeferCleanup(func() { _ = sleeper.Process.Kill(); _ = sleeper.Wait() })
		policy := func() uint32 {
			attr, err := unix.SchedGetAttr(sleeper.Process.Pid, 0)
			Expect(err).NotTo(HaveOccurred())
			return attr.Policy
		}
		// TuneD looks for intel_pstate only on an Intel processor.
		n.set(map[string]string{"cpuinfo": "processor\t: 0\nvendor_id\t: GenuineIntel\nflags\t: fpu\nphysical id\t: 0\ncpu cores\t: 1\nsiblings\t: 1"})
		Expect(unix.Mount(n.path("cpuinfo"), n.path("proc/cpuinfo"), "", unix.MS_BIND, "")).To(Succeed())

		Expect(a.apply(profile("[cpu]\nmin_perf_pct=100\n[scheduler]\nruntime=0\ngroup.test=0:b:0:*:^sleep 987"))).To(beReady())
		Expect(policy()).To(BeEquivalentTo(unix.SCHED_BATCH))
		if runtime.GOARCH == "amd64" {
			Expect(n.get(minPerf)).To(Equal("100"))
		}

		a.restart()
		a.withdraw()
		Expect(policy()).To(BeEquivalentTo(unix.SCHED_NORMAL))
		Expect(n.values()).To(Equal(before))
	})

	It("yields to sysctls, and leaves the node as it was", func() {
		entry := profile(mixed + "[scheduler]\nruntime=0\nsched_migration_cost_ns=1")
		entry.Sysctls = map[string]spokev1.SysctlValue{"vm.swappiness": "20", "kernel.sched_migration_cost_ns": "2"}
		Expect(a.apply(entry)).To(beReady())
		Expect(n.values()).To(And(HaveKeyWithValue("proc/sys/vm/swappiness", "20"), HaveKeyWithValue("proc/sys/kernel/sched_migration_cost_ns", "2")))
		Expect(a.repairs).To(BeEmpty())

		entry.Sysctls = nil
		Expect(a.apply(entry)).To(beReady())
		Expect(n.values()).To(And(HaveKeyWithValue("proc/sys/vm/swappiness", "10"), HaveKeyWithValue("proc/sys/kernel/sched_migration_cost_ns", "1")))
		a.withdraw()
		Expect(n.values()).To(Equal(before))
	})

	It("leaves a file that [sysfs] sets too, and hands over its original", func() {
		const direct = "[sysfs]\n/sys/class/block/vda/queue/read_ahead_kb=64"
		Expect(a.apply(profile(mixed))).To(beReady())
		Expect(a.apply(profile(mixed + direct))).To(beReady())

		// Once TuneD has made this repair, it has also looked at the shared file.
		Expect(n.written(func() {
			n.set(map[string]string{hashsize: "1"})
			Eventually(func() []string { a.sync(); return a.repairs }).Should(ConsistOf(ContainSubstring("nf_conntrack_hashsize")))
		})).To(ConsistOf(hashsize))

		Expect(a.apply(profile(direct))).To(beReady())
		Expect(n.get(readahead)).To(Equal("64"))
		a.withdraw()
		Expect(n.values()).To(Equal(before))
		Expect(records(n)).To(BeEmpty())
	})

	It("says that kernel arguments need a reboot, and restores the boot loader's files", func() {
		entry := profile("[bootloader]\ncmdline_pages=+hugepages=16")
		Expect(a.apply(entry)).To(beResult(spokev1.StateProgressing, "RebootRequired", "hugepages=16"))
		Expect(n.get(grub)).To(ContainSubstring(`set tuned_params="hugepages=16"`))

		a.restart()
		n.set(map[string]string{bootID: "second", "proc/cmdline": "BOOT_IMAGE=/vmlinuz ro hugepages=16"})
		Expect(a.apply(entry)).To(beReady())

		By("withdrawing them, which takes a reboot too")
		a.entries = nil
		stillRunning := HaveKeyWithValue("test", beResult(spokev1.StateProgressing, "RebootRequired", "still runs with what was withdrawn (hugepages=16)"))
		Eventually(a.sync).Should(stillRunning)
		for _, name := range []string{grub, "etc/default/grub"} {
			Expect(os.ReadFile(n.path(name))).To(BeEquivalentTo(diskFiles[name] + "\n"))
		}
		a.restart()
		Expect(a.sync()).To(stillRunning)
		n.set(map[string]string{bootID: "third", "proc/cmdline": diskFiles["proc/cmdline"]})
		a.withdraw()
		Expect(records(n)).To(BeEmpty())
	})

	It("asks for no reboot to withdraw an argument that the administrator gives too", func() {
		n.set(map[string]string{grub: strings.Replace(diskFiles[grub], " ro", " ro nosmt", 1), "proc/cmdline": "ro nosmt"})
		Expect(a.apply(profile("[bootloader]\ncmdline=nosmt"))).To(beReady())
		a.withdraw()
	})

	It("has the node's GRUB scripts generate its kernel arguments, and mends a grub.cfg that lacks them", func() {
		n.set(map[string]string{"etc/grub.d/README": "", "etc/default/grub.d/50-cloud.cfg": "GRUB_CMDLINE_LINUX_DEFAULT=quiet"})
		Expect(a.apply(profile("[bootloader]\ncmdline=hugepages=16"))).To(HaveField("Reason", "RebootRequired"))
		// These are the steps of grub-mkconfig, which make test-vm runs itself.
		generate := func() ([]byte, error) {
			return exec.Command("sh", "-ec", `for f in "$1"/default/grub "$1"/default/grub.d/*.cfg; do . "$f"; done
				for f in "$1"/grub.d/[0-9]*; do [ ! -x "$f" ] || "$f"; done; echo "linux $GRUB_CMDLINE_LINUX_DEFAULT"`, "sh", n.path("etc")).Output()
		}
		Expect(generate()).To(And(HavePrefix(`set tuned_params="hugepages=16"`), HaveSuffix("linux quiet $tuned_params\n")))

		Expect(host.Root(n).WriteFile(grub, []byte(diskFiles[grub]+"\n"), 0o644)).To(Succeed())
		Eventually(func() []string { a.sync(); return a.repairs }).Should(ConsistOf(ContainSubstring("[bootloader]")))
		Expect(n.get(grub)).To(ContainSubstring(`set tuned_params="hugepages=16"`))

		a.withdraw()
		Expect(generate()).To(BeEquivalentTo("linux quiet\n"))
	})

	It("says that systemd keeps withdrawn CPUs until the next boot", func() {
		n.set(map[string]string{"etc/systemd/system.conf": "[Manager]"})
		Expect(a.apply(profile("[systemd]\ncpu_affinity=0"))).To(HaveField("Reason", "RebootRequired"))
		a.restart()
		n.set(map[string]string{bootID: "second"})
		a.entries = nil
		Eventually(a.sync).Should(HaveKeyWithValue("test", beResult(spokev1.StateProgressing, "RebootRequired", "withdrawn ([systemd] cpu_affinity=0)")))
		n.set(map[string]string{bootID: "third"})
		a.withdraw()
	})

	It("says that systemd's CPUs need a reboot, and keeps an administrator's later edit", func() {
		const conf = "etc/systemd/system.conf"
		n.set(map[string]string{conf: "CPUAffinity=1"})
		Expect(a.apply(profile("[systemd]\ncpu_affinity=0"))).To(beResult(spokev1.StateProgressing, "RebootRequired", "[systemd]"))
		n.set(map[string]string{conf: n.get(conf) + "\nLogLevel=debug"})
		Expect(n.get(conf)).To(Equal("CPUAffinity=0 LogLevel=debug"))
		a.withdraw()
		Expect(n.get(conf)).To(Equal("CPUAffinity=1 LogLevel=debug"))
		Expect(records(n)).To(BeEmpty())
	})

	It("promises nothing of a reboot where it cannot edit the boot loader", func() {
		Expect(os.Remove(n.path(grub))).To(Succeed())
		Expect(a.apply(profile("[bootloader]\ncmdline=hugepages=16"))).To(beResult(spokev1.StateFailed, "TuneDFailed", "cannot find grub.cfg"))
		a.withdraw()
	})

	It("gives options to the node's own modules, and removes its file afterwards", func() {
		const conf = "etc/modprobe.d/tuned.conf"
		// modinfo only reads; without +r, TuneD loads nothing.
		var u unix.Utsname
		Expect(unix.Uname(&u)).To(Succeed())
		modules := "lib/modules/" + unix.ByteSliceToString(u.Release[:])
		n.set(map[string]string{modules + "/modules.builtin": "kernel/simulated.ko", "sys/module/simulated/parameters/depth": "1"})
		Expect(os.WriteFile(n.path(modules+"/modules.builtin.modinfo"), []byte("simulated.parm=depth:how deep\x00"), 0o644)).To(Succeed())
		Expect(exec.Command("/sbin/depmod", "--basedir", string(n)).Run()).To(Succeed(), install)

		Expect(a.apply(profile("[modules]\nsimulated=depth=2"))).To(beResult(spokev1.StateProgressing, "RebootRequired", "depth"))
		Expect(n.get(conf)).To(Equal("options simulated depth=2"))
		a.withdraw()
		Expect(n.path(conf)).NotTo(BeAnExistingFile())
	})

	DescribeTable("fails with what TuneD would only log, and heals when fixed",
		func(data, message string) {
			Expect(a.apply(profile(data))).To(And(HaveField("State", spokev1.StateFailed), HaveField("Message", ContainSubstring(message))))
			Expect(a.apply(profile(mixed))).To(beReady())
			a.withdraw()
			Expect(n.values()).To(Equal(before))
		},
		Entry("an unknown option", "[disk]\nreadahed=1", "Unknown option 'readahed'"),
		Entry("a value that does not take", "[cpu]\ngovernor=turbo", "turbo"),
		Entry("a plugin that the node cannot use", "[selinux]\navc_cache_threshold=1", "skipping plugin 'selinux'"),
		Entry("a function that fails", "[variables]\ncheck=${f:assertion:cores are set:a:b}", "cores are set"),
	)

	It("applies the other sections when one plugin breaks, and heals without an edit", func() {
		const counter = "sys/devices/pci0/net/eth0/statistics/rx_bytes"
		Expect(os.Remove(n.path(counter))).To(Succeed())
		Expect(a.apply(profile(mixed))).To(beResult(spokev1.StateFailed, "TuneDFailed", "[net]"))
		Expect(n.get(readahead)).To(Equal("4096"))

		n.set(map[string]string{counter: "0"})
		Expect(n.written(func() { Eventually(a.sync).Should(HaveKeyWithValue("test", beReady())) })).To(ConsistOf(hashsize))
	})

	It("is Ready with a stock profile, and names what the node lacks of it", func() {
		result := a.apply(profile("[main]\ninclude=openshift-node"))
		Expect(result).To(beResult(spokev1.StateReady, "Applied", "/sys/module/nvme_core/parameters/io_timeout"))
		Expect(result.Message).To(ContainSubstring("skipping plugin 'selinux'"))
	})

	It("runs commands only once the cluster's owner allows it", func() {
		Expect(os.WriteFile(n.path("hook"), []byte("#!/bin/sh\necho $1 $TUNED_word >>/host/calls\n"), 0o755)).To(Succeed())
		entry := profile("[variables]\nword=${f:exec:echo:hello}\n[script]\nscript=/host/hook")
		Expect(a.apply(entry)).To(beResult(spokev1.StateFailed, "CommandsNotAllowed", "${f:exec}"))
		Expect(a.apply(profile("[main]\ninclude=powersave"))).To(beResult(spokev1.StateFailed, "CommandsNotAllowed", "profile powersave, [script]"))

		a.options.AllowCommands = true
		a.restart()
		Expect(a.apply(entry)).To(beReady())
		a.withdraw()
		Expect(n.get("calls")).To(Equal("start hello verify hello stop hello"))
	})

	It("does not let TuneD expand what the agent has taken for text", func() {
		a.apply(profile("[disk]\nelevator=\\${f:exec:touch:/host/ran}"))
		Expect(n.get(elevator)).To(Equal("${f:exec:touch:/host/ran}"))
		Expect(n.path("ran")).NotTo(BeAnExistingFile())
	})

	It("never starts TuneD for a root that is a plain folder", func() {
		n = newFolder()
		a = startAgent(n)
		a.options.AllowCommands = true
		a.restart()
		Expect(n.written(func() {
			for _, data := range []string{mixed, "[variables]\nx=${f:exec:true}"} {
				Expect(a.apply(profile(data))).To(beResult(spokev1.StateFailed, "TuneDUnavailable", "only on a real node"))
			}
		})).To(BeEmpty())
		Expect(os.ReadDir(a.options.ScratchDir)).To(BeEmpty())
	})
})

// driverPID returns the sandbox's process that works in the agent's scratch folder.
func driverPID(a *agent) int {
	GinkgoHelper()
	links, err := filepath.Glob("/proc/[0-9]*/cwd")
	Expect(err).NotTo(HaveOccurred())
	for _, link := range links {
		if dir, _ := os.Readlink(link); strings.HasPrefix(dir, a.options.ScratchDir) {
			pid, err := strconv.Atoi(filepath.Base(filepath.Dir(link)))
			Expect(err).NotTo(HaveOccurred())
			return pid
		}
	}
	Fail("the agent runs no TuneD")
	return 0
}

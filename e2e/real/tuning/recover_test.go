//go:build real && linux

package tuning_test

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sys/unix"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/real/sandbox"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

var _ = Describe("TuneD's originals", func() {
	const (
		conf     = "etc/systemd/system.conf"
		state    = host.StateDir + "/tuned/state.pickle"
		sections = "[sysctl]\nvm.swappiness=10\n[bootloader]\ncmdline=hugepages=16\n[systemd]\ncpu_affinity=0\n[disk]\nreadahead=4096\n"
	)
	var (
		n      node
		a      *agent
		before map[string]string
	)
	BeforeEach(func() {
		n = newNode()
		n.set(map[string]string{conf: "CPUAffinity=1"})
		a, before = startAgent(n), n.values()
		Expect(a.apply(profile(sections))).To(HaveField("Reason", "RebootRequired"))
		// After this edit, only the plugin's own file knows the original.
		n.set(map[string]string{conf: n.get(conf) + "\nLogLevel=debug"})
	})
	wipe := func(dirs ...string) {
		GinkgoHelper()
		for _, dir := range dirs {
			Expect(os.RemoveAll(n.path(dir))).To(Succeed())
		}
	}
	expectUndone := func() {
		GinkgoHelper()
		a.withdraw()
		Expect(n.values()).To(Equal(before))
		Expect(os.ReadFile(n.path(grub))).To(BeEquivalentTo(diskFiles[grub] + "\n"))
		Expect(n.get(conf)).To(Equal("CPUAffinity=1 LogLevel=debug"))
		Expect(records(n)).To(BeEmpty())
	}

	It("are written again while the agent runs", func() {
		kept := records(n)
		wipe(host.StateDir, host.BackupDir)
		Eventually(func() []string { a.sync(); return records(n) }).Should(Equal(kept))
		a.restart()
		expectUndone()
	})

	It("come from the backup after a restart", func() {
		a.restart()
		wipe(host.StateDir)
		n.set(map[string]string{state: "null"})
		expectUndone()
	})

	It("are reported as lost if only the status knows of them", func() {
		out := a.task.Sync(a.ctx, task.Input{Entries: a.entries, Wake: func() {}})
		a.reported = []spokev1.NodeEntryStatus{{
			Source: spokev1.Source{Name: "test"}, Record: &spokev1.NodeEntryRecord{BootID: out.BootID, Changes: out.Changes["test"]},
		}}
		a.restart()
		wipe(host.StateDir, host.BackupDir)
		lost := beResult(spokev1.StateFailed, reasons.OriginalsLost, "what TuneD changed")
		Expect(a.apply(profile(sections))).To(lost)

		a.entries = nil
		Eventually(func() string { a.sync(); return n.get(grub) }).ShouldNot(ContainSubstring("hugepages"))
		Expect(a.sync()["test"]).To(lost)
		Expect(n.get("proc/sys/vm/swappiness")).To(Equal("60"))
	})

	It("lose the temporary files of a killed driver, and keep the administrator's", func() {
		a.restart()
		ours := []string{state + ".new", "boot/grub/.grub.cfg.hubward-tmp", grub + ".tmp", conf + ".tmp"}
		for _, name := range ours {
			n.set(map[string]string{name: "half"})
		}
		n.set(map[string]string{"etc/default/grub.tmp": "from last year"})
		Expect(unix.Utimes(n.path("etc/default/grub.tmp"), []unix.Timeval{{Sec: 1}, {Sec: 1}})).To(Succeed())
		expectUndone()
		for _, name := range ours {
			Expect(n.path(name)).NotTo(BeAnExistingFile())
		}
		Expect(n.get("etc/default/grub.tmp")).To(Equal("from last year"))
	})

	DescribeTable("stay on record and fail the entry for as long as one cannot be put back", func(next string) {
		Expect(sandbox.Bind(n.path(readahead), n.path(readahead))).To(Succeed())
		Expect(unix.MountSetattr(unix.AT_FDCWD, n.path(readahead), 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})).To(Succeed())
		if a.entries = nil; next != "" {
			a.apply(profile(next))
		}
		for range 2 {
			Eventually(a.sync).Should(HaveKeyWithValue("test", beResult(spokev1.StateFailed, "TuneDFailed", "while undoing")))
			a.restart()
			a.sync()
			Eventually(a.woken).Should(Receive())
		}
		Expect(a.sync()["test"]).To(HaveField("State", spokev1.StateFailed))

		Expect(sandbox.Unmount(n.path(readahead))).To(Succeed())
		a.restart()
		Eventually(func() string { a.sync(); return n.get(readahead) }).Should(Equal("128"))
		expectUndone()
	}, Entry("after a withdrawal", ""), Entry("after an edit", strings.Replace(sections, "readahead=4096", "elevator=kyber", 1)))
})

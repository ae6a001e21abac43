package tuning

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	apitypes "k8s.io/apimachinery/pkg/types"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

const (
	swappiness = "proc/sys/vm/swappiness"
	mapCount   = "proc/sys/vm/max_map_count"
	hugepages  = "sys/kernel/mm/transparent_hugepage/enabled"
	bootID     = "proc/sys/kernel/random/boot_id"
	recordFile = "var/lib/hubward/tuning.json"
)

// node is a plain folder as a node's root, with an agent.
type node struct {
	*WithT
	t       *testing.T
	options Options
	task    *Task

	// info, stateUID and reported are the NodeState's.
	info     spokev1.NodeInfo
	stateUID apitypes.UID
	reported []spokev1.NodeEntryStatus
}

func newNode(t *testing.T) *node {
	n := &node{WithT: NewWithT(t), t: t, options: Options{Root: host.Root(t.TempDir()), ScratchDir: t.TempDir()}}
	n.set(swappiness, "60")
	n.set(mapCount, "65530")
	n.set(hugepages, "[always] madvise never")
	n.set(bootID, "first")
	n.set("stock/base/tuned.conf", "[sysctl]\nvm.swappiness=30\nvm.exotic=1")
	n.restart()
	return n
}

func (n *node) restart() {
	n.task = New(n.options)
	n.task.stockDirs = []string{n.path("stock")}
}

func (n *node) path(name string) string { return filepath.Join(string(n.options.Root), name) }

func (n *node) set(name, value string) {
	n.Expect(n.options.Root.WriteFile(name, []byte(value+"\n"), 0o644)).To(Succeed())
}

func (n *node) get(name string) string {
	data, err := os.ReadFile(n.path(name))
	n.Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(string(data))
}

func (n *node) sync(entries ...task.Entry) task.Outcome {
	return n.task.Sync(n.t.Context(), task.Input{Node: n.info, Entries: entries, StateUID: n.stateUID, Reported: n.reported, Wake: func() {}})
}

func (n *node) result(entry task.Entry) task.Result { return n.sync(entry).Results[entry.Name] }

// written returns the files that a Sync writes, whether or not they change.
func (n *node) written(entries ...task.Entry) (names []string) {
	files, long := []string{swappiness, mapCount, hugepages, recordFile}, time.Unix(1, 0)
	for _, name := range files {
		n.Expect(os.Chtimes(n.path(name), long, long)).To(Succeed())
	}
	n.sync(entries...)
	for _, name := range files {
		if info, err := os.Stat(n.path(name)); err != nil || !info.ModTime().Equal(long) {
			names = append(names, name)
		}
	}
	return names
}

func sysctls(name string, pairs ...string) task.Entry {
	entry := task.Entry{}
	entry.Name, entry.Sysctls = name, map[string]spokev1.SysctlValue{}
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		entry.Sysctls[key] = spokev1.SysctlValue(value)
	}
	return entry
}

func withProfile(data string) task.Entry {
	entry := sysctls("profile")
	entry.Profile = &spokev1.ProfileChoice{Name: "main", Definitions: []spokev1.Profile{{Name: "main", Data: data}}}
	return entry
}

func beReady(message string) types.GomegaMatcher {
	return Equal(task.Result{State: spokev1.StateReady, Reason: reasons.Applied, Message: message})
}

func beFailed(reason, message string) types.GomegaMatcher {
	return And(HaveField("State", spokev1.StateFailed), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

const search = "[vm]\ntransparent_hugepages=never\n[sysctl]\nvm.max_map_count=>262144\nvm.swappiness=10\n"

func TestARestartWritesNothingAndOriginalsSurviveIt(t *testing.T) {
	n := newNode(t)
	n.Expect(n.result(withProfile(search))).To(beReady(""))
	n.Expect([]string{n.get(hugepages), n.get(mapCount)}).To(Equal([]string{"never", "262144"}))
	n.restart()
	n.Expect(n.written(withProfile(search))).To(BeEmpty())

	n.restart()
	n.Expect(n.sync()).To(And(HaveField("Results", BeEmpty()), HaveField("After", BeZero())))
	n.Expect([]string{n.get(hugepages), n.get(mapCount), n.get(swappiness)}).To(Equal([]string{"always", "65530", "60"}))
	n.Expect(n.path(recordFile)).NotTo(BeAnExistingFile())
}

func TestAnUpgradeWithOtherStockProfilesWritesNothing(t *testing.T) {
	n := newNode(t)
	entry := withProfile("[main]\ninclude=base")
	n.Expect(n.result(entry)).To(beReady("stock profiles set what this kernel lacks: vm.exotic"))
	n.set("stock/base/tuned.conf", "[sysctl]\nvm.swappiness=31")
	n.restart()
	n.Expect(n.written(entry)).To(BeEmpty())
}

func TestOneChangedValueWritesOnlyThatValue(t *testing.T) {
	n := newNode(t)
	n.sync(withProfile(search))
	n.Expect(n.written(withProfile(search + "vm.swappiness=11"))).To(ConsistOf(swappiness, recordFile))
}

func TestARebootAppliesAgainAndForgetsOriginals(t *testing.T) {
	n := newNode(t)
	n.sync(withProfile(search), sysctls("gone", "vm.max_map_count=1"))
	n.set(bootID, "second")
	n.set(swappiness, "45")
	n.set(mapCount, "500000")
	n.restart()
	n.Expect(n.sync(withProfile(search)).Repairs).To(BeEmpty())
	n.Expect([]string{n.get(swappiness), n.get(mapCount)}).To(Equal([]string{"10", "500000"}))
	n.sync()
	n.Expect([]string{n.get(swappiness), n.get(mapCount)}).To(Equal([]string{"45", "500000"}))
}

func TestSysctlsWinOverTheProfile(t *testing.T) {
	n := newNode(t)
	a, b := sysctls("a", "vm/swappiness=1"), sysctls("b", "vm.swappiness=1")
	n.sync(a, b, withProfile(search))
	n.Expect(n.get(swappiness)).To(Equal("1"))
	n.Expect(n.written(b, withProfile(search))).To(ConsistOf(recordFile))
	n.sync(withProfile(search))
	n.Expect(n.get(swappiness)).To(Equal("10"))
}

func TestAFaultKeepsTheLastGoodTuningUntilItIsFixed(t *testing.T) {
	const change = "[sysctl]\nvm.swappiness=1\n"
	for name, c := range map[string]struct{ data, reason, message string }{
		"a missing include":  {"[main]\ninclude=gone", "ProfileNotFound", `"gone"`},
		"a circular include": {"[main]\ninclude=main", "CircularInclude", "main > main"},
		"a missing sysctl":   {"vm.swapiness=1", reasons.KeyNotFound, "vm.swapiness does not exist"},
		"a missing file":     {"[sysfs]\n/sys/kernel/x=1", reasons.KeyNotFound, "/sys/kernel/x does not exist"},
		"a folder":           {"vm=1", reasons.KeyUnreadable, "reading vm"},
		"a command":          {"[script]\nscript=/x", "CommandsNotAllowed", "nodeAgent.allowProfileCommands"},
		"a need for TuneD":   {"[disk]\nreadahead=1", "TuneDUnavailable", "[disk]: this needs TuneD"},
		"a function":         {"vm.x=${f:kb2s:1}", "TuneDUnavailable", "${f:kb2s}: this needs TuneD"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			n.sync(withProfile(search))
			n.Expect(n.written(withProfile(change + c.data))).To(BeEmpty())

			n.set(bootID, "second")
			n.set(swappiness, "60")
			n.restart()
			n.Expect(n.result(withProfile(change + c.data))).To(beFailed(c.reason, c.message))
			n.Expect(n.get(swappiness)).To(Equal("10"))

			n.Expect(n.result(withProfile(change))).To(beReady(""))
			n.Expect(n.get(swappiness)).To(Equal("1"))
		})
	}
}

func TestAMissingKeyFailsOnlyItsTuningAndHealsWhenItAppears(t *testing.T) {
	n := newNode(t)
	entries := []task.Entry{sysctls("a", "net.late=1"), sysctls("b", "vm.swappiness=1")}
	outcome := n.sync(entries...)
	n.Expect(outcome.Results).To(And(HaveKeyWithValue("a", beFailed(reasons.KeyNotFound, "net.late")), HaveKeyWithValue("b", beReady(""))))
	n.Expect(outcome.After).To(BeNumerically(">", 0))
	n.set("proc/sys/net/late", "0")
	n.Expect(n.sync(entries...).Results).To(HaveEach(beReady("")))
	n.Expect(n.get("proc/sys/net/late")).To(Equal("1"))
}

func TestATuningThatLendsAProfileSharesItsResult(t *testing.T) {
	n := newNode(t)
	lender := sysctls("lender")
	lender.Profile = &spokev1.ProfileChoice{Name: "main", Definitions: []spokev1.Profile{{Name: "lent", Data: "[sysctl]\nvm.typo=1"}}}
	n.Expect(n.sync(lender, withProfile("[main]\ninclude=lent")).Results).To(And(HaveLen(2), HaveEach(beFailed(reasons.KeyNotFound, "vm.typo"))))
}

func TestAChangeByHandIsSetBackAndReported(t *testing.T) {
	n := newNode(t)
	n.sync(withProfile(search))
	n.set(swappiness, "99")
	n.Expect(n.sync(withProfile(search)).Repairs).To(ConsistOf(`vm.swappiness was changed to "99", and is set back to "10"`))
	n.Expect(n.get(swappiness)).To(Equal("10"))
}

func TestTheHostsOwnSysctlsAreNamed(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"another value":    {map[string]string{"etc/sysctl.d/9.conf": "-vm/swappiness = 5"}, "/etc/sysctl.d/9.conf sets vm.swappiness to 5, but this Tuning's 1 holds"},
		"the same value":   {map[string]string{"etc/sysctl.conf": "vm.swappiness=1"}, "/etc/sysctl.conf also sets vm.swappiness to 1, which holds"},
		"a pattern":        {map[string]string{"run/sysctl.d/9.conf": "vm.swap*=5"}, "/run/sysctl.d/9.conf sets vm.swappiness to 5, but this Tuning's 1 holds"},
		"an exemption":     {map[string]string{"run/sysctl.d/9.conf": "vm.swap*=5\n-vm.swappiness"}, ""},
		"other line ends":  {map[string]string{"etc/sysctl.conf": "# c\rvm.swappiness=1\r\n"}, "/etc/sysctl.conf also sets vm.swappiness to 1, which holds"},
		"the last by name": {map[string]string{"etc/sysctl.d/1.conf": "vm.swappiness=5", "usr/lib/sysctl.d/2.conf": "vm.swappiness=6"}, "/usr/lib/sysctl.d/2.conf sets vm.swappiness to 6, but this Tuning's 1 holds"},
		"a hidden file":    {map[string]string{"etc/sysctl.d/1.conf": "#vm.swappiness=5", "usr/lib/sysctl.d/1.conf": "vm.swappiness=6"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			for name, data := range c.files {
				n.set(name, data)
			}
			n.Expect(n.result(sysctls("a", "vm.swappiness=1"))).To(beReady(c.want))
		})
	}
}

func TestAPatternFollowsTheFilesThatMatchIt(t *testing.T) {
	n := newNode(t)
	entry := withProfile("[sysfs]\n/sys/block/*/ra=1")
	n.Expect(n.result(entry)).To(beReady("no file matches /sys/block/*/ra"))
	n.set("sys/block/sda/ra", "0")
	n.Expect(n.result(entry)).To(beReady(""))
	n.Expect(n.get("sys/block/sda/ra")).To(Equal("1"))
	n.Expect(os.RemoveAll(n.path("sys/block"))).To(Succeed())
	n.Expect(n.sync().Results).To(BeEmpty())
}

func TestNoLinkLeadsOutOfTheKernelsTrees(t *testing.T) {
	n := newNode(t)
	n.set("etc/secret", "kept")
	for link, target := range map[string]string{"sys/up": "../etc", "sys/absolute": n.path("etc"), "proc/sys/vm/up": "../../../etc/secret"} {
		n.Expect(os.Symlink(target, n.path(link))).To(Succeed())
	}
	for _, data := range []string{"[sysfs]\n/sys/up/secret=x", "[sysfs]\n/sys/absolute/secret=x", "[sysctl]\nvm.up=x"} {
		n.Expect(n.result(withProfile(data))).To(beFailed(reasons.KeyUnreadable, "escapes"))
	}
	n.sync(withProfile("[sysfs]\n/sys/*/secret=x"))
	n.Expect(n.get("etc/secret")).To(Equal("kept"))
}

func TestTakingBackPermissionUndoesCommands(t *testing.T) {
	const pattern = "proc/sys/kernel/core_pattern"
	for _, entry := range []task.Entry{sysctls("a", "kernel.core_pattern=|/x"), withProfile("[sysctl]\nkernel.core_pattern=|/x")} {
		n := newNode(t)
		n.set(pattern, "core")
		n.options.AllowCommands = true
		n.restart()
		n.Expect(n.result(entry)).To(beReady(""))

		n.options.AllowCommands = false
		n.restart()
		n.Expect(n.result(entry)).To(beFailed("CommandsNotAllowed", "kernel.core_pattern"))
		n.Expect(n.get(pattern)).To(Equal("core"))
	}
}

func TestWithoutItsRecordTheAgentWritesNothing(t *testing.T) {
	for _, name := range []string{recordFile + "/in-the-way", "var/lib", backupFile + "/in-the-way"} {
		n := newNode(t)
		n.set(name, "not a folder")
		n.Expect(n.result(sysctls("a", "vm.swappiness=1"))).To(beFailed(reasons.RecordFailed, "tuning.json"))
		n.Expect(n.get(swappiness)).To(Equal("60"))
	}
}

func TestANodeWithNoPlaceForTheSecondCopyStillWorks(t *testing.T) {
	n := newNode(t)
	n.set("var/backups", "not a folder")
	n.sync(sysctls("a", "vm.swappiness=1"))
	n.Expect(n.get(swappiness)).To(Equal("1"))
	n.sync()
	n.Expect(n.get(swappiness)).To(Equal("60"))
}

func TestAHeldEntryIsLeftAlone(t *testing.T) {
	n := newNode(t)
	n.sync(sysctls("a", "vm.swappiness=1"), withProfile(search))
	a, p := sysctls("a"), sysctls("profile")
	a.Hold, p.Hold = true, true
	n.Expect(n.written(a, p)).To(BeEmpty())
	n.Expect(n.sync(a, p).Results).To(BeEmpty())
}

package tuning

import (
	"encoding/json"
	"os"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

const backupFile = "var/backups/hubward/tuning.json"

// publish syncs, and makes the outcome the NodeState's status.
func (n *node) publish(entries ...task.Entry) task.Outcome {
	out := n.sync(entries...)
	n.reported = nil
	for name, result := range out.Results {
		n.reported = append(n.reported, spokev1.NodeEntryStatus{
			Source: spokev1.Source{Name: name}, State: result.State, Record: &spokev1.NodeEntryRecord{BootID: out.BootID, Changes: out.Changes[name]},
		})
	}
	return out
}

func (n *node) loseAllRecords() {
	n.Expect(os.RemoveAll(n.path("var"))).To(Succeed())
	n.restart()
}

func TestADamagedRecordLosesNoOriginal(t *testing.T) {
	a := sysctls("a", "vm.swappiness=1")
	for _, damage := range []string{"", "null", "{}", "[]", `{"bootID": "first"}`, `{"ledger": {"/proc/sys/vm/swappiness": null}}`, `{"ledger": {`} {
		n := newNode(t)
		n.sync(a)
		want := n.get(recordFile)

		n.set(recordFile, damage)
		n.set(backupFile, damage)
		n.sync(a)
		n.Expect([]string{n.get(recordFile), n.get(backupFile)}).To(HaveEach(want), "a running agent, after %q", damage)

		n.set(recordFile, damage)
		n.restart()
		n.Expect(n.result(a)).To(beReady(""))
		n.sync()
		n.Expect(n.get(swappiness)).To(Equal("60"), "a restarted agent, after %q", damage)
	}
}

func TestWithoutAnyRecordTheStatusHasTheOriginals(t *testing.T) {
	n := newNode(t)
	n.publish(withProfile(search))
	n.loseAllRecords()
	n.Expect(n.publish(withProfile(search)).Results).To(HaveEach(beReady("")))
	n.loseAllRecords()
	n.Expect(n.sync().Results).To(BeEmpty())
	n.Expect([]string{n.get(hugepages), n.get(mapCount), n.get(swappiness)}).To(Equal([]string{"always", "65530", "60"}))
}

func TestWithoutAnyRecordAFaultyOrHeldVersionUndoesNothing(t *testing.T) {
	good, held := sysctls("a", "vm.swappiness=10"), sysctls("a", "vm.swappiness=20")
	held.Hold = true
	for name, versions := range map[string][2]task.Entry{
		"faulty sysctls":   {good, sysctls("a", "vm.swappiness=20", "vm.misspelt=1")},
		"held sysctls":     {good, held},
		"a faulty profile": {withProfile(search), withProfile("[sysctl]\nvm.misspelt=1\n")},
	} {
		n := newNode(t)
		n.publish(versions[0])
		n.loseAllRecords()
		n.sync(versions[1])
		n.Expect(n.get(swappiness)).To(Equal("10"), name)
		n.sync()
		n.Expect(n.get(swappiness)).To(Equal("60"), name)
	}
}

func TestTheOriginalsInAStatusEndWithTheirBoot(t *testing.T) {
	n := newNode(t)
	n.publish(withProfile(search))
	n.loseAllRecords()
	n.set(bootID, "second")
	n.set(swappiness, "45")
	n.Expect(n.sync().Results).To(BeEmpty())
	n.Expect(n.get(swappiness)).To(Equal("45"))
}

func TestALostOriginalFailsItsTuningUntilARebootOrANewNodeState(t *testing.T) {
	const key = "proc/sys/net/ipv4/tcp_fastopen_key"
	a := sysctls("a", "net.ipv4.tcp_fastopen_key=ours")
	for _, lose := range []func(n *node){
		func(*node) {},
		func(n *node) { n.reported[0].Record = nil },
		func(n *node) { n.reported[0].Record = &spokev1.NodeEntryRecord{BootID: "first", Incomplete: true} },
		func(n *node) { n.reported = nil; n.set(recordFile, "null") },
	} {
		for _, mend := range []func(n *node){
			func(n *node) { n.set(bootID, "second") },
			func(n *node) { n.stateUID = "made anew" },
		} {
			n := newNode(t)
			n.Expect(n.options.Root.WriteFile(key, []byte("hunter2"), 0o600)).To(Succeed())
			n.Expect(json.Marshal(n.publish(a).Changes)).NotTo(ContainSubstring("hunter2"))
			n.loseAllRecords()
			lose(n)
			n.Expect(n.publish(a).Results["a"]).To(beFailed(reasons.OriginalsLost, "reboot the node"))
			n.restart()
			n.Expect(n.publish().Results["a"]).To(beFailed(reasons.OriginalsLost, "delete the NodeState"))

			mend(n)
			n.Expect(n.sync().Results).To(BeEmpty())
			n.Expect(n.path(backupFile)).NotTo(BeAnExistingFile())
		}
	}
}

func TestAWithdrawalFailsForAsLongAsTheRecordCannotBeRead(t *testing.T) {
	n := newNode(t)
	n.publish(sysctls("a", "vm.swappiness=1"))
	n.loseAllRecords()
	n.set(recordFile+"/in-the-way", "")
	n.Expect(n.sync().Results["a"]).To(beFailed(reasons.RecordFailed, "tuning.json"))
	n.Expect(os.RemoveAll(n.path(recordFile))).To(Succeed())
	n.Expect(n.sync().Results).To(BeEmpty())
	n.Expect(n.get(swappiness)).To(Equal("60"))
}

func TestARecordOfTheFirstReleaseGainsABackupAndChangesNothing(t *testing.T) {
	n := newNode(t)
	entries := []task.Entry{sysctls("a", "vm.swappiness=1"), withProfile(search)}
	n.sync(entries...)
	n.loseAllRecords()
	stored, err := os.ReadFile("testdata/tuning-645e3a6.json")
	n.Expect(err).NotTo(HaveOccurred())
	n.Expect(n.options.Root.WriteFile(recordFile, stored, 0o600)).To(Succeed())
	n.reported = []spokev1.NodeEntryStatus{{Source: spokev1.Source{Name: "a"}, State: spokev1.StateReady}}

	n.Expect(n.written(entries...)).To(BeEmpty())
	n.Expect(os.ReadFile(n.path(backupFile))).To(Equal(stored))
	n.Expect(n.sync().Results).To(BeEmpty())
	n.Expect(n.get(swappiness)).To(Equal("60"))
}

func TestAnAgentWithNothingToDoRemovesWhatAKilledOneLeft(t *testing.T) {
	n := newNode(t)
	n.options.ScratchDir = n.path("scratch")
	n.restart()
	left := []string{
		"var/lib/hubward/.tuning.json7754680304985620752", "var/backups/hubward/.tuned.json7754680304985620752",
		"var/lib/hubward/tuned/.held.json7754680304985620752", "var/lib/hubward/tuned/state.pickle.new", "scratch/tuned/1234/main.py",
	}
	for _, name := range left {
		n.set(name, "half")
	}
	n.sync()
	for _, name := range left {
		n.Expect(n.path(name)).NotTo(BeAnExistingFile())
	}
}

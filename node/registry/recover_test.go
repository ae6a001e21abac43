package registry_test

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/tools/txtar"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

const (
	originalsRecord = "/registries-originals.json"

	// ourLogin is robot:s3cret, as the runtimes' files spell it.
	ourLogin = "cm9ib3Q6czNjcmV0"
)

// theirs is, by the file of each runtime, the path and content of an administrator's
// file with a password, which privateEntry changes.
var theirs = map[string][2]string{
	hubHosts:   {hubHosts, "[header]\nAuthorization = \"theirs-hunter2\"\n"},
	hubDropIn:  {authJSON, `{"auths":{"mirror.example.com":{"auth":"theirs-hunter2"}}}`},
	daemonJSON: {daemonJSON, `{"registry-mirrors":["https://me:theirs-hunter2@old.example.com"]}`},
}

// privateEntry has a password if the runtime can keep one.
func privateEntry(file string) task.Entry {
	if file == daemonJSON {
		return entry("a", `[{name: docker.io, mirrors: [{url: "https://mirror.example.com", insecureSkipVerify: true}]}]`)
	}
	return entry("a", `[{name: docker.io, mirrors: [{url: "https://mirror.example.com", credentialsSecretRef: {name: login}}]}]`)
}

// publish syncs, and makes the outcome the NodeState's status.
func (n *node) publish(entries ...task.Entry) task.Outcome {
	out := n.sync(entries...)
	n.in.Reported = nil
	for name, result := range out.Results {
		n.in.Reported = append(n.in.Reported, spokev1.NodeEntryStatus{
			Source: spokev1.Source{Name: name}, State: result.State, Record: &spokev1.NodeEntryRecord{Changes: out.Changes[name]},
		})
	}
	return out
}

func (n *node) remove(names ...string) {
	for _, name := range names {
		n.Expect(os.RemoveAll(n.path(name))).To(Succeed())
	}
}

func (n *node) loseAllRecords() {
	n.remove(n.records()...)
	n.restartAgent()
}

func beLost(what string) OmegaMatcher {
	return be(spokev1.StateFailed, reasons.OriginalsLost, what)
}

func haveNothingOfOurs() OmegaMatcher {
	return Not(ContainElement(Or(ContainSubstring(ourLogin), ContainSubstring("https://mirror.example.com"), ContainSubstring("PRIVATE KEY"))))
}

// damages befall every record in a folder.
var damages = map[string]func(n *node, name string){
	"deleted":   func(n *node, name string) { n.remove(name) },
	"emptied":   func(n *node, name string) { n.write(name, "") },
	"null":      func(n *node, name string) { n.write(name, "null") },
	"cut short": func(n *node, name string) { n.write(name, n.read(name)[:40]) },
}

func TestARunningAgentWritesItsRecordsAgain(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		n.Expect(n.sync(privateEntry(file)).Watch).To(ContainElement(n.path(host.StateDir + originalsRecord)))
		want := map[string]string{}
		for _, name := range n.records() {
			want[name] = n.read(name)
		}
		for how, damage := range damages {
			for name := range want {
				damage(n, name)
			}
			n.Expect(n.result(privateEntry(file))).To(beReady())
			for name, content := range want {
				n.Expect(n.read(name)).To(Equal(content), how)
			}
		}
	})
}

func TestARestartedAgentRecoversFromTheBackup(t *testing.T) {
	for how, damage := range damages {
		t.Run(how, func(t *testing.T) {
			onEachRuntime(t, func(n *node, file string) {
				n.write(theirs[file][0], theirs[file][1])
				before := n.tree()
				n.sync(privateEntry(file))
				for _, name := range n.options.Root.List(host.StateDir) {
					damage(n, name)
				}
				n.restartAgent()
				n.Expect(n.result(privateEntry(file))).To(beReady())
				n.expectUndone(before)
			})
		})
	}
}

func TestTheStatusHoldsNoSecret(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		n.write(theirs[file][0], theirs[file][1])
		n.Expect(json.Marshal(n.sync(privateEntry(file)).Changes)).To(And(
			ContainSubstring(theirs[file][0]), Not(ContainSubstring("hunter2")), Not(ContainSubstring(ourLogin))))
	})
}

func TestWithoutAnyRecordTheStatusUndoesWhatReplacedNothing(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		before := n.tree()
		n.publish(privateEntry(file))
		applied := n.tree()

		n.loseAllRecords()
		held := privateEntry(file)
		held.Hold = true
		n.sync(held)
		n.Expect(n.tree()).To(Equal(applied))
		n.Expect(n.publish(privateEntry(file)).Results["a"]).To(beReady())

		n.loseAllRecords()
		n.expectUndone(before)
	})
}

func TestLostVersionsLeaveTheFilesOfAHeldEntry(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		before := n.tree()
		n.sync(privateEntry(file))
		applied := n.tree()
		n.remove(host.StateDir+"/registries.json", host.BackupDir+"/registries.json")
		n.restartAgent()
		held := privateEntry(file)
		held.Hold = true
		n.sync(held)
		n.Expect(n.tree()).To(Equal(applied))
		n.expectUndone(before)
	})
}

func TestALostOriginalIsReportedAndOurPasswordStillGoes(t *testing.T) {
	for how, lose := range map[string]func(n *node){
		"with the status": (*node).loseAllRecords,
		"with the versions": func(n *node) {
			n.in.Reported = nil
			n.remove(host.StateDir+originalsRecord, host.BackupDir+originalsRecord)
			n.restartAgent()
		},
		"with an older agent's status": func(n *node) {
			n.in.Reported[0].Record = nil
			n.loseAllRecords()
		},
	} {
		t.Run(how, func(t *testing.T) {
			onEachRuntime(t, func(n *node, file string) {
				n.write(theirs[file][0], theirs[file][1])
				n.publish(privateEntry(file))
				lose(n)
				n.Expect(n.publish(privateEntry(file)).Results["a"]).To(beLost(theirs[file][0]))

				n.restartAgent()
				n.Expect(n.publish().Results["a"]).To(beLost("delete the NodeState"))
				n.Expect(n.tree()).To(haveNothingOfOurs())

				n.write(theirs[file][0], theirs[file][1])
				restored := n.tree()
				n.in.StateUID, n.in.Reported = "made anew", nil
				n.expectUndone(restored)
			})
		})
	}
}

func TestOurOwnFilesAreNeverTakenForOriginals(t *testing.T) {
	e := entry("a", `[{name: docker.io, mirrors: [{url: "https://mirror.example.com", credentialsSecretRef: {name: login}, clientCertSecretRef: {name: client}}]}]`)
	for runtime, file := range map[string]string{"containerd://2.1.4": hubHosts, "cri-o://1.34.1": authJSON} {
		n := newNode(t, runtime)
		n.sync(e)
		n.loseAllRecords()
		n.Expect(n.result(e)).To(beLost(file))
		n.sync()
		n.Expect(n.tree()).To(haveNothingOfOurs())
	}
}

func TestAWithdrawalThatOnlyAnOlderAgentsStatusKnowsRemovesOurFiles(t *testing.T) {
	n := newNode(t, "containerd://2.1.4")
	n.write("/etc/containerd/certs.d/quay.io/hosts.toml", "# theirs")
	n.publish(privateEntry(hubHosts))
	n.in.Reported[0].Record = nil
	n.loseAllRecords()
	n.Expect(n.sync().Results["a"]).To(beLost(hubHosts))
	n.Expect(n.tree()).To(And(haveNothingOfOurs(), HaveKey("/etc/containerd/certs.d/quay.io/hosts.toml")))
}

func TestAStatusFromBeforeAWithdrawalUndoesNothing(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		n.write(theirs[file][0], theirs[file][1])
		before := n.tree()
		n.publish(privateEntry(file))
		n.expectUndone(before)
		n.restartAgent()
		n.expectUndone(before)
	})
}

func TestRecordsOfTheFirstReleaseGainABackupAndChangeNothingThatWasRight(t *testing.T) {
	onEachRuntime(t, func(n *node, file string) {
		n.write(theirs[file][0], theirs[file][1])
		before := n.tree()
		n.sync(privateEntry(file))
		n.loseAllRecords()
		archive, err := txtar.ParseFile("testdata/records/" + n.in.Node.Runtime + ".txtar")
		n.Expect(err).NotTo(HaveOccurred())
		asUs := strings.NewReplacer(`"uid": 0`, fmt.Sprint(`"uid": `, os.Geteuid()), `"gid": 0`, fmt.Sprint(`"gid": `, os.Getegid()))
		names := []string{file, theirs[file][0]}
		for _, record := range archive.Files {
			n.write(record.Name, asUs.Replace(strings.TrimSpace(string(record.Data))))
			names = append(names, record.Name)
		}
		first := map[string]os.FileInfo{}
		for _, name := range names {
			// While the file is open, a replacement cannot reuse its inode.
			open, err := os.Open(n.path(name))
			n.Expect(err).NotTo(HaveOccurred())
			n.t.Cleanup(func() { _ = open.Close() })
			first[name], _ = open.Stat()
		}

		n.in.Reported = []spokev1.NodeEntryStatus{{Source: spokev1.Source{Name: "a"}, State: spokev1.StateReady}}
		n.Expect(n.result(privateEntry(file))).To(beReady())
		if file == hubHosts {
			// That release dropped the administrator's login, which comes back from its record.
			n.Expect(n.read(file)).To(ContainSubstring("theirs-hunter2"))
			names = nil
		}
		for _, name := range names {
			now, _ := os.Stat(n.path(name))
			n.Expect(os.SameFile(first[name], now)).To(BeTrue(), name)
		}
		n.remove(n.options.Root.List(host.StateDir)...)
		n.restartAgent()
		n.expectUndone(before)
	})
}

func TestAWithdrawalFailsForAsLongAsARecordCannotBeReadOrRemoved(t *testing.T) {
	for _, dirs := range [][]string{{host.BackupDir}, {host.StateDir, host.BackupDir}} {
		n := newNode(t, "containerd://2.1.4")
		before := n.tree()
		n.publish(privateEntry(hubHosts))
		for _, dir := range dirs {
			n.remove(dir + "/registries.json")
			n.write(dir+"/registries.json/in-the-way", "")
		}
		n.restartAgent()
		for range 2 {
			n.Expect(n.publish().Results["a"]).To(be(spokev1.StateFailed, "WriteFailed", "registries.json"))
		}
		for _, dir := range dirs {
			n.remove(dir + "/registries.json")
		}
		n.expectUndone(before)
	}
}

func TestARestartedAgentRemovesTemporaryFilesBesideAFileThatNeedsNoWrite(t *testing.T) {
	n := newNode(t, "containerd://2.1.4")
	n.sync(privateEntry(hubHosts))
	applied := n.tree()
	n.write("/etc/containerd/certs.d/docker.io/.hosts.toml7754680304985620752", ourLogin)
	n.restartAgent()
	n.sync(privateEntry(hubHosts))
	n.Expect(n.tree()).To(Equal(applied))
}

//go:build real && linux

package tuning_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
	"github.com/hubward/hubward/node/tuning"
)

// agent drives the real task as the agent's loop does.
type agent struct {
	options tuning.Options
	entries []task.Entry
	repairs []string

	// reported stands for the NodeState's status.
	reported []spokev1.NodeEntryStatus

	task *tuning.Task
	ctx  context.Context
	kill context.CancelFunc

	// woken has an item once TuneD has answered.
	woken chan struct{}
}

func startAgent(n node) *agent {
	a := &agent{options: tuning.Options{Root: host.Root(n), ScratchDir: GinkgoT().TempDir()}}
	a.restart()
	DeferCleanup(func() { a.stop() })
	return a
}

// stop kills the agent's processes, as the end of its container does.
func (a *agent) stop() {
	a.kill()
	Eventually(func() ([]string, error) { return filepath.Glob(a.options.ScratchDir + "/*/*") }).Should(BeEmpty())
}

func (a *agent) restart() {
	if a.task != nil {
		a.stop()
	}
	a.ctx, a.kill = context.WithCancel(context.Background())
	a.task, a.woken = tuning.New(a.options), make(chan struct{}, 1)
}

func (a *agent) sync() map[string]task.Result {
	woken := a.woken
	outcome := a.task.Sync(a.ctx, task.Input{Entries: a.entries, Reported: a.reported, Wake: func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}})
	a.repairs = append(a.repairs, outcome.Repairs...)
	return outcome.Results
}

// apply gives the node one entry, and returns its result once TuneD is idle.
func (a *agent) apply(entry spokev1.NodeEntry) (result task.Result) {
	GinkgoHelper()
	entry.Name = "test"
	a.entries = []task.Entry{{NodeEntry: entry}}
	Eventually(func() string {
		result = a.sync()["test"]
		return result.Reason
	}).ShouldNot(Equal(reasons.Applying))
	return result
}

func (a *agent) withdraw() {
	GinkgoHelper()
	a.entries = nil
	Eventually(a.sync).Should(BeEmpty())
}

// profiles returns an entry for the profile "main". Each argument is a name, a
// newline and the profile's text.
func profiles(texts ...string) spokev1.NodeEntry {
	choice := &spokev1.ProfileChoice{Name: "main"}
	for _, text := range texts {
		name, data, _ := strings.Cut(text, "\n")
		choice.Definitions = append(choice.Definitions, spokev1.Profile{Name: spokev1.ProfileName(name), Data: data})
	}
	return spokev1.NodeEntry{Profile: choice}
}

func profile(data string) spokev1.NodeEntry { return profiles("main\n" + data) }

func beReady() types.GomegaMatcher { return HaveField("State", spokev1.StateReady) }

func beResult(state spokev1.State, reason, message string) types.GomegaMatcher {
	return And(HaveField("State", state), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

// records returns the files that the agent keeps on a node.
func records(n node) (names []string) {
	for _, dir := range []string{host.StateDir, host.BackupDir} {
		_ = filepath.Walk(n.path(dir), func(name string, info os.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				names = append(names, name)
			}
			return err
		})
	}
	return names
}

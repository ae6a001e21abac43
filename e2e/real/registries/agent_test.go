//go:build real && linux

package registries_test

import (
	"context"
	"fmt"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/registry"
	"github.com/hubward/hubward/node/task"
)

// agent drives the registry task as the node agent does, with one entry.
type agent struct {
	options registry.Options
	in      task.Input
	task    *registry.Task
	ctx     context.Context
	stop    context.CancelFunc

	// last is the latest outcome.
	last task.Outcome
}

func newAgent(node spokev1.NodeInfo, options registry.Options) *agent {
	options.Root = "/"
	a := &agent{options: options, in: task.Input{Node: node}, stop: func() {}}
	a.restart()
	DeferCleanup(func() { a.stop() })
	return a
}

func (a *agent) restart() {
	a.stop()
	a.ctx, a.stop = context.WithCancel(context.Background())
	a.task = registry.New(a.options)
}

// want sets the entry's registry, written in YAML.
func (a *agent) want(format string, args ...any) {
	GinkgoHelper()
	entry := task.Entry{Secrets: secrets}
	entry.Name, entry.Registries = "test", parse(format, args...)
	a.in.Entries = []task.Entry{entry}
}

func parse(format string, args ...any) []spokev1.Registry {
	GinkgoHelper()
	var registries []spokev1.Registry
	Expect(yaml.UnmarshalStrict([]byte("[{"+fmt.Sprintf(format, args...)+"}]"), &registries)).To(Succeed())
	return registries
}

func (a *agent) sync() task.Result {
	a.last = a.task.Sync(a.ctx, a.in)
	return a.last.Results["test"]
}

// apply returns as soon as the entry is ready, so a pull that follows shows
// whether that was true.
func (a *agent) apply(format string, args ...any) {
	GinkgoHelper()
	a.want(format, args...)
	Eventually(a.sync).Should(beReady())
}

func (a *agent) withdraw() {
	GinkgoHelper()
	a.in.Entries = nil
	Eventually(a.sync).Should(BeZero())
	Expect(os.ReadDir(host.StateDir)).To(BeEmpty(), "the agent may be removed now, so nothing must be left to do")
	Expect(os.ReadDir(host.BackupDir)).To(BeEmpty())
}

func beReady() OmegaMatcher { return HaveField("State", spokev1.StateReady) }

func be(state spokev1.State, reason, message string) OmegaMatcher {
	return And(HaveField("State", state), HaveField("Reason", reason), HaveField("Message", ContainSubstring(message)))
}

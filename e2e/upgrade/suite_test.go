// Package upgrade_test fills a fleet with the last release, which it builds from
// the repository's history, and upgrades it to the working tree. Nodes are
// simulated, and so are the pods of users' workloads and the usage in Prometheus.
package upgrade_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/format"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/e2e/usage"
)

func TestUpgrade(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	SetDefaultConsistentlyDuration(3 * time.Second)
	SetDefaultConsistentlyPollingInterval(time.Second)
	format.MaxLength = 20_000
	RunSpecs(t, "Upgrade")
}

var (
	theLab *lab.Lab

	release, workingTree version

	// prometheus has a week of usage for the Deployments of the namespace shop.
	prometheus string
)

// version is one version of Hubward.
type version struct {
	// root holds charts/ and examples/backup/, and bin the programs.
	root, bin string
}

func (v version) program(name string) string { return filepath.Join(v.bin, name) }

func (v version) script(name string) string { return filepath.Join(v.root, "examples", "backup", name) }

func (v version) chart(of lab.Release) lab.Release {
	of.Chart = filepath.Join(v.root, of.Chart)
	return of
}

var _ = BeforeSuite(func(ctx SpecContext) {
	theLab, _ = StartLab(ctx)
	workingTree = version{root: theLab.Source, bin: filepath.Dir(theLab.Binary("hubward"))}

	build := exec.CommandContext(ctx, filepath.Join(theLab.Source, "hack", "last-release.sh"))
	build.Stderr = GinkgoWriter
	printed, err := build.Output()
	Expect(err).NotTo(HaveOccurred())
	release.root = strings.TrimSpace(string(printed))
	release.bin = filepath.Join(release.root, "bin")
	tag, err := os.ReadFile(filepath.Join(release.root, "version"))
	Expect(err).NotTo(HaveOccurred())
	theLab.AddVersion(strings.TrimSpace(string(tag)), release.bin)

	var history []usage.Series
	week := usage.Every(5*time.Minute, time.Now().Add(-usage.Week), time.Now(), func(time.Time) (cores, bytes float64) { return 0.1, 200 * usage.MiB })
	for _, name := range []string{"api", "search"} {
		history = append(history, usage.Container(usage.Labels("shop", usage.Pod(name, 0)), week)...)
	}
	prometheus, err = theLab.StartPrometheus(ctx, "prometheus", history)
	Expect(err).NotTo(HaveOccurred())
}, NodeTimeout(15*time.Minute))

// Package backup_test runs the commands of docs/operating/backup.md, and restores a hub onto
// empty API servers. The spoke's node is simulated.
package backup_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/chartrepo"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func TestBackup(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	RunSpecs(t, "Backup")
}

var (
	theLab *lab.Lab

	// hub is the present one, and edge its spoke. Each restore takes a spare.
	hub, edge *lab.Cluster
	spares    []*lab.Cluster
)

// spokeInGit is applied before the cluster joins, as a GitOps tool would.
const spokeInGit = `{apiVersion: hub.hubward.dev/v1alpha1, kind: Spoke, metadata: {name: edge, labels: {region: eu}}}`

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "hub", "edge", "hub-2", "hub-3")
	hub, edge, spares = clusters[0], clusters[1], clusters[2:]
	repository = chartrepo.Serve(GinkgoT().TempDir(), nil)
	DeferCleanup(repository.Close)
	Expect(hub.InstallHub(ctx, lab.Values{"replicas": 1, "brake.clusters": 7, "sources.allowedPrefixes": []string{repository.URL}})).To(Succeed())
	Expect(hub.Apply(ctx, "---\n"+spokeInGit)).To(Succeed())
	Expect(edge.Join(ctx, hub, nil, lab.Values{"bundles.namespaces": []string{"team-b"}})).To(Succeed())
	Expect(edge.AddNodes(ctx, lab.Node{Name: "node-a"})).To(Succeed())
}, NodeTimeout(10*time.Minute))

// desk is a folder in which a user types the manual's commands.
type desk string

func newDesk() desk {
	dir := GinkgoT().TempDir()
	Expect(os.Symlink(filepath.Join(theLab.Source, "examples"), filepath.Join(dir, "examples"))).To(Succeed())
	return desk(dir)
}

func (d desk) run(ctx context.Context, command string) error {
	out, err := hub.Shell(ctx, `cd "$1"; `+command, string(d))
	GinkgoWriter.Print(out)
	return err
}

// follow runs the first block of commands under a heading of the manual. The lab
// stands in for helm, with Helm's own code.
func (d desk) follow(ctx context.Context, heading string) {
	GinkgoHelper()
	page, err := os.ReadFile(filepath.Join(theLab.Source, "docs", "operating", "backup.md"))
	Expect(err).NotTo(HaveOccurred())
	block := regexp.MustCompile("(?ms)^#+ " + heading + "$.*?^```sh\n(.*?)^```").FindSubmatch(page)
	Expect(block).NotTo(BeNil(), "docs/operating/backup.md has no commands under %q", heading)

	install := fmt.Sprintf("helm upgrade --install --reset-then-reuse-values %s ./%s --namespace %s\n", lab.HubRelease.Name, lab.HubRelease.Chart, lab.HubRelease.Namespace)
	for command := range strings.Lines(string(block[1])) {
		By(strings.TrimSpace(command))
		if command == install {
			Expect(hub.Install(ctx, lab.HubRelease, nil)).To(Succeed())
		} else {
			Expect(d.run(ctx, command)).To(Succeed())
		}
	}
}

// loseHub destroys the hub, and gives its address to an empty cluster.
func loseHub(ctx context.Context) {
	GinkgoHelper()
	hub.Destroy()
	Expect(spares[0].Succeed(ctx, hub)).To(Succeed())
	hub, spares = spares[0], spares[1:]
}

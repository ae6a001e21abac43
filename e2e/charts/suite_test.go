// Package charts_test checks what the charts do by themselves, with no
// controller running: what they render, and what they have an API server refuse.
package charts_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
)

func TestCharts(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Charts")
}

var (
	theLab *lab.Lab
	// cluster has both charts, as a hub that is its own spoke would.
	cluster *lab.Cluster
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var err error
	theLab, err = lab.New(ctx, lab.Options{Bin: GinkgoT().TempDir()})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(theLab.Close)
	cluster, err = theLab.StartCluster(ctx, "both")
	Expect(err).NotTo(HaveOccurred())

	Expect(cluster.InstallHub(ctx, lab.Values{"replicas": 0})).To(Succeed())
	Expect(cluster.InstallSpoke(ctx, lab.Values{"controller.enabled": false})).To(Succeed())
})

// try asks the API server whether it would take a manifest.
func try(ctx context.Context, manifest string, flags ...string) error {
	cmd := cluster.Command(ctx, theLab.ControlPlaneBinary("kubectl"), append([]string{"create", "--dry-run=server", "-f", "-"}, flags...)...)
	cmd.Stdin = strings.NewReader(manifest)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// Package fleet_test runs Hubward's binaries from its charts against real API
// servers and cert-manager. Nodes are simulated: each is a folder.
package fleet_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func TestFleet(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(45 * time.Second)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(100 * time.Millisecond)
	RunSpecs(t, "Fleet")
}

// Every spec leaves the fleet as it found it.
var (
	theLab *lab.Lab

	// hub has two replicas.
	hub *lab.Cluster

	// eu and us are its spokes, with the label region=eu or region=us. solo has no
	// hub. Each has node-a, node-b and node-c. Only us gives its buyers a kubeconfig.
	eu, us, solo *lab.Cluster

	// hosted has the spoke chart without its Deployment, and node-a.
	hosted *lab.Cluster
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "hub", "eu", "us", "solo", "hosted")
	hub, eu, us, solo, hosted = clusters[0], clusters[1], clusters[2], clusters[3], clusters[4]
	Expect(hub.InstallHub(ctx, nil)).To(Succeed())

	var setUp errgroup.Group
	for _, spoke := range []*lab.Cluster{eu, us} {
		values := lab.Values{}
		if spoke == us {
			values = lab.Values{"discovery.apiAddress": us.Config.Host, "accept.localReferences": []string{"site-*"}}
		}
		setUp.Go(func() error { return spoke.Join(ctx, hub, map[string]string{"region": spoke.Name}, values) })
	}
	setUp.Go(func() error { return solo.InstallSpoke(ctx, lab.Values{"nodeAgent.startupTaint": startupTaint}) })
	setUp.Go(func() error { return hosted.InstallSpoke(ctx, lab.Values{"controller.enabled": false}) })
	Expect(setUp.Wait()).To(Succeed())
	for _, spoke := range []*lab.Cluster{eu, us, solo} {
		Expect(spoke.AddNodes(ctx, lab.StandardNodes()...)).To(Succeed())
	}
	Expect(hosted.AddNodes(ctx, lab.Node{Name: "node-a"})).To(Succeed())
	for _, cluster := range clusters {
		rediscover(ctx, cluster)
	}
}, NodeTimeout(10*time.Minute))

// rediscover refreshes kubectl's cache, which it does not do for a category.
func rediscover(ctx context.Context, cluster *lab.Cluster) {
	GinkgoHelper()
	Eventually(ctx, kubectl(cluster, "api-resources")).Should(MatchRegexp("registry(policies|configs)"))
}

// stop kills a workload until the spec ends, or until it is started.
func stop(workload lab.Workload) {
	workload.Stop()
	DeferCleanup(workload.Start)
}

// Package faults_test breaks the link between a hub and its spokes, on real API
// servers and cert-manager. One spoke is real; the others are scripted.
package faults_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func TestFaults(t *testing.T) {
	RegisterFailHandler(Fail)
	EnforceDefaultTimeoutsWhenUsingContexts()
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	SetDefaultConsistentlyDuration(2 * time.Second)
	SetDefaultConsistentlyPollingInterval(200 * time.Millisecond)
	RunSpecs(t, "Faults")
}

const replicas = 2

// Every spec leaves edge connected to hub.
var (
	theLab    *lab.Lab
	hub, edge *lab.Cluster
)

var _ = BeforeSuite(func(ctx SpecContext) {
	var clusters []*lab.Cluster
	theLab, clusters = StartLab(ctx, "hub", "edge")
	hub, edge = clusters[0], clusters[1]
	Expect(hub.InstallHub(ctx, lab.Values{"replicas": replicas})).To(Succeed())
	Expect(edge.Join(ctx, hub, nil, nil)).To(Succeed())
}, NodeTimeout(10*time.Minute))

var _ = BeforeEach(func(ctx SpecContext) {
	Eventually(ctx, metric(edge.Spoke(), "hubward_link_connected", "cluster", edge.Name)).Should(BeEquivalentTo(1))
	Eventually(ctx, spokeNamed(edge.Name)).Should(beConnected)
})

// stop kills a workload until the spec ends, or until it is started.
func stop(workload lab.Workload) {
	workload.Stop()
	DeferCleanup(workload.Start)
}

// redirect gives edge other values, until the spec ends.
func redirect(ctx context.Context, values lab.Values) {
	GinkgoHelper()
	DeferCleanup(func(ctx context.Context) {
		stream := streamOf(ctx, edge.Name)
		Expect(edge.InstallSpoke(ctx, lab.Values{"hub.address": hub.GatewayAddress(), "env": []string{}})).To(Succeed())
		Eventually(ctx, reportNamed(edge.Name)).Should(haveStreamAfter(stream))
	})
	Expect(edge.InstallSpoke(ctx, values)).To(Succeed())
}

// gatewayOf returns the address of one replica's gateway.
func gatewayOf(replica int) string {
	GinkgoHelper()
	pod, err := hub.Hub().Replica(replica).Pod()
	Expect(err).NotTo(HaveOccurred())
	return pod.Addresses["gateway"]
}

func hubMetric(name string, labels ...string) func(context.Context) (float64, error) {
	return metric(hub.Hub(), name, labels...)
}

func spokeMetric(name string) func(context.Context) (float64, error) {
	return metric(edge.Spoke(), name)
}

func metric(workload lab.Workload, name string, labels ...string) func(context.Context) (float64, error) {
	return func(ctx context.Context) (float64, error) {
		all, err := workload.Metrics(ctx)
		if err != nil {
			return 0, err
		}
		return all.Sum(name, labels...)
	}
}

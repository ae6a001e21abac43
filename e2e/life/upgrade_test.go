package life_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

const longestOutage = 5 * time.Second

var _ = Describe("An upgrade", func() {
	// The annotation replaces the pods, as a new image would.
	newPods := lab.Values{"podAnnotations.release": "next"}
	setNewField := func(cluster *lab.Cluster, object string) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) {
			return cluster.Kubectl(ctx, "patch", object, "--dry-run=server", "--type=merge", `--patch={"spec":{"novelty":"arrived"}}`, "--output=jsonpath={.spec.novelty}")
		}
	}

	It("of the hub brings a new CRD field, and costs a spoke its stream for 5 s at most", func(ctx SpecContext) {
		policy := place(ctx, hub, "upgraded-hub")
		Expect(setNewField(hub, "registrypolicy/"+policy.Name)(ctx)).To(BeEmpty())
		before, err := hub.Hub().Replica(0).Pod()
		Expect(err).NotTo(HaveOccurred())
		awaitStream(ctx)
		DeferCleanup(DropNewFields, hub, lab.HubRelease)

		began := time.Now()
		outage := measureOutage(ctx, func() {
			Expect(hub.Install(ctx, WithNewField(theLab, lab.HubRelease, "registrypolicies"), newPods)).To(Succeed())
			Expect(hub.Hub().WaitReady(ctx)).To(Succeed())
			awaitStream(ctx)
		})
		AddReportEntry("The longest time without a stream", outage)
		Expect(outage).To(BeNumerically("<=", longestOutage))
		Expect(hub.Hub().Replica(0).Pod()).NotTo(HaveField("Name", before.Name))
		Eventually(ctx, setNewField(hub, "registrypolicy/"+policy.Name)).Should(Equal("arrived"))
		Expect(edge.WritesSince(began, lab.SpokeUser)).NotTo(ContainElement(HaveField("Name", policy.Name)))
	})

	It("of a spoke brings a new CRD field, and touches no node", func(ctx SpecContext) {
		policy := place(ctx, hub, "upgraded-spoke")
		Expect(setNewField(edge, "registryconfig/"+policy.Name)(ctx)).To(BeEmpty())
		before, err := edge.Spoke().Pod()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(DropNewFields, edge, lab.SpokeRelease)

		began := time.Now()
		Expect(edge.Install(ctx, WithNewField(theLab, lab.SpokeRelease, "registryconfigs"), newPods)).To(Succeed())
		Expect(edge.Spoke().WaitReady(ctx)).To(Succeed())
		awaitStream(ctx)
		Expect(edge.Spoke().Pod()).NotTo(HaveField("Name", before.Name))
		Eventually(ctx, setNewField(edge, "registryconfig/"+policy.Name)).Should(Equal("arrived"))
		Expect(edge.WritesSince(began, lab.SpokeUser)).NotTo(ContainElement(HaveField("Resource", "nodestates")))
		Expect(mirrored(edge, policy.Name)()).To(BeTrue())
	})
})

// hasStream asks edge's spoke, which knows sooner than the hub.
func hasStream(ctx context.Context) bool {
	metrics, err := edge.Spoke().Metrics(ctx)
	connected, _ := metrics.Sum("hubward_link_connected", "cluster", edge.Name)
	return err == nil && connected == 1
}

func awaitStream(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, hasStream).Should(BeTrue())
}

// measureOutage returns the longest time for which edge had no stream during f.
func measureOutage(ctx context.Context, f func()) time.Duration {
	sampling, stop := context.WithCancel(ctx)
	defer stop()
	result := make(chan time.Duration, 1)
	go func() {
		var longest time.Duration
		lastSeen, lost := time.Now(), false
		wait.Until(func() {
			up := hasStream(ctx)
			if lost || !up {
				longest = max(longest, time.Since(lastSeen))
			}
			if lost = !up; up {
				lastSeen = time.Now()
			}
		}, 50*time.Millisecond, sampling.Done())
		result <- longest
	}()
	f()
	stop()
	return <-result
}

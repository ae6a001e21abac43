package faults_test

import (
	"context"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/e2e/guest"
	"github.com/hubward/hubward/e2e/lab"
)

// servingEdge returns the index of the replica that has edge's stream.
func servingEdge(ctx context.Context) int {
	GinkgoHelper()
	owner := streamOf(ctx, edge.Name).Replica
	for i := range replicas {
		if pod, err := hub.Hub().Replica(i).Pod(); err == nil && strings.HasPrefix(owner, pod.Name+"_") {
			return i
		}
	}
	Fail("no replica is " + owner)
	return 0
}

// awaitMove waits for edge's next stream, and reports how long that took.
func awaitMove(ctx context.Context, cause func()) {
	GinkgoHelper()
	before, since := streamOf(ctx, edge.Name), time.Now()
	cause()
	Eventually(ctx, reportNamed(edge.Name)).Should(And(haveStreamAfter(before), HaveField("Stream.Replica", Not(Equal(before.Replica)))))
	AddReportEntry("served by another replica after", time.Since(since).String())
}

var _ = Describe("A replica", func() {
	It("that gets SIGTERM turns unready, goes on serving, and then hands its spokes over", func(ctx SpecContext) {
		index, since := servingEdge(ctx), time.Now()
		replica, g := hub.Hub().Replica(index), enrolledGuest(ctx, "passenger")
		pod, err := replica.Pod()
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(hub.Hub().WaitReady)
		s := g.At(gatewayOf(index)).Connect(ctx)

		Expect(pod.PID).NotTo(BeZero(), "the replica is down")
		awaitMove(ctx, func() {
			Expect(syscall.Kill(pod.PID, syscall.SIGTERM)).To(Succeed())
			Eventually(ctx, read[corev1.Pod](hub, lab.HubNamespace, pod.Name)).Should(HaveField("Status.Conditions",
				ContainElement(And(HaveField("Type", corev1.PodReady), HaveField("Status", corev1.ConditionFalse)))))
		})
		Eventually(s.Ended).Should(guest.BeRefused(codes.Unavailable, "shutting down"))
		Eventually(replica.Pod).Should(HaveField("PID", Not(BeElementOf(0, pod.PID))))
		Expect(statusWrites(edge.Name, since)).To(BeEmpty())
	})

	It("that is killed loses its spokes to another, and keeps none Connected once its Lease lapses", func(ctx SpecContext) {
		index, since := servingEdge(ctx), time.Now()
		g := enrolledGuest(ctx, "stranded")
		g.At(gatewayOf(index)).Connect(ctx)
		Eventually(ctx, spokeNamed(g.Name)).Should(beConnected)

		awaitMove(ctx, func() { stop(hub.Hub().Replica(index)) })
		place(ctx, "after-a-crash", edge.Name)
		Eventually(ctx, configNamed("after-a-crash")).ShouldNot(BeNil())
		Eventually(ctx, spokeNamed(g.Name)).Should(And(beDisconnected("GatewayLost"), HaveField("Status.LastSeenAt", Not(BeNil()))))
		Expect(statusWrites(edge.Name, since)).To(BeEmpty())
	})

	It("takes a spoke over whose old stream, on another, is not torn down yet", func(ctx SpecContext) {
		g := enrolledGuest(ctx, "hasty")
		old := g.At(gatewayOf(0)).Connect(ctx)
		Eventually(ctx, spokeNamed(g.Name)).Should(beConnected)
		since := time.Now()

		g.At(gatewayOf(1)).Connect(ctx)
		Eventually(old.Ended).Should(guest.BeRefused(codes.Aborted, "newer stream"))
		// The old replica would record a disconnect after 5 s.
		Consistently(ctx, reportNamed(g.Name), 6*time.Second).Should(HaveField("Stream.ClosedAt", BeNil()))
		Expect(statusWrites(g.Name, since)).To(BeEmpty())
	})
})

package faults_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc/codes"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/guest"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// countsAs fails unless the metric has one more refusal by this limit when the
// spec ends.
func countsAs(ctx context.Context, limit string) {
	GinkgoHelper()
	refusals := hubMetric("hubward_gateway_refusals_total", "limit", limit)
	before, err := refusals(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx context.Context) { Eventually(ctx, refusals).Should(BeNumerically(">", before)) })
}

// numbered returns statuses of objects that no policy makes.
func numbered(from, count int) (held []*linkv1.ObjectStatus) {
	for i := range count {
		held = append(held, &linkv1.ObjectStatus{Key: configKey(fmt.Sprint("made-up-", from+i))})
	}
	return held
}

var _ = Describe("A spoke", func() {
	It("cannot report for a policy that is not placed on it, and its text stays text", func(ctx SpecContext) {
		g := enrolledGuest(ctx, "liar")
		place(ctx, "not-yours", edge.Name)
		place(ctx, "yours", g.Name)
		Eventually(ctx, policyNamed("not-yours")).Should(beReady)
		s := g.Connect(ctx)
		Expect(s.Objects()).To(ConsistOf(HaveField("Key.Name", "yours")))

		causes := []*linkv1.Cause{{Node: edge.Name, Reason: "Lie", Message: "a\x1b[2Jb\nc\u202ed" + strings.Repeat("x", 10_000)}}
		s.Report(&linkv1.Report{Objects: []*linkv1.ObjectStatus{
			{Key: configKey("not-yours"), Hash: 1, State: linkv1.State_STATE_FAILED, Causes: causes},
			{Key: configKey("yours"), Hash: s.Objects()[0].GetHash(), State: linkv1.State_STATE_FAILED, Causes: causes},
		}})
		Eventually(ctx, hub.Kubectl).WithArguments("get", "registrypolicy", "yours", "-o", "json").Should(ContainSubstring("a [2Jb c dxxx"))
		Expect(hub.Hubward(ctx, "status")).NotTo(ContainSubstring("\x1b[2J"))
		Consistently(ctx, policyNamed("not-yours"), "1s").Should(And(beReady, HaveField("Status.Clusters.Failed", BeZero())))
		Expect(must(ctx, reportNamed(edge.Name)).Objects.Failed).To(BeZero())
	})

	DescribeTable("is cut off, and told the limit, if it sends", func(ctx SpecContext, limit, reason string, times int, report func(int) *linkv1.Report) {
		countsAs(ctx, limit)
		g, undisturbed := enrolledGuest(ctx, "greedy"), streamOf(ctx, edge.Name)
		s := g.Connect(ctx)
		for i := 0; i < times && s.Report(report(i)); {
			i++
		}
		Eventually(s.Ended).Should(MatchError(ContainSubstring(reason)))
		Expect(streamOf(ctx, edge.Name).ID).To(Equal(undisturbed.ID))
	},
		Entry("too large a message", "message_size", "1048576", 1, func(int) *linkv1.Report {
			return &linkv1.Report{Released: []*linkv1.ObjectKey{configKey(strings.Repeat("x", 1<<20))}}
		}),
		Entry("a message of countless empty items", "message_size", "at most 65536 fields", 1, func(int) *linkv1.Report {
			return &linkv1.Report{Objects: []*linkv1.ObjectStatus{{Key: configKey("a"), Causes: slices.Repeat([]*linkv1.Cause{{}}, 400_000)}}}
		}),
		Entry("too many objects", "objects", "at most 5000 objects", 6, func(i int) *linkv1.Report {
			return &linkv1.Report{Objects: numbered(1000*i, 1000)}
		}),
		Entry("a flood", "message_rate", "1024 messages a second", 10*wire.BurstBytes/wire.MinCost, func(int) *linkv1.Report { return &linkv1.Report{} }),
	)

	It("that never reads delays nobody, and is cut off before it can make the hub remember much", func(ctx SpecContext) {
		countsAs(ctx, "unread")
		g := enrolledGuest(ctx, "deaf")
		// The answers to this inventory fill every buffer on the way.
		deaf := g.Greet(ctx, numbered(0, wire.MaxObjects)...)
		Eventually(ctx, spokeNamed(g.Name)).Should(beConnected)
		policy := place(ctx, "for-both", edge.Name, g.Name)
		patch(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Template = mirrorSpec("second") })
		Eventually(ctx, configNamed(policy.Name)).Should(HaveField("Spec.Registries", mirrorSpec("second").Registries))

		for round := range 12 {
			next := &linkv1.Report{Objects: numbered((round+1)*wire.MaxObjects, wire.MaxObjects/2)}
			for _, old := range numbered(round*wire.MaxObjects, wire.MaxObjects) {
				next.Released = append(next.Released, old.GetKey())
			}
			deaf.Report(next)
		}
		Eventually(ctx, eventsOf(g.Name)).Should(MatchRegexp("Refused: refused a stream: the spoke has (named over|read nothing)"))
	})

	It("may hold only a few streams, and ask for only so many certificates", func(ctx SpecContext) {
		countsAs(ctx, "streams")
		countsAs(ctx, "enrollment_rate")
		enrolled := enrolledGuest(ctx, "restless")
		g := enrolled.At(gatewayOf(0))
		ended := make(chan error, 9)
		for range cap(ended) {
			mute, err := linkv1.NewLinkServiceClient(g.Dial(ctx)).Sync(ctx)
			Expect(err).NotTo(HaveOccurred())
			go func() {
				_, err := mute.Recv()
				ended <- err
			}()
		}
		Eventually(ended).Should(Receive(guest.BeRefused(codes.ResourceExhausted, "8 streams")))

		// Those of a revoked Spoke count too, and spare cert-manager.
		patch(ctx, hub, must(ctx, spokeNamed(g.Name)), func(s *hubv1.Spoke) { s.Spec.Revoked = true })
		Eventually(ctx, g.Enroll).WithArguments("").WithPolling(time.Millisecond).Should(guest.BeRefused(codes.ResourceExhausted, "30 certificates at once"))
	})
})

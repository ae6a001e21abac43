package faults_test

import (
	"crypto/tls"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/guest"
)

var _ = Describe("hubward revoke", func() {
	It("cuts the stream on every replica, whatever other name is mistyped, and can be undone", func(ctx SpecContext) {
		var (
			guests  []*guest.Guest
			streams []*guest.Stream
		)
		for i := range replicas {
			g := enrolledGuest(ctx, fmt.Sprint("doomed-", i))
			guests, streams = append(guests, g), append(streams, g.At(gatewayOf(i)).Connect(ctx))
		}
		printed, err := hub.Hubward(ctx, "revoke", "doomed-0", "domed", "doomed-1")
		Expect(err).To(MatchError(ContainSubstring(`no cluster "domed"`)))
		Expect(printed).To(ContainSubstring("doomed-1 is revoked"))
		since := time.Now()
		for _, s := range streams {
			Eventually(s.Ended).WithPolling(time.Millisecond).Should(guest.BeRefused(codes.PermissionDenied, "revoked"))
		}
		AddReportEntry("cut, after the command returned, within", time.Since(since).String())

		g := guests[0]
		Expect(g.Enroll(ctx, "")).To(guest.BeRefused(codes.PermissionDenied, "revoked"))
		Expect(hub.Hubward(ctx, "token", "create", g.Name, "--replace")).Error().To(MatchError(ContainSubstring("is revoked")))
		Expect(hub.Hubward(ctx, "revoke")).Error().To(MatchError(ContainSubstring("name the cluster")))
		Expect(hub.Hubward(ctx, "revoke", g.Name, "--undo")).To(Equal("doomed-0 may connect again.\n"))
		g.Connect(ctx)
	})
})

var _ = Describe("A Spoke that stays away", func() {
	It("is deleted after expireAfterDisconnected, with an event", func(ctx SpecContext) {
		g := enrolledGuest(ctx, "mayfly")
		patch(ctx, hub, must(ctx, spokeNamed(g.Name)), func(s *hubv1.Spoke) { s.Spec.ExpireAfterDisconnected = &metav1.Duration{Duration: time.Second} })
		Expect(g.Connect(ctx).CloseSend()).To(Succeed())
		Eventually(ctx, eventsOf(g.Name)).Should(ContainSubstring("Expired: deleted after it was disconnected for 1s"))
		Expect(gone(spokeNamed(g.Name))(ctx)).To(BeTrue())
	})
})

var _ = Describe("A clone of a cluster", func() {
	It("is refused, and in the end told why, as is the Spoke; the first is undisturbed", func(ctx SpecContext) {
		stolen := must(ctx, identity()).Data
		pair, err := tls.X509KeyPair(stolen[corev1.TLSCertKey], stolen[corev1.TLSPrivateKeyKey])
		Expect(err).NotTo(HaveOccurred())
		original, since := streamOf(ctx, edge.Name), time.Now()

		// Two clones take turns, and must not reset each other's clock.
		clones := []*guest.Guest{guest.With(ctx, hub, edge.Name, pair), guest.With(ctx, hub, edge.Name, pair)}
		refusals := func() (errs []error) {
			for _, clone := range clones {
				_, err := clone.At(gatewayOf(0)).Greet(ctx).Recv()
				errs = append(errs, err)
			}
			return errs
		}
		Expect(refusals()).To(HaveEach(guest.BeRefused(codes.Unavailable, "usual just after a restart")))
		Eventually(refusals, "90s", "3s").Should(HaveEach(guest.BeRefused(codes.AlreadyExists, "if this cluster is a clone")))
		Eventually(ctx, eventsOf(edge.Name)).Should(ContainSubstring("DuplicateIdentity: refused a second process"))
		Expect(streamOf(ctx, edge.Name).ID).To(Equal(original.ID))
		Expect(statusWrites(edge.Name, since)).To(BeEmpty())
	})
})

package faults_test

import (
	"context"
	"crypto/x509"
	"time"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/guest"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/names"
)

// stored returns the certificates under one key of edge's identity.
func stored(key string) func(context.Context) ([]*x509.Certificate, error) {
	return func(ctx context.Context) ([]*x509.Certificate, error) {
		return certutil.ParseCertsPEM(must(ctx, identity()).Data[key])
	}
}

// loseCertificate leaves edge as if it had crashed before it stored one.
func loseCertificate(ctx context.Context) {
	GinkgoHelper()
	stop(edge.Spoke())
	patch(ctx, edge, must(ctx, identity()), func(s *corev1.Secret) { delete(s.Data, corev1.TLSCertKey) })
	Expect(edge.Spoke().Start(ctx)).To(Succeed())
}

var _ = Describe("A spoke's certificate", func() {
	It("that lasts seconds is renewed unnoticed, and replaced after its expiry unless the Spoke is revoked", func(ctx SpecContext) {
		Expect(hub.InstallHub(ctx, lab.Values{"clientCertificateDuration": "9s"})).To(Succeed())
		DeferCleanup(func(ctx context.Context) {
			Expect(hub.InstallHub(ctx, lab.Values{"clientCertificateDuration": "720h"})).To(Succeed())
			Eventually(ctx, spokeNamed(edge.Name)).Should(HaveField("Status.Certificate.ExpiresAt.Time", BeTemporally(">", time.Now().Add(time.Hour))))
		})
		pinned := must(ctx, spokeNamed(edge.Name)).Annotations[hubv1.KeyAnnotation]
		forgetful := enrolledGuest(ctx, "forgetful")
		unrenewed := forgetful.Connect(ctx)
		loseCertificate(ctx)
		expiresSoon := func() OmegaMatcher {
			return HaveField("Status.Certificate.ExpiresAt.Time", BeTemporally("<", time.Now().Add(time.Hour)))
		}
		Eventually(ctx, spokeNamed(edge.Name)).Should(And(beConnected, expiresSoon()))

		first := must(ctx, spokeNamed(edge.Name))
		expiry := first.Status.Certificate.ExpiresAt.Time
		Eventually(ctx, spokeNamed(edge.Name)).Should(And(
			HaveField("Status.Certificate.ExpiresAt.Time", BeTemporally(">", expiry)),
			HaveField("Status.Conditions", first.Status.Conditions),
			HaveField("Annotations", HaveKeyWithValue(hubv1.KeyAnnotation, pinned)),
		))
		Expect(spokeMetric("hubward_link_certificate_expiry_timestamp_seconds")(ctx)).To(BeNumerically(">", expiry.Unix()))
		Eventually(ctx, metric(hub.Hub().Replica(0), "hubward_client_certificate_expiry_timestamp_seconds")).Should(BeNumerically("~", expiry.Unix(), 120))

		By("cutting a stream that outlives its certificate")
		Eventually(unrenewed.Ended).Should(guest.BeRefused(codes.Unavailable, "has expired"))
		Eventually(forgetful.Greet(ctx).Listen().Ended).Should(guest.BeRefused(codes.Unauthenticated, "expired"))

		By("staying away past the expiry, and being revoked meanwhile")
		stop(edge.Spoke())
		Eventually(ctx, spokeNamed(edge.Name)).Should(And(beDisconnected("Disconnected"), HaveField("Status.LastSeenAt", Not(BeNil()))))
		last, err := stored(corev1.TLSCertKey)(ctx)
		Expect(err).NotTo(HaveOccurred())
		Eventually(time.Now).Should(BeTemporally(">", last[0].NotAfter))
		patch(ctx, hub, first, func(s *hubv1.Spoke) { s.Spec.Revoked = true })
		Expect(edge.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, edge.Kubectl).WithArguments("-n", lab.SpokeNamespace, "get", "events").Should(ContainSubstring("is revoked on the hub"))
		Expect(stored(corev1.TLSCertKey)(ctx)).To(Equal(last))

		patch(ctx, hub, first, func(s *hubv1.Spoke) { s.Spec.Revoked = false })
		Eventually(ctx, spokeNamed(edge.Name)).Should(And(beConnected, HaveField("Status.LastSeenAt", BeNil())))
		Eventually(ctx, eventsOf(edge.Name)).Should(And(
			ContainSubstring("Enrolled: "), ContainSubstring("Connected: "), ContainSubstring("Disconnected: "), ContainSubstring("Revoked: "),
		))
	})

	It("is issued though the hub crashed between the steps of an enrolment", func(ctx SpecContext) {
		By("leaving the token spent, but the key not pinned")
		token, secret := declareToken(ctx, "unlucky-*", 1)
		g, rival := guest.New(ctx, hub, "unlucky-1"), guest.New(ctx, hub, "unlucky-2")
		Eventually(ctx, g.Enroll).WithArguments(secret).Should(Succeed())
		spoke := must(ctx, spokeNamed(g.Name))
		Expect(discard(ctx, spoke)).To(Succeed())

		By("leaving a CertificateRequest that will never be signed")
		stale := create(ctx, &cmapi.CertificateRequest{
			ObjectMeta: metav1.ObjectMeta{Namespace: lab.HubNamespace, Name: names.Child("spoke", g.Name, spoke.Annotations[hubv1.KeyAnnotation])},
			Spec:       cmapi.CertificateRequestSpec{Request: g.CSR(), IssuerRef: cmmeta.IssuerReference{Name: "missing"}},
		})

		Expect(rival.Enroll(ctx, secret)).NotTo(Succeed())
		Eventually(ctx, g.Enroll).WithArguments(secret).Should(Succeed())
		g.Connect(ctx)
		Expect(must(ctx, read[hubv1.JoinToken](hub, "", token.Name)).Status.Used).To(BeEquivalentTo(1))
		Expect(gone(read[cmapi.CertificateRequest](hub, stale.Namespace, stale.Name))(ctx)).To(BeTrue())
	})
})

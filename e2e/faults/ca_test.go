package faults_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
)

// served returns the certificate that a replica shows to a guest.
func (g *guest) served(ctx context.Context, replica int) (*x509.Certificate, error) {
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: g.roots, ServerName: gatewayName, NextProtos: []string{"h2"}}}
	conn, err := dialer.DialContext(ctx, "tcp", gatewayOf(replica))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0], nil
}

// invitedPin returns the pin that `hubward token create` prints.
func invitedPin(ctx context.Context) (string, error) {
	token, err := hub.CreateToken(ctx, "invited", nil)
	return token.CAPin, err
}

func dependOn(standing hubv1.CAStanding, pin string) OmegaMatcher {
	return HaveField("Status.Certificate", HaveValue(And(HaveField("CA", standing), HaveField("CAPin", pin))))
}

var _ = Describe("The gateway's certificate", func() {
	It("is reloaded by every replica, with no restart and no stream lost", func(ctx SpecContext) {
		g, stream := newGuest(ctx, "onlooker"), streamOf(ctx, edge.Name)
		old, err := g.served(ctx, 0)
		Expect(err).NotTo(HaveOccurred())
		Expect(discard(ctx, must(ctx, gatewaySecret()))).To(Succeed())

		for i := range replicas {
			Eventually(ctx, g.served).WithArguments(i).Should(HaveField("SerialNumber", Not(Equal(old.SerialNumber))))
		}
		renewed, err := g.served(ctx, 0)
		Expect(err).NotTo(HaveOccurred())
		Expect(metric(hub.Hub().Replica(0), "hubward_certificate_expiry_timestamp_seconds", "certificate", "serving")(ctx)).To(BeEquivalentTo(renewed.NotAfter.Unix()))
		Expect(streamOf(ctx, edge.Name).ID).To(Equal(stream.ID))
	})
})

var _ = Describe("The hub's CA", func() {
	It("is replaced with an overlap: spokes follow unaided, and the hub shows who has not", func(ctx SpecContext) {
		settings := must(ctx, read[corev1.ConfigMap](edge, lab.SpokeNamespace, names.SpokeConfigMap)).Data
		oldPin, err := invitedPin(ctx)
		Expect(err).NotTo(HaveOccurred())
		sleeper, behind := enrolledGuest(ctx, "sleeper"), metric(hub.Hub().Replica(0), "hubward_spokes_on_previous_ca")
		sleeper.connect(ctx)
		Eventually(ctx, spokeNamed(sleeper.name)).Should(dependOn(hubv1.CACurrent, oldPin))

		By("beginning the overlap while edge is down")
		Expect(hub.Kubectl(ctx, "apply", "-f", filepath.Join(theLab.Source, "examples", "next-ca.yaml"))).Error().NotTo(HaveOccurred())
		next := read[corev1.Secret](hub, lab.HubNamespace, "hubward-ca-2")
		Eventually(ctx, next).Should(HaveField("Data", HaveKey("ca.crt")))
		cas, err := certutil.ParseCertsPEM(must(ctx, next).Data["ca.crt"])
		Expect(err).NotTo(HaveOccurred())
		newPin := wire.CAPin(cas[0])
		stop(edge.Spoke())
		Eventually(ctx, spokeNamed(edge.Name)).Should(beDisconnected("Disconnected"))
		Expect(hub.InstallHub(ctx, lab.Values{"issuerRef.name": "hubward-ca-2", "previousIssuerRef.name": "hubward-ca"})).To(Succeed())
		Eventually(ctx, spokeNamed(edge.Name)).Should(dependOn(hubv1.CAPrevious, oldPin))
		Eventually(ctx, behind).Should(BeEquivalentTo(2))
		Eventually(ctx, invitedPin).Should(Equal(newPin))

		By("serving the old CA's spokes, and a newcomer that knows only the new one")
		sleeper.connect(ctx)
		newcomer := simulate(ctx, "newcomer", 1)[0]
		Eventually(ctx, spokeNamed(newcomer)).Should(dependOn(hubv1.CACurrent, newPin))

		Expect(edge.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, spokeNamed(edge.Name)).Should(And(beConnected, dependOn(hubv1.CACurrent, newPin)))
		Eventually(ctx, behind).Should(BeEquivalentTo(1))
		Expect(hub.Kubectl(ctx, "get", "spokes", "-o", "wide")).To(And(MatchRegexp(`sleeper .* Previous `), MatchRegexp(`edge .* Current `)))

		By("ending the overlap")
		Expect(hub.InstallHub(ctx, lab.Values{"previousIssuerRef.name": ""})).To(Succeed())
		Eventually(ctx, spokeNamed(sleeper.name)).Should(dependOn(hubv1.CARetired, oldPin))
		Eventually(ctx, stored("ca.crt")).Should(Equal(cas), "edge no longer trusts the old CA")
		stream := streamOf(ctx, edge.Name)
		Expect(edge.Spoke().Restart(ctx)).To(Succeed())
		Eventually(ctx, reportNamed(edge.Name)).Should(HaveField("Stream.Process", Not(Equal(stream.Process))))
		Expect(must(ctx, read[corev1.ConfigMap](edge, lab.SpokeNamespace, names.SpokeConfigMap)).Data).To(Equal(settings))

		By("letting the straggler back in once it is told of the new CA, with no token")
		Expect(sleeper.enroll(ctx, "")).To(beRefused(codes.Unavailable, "unknown authority"))
		sleeper.roots.AddCert(cas[0])
		Eventually(sleeper.greet(ctx).listen().ended).Should(beRefused(codes.Unauthenticated, "not issued by this hub's CA"))
		Expect(sleeper.enroll(ctx, "")).To(Succeed())
		sleeper.connect(ctx)
		Eventually(ctx, behind).Should(BeZero())
	})
})

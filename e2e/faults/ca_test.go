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
	"github.com/hubward/hubward/e2e/guest"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
)

// served returns the certificate that a replica shows to a guest.
func served(ctx context.Context, g *guest.Guest, replica int) (*x509.Certificate, error) {
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: g.Roots, ServerName: guest.GatewayName, NextProtos: []string{"h2"}}}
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

func dependOn(state hubv1.CAState, pin string) OmegaMatcher {
	return HaveField("Status.Certificate", HaveValue(And(HaveField("CA", state), HaveField("CAPin", pin))))
}

var _ = Describe("The gateway's certificate", func() {
	It("is reloaded by every replica, with no restart and no stream lost", func(ctx SpecContext) {
		g, stream := guest.New(ctx, hub, "onlooker"), streamOf(ctx, edge.Name)
		old, err := served(ctx, g, 0)
		Expect(err).NotTo(HaveOccurred())
		Expect(discard(ctx, must(ctx, gatewaySecret()))).To(Succeed())

		for i := range replicas {
			Eventually(ctx, served).WithArguments(g, i).Should(HaveField("SerialNumber", Not(Equal(old.SerialNumber))))
		}
		renewed, err := served(ctx, g, 0)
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
		sleeper.Connect(ctx)
		Eventually(ctx, spokeNamed(sleeper.Name)).Should(dependOn(hubv1.CACurrent, oldPin))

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
		sleeper.Connect(ctx)
		newcomer := simulate(ctx, "newcomer", 1)[0]
		Eventually(ctx, spokeNamed(newcomer)).Should(dependOn(hubv1.CACurrent, newPin))

		Expect(edge.Spoke().Start(ctx)).To(Succeed())
		Eventually(ctx, spokeNamed(edge.Name)).Should(And(beConnected, dependOn(hubv1.CACurrent, newPin)))
		Eventually(ctx, behind).Should(BeEquivalentTo(1))
		Expect(hub.Kubectl(ctx, "get", "spokes", "-o", "wide")).To(And(MatchRegexp(`sleeper .* Previous `), MatchRegexp(`edge .* Current `)))

		By("ending the overlap")
		Expect(hub.InstallHub(ctx, lab.Values{"previousIssuerRef.name": ""})).To(Succeed())
		Eventually(ctx, spokeNamed(sleeper.Name)).Should(dependOn(hubv1.CARetired, oldPin))
		Eventually(ctx, stored("ca.crt")).Should(Equal(cas), "edge no longer trusts the old CA")
		stream := streamOf(ctx, edge.Name)
		Expect(edge.Spoke().Restart(ctx)).To(Succeed())
		Eventually(ctx, reportNamed(edge.Name)).Should(HaveField("Stream.Process", Not(Equal(stream.Process))))
		Expect(must(ctx, read[corev1.ConfigMap](edge, lab.SpokeNamespace, names.SpokeConfigMap)).Data).To(Equal(settings))

		By("letting the straggler back in once it is told of the new CA, with no token")
		Expect(sleeper.Enroll(ctx, "")).To(guest.BeRefused(codes.Unavailable, "unknown authority"))
		sleeper.Roots.AddCert(cas[0])
		Eventually(sleeper.Greet(ctx).Listen().Ended).Should(guest.BeRefused(codes.Unauthenticated, "not issued by this hub's CA"))
		Expect(sleeper.Enroll(ctx, "")).To(Succeed())
		sleeper.Connect(ctx)
		Eventually(ctx, behind).Should(BeZero())
	})
})

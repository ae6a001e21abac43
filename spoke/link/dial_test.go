package link

import (
	"context"
	"crypto/x509"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"

	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// newHub returns a serving certificate for hub.example.com, and its CA.
func newHub(g *WithT) (leaf, ca *x509.Certificate) {
	chain, _, err := certutil.GenerateSelfSignedCertKey("hub.example.com", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	certs, err := certutil.ParseCertsPEM(chain)
	g.Expect(err).NotTo(HaveOccurred())
	return certs[0], certs[1]
}

func TestOnlyThePinnedHubIsTrusted(t *testing.T) {
	g := NewWithT(t)
	leaf, ca := newHub(g)
	otherLeaf, otherCA := newHub(g)
	pins, mismatch := []string{wire.CAPin(ca)}, MatchError(ContainSubstring("does not match hub.caPin"))

	g.Expect(verifyHub([]*x509.Certificate{leaf, ca}, pins, "hub.example.com")).To(Succeed())
	g.Expect(verifyHub([]*x509.Certificate{leaf, ca}, pins, "other.example.com")).To(MatchError(ContainSubstring("hub.serverName")))
	g.Expect(verifyHub([]*x509.Certificate{otherLeaf, otherCA}, pins, "hub.example.com")).To(mismatch)
	g.Expect(verifyHub([]*x509.Certificate{otherLeaf, otherCA, ca}, pins, "hub.example.com")).To(mismatch, "anyone can send the CA along")
}

func TestAHubWithAnotherCAIsARefusalAndAnOutageIsNot(t *testing.T) {
	g, hub := NewWithT(t), httptest.NewUnstartedServer(nil)
	hub.EnableHTTP2 = true
	hub.StartTLS()
	defer hub.Close()
	l := &Link{Hub: settings.Hub{Address: hub.Listener.Addr().String(), CAPin: "sha256:0", ServerName: "example.com"}, KubernetesVersion: func(context.Context) string { return "" }}
	try := func() error { return l.stream(t.Context(), identity{&corev1.Secret{}}, nil).err }

	g.Expect(try()).To(Satisfy(isRefusal))
	hub.Close()
	g.Expect(try()).To(And(HaveOccurred(), Not(Satisfy(isRefusal))))
}

func TestTheCAsThatAHubNamesReplaceItsPin(t *testing.T) {
	g := NewWithT(t)
	_, old := newHub(g)
	_, next := newHub(g)
	pin, id := wire.CAPin(old), identity{&corev1.Secret{Data: map[string][]byte{}}}
	naming := func(cas ...*x509.Certificate) identity {
		bundle, err := certutil.EncodeCertificates(cas...)
		g.Expect(err).NotTo(HaveOccurred())
		return id.with(&linkv1.EnrollResponse{Ca: bundle}, pin, "")
	}
	g.Expect(id.trusted(pin)).To(ConsistOf(pin))
	g.Expect(naming(next, old).trusted(pin)).To(ConsistOf(wire.CAPin(next), pin))
	g.Expect(naming(next).trusted(pin)).To(ConsistOf(wire.CAPin(next)))
	g.Expect(naming(next).trusted("another hub")).To(ConsistOf("another hub"))
}

func TestRenewalComesAfterTwoThirdsOfTheLifetime(t *testing.T) {
	g, start := NewWithT(t), time.Now()
	certificate := &x509.Certificate{NotBefore: start, NotAfter: start.Add(30 * time.Hour)}
	at := renewalTime(certificate, start)
	g.Expect(at.Sub(start)).To(And(BeNumerically(">=", 20*time.Hour), BeNumerically("<=", 22*time.Hour)))
	g.Expect(renewalTime(certificate, start)).NotTo(Equal(at), "it has jitter")
	g.Expect(renewalTime(certificate, start.Add(25*time.Hour))).To(Equal(start.Add(28*time.Hour)), "by a clock that is a day ahead")
}

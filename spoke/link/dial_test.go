package link

import (
	"crypto/x509"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"

	"github.com/hubward/hubward/internal/pki"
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
	pin, mismatch := pki.CAPin(ca), MatchError(ContainSubstring("does not match hub.caPin"))

	g.Expect(verifyHub([]*x509.Certificate{leaf, ca}, pin, nil, "hub.example.com")).To(Succeed())
	g.Expect(verifyHub([]*x509.Certificate{leaf, ca}, pin, nil, "other.example.com")).To(MatchError(ContainSubstring("hub.serverName")))
	g.Expect(verifyHub([]*x509.Certificate{otherLeaf, otherCA}, pin, nil, "hub.example.com")).To(mismatch)
	g.Expect(verifyHub([]*x509.Certificate{otherLeaf, otherCA, ca}, pin, nil, "hub.example.com")).To(mismatch, "anyone can send the CA along")

	named, err := certutil.EncodeCertificates(otherCA)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(verifyHub([]*x509.Certificate{otherLeaf}, pin, named, "hub.example.com")).To(Succeed())
}

func TestRenewalComesAfterTwoThirdsOfTheLifetime(t *testing.T) {
	start := time.Now()
	at := renewalTime(&x509.Certificate{NotBefore: start, NotAfter: start.Add(30 * time.Hour)})
	NewWithT(t).Expect(at.Sub(start)).To(And(BeNumerically(">=", 20*time.Hour), BeNumerically("<=", 22*time.Hour)))
}

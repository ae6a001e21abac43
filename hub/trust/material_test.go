package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"

	"github.com/hubward/hubward/internal/wire"
)

// mount writes a new CA's serving certificate to dir, and returns the CA's pin.
func mount(g *WithT, dir string) string {
	chain, key, err := certutil.GenerateSelfSignedCertKey("hub.example.com", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	certs, err := certutil.ParseCertsPEM(chain)
	g.Expect(err).NotTo(HaveOccurred())
	ca, err := certutil.EncodeCertificates(certs[1])
	g.Expect(err).NotTo(HaveOccurred())
	for name, data := range map[string][]byte{"tls.crt": chain, "tls.key": key, "ca.crt": ca} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), data, 0o600)).To(Succeed())
	}
	return wire.CAPin(certs[1])
}

func TestOnlyAChangeThatMakesSenseIsLoaded(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	mount(g, dir)
	credentials, err := Load(dir, "", "")
	g.Expect(err).NotTo(HaveOccurred())
	first := credentials.Current()
	g.Expect(credentials.reload()).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, "ca.crt"), nil, 0o600)).To(Succeed())
	g.Expect(credentials.reload()).To(MatchError(ContainSubstring("ca.crt")))
	g.Expect(credentials.Current()).To(BeIdenticalTo(first))
	g.Expect(first.Replaced()).NotTo(BeClosed())

	pin := mount(g, dir)
	g.Expect(credentials.reload()).To(Succeed())
	g.Expect(credentials.Current().Pins()).To(ConsistOf(pin))
	g.Expect(first.Replaced()).To(BeClosed())
}

func TestACertificateFromAClockThatIsALittleAheadIsValid(t *testing.T) {
	g := NewWithT(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	g.Expect(err).NotTo(HaveOccurred())
	ca, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: "ca"}, key)
	g.Expect(err).NotTo(HaveOccurred())
	verify := func(from time.Duration) (string, error) {
		start := time.Now().Add(from)
		der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{NotBefore: start, NotAfter: start.Add(time.Minute)}, ca, key.Public(), key)
		g.Expect(err).NotTo(HaveOccurred())
		chain, err := x509.ParseCertificates(der)
		g.Expect(err).NotTo(HaveOccurred())
		return (&Material{roots: wire.CertPool([]*x509.Certificate{ca})}).Verify(chain)
	}
	g.Expect(verify(time.Minute)).To(Equal(wire.CAPin(ca)))
	g.Expect(verify(time.Hour)).Error().To(HaveOccurred())
	g.Expect(verify(-2 * time.Minute)).Error().To(HaveOccurred())
}

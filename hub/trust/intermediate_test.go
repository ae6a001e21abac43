package trust

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/wire"
)

// keyPair is a certificate and its key.
type keyPair struct {
	*x509.Certificate

	key *ecdsa.PrivateKey
}

// issue signs a certificate, which is self-signed if the CA is the zero value.
func (ca keyPair) issue(g *WithT, template x509.Certificate) keyPair {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	g.Expect(err).NotTo(HaveOccurred())
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(time.Hour)
	}
	if ca.key == nil {
		ca = keyPair{&template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, ca.Certificate, key.Public(), ca.key)
	g.Expect(err).NotTo(HaveOccurred())
	certificate, err := x509.ParseCertificate(der)
	g.Expect(err).NotTo(HaveOccurred())
	return keyPair{certificate, key}
}

func (ca keyPair) newCA(g *WithT, name string) keyPair {
	return ca.issue(g, x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true})
}

func (ca keyPair) pin() string { return wire.CAPin(ca.Certificate) }

func encode(g *WithT, pairs ...keyPair) (text string) {
	for _, pair := range pairs {
		data, err := certutil.EncodeCertificates(pair.Certificate)
		g.Expect(err).NotTo(HaveOccurred())
		text += string(data)
	}
	return text
}

// secretOf is what cert-manager stores for a certificate from an intermediate CA.
func secretOf(g *WithT, leaf, intermediate, root keyPair) files {
	key, err := keyutil.MarshalPrivateKeyToPEM(leaf.key)
	g.Expect(err).NotTo(HaveOccurred())
	return files{certificate: encode(g, leaf, intermediate), key: string(key), ca: encode(g, root)}
}

func TestSpokesPinTheCAThatSignedAndNotItsRoot(t *testing.T) {
	g := NewWithT(t)
	root := keyPair{}.newCA(g, "corporate")
	ours := root.newCA(g, "ours")
	leaf := ours.issue(g, x509.Certificate{})
	usual := secretOf(g, leaf, ours, root)
	for name, f := range map[string]files{
		"in tls.crt":            usual,
		"in ca.crt":             {certificate: encode(g, leaf), key: usual.key, ca: encode(g, root, ours)},
		"alone in ca.crt":       {certificate: encode(g, leaf), key: usual.key, ca: encode(g, ours)},
		"with the root in both": {certificate: encode(g, leaf, ours, root), key: usual.key, ca: usual.ca},
	} {
		m, err := newMaterial([]files{f}, nil)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(m.Pins()).To(ConsistOf(ours.pin()), name)
		g.Expect(string(m.Bundle())).To(Equal(encode(g, ours)), name)
	}

	m, err := newMaterial([]files{usual}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(m.servingFor([]string{wire.TrustHint(root.pin())}).Certificate).To(Equal([][]byte{leaf.Raw, ours.Raw, root.Raw}), "for a spoke that pins the root")
	g.Expect(m.StateOfCA(root.pin())).To(Equal(hubv1.CACurrent))
	g.Expect(m.Verify([]*x509.Certificate{ours.issue(g, x509.Certificate{}).Certificate, ours.Certificate})).To(Equal(ours.pin()))
}

func TestAnEarlierIntermediateServesItsSpokesWhileItIsValid(t *testing.T) {
	g := NewWithT(t)
	root, otherRoot := keyPair{}.newCA(g, "corporate"), keyPair{}.newCA(g, "other")
	current, earlier, expired, foreign := root.newCA(g, "ours"), root.newCA(g, "ours"), root.newCA(g, "ours"), otherRoot.newCA(g, "ours")
	currentLeaf, earlierLeaf := current.issue(g, x509.Certificate{}), earlier.issue(g, x509.Certificate{})

	dir := t.TempDir()
	for name, f := range map[string]files{
		"current": secretOf(g, current.issue(g, x509.Certificate{}), current, root),
		"earlier": secretOf(g, earlierLeaf, earlier, root),
		"expired": secretOf(g, expired.issue(g, x509.Certificate{NotAfter: time.Now().Add(-time.Hour)}), expired, root),
		"foreign": secretOf(g, foreign.issue(g, x509.Certificate{}), foreign, otherRoot),
	} {
		a, err := newAuthority(f)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(os.WriteFile(filepath.Join(dir, name+retainedSuffix), a.item(), 0o600)).To(Succeed())
	}
	items, err := readRetained(dir)
	g.Expect(err).NotTo(HaveOccurred())
	m, err := newMaterial([]files{secretOf(g, currentLeaf, current, root)}, append(items, "damaged"))
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(m.Pins()).To(Equal([]string{current.pin(), earlier.pin()}))
	g.Expect([]hubv1.CAState{m.StateOfCA(earlier.pin()), m.StateOfCA(expired.pin())}).To(Equal([]hubv1.CAState{hubv1.CAPrevious, hubv1.CARetired}))
	g.Expect(m.servingFor([]string{wire.TrustHint(earlier.pin())}).Leaf).To(Equal(earlierLeaf.Certificate))
	for _, hints := range [][]string{nil, {wire.TrustHint(root.pin())}, {wire.TrustHint(earlier.pin()), wire.TrustHint(current.pin())}} {
		g.Expect(m.servingFor(hints).Leaf).To(Equal(currentLeaf.Certificate))
	}
}

func TestAnEarlierIntermediateLastsUntilItsRootIsRetired(t *testing.T) {
	g := NewWithT(t)
	oldRoot, newRoot := keyPair{}.newCA(g, "old"), keyPair{}.newCA(g, "new")
	secretUnder := func(root keyPair) files {
		ca := root.newCA(g, "ours")
		return secretOf(g, ca.issue(g, x509.Certificate{}), ca, root)
	}
	earlier, err := newAuthority(secretUnder(oldRoot))
	g.Expect(err).NotTo(HaveOccurred())
	current, items := secretUnder(newRoot), []string{string(earlier.item())}

	replacing, err := newMaterial([]files{current, secretUnder(oldRoot)}, items)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(replacing.servingFor([]string{wire.TrustHint(earlier.pins[0])}).Leaf).To(Equal(earlier.chain[0]))

	replaced, err := newMaterial([]files{current}, items)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(replaced.StateOfCA(earlier.pins[0])).To(Equal(hubv1.CARetired))
}

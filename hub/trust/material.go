package trust

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"time"

	certutil "k8s.io/client-go/util/cert"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/wire"
)

// maxSkew is how far cert-manager's clock may be ahead of the gateway's.
const maxSkew = 5 * time.Minute

// Material is the credentials at one moment. It never changes, and what it
// returns must not be modified.
type Material struct {
	// authorities are the current one, and then the previous one, if any.
	authorities []authority

	roots    *x509.CertPool
	bundle   []byte
	pins     []string
	replaced chan struct{}
}

func newMaterial(read []files) (*Material, error) {
	m := &Material{replaced: make(chan struct{})}
	var cas []*x509.Certificate
	for _, f := range read {
		a, err := newAuthority(f)
		if err != nil {
			return nil, err
		}
		m.authorities, cas = append(m.authorities, a), append(cas, a.cas...)
	}
	var err error
	m.roots, m.pins = wire.CertPool(cas), wire.CAPins(cas)
	m.bundle, err = certutil.EncodeCertificates(cas...)
	return m, err
}

func (m *Material) isOf(read []files) bool {
	return slices.EqualFunc(m.authorities, read, func(a authority, f files) bool { return a.files == f })
}

// Replaced is closed once newer material has been loaded.
func (m *Material) Replaced() <-chan struct{} { return m.replaced }

// Bundle returns the CAs that spokes should trust, as PEM, the current one first.
func (m *Material) Bundle() []byte { return m.bundle }

// Pins returns the pins of the Bundle, in its order.
func (m *Material) Pins() []string { return m.pins }

// StateOfCA says whether the CA with this pin is the hub's current one, its previous one, or neither.
func (m *Material) StateOfCA(pin string) hubv1.CAState {
	switch {
	case slices.Contains(m.authorities[0].pins, pin):
		return hubv1.CACurrent
	case slices.Contains(m.pins, pin):
		return hubv1.CAPrevious
	default:
		return hubv1.CARetired
	}
}

// Verify checks a client's chain, which begins with its own certificate, and
// returns the pin of the CA that it ends in.
func (m *Material) Verify(chain []*x509.Certificate) (pin string, _ error) {
	leaf, now := chain[0], time.Now()
	if early := leaf.NotBefore.Sub(now); early > 0 && early < maxSkew {
		now = leaf.NotBefore
	}
	verified, err := leaf.Verify(x509.VerifyOptions{
		Roots:         m.roots,
		Intermediates: wire.CertPool(chain[1:]),
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		CurrentTime:   now,
	})
	if err != nil {
		return "", err
	}
	return wire.CAPin(verified[0][len(verified[0])-1]), nil
}

// servingFor returns the current CA's certificate to a client that says it
// trusts that CA, and the previous one's to any other.
func (m *Material) servingFor(protocols []string) *tls.Certificate {
	trusted := func(pin string) bool { return slices.Contains(protocols, wire.TrustHint(pin)) }
	if current := &m.authorities[0]; slices.ContainsFunc(current.pins, trusted) {
		return &current.serving
	}
	return &m.authorities[len(m.authorities)-1].serving
}

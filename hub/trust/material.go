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

	// retained are the earlier intermediates under their roots, from the items of retainedSecret.
	retained []authority
	items    []string

	roots    *x509.CertPool
	bundle   []byte
	pins     []string
	replaced chan struct{}
}

func newMaterial(read []files, items []string) (*Material, error) {
	m := &Material{items: items, replaced: make(chan struct{})}
	var cas, roots []*x509.Certificate
	for _, f := range read {
		a, err := newAuthority(f)
		if err != nil {
			return nil, err
		}
		m.authorities, cas, roots = append(m.authorities, a), append(cas, a.cas...), append(roots, a.roots...)
	}
	for _, item := range items {
		if a, ok := m.authorityOf(item); ok && !slices.Contains(wire.CAPins(cas), a.pins[0]) {
			m.retained, cas = append(m.retained, a), append(cas, a.cas...)
		}
	}
	var err error
	m.roots, m.pins = wire.CertPool(roots), wire.CAPins(cas)
	m.bundle, err = certutil.EncodeCertificates(cas...)
	return m, err
}

func (m *Material) isOf(read []files, items []string) bool {
	return slices.Equal(m.items, items) && slices.EqualFunc(m.authorities, read, func(a authority, f files) bool { return a.files == f })
}

// Replaced is closed once newer material has been loaded.
func (m *Material) Replaced() <-chan struct{} { return m.replaced }

// Bundle returns the CAs that spokes should trust, as PEM, the current one first.
func (m *Material) Bundle() []byte { return m.bundle }

// Pins returns the pins of the Bundle, in its order.
func (m *Material) Pins() []string { return m.pins }

// StateOfCA says whether the CA with this pin is the hub's current one, its previous one, or neither.
func (m *Material) StateOfCA(pin string) hubv1.CAState {
	switch current, last := m.authorities[0], m.authorities[len(m.authorities)-1]; {
	case slices.Contains(current.pins, pin), slices.Contains(current.rootPins, pin):
		return hubv1.CACurrent
	case slices.Contains(m.pins, pin), slices.Contains(last.rootPins, pin):
		return hubv1.CAPrevious
	default:
		return hubv1.CARetired
	}
}

// Verify checks a client's chain, which begins with its own certificate, and returns the pin of its first CA
// that the hub names, or else of its root. Any CA below the root will do: a cluster is known by its key, and
// an issuer signs with a new intermediate before the gateway has a certificate from that.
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
	pins := wire.CAPins(verified[0])
	if i := slices.IndexFunc(pins, func(pin string) bool { return slices.Contains(m.pins, pin) }); i >= 0 {
		return pins[i], nil
	}
	return pins[len(pins)-1], nil
}

// Serving returns the gateway's certificate from the current issuer.
func (m *Material) Serving() *tls.Certificate { return &m.authorities[0].serving }

// servingFor returns the newest certificate from a CA that the client says it
// trusts. Any other client gets the previous CA's, if there is one.
func (m *Material) servingFor(protocols []string) *tls.Certificate {
	trusted := func(pin string) bool { return slices.Contains(protocols, wire.TrustHint(pin)) }
	for _, a := range slices.Concat(m.authorities, m.retained) {
		if slices.ContainsFunc(a.pins, trusted) || slices.ContainsFunc(a.rootPins, trusted) {
			return &a.serving
		}
	}
	return &m.authorities[len(m.authorities)-1].serving
}

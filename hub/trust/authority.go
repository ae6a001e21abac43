package trust

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	certutil "k8s.io/client-go/util/cert"

	"github.com/hubward/hubward/internal/wire"
)

// files are the content of one mounted Secret.
type files struct {
	certificate, key, ca string
}

func readFiles(dir string) (f files, _ error) {
	for name, content := range map[string]*string{"tls.crt": &f.certificate, "tls.key": &f.key, "ca.crt": &f.ca} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			return files{}, fmt.Errorf("loading the gateway's certificate, for which the issuer must provide tls.crt, tls.key and ca.crt: %w", err)
		}
		*content = string(data)
	}
	return f, nil
}

// authority is one issuer's CAs, and the certificate that it gave the gateway.
type authority struct {
	files   files
	serving tls.Certificate

	// roots are those of ca.crt, and chain is that of serving.
	roots, chain []*x509.Certificate

	// cas are what spokes pin: the intermediate CA that signed serving, if one did, and otherwise the roots. A
	// root above an intermediate would let every other CA below it pose as the hub.
	cas            []*x509.Certificate
	isIntermediate bool

	pins, rootPins []string
}

func newAuthority(f files) (authority, error) {
	serving, err := tls.X509KeyPair([]byte(f.certificate), []byte(f.key))
	if err != nil {
		return authority{}, fmt.Errorf("loading the gateway's tls.crt and tls.key: %w", err)
	}
	chain, err := x509.ParseCertificates(slices.Concat(serving.Certificate...))
	if err != nil {
		return authority{}, fmt.Errorf("loading the gateway's tls.crt: %w", err)
	}
	roots, err := certutil.ParseCertsPEM([]byte(f.ca))
	if err != nil {
		return authority{}, fmt.Errorf("loading the gateway's ca.crt, which the issuer must provide: %w", err)
	}
	// A spoke knows a CA by its pin, so the chain must carry the CA itself. That goes for the root above an
	// intermediate too, which a spoke pins until the hub has named the intermediate.
	for _, root := range roots {
		if !slices.ContainsFunc(chain[1:], root.Equal) {
			chain, serving.Certificate = append(chain, root), append(serving.Certificate, root.Raw)
		}
	}
	a := authority{files: f, serving: serving, roots: roots, chain: chain, cas: roots, rootPins: wire.CAPins(roots)}
	signed := func(ca *x509.Certificate) bool { return chain[0].CheckSignatureFrom(ca) == nil }
	if i := slices.IndexFunc(chain, signed); i > 0 && !isSelfSigned(chain[i]) {
		a.cas, a.isIntermediate = chain[i:i+1], true
	}
	a.pins = wire.CAPins(a.cas)
	return a, nil
}

func isSelfSigned(ca *x509.Certificate) bool {
	return bytes.Equal(ca.RawIssuer, ca.RawSubject) && (len(ca.AuthorityKeyId) == 0 || bytes.Equal(ca.AuthorityKeyId, ca.SubjectKeyId))
}

// isValid reports whether the gateway's certificate leads to a root, and nothing on the way has expired.
func (a authority) isValid() bool {
	_, err := a.chain[0].Verify(x509.VerifyOptions{Roots: wire.CertPool(a.roots), Intermediates: wire.CertPool(a.chain[1:])})
	return err == nil
}

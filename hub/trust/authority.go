package trust

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"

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
	cas     []*x509.Certificate
	pins    []string
}

func newAuthority(f files) (authority, error) {
	serving, err := tls.X509KeyPair([]byte(f.certificate), []byte(f.key))
	if err != nil {
		return authority{}, fmt.Errorf("loading the gateway's tls.crt and tls.key: %w", err)
	}
	cas, err := certutil.ParseCertsPEM([]byte(f.ca))
	if err != nil {
		return authority{}, fmt.Errorf("loading the gateway's ca.crt, which the issuer must provide: %w", err)
	}
	// A spoke knows a CA by its pin, so the chain must carry the CA itself.
	for _, ca := range cas {
		serving.Certificate = append(serving.Certificate, ca.Raw)
	}
	return authority{files: f, serving: serving, cas: cas, pins: wire.CAPins(cas)}, nil
}

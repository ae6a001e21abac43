package gateway

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/pki"
)

// reloadAfter is how old the loaded files may get.
const reloadAfter = time.Second

// Credentials are the gateway's certificate and CA, from a mounted Secret that
// cert-manager renews.
type Credentials struct {
	dir string

	mu       sync.Mutex
	loaded   *material
	loadedAt time.Time
}

type material struct {
	certificate tls.Certificate
	caPEM       []byte
	roots       *x509.CertPool
}

// LoadCredentials reads tls.crt, tls.key and ca.crt from dir.
func LoadCredentials(dir string) (*Credentials, error) {
	loaded, err := load(dir)
	return &Credentials{dir: dir, loaded: loaded, loadedAt: time.Now()}, err
}

// CA returns the PEM certificates that spokes should trust.
func (c *Credentials) CA() []byte { return c.current().caPEM }

// tlsConfig asks for a client certificate but leaves the verdict to
// authenticate, since enrolment has none, and since a failed handshake could
// not tell the spoke why. The handshake still proves possession of its key.
func (c *Credentials) tlsConfig() *tls.Config {
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		ClientAuth:             tls.RequestClientCert,
		SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			return &c.current().certificate, nil
		},
	}
}

func (c *Credentials) current() *material {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.loadedAt) > reloadAfter {
		c.loadedAt = time.Now()
		if loaded, err := load(c.dir); err != nil {
			log.Log.Error(err, "Keeping the previous serving certificate")
		} else {
			c.loaded = loaded
		}
	}
	return c.loaded
}

func load(dir string) (*material, error) {
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	if err != nil {
		return nil, fmt.Errorf("loading the serving certificate: %w", err)
	}
	caPEM, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if err != nil {
		return nil, fmt.Errorf("loading the CA, which the issuer must provide as ca.crt: %w", err)
	}
	cas, err := certutil.ParseCertsPEM(caPEM)
	if err != nil {
		return nil, fmt.Errorf("loading the CA from ca.crt: %w", err)
	}
	// A spoke that has yet to enrol knows only the CA's pin, so the chain must
	// carry the CA itself.
	for _, ca := range cas {
		certificate.Certificate = append(certificate.Certificate, ca.Raw)
	}
	return &material{certificate: certificate, caPEM: caPEM, roots: pki.Pool(cas)}, nil
}

package enroll

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
)

// maxCSRBytes is several times what a request with the longest name takes.
const maxCSRBytes = 4 << 10

// request is a certificate request that asks for a name and nothing else.
type request struct {
	name string

	// key is the fingerprint of a key that the caller has proven to hold.
	key string

	pem []byte
}

// parseRequest refuses everything but a bare common name, because cert-manager
// copies a request's subject and extensions into the certificate.
func parseRequest(data []byte) (request, error) {
	if len(data) > maxCSRBytes {
		return request{}, fmt.Errorf("it is larger than %d bytes", maxCSRBytes)
	}
	block, _ := pem.Decode(data)
	if block == nil || block.Type != "CERTIFICATE REQUEST" {
		return request{}, errors.New("it is not a PEM CERTIFICATE REQUEST")
	}
	csr, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return request{}, err
	}
	if key, ok := csr.PublicKey.(*ecdsa.PublicKey); !ok || key.Curve != elliptic.P256() {
		return request{}, errors.New("its key must be ECDSA P-256")
	}
	if err := csr.CheckSignature(); err != nil {
		return request{}, err
	}
	name := csr.Subject.CommonName
	if len(csr.Subject.Names) != 1 || name == "" {
		return request{}, errors.New("its subject must be the cluster's name as common name, and nothing else")
	}
	if len(csr.Extensions) > 0 {
		return request{}, errors.New("it must have no subject alternative names or other extensions")
	}
	if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
		return request{}, fmt.Errorf("%q cannot name a Spoke: %s", name, strings.Join(problems, "; "))
	}
	return request{
		name: name,
		key:  wire.Fingerprint(csr.RawSubjectPublicKeyInfo),
		pem:  pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes}),
	}, nil
}

// use is how a JoinToken's status records this name and key.
func (r request) use() string { return names.DigestOf(r.name + "/" + r.key).String() }

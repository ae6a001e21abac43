// Package renewaltest makes certificates for tests of renewals.
package renewaltest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// Pair returns the items of a TLS Secret, with a self-signed certificate that lasts for so many days.
func Pair(name string, days int) map[string][]byte {
	return Issue(name, name, NewKey(), time.Now().Add(-time.Hour), days)
}

// NewKey returns a private key.
func NewKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// Issue is Pair, with the issuer's name, the key and the start of the validity given.
func Issue(name, issuer string, key *ecdsa.PrivateKey, from time.Time, days int) map[string][]byte {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: from, NotAfter: from.AddDate(0, 0, days)}
	der := must(x509.CreateCertificate(rand.Reader, template, &x509.Certificate{Subject: pkix.Name{CommonName: issuer}}, key.Public(), key))
	return map[string][]byte{
		"tls.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		"tls.key": must(keyutil.MarshalPrivateKeyToPEM(key)),
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

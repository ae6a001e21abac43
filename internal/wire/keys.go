package wire

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
)

// Fingerprint returns the hexadecimal SHA-256 of a DER SubjectPublicKeyInfo.
func Fingerprint(subjectPublicKeyInfo []byte) string {
	sum := sha256.Sum256(subjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}

// CAPin returns the spoke chart's hub.caPin for a CA. It depends on the key
// alone, so it outlasts the CA's renewal.
func CAPin(ca *x509.Certificate) string {
	return "sha256:" + Fingerprint(ca.RawSubjectPublicKeyInfo)
}

// TokenHash returns a JoinToken's secretSHA256 for a secret.
func TokenHash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// CertPool returns a pool of the certificates.
func CertPool(certs []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool
}

// CAPins returns the pin of each CA.
func CAPins(cas []*x509.Certificate) []string {
	pins := make([]string, len(cas))
	for i, ca := range cas {
		pins[i] = CAPin(ca)
	}
	return pins
}

// TrustHint returns the ALPN name by which a spoke tells the gateway that it
// trusts a CA. Go's TLS client has no other way to say so. It is never chosen.
func TrustHint(pin string) string { return "hubward-ca/" + pin }

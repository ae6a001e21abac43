//go:build real && linux

package registries_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/gomega"
)

// identity is a certificate and its key.
type identity struct {
	cert            *x509.Certificate
	key             *ecdsa.PrivateKey
	certPEM, keyPEM []byte
}

// issue makes an identity for the registries' names, or a CA if issuer is nil.
func issue(name string, issuer *identity) *identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Expect(err).NotTo(HaveOccurred())
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: hostnames, IsCA: issuer == nil, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	if issuer == nil {
		issuer = &identity{cert: template, key: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.cert, &key.PublicKey, issuer.key)
	Expect(err).NotTo(HaveOccurred())
	cert, err := x509.ParseCertificate(der)
	Expect(err).NotTo(HaveOccurred())
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	Expect(err).NotTo(HaveOccurred())
	return &identity{cert, key, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})}
}

func (i *identity) tlsConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{i.cert.Raw}, PrivateKey: i.key}}}
}

// tokenServer grants the known user a token for the repositories asked for, as
// the token authentication specification of the distribution project has it.
func tokenServer(signer *identity) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if name, secret, _ := r.BasicAuth(); name != username || secret != password {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		var access []string
		for _, scope := range r.URL.Query()["scope"] {
			access = append(access, fmt.Sprintf(`{"type":"repository","name":%q,"actions":["pull"]}`, strings.Split(scope, ":")[1]))
		}
		encode := base64.RawURLEncoding.EncodeToString
		header := fmt.Appendf(nil, `{"typ":"JWT","alg":"ES256","x5c":[%q]}`, base64.StdEncoding.EncodeToString(signer.cert.Raw))
		claims := fmt.Appendf(nil, `{"iss":"test","aud":"test","sub":%q,"exp":%d,"access":[%s]}`, username, time.Now().Add(time.Hour).Unix(), strings.Join(access, ","))
		signed := encode(header) + "." + encode(claims)
		digest := sha256.Sum256([]byte(signed))
		first, second, err := ecdsa.Sign(rand.Reader, signer.key, digest[:])
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		signature := append(first.FillBytes(make([]byte, 32)), second.FillBytes(make([]byte, 32))...)
		_ = json.NewEncoder(w).Encode(map[string]string{"token": signed + "." + encode(signature)})
	}
}

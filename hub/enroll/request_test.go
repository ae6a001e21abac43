package enroll

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/wire"
)

func tokenFor(secret string, uses int32, names ...string) *hubv1.JoinToken {
	return &hubv1.JoinToken{Spec: hubv1.JoinTokenSpec{
		SecretSHA256: wire.TokenHash(secret), ExpiresAt: metav1.NewTime(time.Now().Add(time.Hour)), MaxUses: uses, Names: names,
	}}
}

// FuzzRequest holds that what is passed on to cert-manager is signed by its key,
// and asks for a Spoke's name and nothing else.
func FuzzRequest(f *testing.F) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	NewWithT(f).Expect(err).NotTo(HaveOccurred())
	sign := func(name, organization, host string) ([]byte, error) {
		return x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{
			Subject: pkix.Name{CommonName: name, Organization: strings.Fields(organization)}, DNSNames: strings.Fields(host),
		}, key)
	}
	plain, err := sign("edge", "", "")
	NewWithT(f).Expect(err).NotTo(HaveOccurred())
	f.Add(plain, "edge", "", "")
	f.Add([]byte{}, "edge", "system:masters", "")
	f.Add([]byte{0x30}, "../Edge\n", "", "hub.example.com")

	f.Fuzz(func(t *testing.T, raw []byte, name, organization, host string) {
		g := NewWithT(t)
		// Mutated bytes seldom keep a signature whole, so one that is signed goes too.
		signed, _ := sign(name, organization, host)
		encode := func(der []byte) []byte {
			return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
		}
		for _, data := range [][]byte{raw, encode(raw), encode(signed), append(encode(plain), encode(signed)...)} {
			req, err := parseRequest(data)
			if err != nil {
				continue
			}
			block, rest := pem.Decode(req.pem)
			g.Expect(rest).To(BeEmpty())
			csr, err := x509.ParseCertificateRequest(block.Bytes)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(csr.CheckSignature()).To(Succeed())
			g.Expect(csr).To(And(HaveField("Subject.String()", "CN="+req.name), HaveField("DNSNames", BeEmpty()), HaveField("Extensions", BeEmpty())))
			g.Expect(validation.IsDNS1123Subdomain(req.name)).To(BeEmpty())
		}
	})
}

// FuzzToken holds that a token admits exactly its own secret, and exactly the
// names that its pattern covers.
func FuzzToken(f *testing.F) {
	f.Add("hubward_s", "hubward_s", "store-*", "store-1")
	f.Add("s", "s\x00", "*", "a")
	f.Add("", "", "*", "a")
	f.Add("s", "s", "a*b*.c", "abb-c")
	inSchema := regexp.MustCompile(`^[a-z0-9*]([-a-z0-9.*]{0,251}[a-z0-9*])?$`)

	f.Fuzz(func(t *testing.T, secret, offered, pattern, name string) {
		if !inSchema.MatchString(pattern) || len(validation.IsDNS1123Subdomain(name)) > 0 {
			return
		}
		covered := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(name)
		for _, offered := range []string{offered, secret} {
			_, err := chooseToken([]hubv1.JoinToken{*tokenFor(secret, 1, pattern)}, offered, request{name: name}, time.Now())
			NewWithT(t).Expect(err == nil).To(Equal(covered && offered == secret && secret != ""), "%v", err)
		}
	})
}

package link

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// The identity Secret. Its keys are a stored format.
const (
	identityName                   = names.IdentitySecret
	identityType corev1.SecretType = spokev1.IdentitySecretType

	// caKey holds the CAs that the hub named at enrolment, and caPinKey the pin
	// under which the hub was trusted to name them.
	caKey    = "ca.crt"
	caPinKey = "ca-pin"

	// spentTokenKey holds the hash of the token that was used to enrol.
	spentTokenKey = "spent-token-sha256"
)

// identity is a cluster's key, and what the hub has issued for it.
type identity struct {
	secret *corev1.Secret
}

// loadIdentity makes the key if there is none. It is stored before its first
// use, because the hub pins the first key that it sees.
func (l *Link) loadIdentity(ctx context.Context) (identity, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: identityName}, Type: identityType}
	err := l.API.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		var key []byte
		if key, err = keyutil.MakeEllipticPrivateKeyPEM(); err == nil {
			secret.Data = map[string][]byte{corev1.TLSPrivateKeyKey: key}
			err = l.Client.Create(ctx, secret)
		}
	}
	if err != nil {
		return identity{}, fmt.Errorf("loading the Secret %s: %w", identityName, err)
	}
	return identity{secret}, nil
}

func (id identity) request(name string) ([]byte, error) {
	key, err := keyutil.ParsePrivateKeyPEM(id.secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s has no usable tls.key; restore it, or delete it and join with a --replace token: %w", identityName, err)
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: name}}, key)
	if err != nil {
		return nil, fmt.Errorf("making a certificate request: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}), nil
}

// certificate returns nil unless there is a current certificate for the name.
func (id identity) certificate(name string) *tls.Certificate {
	pair, err := tls.X509KeyPair(id.secret.Data[corev1.TLSCertKey], id.secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil || pair.Leaf.Subject.CommonName != name || time.Now().After(pair.Leaf.NotAfter) {
		return nil
	}
	return &pair
}

// unspent returns the token, or "" if it was already used. Offering it
// again would undo the deletion of the cluster's Spoke.
func (id identity) unspent(token string) string {
	if string(id.secret.Data[spentTokenKey]) == wire.TokenHash(token) {
		return ""
	}
	return token
}

// named returns the pins of the CAs that the hub with this pin last named.
func (id identity) named(pin string) []string {
	cas, err := certutil.ParseCertsPEM(id.secret.Data[caKey])
	if err != nil || string(id.secret.Data[caPinKey]) != pin {
		return nil
	}
	return wire.CAPins(cas)
}

// trusted returns the pins by which to know the hub. The configured pin counts
// only until that hub has named its CAs, or a replaced CA would never be retired.
func (id identity) trusted(pin string) []string {
	if named := id.named(pin); named != nil {
		return named
	}
	return []string{pin}
}

func (id identity) with(issued *linkv1.EnrollResponse, pin, token string) identity {
	secret := id.secret.DeepCopy()
	secret.Data[corev1.TLSCertKey] = issued.GetCertificate()
	secret.Data[caKey], secret.Data[caPinKey] = issued.GetCa(), []byte(pin)
	if token != "" {
		secret.Data[spentTokenKey] = []byte(wire.TokenHash(token))
	}
	return identity{secret}
}

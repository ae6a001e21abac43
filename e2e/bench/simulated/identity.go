package simulated

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/fleet/labelrecord"
	"github.com/hubward/hubward/internal/wire"
)

// vault is an API server with room for one Secret: the spoke's identity.
type vault struct {
	client.Writer

	secret atomic.Pointer[corev1.Secret]
}

func (v *vault) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	stored := v.secret.Load()
	if stored == nil {
		return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
	}
	stored.DeepCopyInto(obj.(*corev1.Secret))
	return nil
}

func (*vault) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return apierrors.NewMethodNotSupported(corev1.Resource("secrets"), "list")
}

func (v *vault) Create(ctx context.Context, obj client.Object, _ ...client.CreateOption) error {
	return v.Update(ctx, obj)
}

func (v *vault) Update(_ context.Context, obj client.Object, _ ...client.UpdateOption) error {
	v.secret.Store(obj.(*corev1.Secret).DeepCopy())
	return nil
}

// Admit starts spokes as if they had enrolled earlier, which spares cert-manager
// a dozen writes for each. They run until ctx ends.
func (f *Fleet) Admit(ctx context.Context, names []string) error {
	secret := &corev1.Secret{}
	if err := f.hub.Client.Get(ctx, client.ObjectKey{Namespace: lab.HubNamespace, Name: "hubward-ca"}, secret); err != nil {
		return fmt.Errorf("reading the hub's CA: %w", err)
	}
	ca, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return fmt.Errorf("reading the hub's CA: %w", err)
	}
	identities := make([]*vault, len(names))
	var writes errgroup.Group
	writes.SetLimit(8)
	for i, name := range names {
		identity, pin, err := issue(ca, name)
		if err != nil {
			return fmt.Errorf("making a certificate for %s: %w", name, err)
		}
		identities[i] = identity
		spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{hubv1.KeyAnnotation: pin}}}
		if f.LabelsOf != nil {
			spoke.Labels = f.LabelsOf(i)
		}
		labelrecord.Record{Checked: spoke.Labels}.Set(spoke)
		writes.Go(func() error { return f.hub.Client.Create(ctx, spoke) })
	}
	if err := writes.Wait(); err != nil {
		return fmt.Errorf("making the Spokes: %w", err)
	}
	for i, name := range names {
		f.start(ctx, name, identities[i])
	}
	return nil
}

func issue(ca tls.Certificate, name string) (identity *vault, pin string, _ error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, "", err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, "", err
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return nil, "", err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(24 * time.Hour),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.Leaf, key.Public(), ca.PrivateKey)
	identity = &vault{}
	identity.secret.Store(&corev1.Secret{Data: map[string][]byte{
		corev1.TLSPrivateKeyKey: keyPEM, corev1.TLSCertKey: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw}), "ca-pin": []byte(wire.CAPin(ca.Leaf)),
	}})
	return identity, wire.Fingerprint(public), err
}

package trust

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/wire"
)

// An issuer may get a new intermediate CA at any time, and cert-manager then overwrites the only certificate
// that spokes accept. So the leader keeps the gateway's last certificate from each intermediate in a Secret,
// until it expires, and the gateway shows that to the spokes which have yet to learn of the new one.
//
// The Secret is a stored format. Each item is named after the CA's fingerprint, and has a chain and its key in PEM.
const (
	retainedSecret                   = "hubward-gateway-retained"
	retainedType   corev1.SecretType = "hubward.dev/gateway-certificates"
	retainedSuffix                   = ".pem"
)

// +kubebuilder:rbac:groups="",namespace=hubward-system,resources=secrets,resourceNames=hubward-gateway-retained,verbs=get;update

// readRetained returns the items of the mounted Secret, which need not exist.
func readRetained(dir string) (items []string, _ error) {
	if dir == "" {
		return nil, nil
	}
	names, err := filepath.Glob(filepath.Join(dir, "*"+retainedSuffix))
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		data, err := os.ReadFile(name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("loading the Secret %s: %w", retainedSecret, err)
		}
		items = append(items, string(data))
	}
	return items, nil
}

// authorityOf returns an item's authority, if that is an intermediate under the current or the previous root, and still valid.
func (m *Material) authorityOf(item string) (_ authority, ok bool) {
	for _, a := range m.authorities {
		earlier, err := newAuthority(files{certificate: item, key: item, ca: a.files.ca})
		if err == nil && earlier.isIntermediate && earlier.isValid() {
			return earlier, true
		}
	}
	return authority{}, false
}

func (a authority) item() []byte {
	var item []byte
	for _, der := range a.serving.Certificate {
		item = append(item, pem.EncodeToMemory(&pem.Block{Type: certutil.CertificateBlockType, Bytes: der})...)
	}
	return append(item, a.files.key...)
}

// retain stores the current certificate if it is an intermediate's, and drops those that are of no more use.
func (p *Publisher) retain(ctx context.Context, m *Material) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: retainedSecret}, Type: retainedType}
	err := p.API.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	items := map[string][]byte{}
	for name, item := range secret.Data {
		if _, ok := m.authorityOf(string(item)); ok {
			items[name] = item
		}
	}
	if current := m.authorities[0]; current.isIntermediate {
		items[wire.Fingerprint(current.cas[0].RawSubjectPublicKeyInfo)+retainedSuffix] = current.item()
	}
	if maps.EqualFunc(items, secret.Data, slices.Equal) {
		return nil
	}
	if secret.Data = items; apierrors.IsNotFound(err) {
		return p.API.Create(ctx, secret)
	}
	return p.API.Update(ctx, secret)
}

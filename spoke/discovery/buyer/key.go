package buyer

import (
	"context"
	"crypto/hpke"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/spoke/provider"
)

// The Secret with the key to which providers seal. It is a stored format. Losing
// it costs nothing but new tokens.
const (
	keyName                   = "hubward-buyer-key"
	keyType corev1.SecretType = "hubward.dev/buyer-key"
	keyData                   = "x25519"
)

// sealingKey makes the cluster's key when it is first needed.
type sealingKey struct {
	cluster *provider.Cluster
	making  sync.Mutex
}

func (k *sealingKey) get(ctx context.Context) (hpke.PrivateKey, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: k.cluster.Namespace, Name: keyName}, Type: keyType}
	err := k.cluster.GetClient().Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		err = k.make(ctx, secret)
	}
	if err != nil {
		return nil, fmt.Errorf("loading the Secret %s: %w", keyName, err)
	}
	key, err := market.KEM.NewPrivateKey(secret.Data[keyData])
	if err != nil {
		return nil, fmt.Errorf("the Secret %s holds no key; delete it, and another is made: %w", keyName, err)
	}
	return key, nil
}

func (k *sealingKey) make(ctx context.Context, secret *corev1.Secret) error {
	k.making.Lock()
	defer k.making.Unlock()
	if err := k.cluster.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(secret), secret); !apierrors.IsNotFound(err) {
		return err
	}
	key, err := market.KEM.GenerateKey()
	if err != nil {
		return err
	}
	data, err := key.Bytes()
	if err != nil {
		return err
	}
	secret.Data = map[string][]byte{keyData: data}
	return k.cluster.GetClient().Create(ctx, secret)
}

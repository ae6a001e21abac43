// Package digestkey keeps the key with which the hub hashes shared Secrets, so that
// whoever reads a SpokeReport cannot test guesses at a password.
//
// The key lies in a Secret of the hub's namespace, where a backup finds it. Losing
// it harms nothing: clusters are sent the same content again, under a new hash.
package digestkey

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/names"
)

// +kubebuilder:rbac:groups="",namespace=hubward-system,resources=secrets,verbs=create
// +kubebuilder:rbac:groups="",namespace=hubward-system,resources=secrets,resourceNames=hubward-digest-key,verbs=get

// interval is how long replicas may disagree after the Secret was replaced.
const interval = 10 * time.Second

// Loader gives a catalog the key that all replicas share.
type Loader struct {
	// API must not be cached.
	API       client.Client
	Namespace string
	Catalog   *placement.Catalog

	key []byte
}

// Load reads the key. If the Secret is missing, Load makes it, with the key that is
// in use if there is one.
func (l *Loader) Load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, interval)
	defer cancel()
	if l.key == nil {
		l.key = []byte(rand.Text())
	}
	name, secret := client.ObjectKey{Namespace: l.Namespace, Name: names.DigestKeySecret}, &corev1.Secret{}
	err := l.API.Get(ctx, name, secret)
	if apierrors.IsNotFound(err) {
		secret.Namespace, secret.Name, secret.Data = name.Namespace, name.Name, map[string][]byte{placement.DigestKeyItem: l.key}
		if err = l.API.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
			secret = &corev1.Secret{}
			err = l.API.Get(ctx, name, secret)
		}
	}
	if err != nil {
		return fmt.Errorf("loading the Secret %s: %w", name, err)
	}
	if len(secret.Data[placement.DigestKeyItem]) == 0 {
		return fmt.Errorf("the Secret %s has no %q; delete it, and the hub makes another", name, placement.DigestKeyItem)
	}
	l.key = secret.Data[placement.DigestKeyItem]
	l.Catalog.SetDigestKey(l.key)
	return nil
}

// NeedLeaderElection returns false.
func (*Loader) NeedLeaderElection() bool { return false }

// Start follows the Secret until ctx ends.
func (l *Loader) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := l.Load(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Going on with the key in use")
		}
	}, interval)
	return nil
}

package feed

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync/atomic"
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

// keyInterval is how often the key is read, and so how long replicas may disagree after
// its Secret was replaced.
const keyInterval = 10 * time.Second

// DigestKey gives a catalog the key with which all replicas hash shared Secrets, so that
// whoever reads a SpokeReport cannot test guesses at a password.
//
// The key is in a Secret of the hub's namespace, where a backup finds it. Losing it does
// no harm: clusters are sent the same content again, under a new hash.
type DigestKey struct {
	// API must not be cached.
	API     client.Client
	Catalog *placement.Catalog

	key atomic.Pointer[[]byte]
}

// Key returns the key that Load has read. Every replica has it, so they also know each other by it.
func (d *DigestKey) Key() []byte { return *d.key.Load() }

// Load reads the key. If the Secret is missing, Load makes it, with the key that is
// in use if there is one.
func (d *DigestKey) Load(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, keyInterval)
	defer cancel()
	d.key.CompareAndSwap(nil, new([]byte(rand.Text())))
	name, secret := client.ObjectKey{Namespace: d.Catalog.Namespace(), Name: names.DigestKeySecret}, &corev1.Secret{}
	err := d.API.Get(ctx, name, secret)
	if apierrors.IsNotFound(err) {
		secret.Namespace, secret.Name, secret.Data = name.Namespace, name.Name, map[string][]byte{placement.DigestKeyItem: d.Key()}
		if err = d.API.Create(ctx, secret); apierrors.IsAlreadyExists(err) {
			secret = &corev1.Secret{}
			err = d.API.Get(ctx, name, secret)
		}
	}
	if err != nil {
		return fmt.Errorf("loading the Secret %s: %w", name, err)
	}
	if len(secret.Data[placement.DigestKeyItem]) == 0 {
		return fmt.Errorf("the Secret %s has no %q; delete it, and the hub makes another", name, placement.DigestKeyItem)
	}
	d.key.Store(new(secret.Data[placement.DigestKeyItem]))
	d.Catalog.SetDigestKey(d.Key())
	return nil
}

// Start follows the Secret until ctx ends.
func (d *DigestKey) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if err := d.Load(ctx); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not read the digest key; keeping the one in use")
		}
	}, keyInterval)
	return nil
}

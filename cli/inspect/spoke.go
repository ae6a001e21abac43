package inspect

import (
	"context"
	"crypto"
	"crypto/x509"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
	"github.com/hubward/hubward/internal/wire"
)

// Settings returns what the spoke chart's ConfigMap says. Unlike a spoke, it ignores the
// fields of a newer chart. A cluster that has left has no Hub.
func Settings(configMap *corev1.ConfigMap) (settings.Settings, error) {
	var s settings.Settings
	if err := yaml.Unmarshal([]byte(settings.Read(configMap)), &s); err != nil {
		return s, fmt.Errorf("reading the ConfigMap %s/%s: %w", configMap.Namespace, configMap.Name, err)
	}
	if s.Left {
		s.Hub = settings.Hub{}
	}
	return s, nil
}

// Identity is the public part of a spoke's identity.
type Identity struct {
	// Key is the key's fingerprint. It is empty until the spoke has made one.
	Key string

	// Certificate is nil until the spoke has enrolled.
	Certificate *x509.Certificate

	// CAs are those that the hub has sent. They count only while the chart still has CAPin.
	CAs   []*x509.Certificate
	CAPin string
}

// ReadIdentity reads the spoke's identity Secret. It leaves a field empty if the Secret
// lacks it, or has it in no usable form.
func ReadIdentity(ctx context.Context, c client.Reader, namespace string) (Identity, error) {
	secret := &corev1.Secret{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: names.IdentitySecret}, secret); err != nil {
		return Identity{}, client.IgnoreNotFound(err)
	}
	id := Identity{CAPin: string(secret.Data["ca-pin"])}
	key, _ := keyutil.ParsePrivateKeyPEM(secret.Data[corev1.TLSPrivateKeyKey])
	if signer, ok := key.(crypto.Signer); ok {
		public, err := x509.MarshalPKIXPublicKey(signer.Public())
		if err != nil {
			return Identity{}, err
		}
		id.Key = wire.Fingerprint(public)
	}
	if chain, err := certutil.ParseCertsPEM(secret.Data[corev1.TLSCertKey]); err == nil {
		id.Certificate = chain[0]
	}
	id.CAs, _ = certutil.ParseCertsPEM(secret.Data["ca.crt"])
	return id, nil
}

// PinnedBy reports whether the Spoke pins this cluster's key, and so is not another
// cluster's of the same name.
func (id Identity) PinnedBy(spoke *hubv1.Spoke) bool {
	return id.Key != "" && spoke.Annotations[hubv1.KeyAnnotation] == id.Key
}

// LastConnectionError returns the spoke's latest event about why it cannot connect with its present
// settings, or "". The event outlasts the error by up to an hour.
func LastConnectionError(ctx context.Context, c client.Reader, configMap *corev1.ConfigMap) (string, error) {
	var events corev1.EventList
	if err := c.List(ctx, &events, client.InNamespace(configMap.Namespace), client.MatchingFields{
		"reason": reasons.NotConnected, "involvedObject.uid": string(configMap.UID), "involvedObject.resourceVersion": configMap.ResourceVersion,
	}); err != nil {
		return "", err
	}
	var (
		message string
		latest  time.Time
	)
	for _, event := range events.Items {
		if at := event.EventTime.Time; !at.Before(latest) {
			message, latest = event.Message, at
		}
	}
	return message, nil
}

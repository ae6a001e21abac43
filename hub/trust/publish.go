package trust

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/internal/names"
)

const (
	// republishAfter is how often the ConfigMap is checked. A forced upgrade of the chart
	// replaces it, and no cluster can be invited until the CA is back.
	republishAfter = 10 * time.Second
	publishTimeout = 15 * time.Second
)

// +kubebuilder:rbac:groups="",namespace=hubward-system,resources=configmaps,resourceNames=hubward-hub,verbs=get;patch

// Publisher copies the public half of the credentials to the chart's ConfigMap,
// so that whoever invites a cluster need not read the gateway's key, and keeps
// retainedSecret. It runs on the leader.
type Publisher struct {
	Credentials *Credentials

	// API must not be cached.
	API       client.Client
	Namespace string
	Events    events.EventRecorder
}

// Start publishes until ctx ends.
func (p *Publisher) Start(ctx context.Context) error {
	for {
		material := p.Credentials.Current()
		if err := p.publish(ctx, material.authorities[0]); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not publish the CA; retrying", "configMap", names.HubConfigMap)
		}
		if err := p.retain(ctx, material); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Could not retain the gateway's certificate; retrying", "secret", retainedSecret)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-material.Replaced():
		case <-time.After(republishAfter):
		}
	}
}

func (p *Publisher) publish(ctx context.Context, current authority) error {
	ctx, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	before := &corev1.ConfigMap{}
	if err := p.API.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: names.HubConfigMap}, before); err != nil {
		return err
	}
	cas, err := certutil.EncodeCertificates(current.cas...)
	if err != nil {
		return err
	}
	after := before.DeepCopy()
	after.Data = map[string]string{}
	maps.Copy(after.Data, before.Data)
	after.Data["ca.crt"], after.Data[corev1.TLSCertKey], after.Data["caPin"] = string(cas), current.files.certificate, current.pins[0]
	if maps.Equal(before.Data, after.Data) {
		return nil
	}
	return announce.Failure(p.Events, before, p.API.Patch(ctx, after, client.MergeFrom(before)))
}

package join

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/inspect"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/settings"
)

// outdatedBy makes a change to the cluster. If the spoke must dial again after it, it returns the ID
// of the stream from before, which does not show that the new settings work.
func (r request) outdatedBy(ctx context.Context, s state, change func() error) (string, error) {
	if !s.connected() {
		return "", change()
	}
	before, err := s.readDialer(ctx)
	if err != nil {
		return "", err
	}
	id, err := stream(ctx, r.Hub, s.name)
	if err != nil {
		return "", err
	}
	if err := change(); err != nil {
		return "", err
	}
	if after, err := s.readDialer(ctx); err != nil || equality.Semantic.DeepEqual(before, after) {
		return "", err
	}
	return id, nil
}

// dialer is what decides whether a spoke gets through to its hub.
type dialer struct {
	Hub settings.Hub
	Pod corev1.PodTemplateSpec
}

func (s state) readDialer(ctx context.Context) (dialer, error) {
	configMap, deployment := &corev1.ConfigMap{}, &appsv1.Deployment{}
	if err := s.cluster.Get(ctx, client.ObjectKey{Namespace: s.release.Namespace, Name: names.SpokeConfigMap}, configMap); err != nil {
		return dialer{}, fmt.Errorf("reading the spoke's ConfigMap: %w", err)
	}
	if err := s.cluster.Get(ctx, client.ObjectKey{Namespace: s.release.Namespace, Name: names.Spoke}, deployment); client.IgnoreNotFound(err) != nil {
		return dialer{}, fmt.Errorf("reading the spoke's Deployment: %w", err)
	}
	spoke, err := inspect.Settings(configMap)
	return dialer{spoke.Hub, deployment.Spec.Template}, err
}

// stream returns the ID of a cluster's latest stream.
func stream(ctx context.Context, hub client.Reader, name string) (string, error) {
	report := &hubv1.SpokeReport{}
	if err := hub.Get(ctx, client.ObjectKey{Name: name}, report); err != nil {
		return "", fmt.Errorf("reading the SpokeReport %s: %w", name, err)
	}
	return report.Stream.ID, nil
}

// Package departure is the spoke's part in `hubward leave`: it destroys what tied
// a cluster to its hub. That is also how the command learns that the link is down,
// and that nothing it removes will be delivered again.
package departure

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/provider"
)

// Setup has the manager see off each cluster that has left its hub.
func Setup(mgr mcmanager.Manager) error { return mgr.Add(runnable{}) }

type runnable struct{}

// Start has nothing to do but for Engage.
func (runnable) Start(context.Context) error { return nil }

// Engage is called anew when a cluster leaves, since its settings change.
func (runnable) Engage(ctx context.Context, _ multicluster.ClusterName, engaged cluster.Cluster) error {
	if cl := engaged.(*provider.Cluster); cl.Settings.Left {
		go func() {
			if err := cutTies(ctx, cl); err != nil {
				cl.Restart(err)
			}
		}()
	}
	return nil
}

func cutTies(ctx context.Context, cl *provider.Cluster) error {
	// The identity goes last, as the sign that all is done.
	for _, secretType := range []string{spokev1.RecordSecretType, spokev1.IdentitySecretType} {
		var secrets corev1.SecretList
		if err := cl.GetAPIReader().List(ctx, &secrets, client.InNamespace(cl.Namespace), client.MatchingFields{"type": secretType}); err != nil {
			return fmt.Errorf("listing the Secrets of type %s: %w", secretType, err)
		}
		for i := range secrets.Items {
			secret := &secrets.Items[i]
			// A copy under another name is its maker's.
			key, _ := kinds.ParseKey(secret.Annotations[spokev1.DeliveredAsAnnotation])
			if secret.Name != names.IdentitySecret && secret.Name != key.RecordName() {
				continue
			}
			if err := cl.GetClient().Delete(ctx, secret, client.Preconditions{UID: &secret.UID}); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("deleting the Secret %s: %w", secret.Name, err)
			}
		}
	}
	// Whoever wonders why the cluster does not connect is told to look there.
	configMap := &corev1.ConfigMap{}
	if cl.GetClient().Get(ctx, client.ObjectKey{Namespace: cl.Namespace, Name: names.SpokeConfigMap}, configMap) == nil {
		cl.GetEventRecorder(names.Spoke).Eventf(configMap, nil, corev1.EventTypeNormal, "Left", "Leave",
			"The cluster has left its hub, and joins none while this ConfigMap has the annotation %s", spokev1.LeftAnnotation)
	}
	return nil
}

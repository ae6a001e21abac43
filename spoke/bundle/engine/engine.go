// Package engine reconciles Bundles and ClusterBundles. It runs in a process of its own, which the
// spoke starts only while there are bundles, because Helm, Kustomize and CEL take more memory than
// all the rest of the spoke. It knows nothing of the hub.
package engine

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/process"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/provider"
)

// Run serves the same clusters as the spoke, until ctx ends.
func Run(ctx context.Context, proc process.Options) error {
	types := runtime.NewScheme()
	if err := errors.Join(scheme.AddToScheme(types), spokev1.AddToScheme(types)); err != nil {
		return err
	}
	// Only the spoke's leader starts an engine, which ends with it.
	home, err := proc.NewManager(types, map[client.Object]cache.ByObject{&corev1.Secret{}: provider.SecretCache(proc.Namespace)},
		func(o *manager.Options) { o.LeaderElection = false })
	if err != nil {
		return err
	}
	mgr, err := mcmanager.WithMultiCluster(home, provider.New(provider.Options{
		Home:      home,
		Namespace: proc.Namespace,
		Cache:     func() cache.Options { return proc.CacheOptions(clusterCache(proc.Namespace)) },
	}))
	if err != nil {
		return err
	}
	if err := controller.OnEngage(mgr, func(ctx context.Context, cl *provider.Cluster) error { return start(ctx, cl, proc.Resync) }); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// clusterCache has the settings, whatever a bundle can depend on, and the versions of Secrets.
func clusterCache(namespace string) map[client.Object]cache.ByObject {
	watched := map[client.Object]cache.ByObject{
		&corev1.ConfigMap{}: {Namespaces: map[string]cache.Config{namespace: {}}, Field: fields.OneTermEqualSelector(metav1.ObjectNameField, names.SpokeConfigMap)},
		&corev1.Namespace{}: {},
		secretMetadata():    {Transform: slimSecret},
	}
	for _, kind := range kinds.All {
		watched[kind.New()] = cache.ByObject{}
	}
	return watched
}

func secretMetadata() *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}
}

// slimSecret keeps only the label by which a Helm release names its bundle.
func slimSecret(item any) (any, error) {
	if secret, ok := item.(*metav1.PartialObjectMetadata); ok {
		slim := metav1.ObjectMeta{Namespace: secret.Namespace, Name: secret.Name, UID: secret.UID, ResourceVersion: secret.ResourceVersion}
		if id, marked := secret.Labels[spokev1.BundleLabel]; marked {
			slim.Labels = map[string]string{spokev1.BundleLabel: id}
		}
		secret.ObjectMeta = slim
	}
	return item, nil
}

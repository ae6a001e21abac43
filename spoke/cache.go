package spoke

import (
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/spoke/discovery"
	"github.com/hubward/hubward/spoke/discovery/seller"
	"github.com/hubward/hubward/spoke/function"
	"github.com/hubward/hubward/spoke/nodes"
	"github.com/hubward/hubward/spoke/slim"
)

// clusterCache lists every kind that is cached for a cluster.
func clusterCache(namespace string) map[client.Object]cache.ByObject {
	watched := nodes.Cache()
	maps.Copy(watched, function.Cache())
	for _, kind := range kinds.All {
		watched[kind.New()] = cache.ByObject{}
	}
	maps.Copy(watched, discovery.Cache())
	for _, part := range seller.Parts() {
		widen(watched, part, seller.PartCache())
	}
	watched[&corev1.Namespace{}] = cache.ByObject{}
	watched[&corev1.Node{}] = cache.ByObject{Transform: slim.Transform}
	watched[&corev1.Pod{}] = cache.ByObject{Transform: slim.Transform}

	// Helm's release history, and the archives of bundles, would be most of what is read.
	withoutHelm := fields.OneTermNotEqualSelector("type", "helm.sh/release.v1")
	withoutBundles := fields.AndSelectors(withoutHelm, fields.OneTermNotEqualSelector("type", source.SecretType), fields.OneTermNotEqualSelector("type", spokev1.InventorySecretType))
	watched[&corev1.Secret{}] = cache.ByObject{Namespaces: map[string]cache.Config{
		namespace:           {FieldSelector: withoutBundles},
		names.Agent:         nodes.AgentCache(),
		cache.AllNamespaces: {FieldSelector: withoutHelm, Transform: slim.Transform},
	}}
	watched[&corev1.ConfigMap{}] = cache.ByObject{Namespaces: map[string]cache.Config{
		namespace:           {},
		cache.AllNamespaces: {Transform: slim.Transform},
	}}
	return watched
}

// widen has a kind cached in every namespace for which it is not yet.
func widen(watched map[client.Object]cache.ByObject, kind client.Object, config cache.Config) {
	for obj, by := range watched {
		if reflect.TypeOf(obj) == reflect.TypeOf(kind) {
			by.Namespaces[cache.AllNamespaces] = config
			return
		}
	}
	watched[kind] = cache.ByObject{Namespaces: map[string]cache.Config{cache.AllNamespaces: config}}
}

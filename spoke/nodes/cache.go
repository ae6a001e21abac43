package nodes

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/names"
)

// AgentCache selects the one object of a kind that belongs to the agent. RBAC
// allows no wider watch.
func AgentCache() cache.Config {
	return cache.Config{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, names.Agent)}
}

// Cache lists the kinds that only this package reads, and what a cluster's
// cache keeps of them.
func Cache() map[client.Object]cache.ByObject {
	global := cache.ByObject{Field: AgentCache().FieldSelector}
	namespaced := func() cache.ByObject {
		return cache.ByObject{Namespaces: map[string]cache.Config{names.Agent: AgentCache()}}
	}
	return map[client.Object]cache.ByObject{
		&spokev1.NodeState{}:         {Transform: shareContent},
		&rbacv1.ClusterRole{}:        global,
		&rbacv1.ClusterRoleBinding{}: global,
		&corev1.ServiceAccount{}:     namespaced(),
		&corev1.ResourceQuota{}:      namespaced(),
		&rbacv1.Role{}:               namespaced(),
		&rbacv1.RoleBinding{}:        namespaced(),
		&appsv1.DaemonSet{}:          namespaced(),
	}
}

package kube

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ChartNamespace returns the namespace in which one of Hubward's charts is installed,
// or "" if it is not. It reads the chart's ClusterRoleBinding, because a cluster has
// only one of those, while anybody with a namespace can copy the chart's other objects
// into it. The binding outlasts a deleted namespace.
func ChartNamespace(ctx context.Context, c client.Reader, chart string) (string, error) {
	binding := &rbacv1.ClusterRoleBinding{}
	if err := c.Get(ctx, client.ObjectKey{Name: chart}, binding); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading the ClusterRoleBinding %s: %w", chart, err)
	}
	return BoundNamespace(binding), nil
}

// BoundNamespace returns the namespace of the ServiceAccount that a chart's binding names.
func BoundNamespace(binding *rbacv1.ClusterRoleBinding) string {
	for _, subject := range binding.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind && subject.Name == binding.Name {
			return subject.Namespace
		}
	}
	return ""
}

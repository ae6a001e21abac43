// Package installed finds out where one of Hubward's charts is installed.
package installed

import (
	"context"
	"fmt"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Namespace returns the namespace that a chart's ClusterRoleBinding names, or "" if
// there is none. Anybody with a namespace can copy the chart's other objects into
// it, but a cluster has only one such binding. It outlasts a deleted namespace.
func Namespace(ctx context.Context, c client.Reader, chart string) (string, error) {
	binding := &rbacv1.ClusterRoleBinding{}
	if err := c.Get(ctx, client.ObjectKey{Name: chart}, binding); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading the ClusterRoleBinding %s: %w", chart, err)
	}
	return NamespaceOf(binding), nil
}

// NamespaceOf is Namespace, for a binding that has been read.
func NamespaceOf(binding *rbacv1.ClusterRoleBinding) string {
	for _, subject := range binding.Subjects {
		if subject.Kind == rbacv1.ServiceAccountKind && subject.Name == binding.Name {
			return subject.Namespace
		}
	}
	return ""
}

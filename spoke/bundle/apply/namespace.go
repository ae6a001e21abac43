package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/spoke/bundle/access"
)

// EnsureNamespace creates a ClusterBundle's target namespace if it is missing. It has the bundle's
// mark, so a manifest may take it, but no entry, so it is never deleted.
func (c *Cluster) EnsureNamespace(ctx context.Context, name string) error {
	if c.Key.Namespace != "" {
		return nil
	}
	namespaces := c.Typed.CoreV1().Namespaces()
	_, err := namespaces.Get(ctx, name, metav1.GetOptions{})
	switch {
	case access.LacksRight(err):
		return nil // Such a role can still fill a namespace that exists.
	case apierrors.IsNotFound(err):
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		c.Mark(namespace)
		_, err = namespaces.Create(ctx, namespace, metav1.CreateOptions{FieldManager: Manager})
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating the namespace %s: %w", name, c.Explain(err))
	}
	return nil
}

package cleanup

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/kube"
)

// removeRights removes the hook's own ServiceAccount, ClusterRole and binding, which outlast the chart. The
// hook can delete only one of them before it has lost its rights, so it leaves the others to the garbage collector.
func removeRights(ctx context.Context, c client.Client, chart string) error {
	binding := &rbacv1.ClusterRoleBinding{}
	// A person who runs the clean-up may have no rights to RBAC.
	if err := c.Get(ctx, client.ObjectKey{Name: chart + "-cleanup"}, binding); apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("reading the clean-up's ClusterRoleBinding: %w", err)
	}
	dependents := []client.Object{&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: binding.Name}}}
	if namespace := kube.BoundNamespace(binding); namespace != "" {
		dependents = append(dependents, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: binding.Name}})
	}
	for _, obj := range dependents {
		unowned := client.MergeFrom(obj.DeepCopyObject().(client.Object))
		obj.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRoleBinding", Name: binding.Name, UID: binding.UID}})
		if err := c.Patch(ctx, obj, unowned); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("handing the %s to the garbage collector: %w", kube.Describe(obj), err)
		}
	}
	if err := c.Delete(ctx, binding, client.Preconditions{UID: &binding.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the %s: %w", kube.Describe(binding), err)
	}
	return nil
}

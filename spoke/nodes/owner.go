package nodes

import (
	"context"
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/names"
)

// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames=hubward-spoke,verbs=get

// tieToChart makes the chart's ClusterRole the owner of a cluster-scoped part.
// However the chart is removed, the garbage collector then takes the agent too,
// which must not outlive the admission policy that confines it.
func (w *workload) tieToChart(ctx context.Context, obj client.Object) error {
	owner := metav1.OwnerReference{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: names.Spoke}
	isChart := func(ref metav1.OwnerReference) bool { return ref.Kind == owner.Kind && ref.Name == owner.Name }
	if obj.GetNamespace() != "" || slices.ContainsFunc(obj.GetOwnerReferences(), isChart) {
		return nil
	}
	role := &rbacv1.ClusterRole{}
	if err := w.cluster.GetAPIReader().Get(ctx, client.ObjectKey{Name: owner.Name}, role); err != nil {
		return fmt.Errorf("reading its owner, the ClusterRole %s: %w", owner.Name, err)
	}
	owner.UID = role.UID
	obj.SetOwnerReferences(append(obj.GetOwnerReferences(), owner))
	return nil
}

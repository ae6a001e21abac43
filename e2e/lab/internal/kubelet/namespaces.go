package kubelet

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// namespaceReconciler empties a deleted namespace, and then lets it go.
type namespaceReconciler struct{ *Kubelet }

func (r namespaceReconciler) Reconcile(ctx context.Context, namespace *corev1.Namespace) (reconcile.Result, error) {
	if namespace.DeletionTimestamp == nil || len(namespace.Spec.Finalizers) == 0 {
		return reconcile.Result{}, nil
	}
	groups, err := r.discovery.ServerPreferredNamespacedResources()
	if err != nil {
		return reconcile.Result{}, err
	}
	empty := true
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, groups) {
		for _, resource := range group.APIResources {
			found, err := r.deleteAll(ctx, schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind), namespace.Name)
			if err != nil {
				return reconcile.Result{}, fmt.Errorf("deleting %s: %w", resource.Name, err)
			}
			empty = empty && !found
		}
	}
	if !empty {
		return reconcile.Result{RequeueAfter: 200 * time.Millisecond}, nil
	}
	namespace.Spec.Finalizers = nil
	return reconcile.Result{}, ignoreStale(r.cached.SubResource("finalize").Update(ctx, namespace))
}

// deleteAll deletes a namespace's objects of one kind, and tells whether it had any.
func (r namespaceReconciler) deleteAll(ctx context.Context, kind schema.GroupVersionKind, namespace string) (bool, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind)
	if err := r.live.List(ctx, &list, client.InNamespace(namespace)); err != nil {
		return false, err
	}
	for _, object := range list.Items {
		if object.DeletionTimestamp != nil {
			continue
		}
		object.SetGroupVersionKind(kind)
		// With no garbage collector, any other policy would leave a finalizer.
		err := r.cached.Delete(ctx, &object, client.PropagationPolicy(metav1.DeletePropagationBackground))
		if client.IgnoreNotFound(err) != nil {
			return true, err
		}
	}
	return len(list.Items) > 0, nil
}

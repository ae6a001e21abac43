package kubelet

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var quotaSpecChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	quota := e.ObjectNew.(*corev1.ResourceQuota)
	return !equality.Semantic.DeepEqual(quota.Spec.Hard, quota.Status.Hard)
}}

// quotaReconciler fills in a ResourceQuota's status, with which the API server's own
// admission enforces it. It recounts only pods, their requests and their limits: whatever else
// admission has added stays counted.
type quotaReconciler struct{ *Kubelet }

func (r quotaReconciler) Reconcile(ctx context.Context, quota *corev1.ResourceQuota) (reconcile.Result, error) {
	var pods corev1.PodList
	if err := r.live.List(ctx, &pods, client.InNamespace(quota.Namespace)); err != nil {
		return reconcile.Result{}, err
	}
	status := corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: corev1.ResourceList{}}
	for name := range quota.Spec.Hard {
		requested, isRequest := strings.CutPrefix(string(name), corev1.DefaultResourceRequestsPrefix)
		limited, isLimit := strings.CutPrefix(string(name), "limits.")
		if !isRequest && !isLimit && name != corev1.ResourcePods {
			status.Used[name] = quota.Status.Used[name]
			continue
		}
		var used resource.Quantity
		for i := range pods.Items {
			switch pod := &pods.Items[i]; {
			case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
			case isRequest:
				used.Add(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})[corev1.ResourceName(requested)])
			case isLimit:
				used.Add(resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})[corev1.ResourceName(limited)])
			default:
				used.Add(resource.MustParse("1"))
			}
		}
		status.Used[name] = used
	}
	if equality.Semantic.DeepEqual(status, quota.Status) {
		return reconcile.Result{}, nil
	}
	quota.Status = status
	return reconcile.Result{}, client.IgnoreNotFound(r.cached.Status().Update(ctx, quota))
}

func (k *Kubelet) quotasBeside(ctx context.Context, obj client.Object) (requests []reconcile.Request) {
	var quotas corev1.ResourceQuotaList
	_ = k.cached.List(ctx, &quotas, client.InNamespace(obj.GetNamespace())) // A synced cache does not fail.
	for i := range quotas.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&quotas.Items[i])})
	}
	return requests
}

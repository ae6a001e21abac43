package function

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/function/render"
)

// Cache lists the kinds that only this package reads. A cluster's cache keeps
// those objects alone that were made for a Function.
func Cache() map[client.Object]cache.ByObject {
	ours, _ := labels.Parse(spokev1.FunctionLabel) // A key is a valid selector.
	return map[client.Object]cache.ByObject{
		&appsv1.StatefulSet{}:                    {Label: ours},
		&corev1.Service{}:                        {Label: ours},
		&autoscalingv2.HorizontalPodAutoscaler{}: {Label: ours},
		&batchv1.Job{}:                           {Label: ours},
	}
}

// owners finds the Function of a part or a pod.
func (r *reconciler) owners(ctx context.Context, obj client.Object) []mcreconcile.Request {
	name := obj.GetLabels()[spokev1.FunctionLabel]
	if name == "" {
		return nil
	}
	return r.requests(ctx, obj.GetNamespace(), func(f *spokev1.Function) bool { return render.Name(f.Name) == name })
}

// readers finds the Functions that name a Secret or ConfigMap.
func (r *reconciler) readers(ctx context.Context, obj client.Object) []mcreconcile.Request {
	return r.requests(ctx, obj.GetNamespace(), func(f *spokev1.Function) bool {
		return slices.ContainsFunc(kinds.FunctionReferences(&f.Spec), func(ref kinds.FunctionReference) bool { return *ref.Name == obj.GetName() })
	})
}

// requests returns a request for each Function of a namespace that matches.
func (r *reconciler) requests(ctx context.Context, namespace string, matches func(*spokev1.Function) bool) (requests []mcreconcile.Request) {
	var functions spokev1.FunctionList
	if err := r.GetClient().List(ctx, &functions, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list Functions")
	}
	for i := range functions.Items {
		if f := &functions.Items[i]; matches(f) {
			requests = append(requests, controller.Request(f.Namespace, f.Name))
		}
	}
	return requests
}

// watchVPAs starts to watch the metadata of VerticalPodAutoscalers when one is first
// needed, since their API may come at any time or never. It reports whether the cluster
// has the API.
func (r *reconciler) watchVPAs(ctx context.Context) (bool, error) {
	if r.watchingVPAs.Load() {
		return true, nil
	}
	example := &metav1.PartialObjectMetadata{}
	example.SetGroupVersionKind(vpav1.SchemeGroupVersion.WithKind(vpaKind))
	if _, err := r.GetRESTMapper().RESTMapping(example.GroupVersionKind().GroupKind(), vpav1.SchemeGroupVersion.Version); meta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if r.watchingVPAs.Swap(true) {
		return true, nil
	}
	lasting := context.WithoutCancel(ctx)
	err := kube.Follow(ctx, r.GetCache(), example, func(vpa *metav1.PartialObjectMetadata, _ bool) {
		// By name, so that one which has lost its label counts too.
		named := func(f *spokev1.Function) bool { return render.Name(f.Name) == vpa.Name }
		r.controller.Enqueue(r.requests(lasting, vpa.Namespace, named)...)
	})
	r.watchingVPAs.Store(err == nil)
	return true, err
}

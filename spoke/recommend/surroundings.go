package recommend

import (
	"cmp"
	"context"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/spoke/recommend/recommender"
)

// surroundings are the objects that have a say in workloads' sizes.
type surroundings struct {
	// These are by the keyOfKind of the workload that they name.
	autoscalers map[spokev1.TargetReference]*advice.Autoscaler
	vertical    map[spokev1.TargetReference][]*recommender.VerticalAutoscaler
	rollouts    map[spokev1.TargetReference][]string

	// These are by namespace.
	limitRanges map[string][]*corev1.LimitRange
	quotas      map[string][]*recommender.Quota
}

// keyOfKind leaves out the API version, which a reference may spell in several ways.
func keyOfKind(kind, namespace, name string) spokev1.TargetReference {
	return spokev1.TargetReference{Kind: kind, Namespace: namespace, Name: name}
}

func (r *run) listSurroundings(ctx context.Context) (*surroundings, error) {
	s := &surroundings{
		autoscalers: map[spokev1.TargetReference]*advice.Autoscaler{}, vertical: map[spokev1.TargetReference][]*recommender.VerticalAutoscaler{},
		rollouts: map[spokev1.TargetReference][]string{}, limitRanges: map[string][]*corev1.LimitRange{}, quotas: map[string][]*recommender.Quota{},
	}
	return s, cmp.Or(
		listAll(ctx, r, "autoscalers", &autoscalingv2.HorizontalPodAutoscalerList{}, func(hpa *advice.Autoscaler) {
			hpa.ManagedFields, hpa.Status = nil, autoscalingv2.HorizontalPodAutoscalerStatus{}
			s.autoscalers[keyOfKind(hpa.Spec.ScaleTargetRef.Kind, hpa.Namespace, hpa.Spec.ScaleTargetRef.Name)] = hpa
		}),
		listAll(ctx, r, "LimitRanges", &corev1.LimitRangeList{}, func(limits *corev1.LimitRange) {
			s.limitRanges[limits.Namespace] = append(s.limitRanges[limits.Namespace], limits)
		}),
		listAll(ctx, r, "ResourceQuotas", &corev1.ResourceQuotaList{}, func(quota *corev1.ResourceQuota) {
			s.quotas[quota.Namespace] = append(s.quotas[quota.Namespace], &recommender.Quota{ResourceQuota: quota})
		}),
		r.listIfServed(ctx, "autoscaling.k8s.io/v1", "VerticalPodAutoscaler", func(obj *unstructured.Unstructured) {
			obj.SetManagedFields(nil)
			if vpa := (&recommender.VerticalAutoscaler{}); runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, vpa) == nil {
				key := keyOfKind(vpa.Spec.TargetRef.Kind, vpa.Namespace, vpa.Spec.TargetRef.Name)
				s.vertical[key] = append(s.vertical[key], vpa)
			}
		}),
		r.listIfServed(ctx, "argoproj.io/v1alpha1", "Rollout", func(obj *unstructured.Unstructured) {
			if ref, found := advice.WorkloadRef(obj); found {
				key := keyOfKind(ref.Kind, ref.Namespace, ref.Name)
				s.rollouts[key] = append(s.rollouts[key], obj.GetName())
			}
		}),
	)
}

// listIfServed lists a kind that the cluster may not have.
func (r *run) listIfServed(ctx context.Context, apiVersion, kind string, f func(*unstructured.Unstructured)) error {
	err := listAll(ctx, r, kind+"s", advice.ListOf(spokev1.ResourceSelector{APIVersion: apiVersion, Kind: kind}), f)
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// rolloutsOf returns the names of the Rollouts that take their pod template from an object.
func (s *surroundings) rolloutsOf(ref spokev1.TargetReference) []string {
	return s.rollouts[keyOfKind(ref.Kind, ref.Namespace, ref.Name)]
}

func (s *surroundings) describe(w *advice.Workload) recommender.Workload {
	key := keyOfKind(w.Ref.Kind, w.Ref.Namespace, w.Ref.Name)
	return recommender.Workload{
		Workload: w, Autoscaler: s.autoscalers[key], Vertical: s.vertical[key], LimitRanges: s.limitRanges[key.Namespace], Quotas: s.quotas[key.Namespace],
		TemplateUsers: s.rolloutsOf(w.TemplateRef),
	}
}

package render

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/utils/ptr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// HPA renders a Function's HorizontalPodAutoscaler, or returns nil.
func HPA(f *spokev1.Function) *autoscalingv2.HorizontalPodAutoscalerSpec {
	s := f.Spec.DeepCopy()
	if s.MaxReplicas == nil {
		return nil
	}
	spec := &autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "StatefulSet", Name: Name(f.Name)},
		MinReplicas:    new(ptr.Deref(s.MinReplicas, max(1, ptr.Deref(s.Replicas, 1)))),
		MaxReplicas:    *s.MaxReplicas,
		Metrics:        s.Pod.AutoScalingMetrics,
		Behavior:       s.Pod.AutoScalingBehavior,
	}
	for _, rule := range s.Pod.BuiltinAutoscaler {
		spec.Metrics = append(spec.Metrics, metric(rule, s.Resources))
	}
	if len(spec.Metrics) == 0 {
		spec.Metrics = append(spec.Metrics, metric("AverageUtilizationCPUPercent80", s.Resources))
	}
	return spec
}

// metric turns a rule's share of the limit into Kubernetes's share of the request.
func metric(rule spokev1.AutoscalerRule, r corev1.ResourceRequirements) autoscalingv2.MetricSpec {
	word, number, _ := strings.Cut(strings.TrimPrefix(string(rule), "AverageUtilization"), "Percent")
	name := corev1.ResourceName(strings.ToLower(word))
	percent, _ := strconv.ParseFloat(number, 64) // The schema lists the rules.
	if request, limit := r.Requests[name], r.Limits[name]; !request.IsZero() && !limit.IsZero() {
		percent = percent * float64(limit.MilliValue()) / float64(request.MilliValue())
	}
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name: name, Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(percent))},
	}}
}

// VPA renders a Function's VerticalPodAutoscaler, or returns nil.
func VPA(f *spokev1.Function) *vpav1.VerticalPodAutoscalerSpec {
	vpa := f.Spec.Pod.VPA.DeepCopy()
	if vpa == nil {
		return nil
	}
	return &vpav1.VerticalPodAutoscalerSpec{
		TargetRef:    &autoscalingv1.CrossVersionObjectReference{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "StatefulSet", Name: Name(f.Name)},
		UpdatePolicy: vpa.UpdatePolicy, ResourcePolicy: vpa.ResourcePolicy,
	}
}

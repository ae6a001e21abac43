package recommender

import (
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/internal/advice"
)

// VerticalAutoscaler has the fields of a VerticalPodAutoscaler that say which requests it sets.
type VerticalAutoscaler struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		TargetRef    autoscalingv2.CrossVersionObjectReference `json:"targetRef"`
		UpdatePolicy struct {
			UpdateMode string `json:"updateMode"`
		} `json:"updatePolicy"`
		ResourcePolicy struct {
			ContainerPolicies []containerPolicy `json:"containerPolicies"`
		} `json:"resourcePolicy"`
	} `json:"spec"`
}

type containerPolicy struct {
	ContainerName       string                `json:"containerName"`
	Mode                string                `json:"mode"`
	ControlledResources []corev1.ResourceName `json:"controlledResources"`
}

// sets reports whether the autoscaler gives pods another request than their template has.
func (v *VerticalAutoscaler) sets(container string, name corev1.ResourceName) bool {
	var policy containerPolicy
	for _, p := range v.Spec.ResourcePolicy.ContainerPolicies {
		if p.ContainerName == container || (p.ContainerName == "*" && policy.ContainerName == "") {
			policy = p
		}
	}
	return v.Spec.UpdatePolicy.UpdateMode != "Off" && policy.Mode != "Off" && (policy.ControlledResources == nil || slices.Contains(policy.ControlledResources, name))
}

// setBy returns the name of the vertical autoscaler that sets a container's request, or "".
func (w Workload) setBy(container string, name corev1.ResourceName) string {
	for _, v := range w.Vertical {
		if v.sets(container, name) {
			return v.Name
		}
	}
	return ""
}

// anySetBy is like setBy, for any of the workload's requests.
func (w Workload) anySetBy() string {
	for _, c := range w.Containers {
		for _, name := range advice.Sized {
			if autoscaler := w.setBy(c.Name, name); autoscaler != "" {
				return autoscaler
			}
		}
	}
	return ""
}

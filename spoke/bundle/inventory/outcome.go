package inventory

import (
	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Outcome is how a Job or a Pod ended. It is empty if that is not known.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "Succeeded"
	Failed    Outcome = "Failed"

	// Interrupted means that it was deleted before it ended.
	Interrupted Outcome = "Interrupted"
)

// RunsOnce reports whether an object is a Job, or a Pod that is meant to end.
func RunsOnce(obj *unstructured.Unstructured) bool {
	switch obj.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}:
		return true
	case schema.GroupKind{Kind: "Pod"}:
		policy, _, _ := unstructured.NestedString(obj.Object, "spec", "restartPolicy")
		return policy != "" && policy != string(corev1.RestartPolicyAlways)
	default:
		return false
	}
}

// OutcomeOf returns how an object that RunsOnce has ended, if it has.
func OutcomeOf(obj *unstructured.Unstructured) Outcome {
	if !RunsOnce(obj) {
		return ""
	}
	phase, _, _ := unstructured.NestedString(obj.Object, "status", "phase")
	ended := map[string]bool{phase: true}
	if job, err := status.GetObjectWithConditions(obj.Object); err == nil {
		for _, condition := range job.Status.Conditions {
			ended[condition.Type] = condition.Status == corev1.ConditionTrue
		}
	}
	switch {
	case ended[string(corev1.PodSucceeded)], ended[string(batchv1.JobComplete)]:
		return Succeeded
	case ended[string(batchv1.JobFailed)]: // A Pod's phase has the same name.
		return Failed
	default:
		return ""
	}
}

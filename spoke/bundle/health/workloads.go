package health

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/hubward/hubward/spoke/bundle/inventory"
)

const (
	// maxPodsRead bounds the search for a cause.
	maxPodsRead = 500

	deploymentRevision = "deployment.kubernetes.io/revision"
)

// IsWorkload reports whether an object is a Deployment, a StatefulSet or a DaemonSet.
func IsWorkload(obj *unstructured.Unstructured) bool {
	return obj.GroupVersionKind().Group == appsv1.GroupName && slices.Contains([]string{"Deployment", "StatefulSet", "DaemonSet"}, obj.GetKind())
}

// workload has the fields that those kinds and Jobs share.
type workload struct {
	Spec struct {
		Replicas        *int32                 `json:"replicas"`
		Selector        *metav1.LabelSelector  `json:"selector"`
		Template        corev1.PodTemplateSpec `json:"template"`
		MinReadySeconds int32                  `json:"minReadySeconds"`
		UpdateStrategy  struct {
			Type string `json:"type"`
		} `json:"updateStrategy"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration     int64              `json:"observedGeneration"`
		ReadyReplicas          int32              `json:"readyReplicas"`
		DesiredNumberScheduled int32              `json:"desiredNumberScheduled"`
		NumberReady            int32              `json:"numberReady"`
		UpdateRevision         string             `json:"updateRevision"`
		Conditions             []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

// IsReadyOnStart reports whether a workload counts a pod as ready as soon as it runs, even if it
// crashes a moment later.
func IsReadyOnStart(obj *unstructured.Unstructured) bool {
	if !IsWorkload(obj) {
		return false
	}
	spec := typed[workload](obj).Spec
	return ptr.Deref(spec.Replicas, 1) > 0 && spec.MinReadySeconds == 0 &&
		!slices.ContainsFunc(spec.Template.Spec.Containers, func(c corev1.Container) bool { return c.ReadinessProbe != nil || c.StartupProbe != nil })
}

func (c Checker) ofWorkload(ctx context.Context, obj *unstructured.Unstructured) Result {
	w, result := typed[workload](obj), ofKstatus(obj)
	if w.Status.ObservedGeneration != obj.GetGeneration() {
		return Progressing("its controller has not seen this generation yet")
	}
	// Under OnDelete, kstatus calls every StatefulSet ready, and no DaemonSet that has old pods.
	if w.Spec.UpdateStrategy.Type == string(appsv1.OnDeleteStatefulSetStrategyType) {
		ready, wanted := w.Status.ReadyReplicas+w.Status.NumberReady, ptr.Deref(w.Spec.Replicas, w.Status.DesiredNumberScheduled)
		if result = Ready; ready < wanted {
			result = Progressing("Ready: %d/%d", ready, wanted)
		}
	}
	pods, err := c.podsOf(ctx, obj, w)
	switch {
	case result == Ready && err != nil:
		return Progressing("its pods cannot be read: %v", err)
	case result == Ready:
		return ofRunning(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !isPodOf(obj, &pod) })...)
	case obj.GetKind() == "StatefulSet":
		if pod, stuck := blockerOf(typed[appsv1.StatefulSet](obj), pods, time.Now()); pod != nil {
			if result.Message += "; it waits for the pod " + pod.Name + " of an earlier revision"; stuck {
				result.Stuck = pod.ObjectMeta.DeepCopy()
			}
		}
	}
	for _, condition := range w.Status.Conditions {
		if condition.Type == string(appsv1.DeploymentReplicaFailure) && condition.Status == metav1.ConditionTrue {
			result.Message = condition.Message
		}
	}
	label, revision := c.revisionOf(ctx, obj, w)
	return withCause(result, slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return pod.Labels[label] != revision }))
}

// isPodOf tells a workload's pods from others that its selector matches, such as a hook's.
func isPodOf(obj *unstructured.Unstructured, pod *corev1.Pod) bool {
	owner := ptr.Deref(metav1.GetControllerOfNoCopy(pod), metav1.OwnerReference{})
	return metav1.IsControlledBy(pod, obj) || owner.Name == obj.GetName()+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
}

// revisionOf returns the label of the pods that have a workload's present template. Those of an
// earlier one may still crash while a correction or a rollback is under way.
func (c Checker) revisionOf(ctx context.Context, obj *unstructured.Unstructured, w *workload) (label, value string) {
	switch obj.GetKind() {
	case "StatefulSet":
		return appsv1.StatefulSetRevisionLabel, w.Status.UpdateRevision
	case "DaemonSet":
		return "pod-template-generation", obj.GetAnnotations()[appsv1.DeprecatedTemplateGeneration]
	}
	sets, err := c.Workloads.AppsV1().ReplicaSets(obj.GetNamespace()).List(ctx, selecting(w))
	for i := 0; err == nil && i < len(sets.Items); i++ {
		if set := &sets.Items[i]; metav1.IsControlledBy(set, obj) && set.Annotations[deploymentRevision] == obj.GetAnnotations()[deploymentRevision] {
			value = set.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
		}
	}
	return appsv1.DefaultDeploymentUniqueLabelKey, value
}

func selecting(w *workload) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(w.Spec.Selector), Limit: maxPodsRead}
}

// podsOf returns none if the bundle may not read them. The workload's own status then decides.
func (c Checker) podsOf(ctx context.Context, obj *unstructured.Unstructured, w *workload) ([]corev1.Pod, error) {
	pods, err := c.Workloads.CoreV1().Pods(obj.GetNamespace()).List(ctx, selecting(w))
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return pods.Items, err
}

// ofJob also evaluates a Pod that is meant to end.
func (c Checker) ofJob(ctx context.Context, obj *unstructured.Unstructured) Result {
	outcome := inventory.OutcomeOf(obj)
	if suspended, _, _ := unstructured.NestedBool(obj.Object, "spec", "suspend"); suspended || outcome == inventory.Succeeded {
		return Ready
	}
	w, result, pods := typed[workload](obj), Progressing("it has not finished"), []corev1.Pod{}
	if obj.GetKind() == "Pod" {
		pods = append(pods, *typed[corev1.Pod](obj))
	} else {
		pods, _ = c.podsOf(ctx, obj, w) // They only add a cause.
	}
	if outcome == inventory.Failed {
		result = Failed("it has failed")
		for _, condition := range w.Status.Conditions {
			if condition.Type == string(batchv1.JobFailed) && condition.Message != "" {
				result.Message = condition.Message
			}
		}
	}
	// A Job's own backoffLimit says how often it may crash.
	result = withCause(result, pods)
	result.Crashing = false
	return result
}

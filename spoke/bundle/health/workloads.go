package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/spoke/bundle/inventory"
)

const (
	// crashLoopRestarts is how often a container may restart before it counts as crashing. The
	// kubelet gets there in about half a minute.
	crashLoopRestarts = 3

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
	if result == Ready {
		return result
	}
	for _, condition := range w.Status.Conditions {
		if condition.Type == string(appsv1.DeploymentReplicaFailure) && condition.Status == metav1.ConditionTrue {
			result.Message = condition.Message
		}
	}
	label, revision := c.revisionOf(ctx, obj, w)
	return withCause(result, slices.DeleteFunc(c.podsOf(ctx, obj, w), func(pod corev1.Pod) bool { return pod.Labels[label] != revision }))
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

// podsOf returns none if they cannot be read. They only add a cause to a workload that is not ready.
func (c Checker) podsOf(ctx context.Context, obj *unstructured.Unstructured, w *workload) []corev1.Pod {
	pods, err := c.Workloads.CoreV1().Pods(obj.GetNamespace()).List(ctx, selecting(w))
	if err != nil {
		return nil
	}
	return pods.Items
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
		pods = c.podsOf(ctx, obj, w)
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

// withCause adds the worst problem of the pods to a result.
func withCause(result Result, pods []corev1.Pod) Result {
	var worst Result
	for i := range pods {
		if cause := causeOf(&pods[i]); pods[i].DeletionTimestamp == nil && (worst.Message == "" || (cause.Crashing && !worst.Crashing)) {
			worst = cause
		}
	}
	if worst.Message != "" {
		result.Message, result.Crashing = result.Message+"; "+worst.Message, worst.Crashing
	}
	return result
}

func causeOf(pod *corev1.Pod) Result {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		where := fmt.Sprintf("the container %s of the pod %s", c.Name, pod.Name)
		waiting, ended := ptr.Deref(c.State.Waiting, corev1.ContainerStateWaiting{}), cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
		switch {
		case waiting.Reason == reasons.CrashLoopBackOff && ended == nil:
			return Result{Message: where + " is in " + reasons.CrashLoopBackOff, Crashing: c.RestartCount >= crashLoopRestarts}
		case waiting.Reason == reasons.CrashLoopBackOff:
			return Result{
				Message:  fmt.Sprintf("%s is in %s, after %s with the exit code %d", where, waiting.Reason, cmp.Or(ended.Reason, "an error"), ended.ExitCode),
				Crashing: c.RestartCount >= crashLoopRestarts,
			}
		case c.State.Terminated != nil && ended.ExitCode != 0:
			return Result{Message: fmt.Sprintf("%s ended with the exit code %d", where, ended.ExitCode), Crashing: c.RestartCount >= crashLoopRestarts}
		case waiting.Reason != "" && waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing":
			never := waiting.Reason == reasons.InvalidImageName || waiting.Reason == reasons.ErrImageNeverPull
			return Result{Message: fmt.Sprintf("%s waits with %s: %s", where, waiting.Reason, waiting.Message), Crashing: never}
		}
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Reason == corev1.PodReasonUnschedulable {
			return Result{Message: fmt.Sprintf("the pod %s is %s: %s", pod.Name, condition.Reason, condition.Message)}
		}
	}
	return Result{}
}

package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/spoke/podhealth"
)

const (
	// crashLoopRestarts is how often a container may restart before it counts as crashing. The
	// kubelet gets there in about half a minute.
	crashLoopRestarts = 3

	// shortRun is the longest that a container must prove to have got past. A longer one would use
	// up the bundle's timeout, and may be a worker's usual life.
	shortRun = time.Minute
)

// ofPod evaluates a Pod that is meant to keep running.
func ofPod(obj *unstructured.Unstructured) Result {
	pod := typed[corev1.Pod](obj)
	if pod.Status.Phase == corev1.PodFailed {
		return Failed("it has ended: %s", pod.Status.Message)
	}
	if result := ofKstatus(obj); result != Ready {
		return result
	}
	return ofRunning(*pod)
}

// ofRunning evaluates pods that Kubernetes calls ready, as it does between two crashes.
func ofRunning(pods ...corev1.Pod) Result {
	for i := range pods {
		if container, left := podhealth.Unproven(&pods[i], shortRun, time.Now()); left > 0 && pods[i].DeletionTimestamp == nil {
			result := Progressing("the container %s of the pod %s has crashed repeatedly, and has not run for long since", container, pods[i].Name)
			result.Unproven = true
			return result
		}
	}
	return Ready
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
		waiting, ended := ptr.Deref(c.State.Waiting, corev1.ContainerStateWaiting{}), podhealth.LastRun(&c)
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
	if scheduled := podhealth.Condition(pod, corev1.PodScheduled); scheduled.Reason == corev1.PodReasonUnschedulable {
		return Result{Message: fmt.Sprintf("the pod %s is %s: %s", pod.Name, scheduled.Reason, scheduled.Message)}
	}
	return Result{}
}

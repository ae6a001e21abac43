package kubelet

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/e2e/lab/internal/process"
)

// setPodStatus makes a pod's status say what its process is doing.
func setPodStatus(pod *corev1.Pod, state process.Status) {
	container := corev1.ContainerStatus{
		Name:         pod.Spec.Containers[0].Name,
		Image:        pod.Spec.Containers[0].Image,
		Ready:        state.Ready,
		RestartCount: max(state.Runs-1, 0),
	}
	pod.Status.Phase = corev1.PodRunning
	switch {
	case state.Succeeded:
		pod.Status.Phase = corev1.PodSucceeded
		container.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed"}
	case state.PID != 0:
		container.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(state.Started).Rfc3339Copy()}
	case state.Runs > 0:
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: state.Problem}
	default:
		pod.Status.Phase = corev1.PodPending
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating", Message: state.Problem}
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{container}

	if len(pod.Status.Conditions) == 0 || isReady(pod) != state.Ready {
		ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()}
		if state.Ready {
			ready.Status = corev1.ConditionTrue
		}
		pod.Status.Conditions = []corev1.PodCondition{ready}
	}
}

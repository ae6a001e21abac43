package kubelet

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SimulatePods is for a cluster on which the real workload controllers run. The stand-in then
// leaves the status of Deployments and DaemonSets to them, and gives their pods one.
func (k *Kubelet) SimulatePods() { k.simulates.Store(true) }

// simulate sets the status of a new pod once, by its first image. No container runs.
func (k *Kubelet) simulate(ctx context.Context, pod *corev1.Pod) error {
	if !k.simulates.Load() || len(pod.Status.ContainerStatuses) > 0 {
		return nil
	}
	before, image, ends := pod.DeepCopy(), pod.Spec.Containers[0].Image, pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
	container := corev1.ContainerStatus{Name: pod.Spec.Containers[0].Name, Image: image}
	ready, crash := corev1.ConditionFalse, &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	pod.Status.Phase = corev1.PodRunning
	switch crashes := strings.Contains(image, "crash"); {
	case strings.Contains(image, "hang"):
		container.State.Running = &corev1.ContainerStateRunning{}
	case crashes && ends:
		pod.Status.Phase, container.State.Terminated = corev1.PodFailed, crash
	case crashes:
		container.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
		container.LastTerminationState.Terminated, container.RestartCount = crash, 3
	case ends:
		pod.Status.Phase, container.State.Terminated = corev1.PodSucceeded, &corev1.ContainerStateTerminated{Reason: "Completed"}
	default:
		container.State.Running, container.Ready, ready = &corev1.ContainerStateRunning{}, true, corev1.ConditionTrue
	}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{container}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()}}
	return k.updateStatus(ctx, before, pod)
}

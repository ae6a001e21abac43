package slim

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// OOMKill is the last time that a container was OOM-killed.
type OOMKill struct {
	Container string
	Time      time.Time

	// Limit is the container's memory limit in bytes, or zero.
	Limit int64
}

// OOMKills returns those that a slimmed Pod's status shows.
func OOMKills(pod *corev1.Pod) (kills []OOMKill) {
	for _, c := range pod.Status.EphemeralContainerStatuses {
		kills = append(kills, OOMKill{c.Name, c.State.Terminated.FinishedAt.UTC(), c.Resources.Limits.Memory().Value()})
	}
	return kills
}

// oomKills returns a status for each killed container. They are kept as the
// ephemeral containers', which nothing else reads.
func oomKills(full *corev1.Pod) (kept []corev1.ContainerStatus) {
	if len(full.Spec.Containers) == 0 {
		return full.Status.EphemeralContainerStatuses // This is a second pass.
	}
	for _, status := range slices.Concat(full.Status.ContainerStatuses, full.Status.InitContainerStatuses) {
		for _, ended := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if ended == nil || ended.Reason != "OOMKilled" {
				continue
			}
			resources := &corev1.ResourceRequirements{}
			for _, c := range slices.Concat(full.Spec.Containers, full.Spec.InitContainers) {
				if c.Name == status.Name {
					resources.Limits = c.Resources.Limits
				}
			}
			kept = append(kept, corev1.ContainerStatus{Name: status.Name, State: corev1.ContainerState{Terminated: ended}, Resources: resources})
			break
		}
	}
	return kept
}

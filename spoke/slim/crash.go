package slim

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const evictedReason = "Evicted"

// Crash is the last restart of a container that was not OOM-killed, or a pod's eviction for lack of memory.
type Crash struct {
	// Container is empty for an eviction.
	Container string
	Time      time.Time
}

// Crashes returns those that a slimmed Pod's status shows.
func Crashes(pod *corev1.Pod) (crashes []Crash) {
	for _, c := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if ended := lastCrash(c); ended != nil {
			crashes = append(crashes, Crash{c.Name, ended.FinishedAt.UTC()})
		}
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.DisruptionTarget && pod.Status.Reason == evictedReason {
			crashes = append(crashes, Crash{Time: c.LastTransitionTime.UTC()})
		}
	}
	return crashes
}

// lastCrash counts any exit code, since a container that fails its liveness probe may well end cleanly.
// It leaves out the restarts after a node's reboot, whose reason is unknown.
func lastCrash(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	ended := c.LastTerminationState.Terminated
	if ended == nil || ended.FinishedAt.IsZero() || ended.Reason == "OOMKilled" || strings.HasSuffix(ended.Reason, "Unknown") {
		return nil
	}
	return &corev1.ContainerStateTerminated{Reason: ended.Reason, FinishedAt: ended.FinishedAt}
}

// eviction returns a condition with the time at which the kubelet evicted a Pod for lack of memory, or nil.
func eviction(full *corev1.Pod) *corev1.PodCondition {
	if full.Status.Reason != evictedReason || !strings.Contains(full.Status.Message, "low on resource: memory") {
		return nil
	}
	evicted := &corev1.PodCondition{Type: corev1.DisruptionTarget, LastTransitionTime: full.CreationTimestamp}
	for _, c := range full.Status.Conditions {
		if c.Type == corev1.DisruptionTarget {
			evicted.LastTransitionTime = c.LastTransitionTime
		}
	}
	return evicted
}

package slim

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
	"k8s.io/utils/lru"

	"github.com/hubward/hubward/internal/names"
)

// Requests returns what the scheduler counts for a slimmed Pod. Callers must not modify it.
func Requests(pod *corev1.Pod) corev1.ResourceList {
	if pod.Spec.Resources == nil {
		return nil
	}
	return pod.Spec.Resources.Requests
}

// HasEnded reports whether a Pod no longer takes room on its node.
func HasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// OOMKill is the last time that a container was OOM-killed.
type OOMKill struct {
	Container string
	Time      time.Time

	// Limit is the container's memory limit in bytes, or zero.
	Limit int64
}

// OOMKills returns the kills that a slimmed Pod's status shows.
func OOMKills(pod *corev1.Pod) (kills []OOMKill) {
	for _, c := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if kill := lastOOMKill(c); kill != nil && c.Resources != nil {
			kills = append(kills, OOMKill{c.Name, kill.FinishedAt.UTC(), c.Resources.Limits.Memory().Value()})
		}
	}
	return kills
}

// pod drops a Pod's containers, and keeps the sum of their requests as the pod-level
// spec.resources. Only Hubward's own Pods keep the details of their status.
func pod(full *corev1.Pod) *corev1.Pod {
	if len(full.Spec.Containers) == 0 {
		return full // Every real Pod has a container, so this one is slimmed already.
	}
	slimmed := &corev1.Pod{ObjectMeta: meta(full.ObjectMeta), Spec: corev1.PodSpec{NodeName: full.Spec.NodeName}}
	if HasEnded(full) {
		slimmed.Status.Phase = full.Status.Phase
	} else if requests := resource.PodRequests(full, resource.PodResourcesOptions{UseStatusResources: true}); len(requests) > 0 {
		slimmed.Spec.Resources = intern(requests)
	}

	managed, agent := full.Labels[names.ManagedByLabel] == names.Manager, full.Namespace == names.Agent
	switch {
	case managed:
		slimmed.OwnerReferences = full.OwnerReferences
		slimmed.Status = corev1.PodStatus{Phase: full.Status.Phase, Reason: full.Status.Reason, Message: full.Status.Message, Conditions: full.Status.Conditions}
	case agent:
		slimmed.OwnerReferences = full.OwnerReferences
		slimmed.Status.Conditions = slices.DeleteFunc(slices.Clone(full.Status.Conditions), func(c corev1.PodCondition) bool { return c.Type != corev1.PodReady })
	}
	keepForLending(slimmed, full)
	slimmed.Status.InitContainerStatuses = statuses(full.Status.InitContainerStatuses, full.Spec.InitContainers, managed)
	slimmed.Status.ContainerStatuses = statuses(full.Status.ContainerStatuses, full.Spec.Containers, managed || agent)
	if evicted := eviction(full); evicted != nil && !managed {
		slimmed.Status.Reason, slimmed.Status.Conditions = evictedReason, append(slimmed.Status.Conditions, *evicted)
	}
	return slimmed
}

// statuses keeps the termination and the limits of each OOM-killed container, and the time of
// any other crash. If detailed is true, it also keeps what says why a container is not running.
func statuses(all []corev1.ContainerStatus, containers []corev1.Container, detailed bool) (kept []corev1.ContainerStatus) {
	for _, c := range all {
		kill := lastOOMKill(c)
		ended := cmp.Or(kill, lastCrash(c))
		status := corev1.ContainerStatus{Name: c.Name, LastTerminationState: corev1.ContainerState{Terminated: ended}}
		if detailed {
			status.Image, status.Ready, status.RestartCount = c.Image, c.Ready, c.RestartCount
			status.State, status.LastTerminationState = c.State, c.LastTerminationState
		}
		if i := slices.IndexFunc(containers, func(spec corev1.Container) bool { return spec.Name == c.Name }); kill != nil && i >= 0 {
			status.Resources = &corev1.ResourceRequirements{Limits: containers[i].Resources.Limits}
		}
		if detailed || ended != nil {
			kept = append(kept, status)
		}
	}
	return kept
}

func lastOOMKill(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	for _, ended := range []*corev1.ContainerStateTerminated{c.State.Terminated, c.LastTerminationState.Terminated} {
		if ended != nil && ended.Reason == "OOMKilled" {
			return ended
		}
	}
	return nil
}

var interned = lru.New(1024)

// intern lets Pods with equal requests share one copy. A ResourceList takes over half
// a kilobyte however short it is, and most Pods request the same as some other.
func intern(requests corev1.ResourceList) *corev1.ResourceRequirements {
	var key strings.Builder
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		quantity := requests[name]
		key.WriteString(string(name) + "=" + quantity.String() + ",")
	}
	if shared, ok := interned.Get(key.String()); ok {
		return shared.(*corev1.ResourceRequirements)
	}
	shared := &corev1.ResourceRequirements{Requests: requests}
	interned.Add(key.String(), shared)
	return shared
}

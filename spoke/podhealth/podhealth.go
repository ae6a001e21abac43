// Package podhealth tells from a pod's status what its workload's status does not: that it is
// only between two crashes, or that a StatefulSet waits for it in vain.
package podhealth

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hubward/hubward/api/reasons"
)

const (
	// outdatedGrace is how long a pod of an earlier revision may be unready for no known cause.
	outdatedGrace = 2 * time.Minute

	// BackoffReset is the run after which the kubelet forgets a container's crashes.
	BackoffReset = 10 * time.Minute
)

// failures are the kubelet's reasons for waiting that seldom end by themselves.
var failures = []string{
	reasons.CrashLoopBackOff, reasons.ImagePullBackOff, reasons.ErrImagePull, reasons.ErrImageNeverPull, reasons.InvalidImageName,
	reasons.ImageInspectError, reasons.CreateContainerConfigError, reasons.CreateContainerError, reasons.RunContainerError,
}

// IsFailure reports whether a reason says that a container cannot start, or keeps crashing.
func IsFailure(reason string) bool { return slices.Contains(failures, reason) }

// Failing returns a container that cannot start or keeps crashing, and the reason. It returns nil if there is none.
func Failing(pod *corev1.Pod) (_ *corev1.ContainerStatus, reason string) {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch {
		case c.Ready:
		case c.State.Waiting != nil && IsFailure(c.State.Waiting.Reason):
			return &c, c.State.Waiting.Reason
		// Between two back-offs, such a container runs for a moment.
		case loops(&c, BackoffReset):
			return &c, reasons.CrashLoopBackOff
		}
	}
	return nil, ""
}

// LastRun returns how a container last ended, or nil.
func LastRun(c *corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
}

// loops tells a crash loop from a rare restart.
func loops(c *corev1.ContainerStatus, shortRun time.Duration) bool {
	last := LastRun(c)
	return c.RestartCount >= 2 && last != nil && last.FinishedAt.Sub(last.StartedAt.Time) < shortRun
}

// Unproven returns a container that runs after crashing repeatedly, the last time within shortRun,
// and how much longer it must run to have lasted twice as long. Until then it is only between two crashes.
func Unproven(pod *corev1.Pod, shortRun time.Duration, now time.Time) (container string, left time.Duration) {
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if last, run := LastRun(&c), c.State.Running; run != nil && loops(&c, shortRun) {
			if left := run.StartedAt.Add(2 * last.FinishedAt.Sub(last.StartedAt.Time)).Sub(now); left > 0 {
				return c.Name, left
			}
		}
	}
	return "", 0
}

// Condition returns one of a pod's conditions. One that it lacks has no status, and is as old as the pod.
func Condition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return corev1.PodCondition{LastTransitionTime: pod.CreationTimestamp}
}

// IsBroken reports whether a pod has no node, or a container that is Failing and does not run. One
// that runs may be recovering.
func IsBroken(pod *corev1.Pod) bool {
	c, _ := Failing(pod)
	return (c != nil && c.State.Running == nil) || Condition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse
}

// GraceLeft reports whether a pod is of an earlier revision and not ready, and how long it
// may take to turn ready. One that is only restarting must not be lost to a revision that is worse.
func GraceLeft(set *appsv1.StatefulSet, pod *corev1.Pod, now time.Time) (_ time.Duration, outdated bool) {
	current, ready := set.Status.UpdateRevision, Condition(pod, corev1.PodReady)
	switch {
	case set.Status.ObservedGeneration != set.Generation, current == "", pod.Labels[appsv1.StatefulSetRevisionLabel] == current,
		pod.DeletionTimestamp != nil, ready.Status == corev1.ConditionTrue:
		return 0, false
	case IsBroken(pod):
		return 0, true
	}
	return ready.LastTransitionTime.Add(outdatedGrace).Sub(now), true
}

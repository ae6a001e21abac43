package health

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/hubward/hubward/spoke/podhealth"
)

// blockerOf returns the pod of an earlier revision for which a StatefulSet's rolling update waits,
// or nil. Kubernetes replaces no pod until all are ready, so a broken one holds up its own
// correction. stuck is true if waiting will not help.
func blockerOf(set *appsv1.StatefulSet, pods []corev1.Pod, now time.Time) (_ *corev1.Pod, stuck bool) {
	if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType {
		return nil, false
	}
	pods = slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return !metav1.IsControlledBy(&pod, set) })
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(ordinalOf(set, &a), ordinalOf(set, &b)) })
	// The controller creates pods in the order of their ordinals, so it waits for the first.
	first, grace := -1, time.Duration(0)
	for i := range slices.Backward(pods) {
		if left, outdated := podhealth.GraceLeft(set, &pods[i], now); outdated {
			first, grace = i, left
		} else if pods[i].DeletionTimestamp != nil || podhealth.Condition(&pods[i], corev1.PodReady).Status != corev1.ConditionTrue {
			return nil, false // One pod at a time, and none for a revision that does not work either.
		}
	}
	if first < 0 || ordinalOf(set, &pods[first]) != first {
		return nil, false // If a pod before it is missing, its successor may be refused too.
	}
	// A pod of currentRevision may be a database that is recovering. Any other is of an unfinished update.
	pod := &pods[first]
	abandoned := pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.CurrentRevision
	return pod, getsUpdate(set, first, abandoned) && (podhealth.IsBroken(pod) || (abandoned && grace <= 0))
}

// getsUpdate reports whether the controller would give a deleted pod's successor the present template.
func getsUpdate(set *appsv1.StatefulSet, ordinal int, abandoned bool) bool {
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		return ordinal >= int(ptr.Deref(update.Partition, 0))
	}
	// With only a type, the partition is the number of pods that are left of currentRevision.
	left := int(set.Status.CurrentReplicas)
	if !abandoned {
		left--
	}
	return ordinal >= left || set.Status.CurrentRevision == set.Status.UpdateRevision
}

// ordinalOf counts from the StatefulSet's first ordinal, as its partition does.
func ordinalOf(set *appsv1.StatefulSet, pod *corev1.Pod) int {
	ordinal, _ := strconv.Atoi(pod.Labels[appsv1.PodIndexLabel])
	return ordinal - int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
}

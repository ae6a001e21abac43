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
	var unready []*corev1.Pod
	for i := range pods {
		pod := &pods[i]
		switch _, outdated := podhealth.GraceLeft(set, pod, now); {
		case !metav1.IsControlledBy(pod, set):
		case outdated:
			unready = append(unready, pod)
		// One pod at a time, and none for a revision that does not work either.
		case pod.DeletionTimestamp != nil, podhealth.Condition(pod, corev1.PodReady).Status != corev1.ConditionTrue:
			return nil, false
		}
	}
	if len(unready) == 0 {
		return nil, false
	}
	// The controller creates pods in the order of their ordinals.
	pod := slices.MinFunc(unready, func(a, b *corev1.Pod) int { return cmp.Compare(ordinalOf(set, a), ordinalOf(set, b)) })
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil && ordinalOf(set, pod) < int(ptr.Deref(update.Partition, 0)) {
		return nil, false
	}
	// A pod of the last revision that was rolled out whole may be a database that is recovering.
	abandoned := pod.Labels[appsv1.StatefulSetRevisionLabel] != set.Status.CurrentRevision
	left, _ := podhealth.GraceLeft(set, pod, now)
	return pod, podhealth.IsBroken(pod) || (abandoned && left <= 0)
}

// ordinalOf counts from the StatefulSet's first ordinal, as its partition does.
func ordinalOf(set *appsv1.StatefulSet, pod *corev1.Pod) int {
	ordinal, _ := strconv.Atoi(pod.Labels[appsv1.PodIndexLabel])
	return ordinal - int(ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
}

package slim

import (
	"fmt"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BenchmarkCachedPod reports the heap that each of 20,000 slimmed Pods retains. They
// have 200 different requests, and one in a hundred was OOM-killed.
func BenchmarkCachedPod(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for b.Loop() {
		cached := make([]*corev1.Pod, 20_000)
		before := heap()
		for i := range cached {
			size := corev1.ResourceList{"cpu": resource.MustParse(fmt.Sprintf("%dm", 1+i%200)), "memory": resource.MustParse("1Gi")}
			status := corev1.ContainerStatus{Name: "app", Ready: true, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}
			if i%100 == 0 {
				status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: "OOMKilled"}
			}
			cached[i] = pod(&corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: fmt.Sprint("api-", i), Labels: map[string]string{"app": "api"}},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: size, Limits: size}}}},
				Status:     corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{status}},
			})
		}
		b.ReportMetric((heap()-before)/float64(len(cached)), "retained-B/pod")
		runtime.KeepAlive(cached)
	}
}

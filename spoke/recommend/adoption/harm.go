package adoption

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/spoke/recommend/oom"
)

// harm describes what has happened to a workload's pods that a change may have caused, or returns "".
func harm(limits spokev1.AutoAdoption, record *advice.Record, kills []oom.Kill, crashes []oom.Crash) string {
	changed := record.Time.Time
	for _, kill := range kills {
		if !kill.Time.Before(changed) && !record.GaveMemory(kill.Container) {
			return fmt.Sprintf("the container %s of the pod %s was OOM-killed", kill.Container, kill.Pod)
		}
	}
	for _, crash := range crashes {
		// A pod from before the change still has the former resources.
		if crash.Time.Before(changed) || (record.After.Containers != nil && crash.PodCreated.Before(changed)) {
			continue
		}
		habitual := slices.ContainsFunc(crashes, func(earlier oom.Crash) bool {
			return earlier.Container == crash.Container && earlier.Time.Before(changed) && changed.Sub(earlier.Time) < limits.Watch.Duration
		})
		switch {
		case crash.Container == "" && record.Cut("", corev1.ResourceMemory):
			return fmt.Sprintf("the pod %s was evicted for lack of memory", crash.Pod)
		case crash.Container != "" && !habitual && record.Cut(crash.Container, advice.Sized...):
			return fmt.Sprintf("the container %s of the pod %s crashed", crash.Container, crash.Pod)
		}
	}
	return ""
}

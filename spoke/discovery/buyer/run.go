package buyer

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// begin starts a run.
func begin(run *spokev1.Run, now time.Time) {
	*run = spokev1.Run{Phase: spokev1.RunRunning, StartTime: new(microTime(now))}
}

// finish ends a run in a phase, unless it has already ended in it.
func finish(run *spokev1.Run, phase spokev1.RunPhase, now time.Time) {
	if run.Phase != phase {
		run.Phase, run.EndTime = phase, new(microTime(now))
	}
}

// remaining is how long a run has until its timeout.
func remaining(run spokev1.Run, timeout metav1.Duration, now time.Time) time.Duration {
	if run.StartTime == nil {
		return 0
	}
	return run.StartTime.Add(timeout.Duration).Sub(now)
}

func microTime(t time.Time) metav1.MicroTime {
	return metav1.NewMicroTime(t.Truncate(time.Microsecond))
}

package rollout

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/window"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// opensAtTwo gives the second canary a window of five minutes a night. The fleet's day begins at midnight.
func opensAtTwo(f *fleet) {
	nights := &hubv1.MaintenanceWindow{Spec: hubv1.MaintenanceWindowSpec{Schedule: "0 2 * * *", Duration: *lasting(5 * time.Minute)}}
	f.clusters[1].Calendar = window.CalendarOf([]*window.Window{window.New(nights)}, f.clusters[1].Spoke)
}

func (f *fleet) until(day, hour, minute int) hubv1.RolloutPhase {
	return f.after(time.Date(2030, 1, day, hour, minute, 0, 0, time.UTC).Sub(f.now))
}

func TestATimeoutRunsOnlyWhileTheWindowIsOpen(t *testing.T) {
	f, _, _ := twoCanaries(t, opensAtTwo)
	f.Expect(f.settle()).To(Equal(hubv1.RolloutAwaitingWindow))
	f.Expect(f.until(1, 1, 59)).To(Equal(hubv1.RolloutAwaitingWindow))
	f.Expect(f.revisions()).To(Equal("baaa"))

	f.Expect(f.until(1, 2, 0)).To(Equal(hubv1.RolloutProgressing))
	f.Expect(f.revisions()).To(Equal("bbaa"))
	f.Expect(f.until(2, 2, 4)).To(Equal(hubv1.RolloutProgressing), "nine minutes have run")
	f.Expect(f.until(2, 2, 5)).To(Equal(hubv1.RolloutRollingBack))
	f.Expect(f.cursor().Failure).To(And(HaveField("Cluster", "edge-1"), HaveField("Reason", reasons.TimedOut)))
}

func TestALongWaitForAWindowUsesUpNobodysTimeout(t *testing.T) {
	for name, change := range map[string]func(first, second *member){
		"the window is deleted":   func(_, second *member) { second.Calendar = nil },
		"another cluster falters": func(first, _ *member) { first.state = linkv1.State_STATE_PROGRESSING },
	} {
		t.Run(name, func(t *testing.T) {
			f, first, second := twoCanaries(t, opensAtTwo)
			f.settle()
			f.until(1, 1, 0)
			change(first, second)
			f.Expect(f.after(time.Second)).To(Equal(hubv1.RolloutProgressing))
			f.Expect(f.after(defaultTimeout - time.Second)).To(Equal(hubv1.RolloutProgressing))
		})
	}
}

func TestAClusterThatGoesOfflineHasUntilItsWindowAndThenCountsAsNothing(t *testing.T) {
	f, _, second := twoCanaries(t, opensAtTwo)
	f.settle()
	f.until(1, 1, 0)
	f.connect(second, false)
	f.Expect(f.until(1, 1, 59)).To(Equal(hubv1.RolloutAwaitingWindow))
	f.Expect(f.until(1, 2, 1)).To(Equal(hubv1.RolloutSoaking))
}

func TestAClusterThatWasLongReadyMayGoOfflineWhileOthersWait(t *testing.T) {
	for minute, want := range map[int]hubv1.RolloutPhase{5: hubv1.RolloutRollingBack, 15: hubv1.RolloutAwaitingWindow} {
		f, first, _ := twoCanaries(t, opensAtTwo)
		f.settle()
		f.until(1, 0, minute)
		f.connect(first, false)
		f.after(time.Second)
		f.Expect(f.until(1, 1, 0)).To(Equal(want))
	}
}

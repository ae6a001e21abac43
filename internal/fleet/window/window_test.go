package window

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
)

func nightly(schedule string, duration time.Duration, zone hubv1.TimeZone) *Window {
	return New(&hubv1.MaintenanceWindow{
		ObjectMeta: metav1.ObjectMeta{Name: "nights"},
		Spec:       hubv1.MaintenanceWindowSpec{Schedule: schedule, Duration: metav1.Duration{Duration: duration}, TimeZone: zone},
	})
}

func at(t *testing.T, text string) time.Time {
	moment, err := time.Parse(time.RFC3339, text)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return moment
}

func TestWhenAWindowOpens(t *testing.T) {
	for name, tc := range map[string]struct {
		schedule   string
		zone       hubv1.TimeZone
		now, until string
		closed     bool
	}{
		"later today":                       {"0 2 * * *", "", "2030-01-01T01:00:00Z", "2030-01-01T02:00:00Z", true},
		"at its first moment":               {"0 2 * * *", "", "2030-01-01T02:00:00Z", "2030-01-01T03:00:00Z", false},
		"and not at its last":               {"0 2 * * *", "", "2030-01-01T03:00:00Z", "2030-01-02T02:00:00Z", true},
		"over midnight, into a day off":     {"30 23 * * fri", "", "2030-01-05T00:15:00Z", "2030-01-05T00:30:00Z", false},
		"after the weekend":                 {"0 2 * * 1-4", "Europe/Berlin", "2030-01-04T00:00:00Z", "2030-01-07T02:00:00+01:00", true},
		"at the same local time in summer":  {"0 4 * * *", "Europe/Berlin", "2030-03-30T12:00:00Z", "2030-03-31T04:00:00+02:00", true},
		"when clocks skip its time":         {"30 2 * * *", "Europe/Berlin", "2030-03-30T12:00:00Z", "2030-03-31T03:00:00+02:00", true},
		"also west of Greenwich":            {"30 2 * * *", "America/Chicago", "2030-03-09T18:00:00Z", "2030-03-10T03:00:00-05:00", true},
		"also where they skip midnight":     {"0 0 * * *", "America/Santiago", "2030-09-07T12:00:00Z", "2030-09-08T01:00:00-03:00", true},
		"for its whole duration then":       {"30 1 * * *", "Europe/Berlin", "2030-03-31T01:45:00+01:00", "2030-03-31T03:30:00+02:00", false},
		"the first time that clocks repeat": {"30 2 * * *", "Europe/Berlin", "2030-10-26T12:00:00Z", "2030-10-27T02:30:00+02:00", true},
		"also in Chicago":                   {"30 1 * * *", "America/Chicago", "2030-11-02T18:00:00Z", "2030-11-03T01:30:00-05:00", true},
		"and not the second":                {"30 2 * * *", "Europe/Berlin", "2030-10-27T02:45:00+01:00", "2030-10-28T02:30:00+01:00", true},
		"on a leap day":                     {"0 0 29 2 *", "", "2030-01-01T00:00:00Z", "2032-02-29T00:00:00Z", true},
		"daily":                             {"@daily", "Asia/Kolkata", "2030-01-01T00:00:00Z", "2030-01-02T00:00:00+05:30", true},
	} {
		t.Run(name, func(t *testing.T) {
			state := CalendarOf([]*Window{nightly(tc.schedule, time.Hour, tc.zone)}, &hubv1.Spoke{}).At(at(t, tc.now))
			NewWithT(t).Expect(fmt.Sprint(state.Closed, " ", state.Until.Format(time.RFC3339))).To(Equal(fmt.Sprint(tc.closed, " ", tc.until)))
		})
	}
}

func TestEveryNightOfAYearHasOneWindow(t *testing.T) {
	for _, zone := range []hubv1.TimeZone{"Europe/Berlin", "America/Chicago", "Australia/Lord_Howe", "America/Santiago"} {
		for _, schedule := range []string{"0 0 * * *", "30 1 * * *", "15 2 * * *", "30 23 * * *"} {
			calendar := CalendarOf([]*Window{nightly(schedule, time.Hour, zone)}, &hubv1.Spoke{})
			from := calendar.At(at(t, "2030-01-01T12:00:00Z")).Until
			NewWithT(t).Expect(calendar.OpenFor(from, from.AddDate(1, 0, 0), 1000*time.Hour)).To(Equal(365*time.Hour), "%s in %s", schedule, zone)
		}
	}
}

func TestACalendar(t *testing.T) {
	g, noon := NewWithT(t), at(t, "2030-01-01T12:00:00Z")
	store := &hubv1.Spoke{Spec: hubv1.SpokeSpec{TimeZone: "America/Chicago"}}
	local, berlin := nightly("0 2 * * *", 3*time.Hour, ""), nightly("0 2 * * *", 8*time.Hour, "Europe/Berlin")

	g.Expect(CalendarOf(nil, store).At(noon)).To(BeZero(), "without a window it is always open")
	g.Expect(CalendarOf([]*Window{local}, store).At(noon).Until).To(BeTemporally("==", at(t, "2030-01-02T08:00:00Z")), "it takes the Spoke's zone")
	both := CalendarOf([]*Window{local, berlin}, store)
	g.Expect(both.At(noon).Until).To(BeTemporally("==", at(t, "2030-01-02T01:00:00Z")), "the window's own zone comes first, and any window opens it")
	g.Expect(both.OpenFor(noon, noon.AddDate(0, 0, 1), 100*time.Hour)).To(Equal(10*time.Hour), "an overlap counts once")
	g.Expect(both.At(noon.Add(14 * time.Hour)).Closed).To(BeFalse())
	g.Expect(both.At(noon).Closed).To(BeTrue(), "a clock may go back")

	elsewhere := nightly("0 2 * * *", time.Hour, "").object
	elsewhere.Spec.ClusterSelector.MatchLabels = map[string]string{"tier": "store"}
	g.Expect(CalendarOf([]*Window{New(elsewhere)}, store)).To(BeEmpty())
}

func TestAnInvalidWindowNeverOpens(t *testing.T) {
	for field, w := range map[string]*Window{
		"names a day that does not exist": nightly("0 2 30 2 *", time.Hour, ""),
		"spec.schedule: beginning":        nightly("0 2 * * fri-mon", time.Hour, ""),
		"timeZone":                        nightly("0 2 * * *", time.Hour, "Europe/Atlantis"),
	} {
		calendar := CalendarOf([]*Window{w}, &hubv1.Spoke{})
		state := calendar.At(at(t, "2030-01-01T02:30:00Z"))
		NewWithT(t).Expect(state).To(Equal(State{Closed: true}))
		NewWithT(t).Expect(calendar.Cause(state)).To(And(HaveField("Reason", reasons.InvalidWindow), HaveField("Message", ContainSubstring(field))))
	}
}

package status

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
)

func TestAStoreChangesOnlyInItsWindow(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.openHourly(7)
		s.setVersion("v1")
		s.finish()
		s.Expect(s.status().Clusters).To(Equal(&hubv1.ClusterCount{Selected: 8, Ready: 7, Waiting: 1}))
		s.Expect(s.status().Problems).To(ConsistOf(HaveField("Message", HaveSuffix("opens at 2000-01-01T00:40:00Z"))))
		s.pass(25 * time.Minute)
		s.Expect(s.versions() + s.reason()).To(Equal(strings.Repeat("v1", 7) + "v0" + reasons.AwaitingWindow))
		s.pass(30 * time.Minute)
		s.Expect(s.reason()).To(Equal(reasons.ClustersReady))

		s.annotate(hubv1.UndoAnnotation, s.status().Rollout.ID)
		s.pass(time.Minute)
		s.Expect(s.versions()).To(Equal(strings.Repeat("v0", 8)), "a rollback does not wait")

		s.deletePolicy()
		s.pass(time.Minute)
		s.Expect(s.versions()).To(Equal("-------v0"), "a withdrawal does")
	})
}

func TestWhatElseIgnoresAWindow(t *testing.T) {
	joinedAgo := func(s *simulation, ago time.Duration) {
		s.sites[7].apply = nil
		edit(s, s.catalog.Spoke("edge-7"), func(spoke *hubv1.Spoke) {
			spoke.Annotations[hubv1.JoinedAtAnnotation] = time.Now().Add(-ago).Format(time.RFC3339)
		})
	}
	for name, tc := range map[string]struct {
		change func(*simulation)
		want   string
	}{
		"an urgent policy":                    {func(s *simulation) { s.editPolicy(func(p *hubv1.RegistryPolicy) { p.Spec.Urgent = true }) }, "v1"},
		"a new cluster's first delivery":      {func(s *simulation) { joinedAgo(s, 0) }, "v1"},
		"but not a policy that came after it": {func(s *simulation) { joinedAgo(s, 30*time.Minute) }, "-"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(s *simulation) {
				s.openHourly(7)
				s.setVersion("v1")
				s.finish()
				tc.change(s)
				s.pass(time.Minute)
				s.Expect(s.versions()).To(Equal(strings.Repeat("v1", 7) + tc.want))
			})
		})
	}
}

func TestAWindowFollowsDaylightSaving(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.create(&hubv1.MaintenanceWindow{Spec: hubv1.MaintenanceWindowSpec{Schedule: "30 2 * * *", Duration: metav1.Duration{Duration: time.Hour}}})
		edit(s, s.catalog.Spoke("edge-0"), func(spoke *hubv1.Spoke) { spoke.Spec.TimeZone = "America/Chicago" })
		// At eight, Chicago's clocks go from two to three.
		time.Sleep(time.Until(time.Date(2030, 3, 10, 7, 50, 0, 0, time.UTC)))
		s.setVersion("v1")
		s.pass(9 * time.Minute)
		s.Expect(s.versions()).To(HavePrefix("v0"))
		s.pass(2 * time.Minute)
		s.Expect(s.versions()).To(HavePrefix("v1"))
	})
}

func TestAnUndoAlsoTakesBackAnEarlierAttempt(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.openHourly(7)
		s.editPolicy(func(p *hubv1.RegistryPolicy) {
			p.Spec.Rollout.Stages[1].Soak = &metav1.Duration{Duration: 24 * time.Hour}
		})
		s.setVersion("v1")
		s.finish()
		s.pass(55 * time.Minute)
		s.setVersion("v2")
		s.pass(time.Minute)
		s.Expect(s.versions()).To(Equal("v2" + strings.Repeat("v1", 7)))
		s.annotate(hubv1.UndoAnnotation, s.status().Rollout.ID)
		s.pass(time.Minute)
		s.Expect(s.versions()).To(Equal(strings.Repeat("v0", 8)))
	})
}

func TestAPolicyThatReturnsDoesNotWaitForTheNextWindow(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.openHourly(7)
		s.deletePolicy()
		s.pass(time.Hour)
		s.Expect(s.versions()).To(Equal("--------"))
		s.undelete()
		s.pass(time.Minute)
		s.Expect(s.versions()).To(Equal(strings.Repeat("v0", 8)))
	})
}

func TestAWithdrawalThatWaitsShowsInTheStatus(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.openHourly(7)
		s.label("member", "no", 7)
		s.pass(time.Minute)
		s.Expect(s.status().Clusters).To(Equal(&hubv1.ClusterCount{Selected: 7, Ready: 7, Leaving: 1}))
		s.Expect(s.reason()).To(Equal(reasons.ClustersWaiting))
		s.pass(time.Hour)
		s.Expect(s.versions() + s.reason()).To(Equal(strings.Repeat("v0", 7) + "-" + reasons.ClustersReady))
	})
}

func TestAWindowThatNeverOpensStallsARollout(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.create(&hubv1.MaintenanceWindow{Spec: hubv1.MaintenanceWindowSpec{Schedule: "0 2 30 2 *", Duration: metav1.Duration{Duration: time.Hour}}})
		s.setVersion("v1")
		s.pass(time.Minute)
		s.Expect(s.reason()).To(Equal(reasons.InvalidWindow))
	})
}

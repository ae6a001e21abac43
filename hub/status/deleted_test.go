package status

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/fleet/revision"
)

func TestAPolicyThatReturnsWithItsStableRevisionGoesOutAtOnce(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.setVersion("v1")
		s.pass(time.Minute)
		s.deletePolicy()
		s.pass(time.Minute)
		s.Expect(s.versions()).To(Equal("--------"))
		time.Sleep(revision.KeepDeleted - time.Hour)
		s.pass(time.Minute)

		s.undelete()
		s.pass(time.Minute)
		s.Expect(s.versions()).To(Equal("v1"+strings.Repeat("v0", 7)), "and the revision that was under way keeps to its stages")
	})
}

func TestAnotherPolicyOfTheSameNameGetsNoneOfTheDeletedOnesContent(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.deletePolicy()
		s.pass(time.Minute)
		s.undelete()
		s.setVersion("v9")
		s.pass(time.Minute)
		s.Expect(s.versions()).To(Equal("v9-------"))

		s.setVersion("v0")
		s.pass(time.Minute)
		s.Expect(s.versions()).To(Equal(strings.Repeat("v0", 8)), "until the right file is applied after all")
	})
}

func TestADeletedPolicyIsForgottenAfterSevenDays(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.deletePolicy()
		time.Sleep(revision.KeepDeleted)
		s.pass(time.Minute)
		s.Expect(s.api.objects).NotTo(HaveKey(ContainSubstring("ControllerRevision")))
		s.Expect(s.catalog.SnapshotsInUse()).To(BeEmpty())
	})
}

package status

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

func TestAfterARestoreTheClustersThatHoldAPolicyStayPicked(t *testing.T) {
	for name, suspend := range map[string]bool{"as it was": false, "suspended": true} {
		t.Run(name, func(t *testing.T) {
			withPicks(t, &hubv1.Pick{Count: 2}, func(w *world) {
				w.sites["f"].cpus = 99
				w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Suspend = suspend })
				w.restore()
				w.connect("b", "c", "d", "e", "f")
				w.pass(4 * failoverAfter)
				w.replaceLeader()
				w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Suspend = false })
				w.pass(4 * failoverAfter)
				w.Expect(w.says("app")).To(HavePrefix("RecoveringPicks: the hub has no record of the picks, and waits to hear from a,"))
				w.connect("a")
				w.pass(time.Minute)
				w.Expect([]string{w.picked(), w.holders()}).To(HaveEach("a b"))
			})
		})
	}
}

func TestARestoredHubThatNoClusterReachesMovesNothing(t *testing.T) {
	withPicks(t, failingOver(1), func(w *world) {
		w.editSpoke("a", func(s *hubv1.Spoke) { s.Spec.Unschedulable = true })
		w.restore()
		w.pass(2 * failoverAfter)
		w.connect("f")
		w.pass(beat)
		w.connect("b", "c", "d", "e")
		w.pass(beat)
		w.connect("a")
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a"))
	})
}

func TestAHolderThatStaysAwayAfterARestoreFailsOver(t *testing.T) {
	withPicks(t, failingOver(1), func(w *world) {
		w.restore()
		w.connect("b", "c", "d", "e", "f")
		w.pass(failoverAfter + time.Minute)
		w.Expect(w.picked()).To(Equal("b"))
	})
}

func TestAfterARestoreSomebodyMustSayWhichOfTooManyCopiesGoes(t *testing.T) {
	withPicks(t, failingOver(1), func(w *world) {
		w.disconnect("a")
		w.pass(2 * failoverAfter)
		w.restore()
		w.connect("a")
		w.pass(beat)
		w.connect("b", "c", "d", "e", "f")
		w.pass(2 * failoverAfter)
		w.Expect(w.holders() + w.says("app")).To(HavePrefix("a bTooManyCopies"))
		w.drain("a")
		w.pass(time.Minute)
		w.Expect(w.holders() + w.says("app")).To(HavePrefix("bClustersReady"))
	})
}

func TestARestoreDoesNotPassALowerCountThatTheBrakeHeld(t *testing.T) {
	withPicks(t, &hubv1.Pick{Count: 6}, func(w *world) {
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Placement.Pick.Count = 1 })
		w.pass(time.Minute)
		w.restore()
		w.pass(time.Minute)
		w.connect("a", "b", "c", "d", "e", "f")
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a b c d e f"))
	})
}

func TestAGrantThatARestoreLacksWithdrawsNothing(t *testing.T) {
	withTenant(t, func(w *world) {
		w.restore()
		w.grant(team, "region=us")
		w.pass(time.Minute)
		w.connect("a", "b", "c", "d", "e", "f")
		w.pass(time.Minute)
		w.Expect(w.holders() + w.says("app")).To(HavePrefix("a b c d e fWithdrawalHeld"))
	})
}

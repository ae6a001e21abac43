package status

import (
	"fmt"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
)

const failoverAfter = 5 * time.Minute

func failingOver(count int32) *hubv1.Pick {
	return &hubv1.Pick{Count: count, FailoverAfter: &metav1.Duration{Duration: failoverAfter}}
}

// withPicks starts with the policy app on the first of the clusters a to f, which have less and less room.
func withPicks(t *testing.T, pick *hubv1.Pick, play func(*world)) {
	inWorld(t, func(w *world) {
		w.join("a 60", "b 50", "c 40", "d 30", "e 20", "f 10")
		w.place("app", pick)
		w.pass(2 * time.Minute)
		w.Expect(w.says("app")).To(HavePrefix("ClustersReady"))
		w.Expect(w.holders()).To(Equal("a b c d e f"[:2*pick.Count-1]))
		play(w)
	})
}

func (w *world) drain(name string) { w.editSpoke(name, func(s *hubv1.Spoke) { s.Spec.Drain = true }) }

func TestWhichClustersArePicked(t *testing.T) {
	cheap := []hubv1.Preference{{Weight: 10, ClusterSelector: *selector("cost=low")}}
	for name, tc := range map[string]struct {
		pick         hubv1.Pick
		picked, says string
	}{
		"the freest":             {hubv1.Pick{Count: 2}, "a b", "ClustersReady"},
		"the preferred first":    {hubv1.Pick{Count: 2, Prefer: cheap}, "a c", "ClustersReady"},
		"but only those of room": {hubv1.Pick{Count: 2, Prefer: cheap, Requires: cpus(5)}, "a b", "ClustersReady"},
		"one for each region":    {hubv1.Pick{Count: 2, SpreadBy: "region"}, "a d", "ClustersReady"},
		"and then a second":      {hubv1.Pick{Count: 3, SpreadBy: "region", Prefer: cheap}, "a c d", "ClustersReady"},
		"no other architecture":  {hubv1.Pick{Count: 1, Architecture: "arm64"}, "", "5 clusters with no arm64 node"},
		"too few": {hubv1.Pick{Count: 5, SpreadBy: "region", Requires: cpus(3)}, "a b c", "NotEnoughClusters: 3 of 5 clusters picked; ruled out: 1 cluster with a cordon, " +
			"1 cluster with no connection, 1 cluster with too little free cpu, 1 cluster without the label region; 3 of 3 clusters ready"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.join("a 9 region=eu", "b 8 region=eu", "c 4 region=eu,cost=low", "d 2 region=us", "e 3", "cordoned 99 region=us", "offline 99 region=us")
				w.editSpoke("cordoned", func(s *hubv1.Spoke) { s.Spec.Unschedulable = true })
				w.disconnect("offline")
				w.place("app", &tc.pick)
				w.pass(time.Minute)
				w.Expect([]string{w.picked(), w.holders()}).To(HaveEach(tc.picked))
				w.Expect(w.says("app")).To(ContainSubstring(tc.says))
			})
		})
	}
}

func TestClustersThatTieShareTheLoad(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("a 8", "b 8", "c 8", "d 8")
		for i := range 40 {
			w.place(fmt.Sprint("app-", i), &hubv1.Pick{Count: 1})
		}
		w.pass(beat)
		for _, s := range w.sites {
			w.Expect(len(s.copies)).To(BeNumerically("~", 10, 6))
		}
	})
}

func TestNothingMovesForABetterClusterOrAnEdit(t *testing.T) {
	withPicks(t, failingOver(2), func(w *world) {
		w.join("huge 99 cost=low")
		w.sites["a"].cpus = 0
		w.editSpoke("b", func(s *hubv1.Spoke) { s.Spec.Unschedulable = true })
		w.edit("app", func(p *hubv1.BundlePolicy) {
			p.Spec.Placement.Pick.Requires, p.Spec.Placement.Pick.Prefer = cpus(2), []hubv1.Preference{{Weight: 1, ClusterSelector: *selector("cost=low")}}
		})
		w.replaceLeader()
		w.pass(4 * failoverAfter)
		w.Expect(w.holders()).To(Equal("a b"))
	})
}

func TestWithoutFailoverAnOfflineClusterStaysPicked(t *testing.T) {
	withPicks(t, &hubv1.Pick{Count: 1}, func(w *world) {
		w.disconnect("a")
		w.pass(4 * failoverAfter)
		w.Expect(w.holders()).To(Equal("a"))
	})
}

func TestAFailoverBeginsAtItsDeadlineAndNothingMovesBack(t *testing.T) {
	withPicks(t, failingOver(2), func(w *world) {
		w.disconnect("a")
		w.sites["c"].slow = true
		time.Sleep(time.Second)
		w.Expect(w.leader.Reconcile(logr.NewContext(w.t.Context(), logr.Discard()), keyOf("app"))).To(HaveField("RequeueAfter", failoverAfter-time.Second))
		w.pass(failoverAfter - beat)
		w.Expect(w.picked()).To(Equal("a b"))
		w.pass(beat)
		w.Expect(w.picked()).To(Equal("b c"))

		w.connect("a")
		w.pass(4 * failoverAfter)
		w.Expect(w.holders()).To(Equal("a b c"))
		w.sites["c"].slow = false
		w.pass(beat * 2)
		w.Expect(w.holders()).To(Equal("b c"))
		w.Expect(w.says("app")).To(HavePrefix("ClustersReady"))
	})
}

func TestAReturningClusterKeepsItsCopyIfTheReplacementHasGoneMeanwhile(t *testing.T) {
	withPicks(t, failingOver(1), func(w *world) {
		w.disconnect("a")
		w.pass(4 * failoverAfter)
		w.Expect(w.says("app")).To(HavePrefix("ClustersReady"))
		w.disconnect("b")
		w.connect("a")
		w.pass(4 * failoverAfter)
		w.Expect(w.picked()).To(Equal("a"))
		w.Expect(w.holders()).To(Equal("a b"))
	})
}

func TestAnOfflineClusterStaysPickedIfNoOtherFits(t *testing.T) {
	pick := failingOver(1)
	pick.Requires = cpus(55)
	withPicks(t, pick, func(w *world) {
		w.disconnect("a")
		w.pass(4 * failoverAfter)
		w.Expect(w.says("app")).To(HavePrefix("NoReplacement: a has been offline for 5m0s, and stays picked since no other cluster fits; ruled out: 5 clusters with too little free cpu"))
		w.connect("a")
		w.pass(time.Minute)
		w.Expect(w.holders() + w.says("app")).To(HavePrefix("aClustersReady"))
	})
}

func TestDecisionsInFlightCountAgainstAClustersRoom(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("a 20", "x 0", "y 0", "z 0")
		for i := range 15 {
			pick := failingOver(1)
			pick.Requires = cpus(1)
			w.place(fmt.Sprint("app-", i), pick)
		}
		w.pass(time.Minute)
		w.join("b 10")
		w.sites["b"].slow = true
		w.pass(time.Minute)
		w.disconnect("a")
		w.pass(failoverAfter + beat)
		w.Expect(w.sites["b"].copies).To(HaveLen(10))
		w.replaceLeader()
		w.pass(2 * failoverAfter)
		w.sites["b"].slow = false
		w.pass(time.Minute)
		w.Expect(w.sites["b"].copies).To(HaveLen(10))
		w.sites["b"].cpus = 12
		w.pass(time.Minute)
		w.Expect(w.sites["b"].copies).To(HaveLen(12))
	})
}

func TestNothingFailsOverWhenAThirdOfTheFleetDisconnects(t *testing.T) {
	withPicks(t, failingOver(1), func(w *world) {
		w.disconnect("a")
		w.pass(30 * time.Second)
		w.disconnect("f")
		w.pass(4 * failoverAfter)
		w.Expect(w.says("app")).To(HavePrefix("FailoverHeld: a is offline, but a third of the fleet"))
		w.connect("f")
		w.pass(30 * time.Second)
		w.Expect(w.picked()).To(Equal("a"), "it may be about to return too")
		w.pass(time.Minute)
		w.Expect(w.picked()).To(Equal("b"))
	})
}

func TestTheHubsOwnDowntimeDoesNotCount(t *testing.T) {
	withPicks(t, failingOver(1), func(w *world) {
		w.disconnect("a")
		time.Sleep(time.Hour)
		w.replaceLeader()
		w.pass(failoverAfter - beat)
		w.Expect(w.says("app")).To(HavePrefix("FailoverHeld: a is offline, but may have been cut off by a restart or an outage of the hub"))
		w.pass(beat)
		w.Expect(w.picked()).To(Equal("b"))
	})
}

func TestOnlyARevisionThatWorksElsewhereFailsOver(t *testing.T) {
	withPicks(t, failingOver(2), func(w *world) {
		w.edit("app", func(p *hubv1.BundlePolicy) { setVersion(p, "bad") })
		w.pass(4 * failoverAfter)
		w.Expect(w.holders()).To(Equal("a b"))

		w.sites["a"].broken = true
		w.edit("app", func(p *hubv1.BundlePolicy) { setVersion(p, "3") })
		w.pass(failoverAfter - time.Minute)
		w.replaceLeader()
		w.pass(time.Minute)
		w.Expect(w.picked()).To(Equal("a b"))
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("b c"))
	})
}

func TestAFailureThatFollowsALoneCopyMovesItOnlyOnce(t *testing.T) {
	withPicks(t, failingOver(1), func(w *world) {
		for _, s := range w.sites {
			s.broken = true
		}
		w.pass(4 * failoverAfter)
		w.Expect(w.holders()).To(Equal("a b"))
	})
}

func TestADrainMakesBeforeItBreaks(t *testing.T) {
	withPicks(t, &hubv1.Pick{Count: 2}, func(w *world) {
		w.sites["c"].slow = true
		w.drain("a")
		w.pass(4 * failoverAfter)
		w.Expect(w.holders()).To(Equal("a b c"))
		w.Expect(w.policy("app").Status.Pick.Leaving).To(ConsistOf(And(HaveField("Name", "a"), HaveField("Cause", hubv1.MoveDrained), HaveField("ReplacedBy", "c"))))

		// The replacement is drained in turn, and the first copy waits for the next.
		w.drain("c")
		w.pass(beat * 2)
		w.Expect(w.holders()).To(Equal("a b c d"))
		w.withdraws = func(from *site, key kinds.Key) {
			w.Expect(w.api.catalog.Explain(key, w.api.catalog.Spoke(from.name), rollout.Observed{Exists: true})).To(
				And(HaveField("Action", placement.Withdraw), HaveField("Moved", true)))
		}
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("b d"))
	})
}

func TestASelectorThatFitsNothingTakesNoCopyAway(t *testing.T) {
	withPicks(t, &hubv1.Pick{Count: 2}, func(w *world) {
		w.sites["c"].cpus = 99
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Placement.ClusterSelector = selector("typo=yes") })
		w.pass(4 * failoverAfter)
		w.Expect(w.says("app")).To(HavePrefix("NotEnoughClusters: 0 of 2 clusters picked; the placement selects no other cluster"))
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Placement.ClusterSelector = selector("") })
		w.pass(time.Minute)
		w.Expect([]string{w.picked(), w.holders()}).To(HaveEach("a b"))
	})
}

func TestALowerCountPassesTheBrakeAndDropsTheWorst(t *testing.T) {
	withPicks(t, &hubv1.Pick{Count: 6}, func(w *world) {
		w.sites["a"].broken = true
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Placement.Pick.Count = 1 })
		w.pass(4 * failoverAfter)
		w.Expect(w.says("app")).To(HavePrefix("WithdrawalHeld: this edit would withdraw the policy from 5 of 6"))
		w.Expect(w.holders()).To(Equal("a b c d e f"))
		w.confirm()
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("b"))
	})
}

func TestAPolicyThatGainsAPickKeepsSomeOfItsClusters(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("a 1", "b 2", "c 3")
		w.place("app", nil)
		w.pass(time.Minute)
		w.join("huge 99")
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Placement.Pick = &hubv1.Pick{Count: 2} })
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("b c"))
	})
}

func TestADeletedSpokeIsReplaced(t *testing.T) {
	withPicks(t, &hubv1.Pick{Count: 1}, func(w *world) {
		w.remove(&hubv1.Spoke{ObjectMeta: named("a")})
		delete(w.sites, "a")
		w.pass(time.Minute)
		w.Expect(w.holders() + w.says("app")).To(HavePrefix("bClustersReady"))
	})
}

func TestAClusterThatIsPickedAgainReplacesNoReadyCopy(t *testing.T) {
	withPicks(t, &hubv1.Pick{Count: 2}, func(w *world) {
		w.sites["c"].slow = true
		w.drain("a")
		w.pass(time.Minute)
		w.editSpoke("a", func(s *hubv1.Spoke) { s.Spec.Drain = false })
		w.drain("b")
		w.pass(time.Minute)
		w.Expect([]string{w.picked(), w.holders()}).To(Equal([]string{"a c", "a b c"}))
	})
}

func TestAFailingCopyLeavesTwoClustersAtMost(t *testing.T) {
	withPicks(t, failingOver(2), func(w *world) {
		for name, s := range w.sites {
			s.broken = name != "a"
		}
		w.pass(4 * failoverAfter)
		w.Expect(w.holders() + w.says("app")).To(HavePrefix("a b c dNoReplacement: d has been failed"))
	})
}

func TestALeavingClusterIsRolledBackToo(t *testing.T) {
	withPicks(t, &hubv1.Pick{Count: 2}, func(w *world) {
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Rollout = &hubv1.Rollout{} })
		w.pass(time.Minute)
		w.edit("app", func(p *hubv1.BundlePolicy) { setVersion(p, "bad") })
		w.pass(beat)
		w.Expect(w.sites["a"].bad).To(HaveKeyWithValue(keyOf("app"), true))
		w.sites["c"].slow = true
		w.drain("a")
		w.pass(5 * time.Minute)
		w.Expect(w.sites["a"].serves(keyOf("app"))).To(BeTrue())
	})
}

func TestAStageThatNeedsAClusterGetsOne(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("a 60", "b 50", "c 40 tier=canary", "d 30 tier=canary")
		w.place("app", &hubv1.Pick{Count: 2})
		w.edit("app", func(p *hubv1.BundlePolicy) {
			p.Spec.Rollout = &hubv1.Rollout{Stages: []hubv1.Stage{{Name: "canary", ClusterSelector: selector("tier=canary")}}}
		})
		w.pass(2 * time.Minute)
		w.Expect(w.holders()).To(Equal("a c"))
		w.drain("c")
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a d"))
	})
}

func TestASuspendedPolicyIsNotReadyWithTooFewPicks(t *testing.T) {
	withPicks(t, &hubv1.Pick{Count: 1}, func(w *world) {
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Suspend = true })
		w.pass(time.Minute)
		w.Expect(w.says("app")).To(HavePrefix("ClustersReady"))
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Placement.Pick.Count = 3 })
		w.pass(time.Minute)
		w.Expect(w.holders() + w.says("app")).To(HavePrefix("aSuspended"))
	})
}

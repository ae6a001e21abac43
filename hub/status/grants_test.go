package status

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
)

// withTenant starts with the policy app on the clusters a to f, of which the first two are in eu.
func withTenant(t *testing.T, play func(*world)) {
	inWorld(t, func(w *world) {
		w.join("a 1 region=eu,n=1", "b 1 region=eu,n=2", "c 1 region=us,n=3", "d 1 region=us,n=4", "e 1 region=us,n=5", "f 1 region=us,n=6")
		w.place("app", nil)
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a b c d e f"))
		play(w)
	})
}

func TestAPolicySelectsOnlyAmongGrantedClustersAndGrantsAddUp(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("a 1 region=eu", "b 1 region=us", "secret 1 region=ap")
		w.grant(team, "region=eu")
		w.place("app", nil)
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Placement.ClusterNames = []string{"secret"} })
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a"))
		w.grant("more", "region=us")
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a b"))
		w.Expect(fmt.Sprint(w.policy("app").Status)).NotTo(ContainSubstring("secret"))
		w.Expect(w.says("app")).To(Equal("ClustersReady: 2 of 2 clusters ready"))
	})
}

func TestWithoutAGrantAPolicyIsStalledAndWhatItDeliveredStays(t *testing.T) {
	withTenant(t, func(w *world) {
		w.remove(&hubv1.ClusterGrant{ObjectMeta: named(team), Spec: hubv1.ClusterGrantSpec{Namespaces: []string{team}}})
		before := w.sites["a"].copies[keyOf("app")].GetHash()
		w.edit("app", func(p *hubv1.BundlePolicy) { setVersion(p, "2") })
		w.pass(4 * failoverAfter)
		w.Expect(w.says("app")).To(And(HavePrefix("NoClusterGrant"), ContainSubstring("spec.namespaces: [team]")))
		w.Expect(w.holders()).To(Equal("a b c d e f"))
		w.Expect(w.sites["a"].copies[keyOf("app")].GetHash()).To(Equal(before))

		// Grants that are created one after another must not withdraw in between.
		w.grant("most", "n notin (6)")
		w.pass(4 * failoverAfter)
		w.Expect(w.says("app")).To(HavePrefix("WithdrawalHeld: the namespace's ClusterGrants would withdraw the policy from 1 of 6"))
		w.grant("rest", "n=6")
		w.pass(time.Minute)
		w.Expect(w.says("app")).To(Equal("ClustersReady: 6 of 6 clusters ready"))

		// Nor is a missing grant any evidence.
		w.remove(&hubv1.ClusterGrant{ObjectMeta: named("rest")})
		w.pass(4 * failoverAfter)
		w.Expect(w.holders()).To(Equal("a b c d e f"))
		w.confirm()
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a b c d e"))
	})
}

func TestNarrowingAGrantWithdrawsUnderTheBrake(t *testing.T) {
	withTenant(t, func(w *world) {
		w.grant(team, "n notin (6)")
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a b c d e"))

		w.grant(team, "n=1")
		w.pass(time.Minute)
		w.replaceLeader()
		w.pass(time.Minute)
		w.Expect(w.says("app")).To(HavePrefix("WithdrawalHeld"))
		w.Expect(w.holders()).To(Equal("a b c d e"))
		w.confirm()
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a"))

		// The generation is the same, but the confirmation was for the last time.
		w.grant(team, "")
		w.pass(time.Minute)
		w.grant(team, "n=1")
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a b c d e f"))
	})
}

func TestATenantsOwnBrakeDoesNotKeepAClusterThatWasTakenAway(t *testing.T) {
	withTenant(t, func(w *world) {
		w.grant(team, "region in (eu,us)")
		w.edit("app", func(p *hubv1.BundlePolicy) {
			p.Spec.Brake = &hubv1.Brake{Percent: new(int32(0)), Clusters: new(int32(0))}
		})
		w.pass(time.Minute)
		w.editSpoke("a", func(s *hubv1.Spoke) { s.Labels["region"] = "private" })
		w.pass(time.Minute)
		w.Expect(w.says("app")).To(HavePrefix("RelabelHeld"))
		w.Expect(w.api.catalog.Explain(keyOf("app"), w.api.catalog.Spoke("a"), rollout.Observed{Exists: true}).Action).To(Equal(placement.Keep))
	})
}

func TestPicksStayWhileTheBrakeHoldsAGrant(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("a 9 region=eu", "b 1 region=us")
		w.grant(team, "region=us")
		w.grant("eu", "region=eu")
		w.place("app", &hubv1.Pick{Count: 1})
		w.pass(time.Minute)
		w.remove(&hubv1.ClusterGrant{ObjectMeta: named("eu")})
		w.pass(4 * failoverAfter)
		w.grant("eu", "region=eu")
		w.pass(time.Minute)
		w.Expect(w.holders()).To(Equal("a"))
	})
}

func TestAPickedCopyOutsideItsGrantWaitsForItsReplacementButNotForLong(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("a 9 region=eu", "b 1 region=eu")
		w.grant(team, "region=eu")
		w.place("app", &hubv1.Pick{Count: 1})
		w.pass(time.Minute)
		w.sites["b"].slow = true
		w.editSpoke("a", func(s *hubv1.Spoke) { s.Labels["region"] = "ue" })
		w.pass(9 * time.Minute)
		w.Expect(w.holders()).To(Equal("a b"))
		w.pass(2 * time.Minute)
		w.Expect(w.holders()).To(Equal("b"))
	})
}

func TestASuspendedPolicySaysThatItRunsOutsideItsGrant(t *testing.T) {
	withTenant(t, func(w *world) {
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Suspend = true })
		w.grant(team, "n notin (6)")
		w.pass(time.Minute)
		w.Expect(w.says("app")).To(And(HavePrefix("Suspended"), ContainSubstring("f: it is no longer granted")))
	})
}

func TestAWiderGrantDoesNotHoldAConfirmedWithdrawalAgain(t *testing.T) {
	withTenant(t, func(w *world) {
		w.disconnect("c", "d", "e", "f")
		w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Placement.ClusterSelector = selector("region=eu") })
		w.pass(time.Minute)
		w.confirm()
		w.pass(time.Minute)
		w.grant("more", "region=ap")
		w.pass(time.Minute)
		w.Expect(w.says("app")).To(HavePrefix("ClustersReady"))
	})
}

func TestAnotherTenantsCopyThatNeverStartsDoesNotKeepItsRoom(t *testing.T) {
	inWorld(t, func(w *world) {
		w.join("a 60")
		w.store(&hubv1.ClusterGrant{ObjectMeta: named("other"), Spec: hubv1.ClusterGrantSpec{Namespaces: []string{"other"}}})
		waiting := &hubv1.BundlePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "waiting", Generation: 1}}
		waiting.Spec.Placement = hubv1.Placement{ClusterSelector: selector(""), Pick: &hubv1.Pick{Count: 1, Requires: cpus(60)}}
		waiting.Spec.Rollout = &hubv1.Rollout{Stages: []hubv1.Stage{{Name: "first", RequireApproval: true}}}
		w.store(waiting)
		w.pass(time.Minute)
		w.place("app", &hubv1.Pick{Count: 1, Requires: cpus(1)})
		w.pass(time.Minute)
		w.Expect(w.says("app")).To(HavePrefix("NotEnoughClusters"))
		w.pass(10 * time.Minute)
		w.Expect(w.says("app")).To(HavePrefix("ClustersReady"))
	})
}

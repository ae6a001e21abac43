package status

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/fleet/revision"
)

func TestASlipMovesNothingWhileARestoredHubLooksForTheCopy(t *testing.T) {
	label := func(w *world, value string, clusters ...string) {
		for _, name := range clusters {
			w.editSpoke(name, func(s *hubv1.Spoke) { s.Labels = map[string]string{"member": value} })
		}
		w.pass(time.Minute)
	}
	for name, slip := range map[string]func(*world){
		"every cluster is relabelled, and mended one by one": func(w *world) {
			label(w, "oops", "a", "b", "c", "d", "e", "f")
			label(w, "yes", "b")
			label(w, "yes", "a", "c", "d", "e", "f")
		},
		"the policy is deleted, and brought back": func(w *world) {
			policy := w.policy("app").DeepCopy()
			w.Expect(revision.SaveDeleted(w.t.Context(), w.api, "hub", policy, time.Now())).To(Succeed())
			w.remove(policy)
			w.pass(time.Minute)
			policy.Status, policy.Generation = hubv1.PolicyStatus{}, 1
			w.store(policy)
			w.pass(time.Minute)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withPicks(t, &hubv1.Pick{Count: 1}, func(w *world) {
				label(w, "yes", "a", "b", "c", "d", "e", "f")
				w.edit("app", func(p *hubv1.BundlePolicy) { p.Spec.Placement.ClusterSelector = selector("member=yes") })
				w.pass(time.Minute)
				w.restore()
				w.connect("b", "c", "d", "e", "f")
				w.pass(time.Minute)

				slip(w)
				w.Expect(w.holders()).To(Equal("a"))
				w.Expect(w.says("app")).To(HavePrefix(reasons.RecoveringPicks))
				w.connect("a")
				w.pass(time.Minute)
				w.Expect(w.holders() + " " + w.says("app")).To(HavePrefix("a " + reasons.ClustersReady))
			})
		})
	}
}

package dashboard

import (
	"testing"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/revision"
	"github.com/hubward/hubward/internal/fleet/rollout"
	archive "github.com/hubward/hubward/internal/source"
)

func TestPicksHaveTheirGrounds(t *testing.T) {
	g, policy := NewWithT(t), tuningOn("a", "b", "c")
	policy.Spec.Placement.Pick = &hubv1.Pick{Count: 1}
	policy.Status.Picks = hubv1.Picks{Picked: []string{"a"}, Pick: &hubv1.PickStatus{
		Clusters: []hubv1.PickedCluster{{Name: "a", Why: "it has the most room"}},
		Leaving:  []hubv1.LeavingCluster{{Name: "b", Cause: hubv1.MoveDrained, ReplacedBy: "a"}},
	}}
	s := snapshotOf(policy, connected("a"), connected("b"), connected("c"), connected("d"), reportOf(g, "b", policy, ready()))
	view := onlyPolicy(g, s)
	g.Expect(view.Cells).To(Equal("PW.."))
	g.Expect(view.Pick.Picked).To(Equal([]groundsView{{"a", "it has the most room"}}))
	g.Expect(view.Pick.Leaving).To(ConsistOf(HaveField("Why", HavePrefix("it is drained"))))
	g.Expect(s.detail("b").Places).To(ConsistOf(HaveField("Why", ContainSubstring("no longer picked: it is drained"))))
	g.Expect(s.detail("c").Picks).To(HaveKeyWithValue(view.ID, HavePrefix("no: ")))
	g.Expect(s.detail("d").Picks).To(BeEmpty())
}

func TestOnlyTheEndOfASourcesAddressIsShown(t *testing.T) {
	c := column{Policy: compile(tuningOn("a"))}
	c.Revisions = []revision.Stored{
		{Revision: rollout.Revision{Name: "earlier"}, Pins: archive.Pins{"oci://example.com/web:1.0": {Digest: "sha256:00"}}},
		{Revision: rollout.Revision{Name: c.Plan.Head}, Pins: archive.Pins{
			"https://me:secret@example.com/site.tgz?token=a/b sha256:22": {}, "oci://example.com/web:1.1": {Digest: "sha256:11"},
		}},
	}
	NewWithT(t).Expect(c.sources()).To(Equal([]sourceView{{"site.tgz", ""}, {"web:1.1", "sha256:11"}}))
}

package dashboard

import (
	"testing"

	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

func TestAClusterThatIsNoLongerSelectedShowsWhatItKeeps(t *testing.T) {
	for name, c := range map[string]struct {
		status     hubv1.PolicyStatus
		cells, why string
	}{
		"while the brake holds": {hubv1.PolicyStatus{HeldWithdrawal: &hubv1.HeldWithdrawal{Clusters: 1, Of: 2}}, "RW.", "the brake holds the withdrawal"},
		"once it is cleared":    {hubv1.PolicyStatus{ClearedGeneration: 2}, "RP.", "is being withdrawn"},
	} {
		t.Run(name, func(t *testing.T) {
			g, policy := NewWithT(t), tuningOn("a")
			policy.Generation, policy.Status = 2, c.status
			s := snapshotOf(policy, connected("a"), connected("b"), connected("c"), reportOf(g, "a", policy, ready()), reportOf(g, "b", policy, ready()))
			g.Expect(onlyPolicy(g, s).Cells).To(Equal(c.cells))
			g.Expect(s.detail("b").Places).To(ConsistOf(And(HaveField("Why", ContainSubstring(c.why)), HaveField("Object", "swap"))))
		})
	}
}

package status

import (
	"strconv"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/reports"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestAPolicySaysThatAClusterHasNoRoomForIt(t *testing.T) {
	g, policy, all := NewWithT(t), everywhere(), &reports.Store{}
	hold := func(objects int) (filled bool) {
		statuses := make([]*linkv1.ObjectStatus, objects)
		for i := range statuses {
			statuses[i] = &linkv1.ObjectStatus{Key: &linkv1.ObjectKey{Kind: "Tuning", Name: strconv.Itoa(i)}, Hash: 1}
		}
		obj := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}
		g.Expect(report.Fill(obj, statuses)).To(Succeed())
		before := all.Of(obj.Name)
		all.Set(obj, false)
		return reports.Change{Before: before, After: all.Of(obj.Name)}.ChangesRoom()
	}
	clusters := func() []health.Cluster {
		return health.Join(policy, []placement.Target{spokeThatIs("edge", metav1.ConditionTrue)}, all.Of)
	}
	problems := func() []hubv1.Problem {
		return health.Aggregate(policy, clusters(), rollout.Clearance{}).GetPolicyStatus().Problems
	}

	g.Expect(hold(wire.MaxObjects - 1)).To(BeFalse())
	g.Expect(problems()).To(BeEmpty())
	g.Expect(hold(wire.MaxObjects)).To(BeTrue())
	g.Expect(problems()).To(ConsistOf(And(HaveField("Cluster", "edge"), HaveField("Reason", "ClusterFull"))))
	g.Expect(clusters()[0].ForRollout(policy).Cause.Reason).To(Equal("ClusterFull"))
	g.Expect(hold(wire.MaxObjects)).To(BeFalse(), "it was full already")
	g.Expect(hold(wire.MaxObjects-1)).To(BeTrue(), "it has room again")
}

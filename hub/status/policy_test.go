package status

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/health"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func everywhere() *placement.Policy {
	obj := &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Name: "tuned", Generation: 3}}
	obj.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
	catalog := placement.NewCatalog("hub")
	catalog.Add(obj)
	return catalog.Policy(kinds.OfPolicy(obj).Key(obj))
}

func hashOf(policy *placement.Policy) uint64 { return policy.Head().Check(&hubv1.Spoke{}).Hash }

func spokeThatIs(name string, connected metav1.ConditionStatus) placement.Target {
	return placement.Target{Cluster: name, Spoke: &hubv1.Spoke{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     hubv1.SpokeStatus{Conditions: []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: connected, Reason: "Because"}}},
	}}
}

func TestOnlyTheFirstOfManyFailuresIsATransition(t *testing.T) {
	g, policy := NewWithT(t), everywhere()
	failing := func(n int) hubv1.Policy {
		clusters := make([]health.Cluster, 1000)
		for i := range clusters {
			if clusters[i].Target = spokeThatIs("edge", metav1.ConditionTrue); i < n {
				clusters[i].Entry.PackedObjectStatus = &linkv1.PackedObjectStatus{Hash: hashOf(policy), State: linkv1.State_STATE_FAILED}
			}
		}
		return health.Aggregate(policy, clusters, rollout.Clearance{})
	}
	g.Expect(isTransition(failing(0), failing(1))).To(BeTrue())
	g.Expect(isTransition(failing(1), failing(1000))).To(BeFalse())
}

func TestASpokeIsConnectedOnlyThroughALiveReplica(t *testing.T) {
	g := NewWithT(t)
	spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{hubv1.KeyAnnotation: "pinned"}}}
	lost := func(replica string) bool { return replica == "dead" }
	g.Expect(connection(spoke, hubv1.Stream{ID: "1", Replica: "live"}, lost).Status).To(Equal(metav1.ConditionTrue))
	g.Expect(connection(spoke, hubv1.Stream{ID: "1", Replica: "dead"}, lost).Reason).To(Equal("GatewayLost"))
	g.Expect(connection(spoke, hubv1.Stream{}, lost).Reason).To(Equal("NoStream"))
}

func TestOnlyProgressDelaysAFirstStatus(t *testing.T) {
	g, policy := NewWithT(t), everywhere()
	with := func(connected metav1.ConditionStatus, state linkv1.State) survey {
		entry := report.Entry{PackedObjectStatus: &linkv1.PackedObjectStatus{Hash: hashOf(policy), State: state}}
		return survey{tally: health.Count(policy, []health.Cluster{{Target: spokeThatIs("edge", connected), Entry: entry}})}
	}
	underWay := with(metav1.ConditionTrue, linkv1.State_STATE_PROGRESSING)
	g.Expect(new(policyState).isNewAndProgressing(policy, underWay)).To(BeTrue())
	g.Expect(new(policyState).isNewAndProgressing(policy, with(metav1.ConditionTrue, linkv1.State_STATE_READY))).To(BeFalse())
	g.Expect(new(policyState).isNewAndProgressing(policy, with(metav1.ConditionTrue, linkv1.State_STATE_FAILED))).To(BeFalse())
	g.Expect(new(policyState).isNewAndProgressing(policy, with(metav1.ConditionFalse, linkv1.State_STATE_PROGRESSING))).To(BeFalse())
	g.Expect(new(policyState).isNewAndProgressing(policy, survey{})).To(BeFalse())

	policy.Object.GetPolicyStatus().Clusters = &hubv1.ClusterCount{Selected: 1, Ready: 1}
	g.Expect(new(policyState).isNewAndProgressing(policy, underWay)).To(BeFalse(), "an older Ready must not outlast an edit")
}

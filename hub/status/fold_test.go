package status

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/report"
	"github.com/hubward/hubward/hub/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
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

func foldEntries(policy *placement.Policy, targets []placement.Target, entryOf func(placement.Target) report.Entry) hubv1.Policy {
	var clusters []cluster
	for _, target := range targets {
		clusters = append(clusters, cluster{Target: target, entry: entryOf(target)})
	}
	return fold(policy, clusters, rollout.Clearance{})
}

func spokeThatIs(name string, connected metav1.ConditionStatus) placement.Target {
	return placement.Target{Cluster: name, Spoke: &hubv1.Spoke{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     hubv1.SpokeStatus{Conditions: []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: connected, Reason: "Because"}}},
	}}
}

func TestWhereAClusterStands(t *testing.T) {
	policy := everywhere()
	current, older := hashOf(policy), uint64(1)
	const online, offline = metav1.ConditionTrue, metav1.ConditionFalse
	for name, tc := range map[string]struct {
		connected metav1.ConditionStatus
		hash      uint64
		state     linkv1.State
		want      hubv1.ClusterCount
		reason    string
	}{
		"ready for what it should hold": {online, current, linkv1.State_STATE_READY, hubv1.ClusterCount{Ready: 1}, "ClustersReady"},
		"offline, and has it":           {offline, current, linkv1.State_STATE_READY, hubv1.ClusterCount{Ready: 1}, "ClustersReady"},
		"ready for something older":     {online, older, linkv1.State_STATE_READY, hubv1.ClusterCount{Progressing: 1}, "Progressing"},
		"failed with something older":   {online, older, linkv1.State_STATE_FAILED, hubv1.ClusterCount{Progressing: 1}, "Progressing"},
		"offline, and lacks it":         {offline, older, linkv1.State_STATE_READY, hubv1.ClusterCount{Unreachable: 1}, "ClustersUnreachable"},
		"offline before it was done":    {offline, current, linkv1.State_STATE_PROGRESSING, hubv1.ClusterCount{Unreachable: 1}, "ClustersUnreachable"},
		"failed, and then went offline": {offline, current, linkv1.State_STATE_FAILED, hubv1.ClusterCount{Failed: 1}, "ClustersFailed"},
		"paused":                        {online, current, linkv1.State_STATE_PAUSED, hubv1.ClusterCount{Waiting: 1}, "ClustersWaiting"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			obj := foldEntries(policy, []placement.Target{spokeThatIs("edge", tc.connected)}, func(placement.Target) report.Entry {
				return report.Entry{PackedHolding: &linkv1.PackedHolding{Hash: tc.hash, State: tc.state, Nodes: []*linkv1.NodeCount{{Runtime: "docker", Ready: 1}}}}
			})
			tc.want.Selected = 1
			g.Expect(*obj.GetPolicyStatus().Clusters).To(Equal(tc.want))
			g.Expect(conditions.Get(obj, "Ready")).To(And(HaveField("Reason", tc.reason), HaveField("ObservedGeneration", int64(3))))
			g.Expect(conditions.IsStalled(obj)).To(Equal(tc.want.Failed > 0))
			if tc.hash == current {
				g.Expect(obj.GetPolicyStatus().Nodes).To(ConsistOf(spokev1.NodeCount{Runtime: "docker", Total: 1, Ready: 1}))
			} else {
				g.Expect(obj.GetPolicyStatus().Nodes).To(BeEmpty())
			}
		})
	}
}

func TestAThousandFailuresMakeASmallStatusAndOneTurningPoint(t *testing.T) {
	g := NewWithT(t)
	policy, long := everywhere(), strings.Repeat(`<"`, 5000)
	var spokes []placement.Target
	for i := range 1000 {
		spokes = append(spokes, spokeThatIs(fmt.Sprintf("%0253d", i), metav1.ConditionTrue))
	}
	failingUpTo := func(last string) hubv1.Policy {
		return foldEntries(policy, spokes, func(target placement.Target) report.Entry {
			spoke := target.Cluster
			if spoke > last {
				return report.Entry{}
			}
			cause := wire.Cause(long, long, long)
			return report.Entry{
				PackedHolding: &linkv1.PackedHolding{
					Hash: hashOf(policy), State: linkv1.State_STATE_FAILED,
					Nodes: []*linkv1.NodeCount{{Runtime: spoke[len(spoke)-wire.MaxWordBytes:], Failed: 1}},
				},
				Causes: []hubv1.Cause{{Node: cause.GetNode(), Reason: cause.GetReason(), Message: cause.GetMessage()}},
			}
		})
	}
	none, one, all := failingUpTo(""), failingUpTo(spokes[0].Cluster), failingUpTo(spokes[999].Cluster)

	g.Expect(all.GetPolicyStatus().Clusters.Failed).To(BeEquivalentTo(1000))
	encoded, err := json.Marshal(all.GetPolicyStatus())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(len(encoded)).To(BeNumerically("<", 16_000))
	g.Expect(turningPoint(none, one)).To(BeTrue())
	g.Expect(turningPoint(one, all)).To(BeFalse())
}

func TestASpokeIsConnectedOnlyThroughALiveReplica(t *testing.T) {
	g := NewWithT(t)
	spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{hubv1.KeyAnnotation: "pinned"}}}
	lost := func(replica string) bool { return replica == "dead" }
	g.Expect(connection(spoke, hubv1.Stream{ID: "1", Replica: "live"}, lost).Status).To(Equal(metav1.ConditionTrue))
	g.Expect(connection(spoke, hubv1.Stream{ID: "1", Replica: "dead"}, lost).Reason).To(Equal("GatewayLost"))
	g.Expect(connection(spoke, hubv1.Stream{}, lost).Reason).To(Equal("NoStream"))
}

// So it is when a policy from a hub that kept no revisions gets stages and an edit at once.
func TestAClusterThatARollbackCannotHelpHasFailed(t *testing.T) {
	g, catalog, canary := NewWithT(t), placement.NewCatalog("hub"), spokeThatIs("canary", metav1.ConditionTrue)
	obj := everywhere().Object.(*hubv1.TuningPolicy)
	obj.Spec.Rollout = &hubv1.Rollout{}
	catalog.Add(obj)
	policy := catalog.Policy(tunedKey)
	plan, _ := policy.Plan.Step(rollout.World{Clusters: []rollout.Cluster{{Spoke: canary.Spoke, State: rollout.Failed}}})
	hash, _ := policy.Check(plan.Head, canary.Spoke, rollout.Held{Exists: true, Hash: 1})

	folded := foldEntries(policy.Following(plan), []placement.Target{canary}, func(placement.Target) report.Entry {
		return report.Entry{PackedHolding: &linkv1.PackedHolding{Hash: hash, State: linkv1.State_STATE_FAILED}}
	})
	g.Expect(*folded.GetPolicyStatus().Clusters).To(Equal(hubv1.ClusterCount{Selected: 1, Failed: 1}))
	g.Expect(folded.GetPolicyStatus().Problems).To(ContainElement(HaveField("Reason", "NoGoodRevision")))
	g.Expect(conditions.GetMessage(folded, "Ready")).To(And(ContainSubstring("is blocked"), ContainSubstring("knows no good one")))
}

func TestOnlyMereProgressDelaysAFirstStatus(t *testing.T) {
	g, policy := NewWithT(t), everywhere()
	with := func(connected metav1.ConditionStatus, state linkv1.State) []cluster {
		return []cluster{{Target: spokeThatIs("edge", connected), entry: report.Entry{PackedHolding: &linkv1.PackedHolding{Hash: hashOf(policy), State: state}}}}
	}
	underWay := with(metav1.ConditionTrue, linkv1.State_STATE_PROGRESSING)
	g.Expect(hasJustSetOut(policy, underWay)).To(BeTrue())
	g.Expect(hasJustSetOut(policy, with(metav1.ConditionTrue, linkv1.State_STATE_READY))).To(BeFalse())
	g.Expect(hasJustSetOut(policy, with(metav1.ConditionTrue, linkv1.State_STATE_FAILED))).To(BeFalse())
	g.Expect(hasJustSetOut(policy, with(metav1.ConditionFalse, linkv1.State_STATE_PROGRESSING))).To(BeFalse())
	g.Expect(hasJustSetOut(policy, nil)).To(BeFalse())

	policy.Object.GetPolicyStatus().Clusters = &hubv1.ClusterCount{Selected: 1, Ready: 1}
	g.Expect(hasJustSetOut(policy, underWay)).To(BeFalse(), "an older Ready must not outlast an edit")
}

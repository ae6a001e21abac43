package health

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
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var tunedKey = kinds.Key{Kind: spokev1.TuningKind, Name: "tuned"}

func everywhere() *placement.Policy {
	obj := &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Name: "tuned", Generation: 3}}
	obj.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
	catalog := placement.NewCatalog("hub")
	catalog.Add(obj)
	return catalog.Policy(kinds.OfPolicy(obj).Key(obj))
}

func hashOf(policy *placement.Policy) uint64 { return policy.Head().Check(&hubv1.Spoke{}).Hash }

func aggregateEntries(policy *placement.Policy, targets []placement.Target, entryOf func(placement.Target) report.Entry) hubv1.Policy {
	var clusters []Cluster
	for _, target := range targets {
		clusters = append(clusters, Cluster{Target: target, Entry: entryOf(target)})
	}
	return Aggregate(policy, clusters, rollout.Clearance{})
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
			obj := aggregateEntries(policy, []placement.Target{spokeThatIs("edge", tc.connected)}, func(placement.Target) report.Entry {
				return report.Entry{PackedObjectStatus: &linkv1.PackedObjectStatus{Hash: tc.hash, State: tc.state, Nodes: []*linkv1.NodeCount{{Runtime: "docker", Ready: 1}}}}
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

func TestAReadyPolicySaysWhereItIsNotInEffect(t *testing.T) {
	policy := everywhere()
	for _, tc := range []struct {
		nodes           []*linkv1.NodeCount
		reason, message string
	}{
		{[]*linkv1.NodeCount{{Ready: 4}}, "", ""},
		{nil, "NoNodeSelected", "; they report no selected node"},
		{[]*linkv1.NodeCount{{Ready: 4, Outranked: 1}}, "", "; another Tuning's profile wins on 1 of 4 nodes"},
		{[]*linkv1.NodeCount{{Ready: 4, Outranked: 4, Unsupported: 1}}, "Outranked", "; another Tuning's profile wins on 4 of 5 nodes"},
	} {
		obj := aggregateEntries(policy, []placement.Target{spokeThatIs("edge", metav1.ConditionTrue)}, func(placement.Target) report.Entry {
			return report.Entry{PackedObjectStatus: &linkv1.PackedObjectStatus{Hash: hashOf(policy), State: linkv1.State_STATE_READY, Nodes: tc.nodes}}
		})
		reason, _ := NodesWithout(obj)
		NewWithT(t).Expect([]string{reason, conditions.GetMessage(obj, "Ready")}).To(Equal([]string{tc.reason, "1 of 1 cluster ready" + tc.message}))
	}
}

func TestAClusterOnWhichAProfileIsOutrankedEverywhereProvesNoStage(t *testing.T) {
	policy := everywhere()
	provesNothing := func(count *linkv1.NodeCount) bool {
		status := &linkv1.PackedObjectStatus{Hash: hashOf(policy), State: linkv1.State_STATE_READY, Nodes: []*linkv1.NodeCount{count}}
		cluster := Cluster{Target: spokeThatIs("edge", metav1.ConditionTrue), Entry: report.Entry{PackedObjectStatus: status}}
		return cluster.ForRollout(policy).NoNodes
	}
	g := NewWithT(t)
	g.Expect(provesNothing(&linkv1.NodeCount{Ready: 4, Outranked: 4})).To(BeTrue())
	g.Expect(provesNothing(&linkv1.NodeCount{Ready: 4, Outranked: 3})).To(BeFalse())
}

func TestAThousandFailuresMakeASmallStatus(t *testing.T) {
	g := NewWithT(t)
	policy, long := everywhere(), strings.Repeat(`<"`, 5000)
	var spokes []placement.Target
	for i := range 1000 {
		spokes = append(spokes, spokeThatIs(fmt.Sprintf("%0253d", i), metav1.ConditionTrue))
	}
	failingUpTo := func(last string) hubv1.Policy {
		return aggregateEntries(policy, spokes, func(target placement.Target) report.Entry {
			spoke := target.Cluster
			if spoke > last {
				return report.Entry{}
			}
			cause := wire.Cause(long, long, long)
			return report.Entry{
				PackedObjectStatus: &linkv1.PackedObjectStatus{
					Hash: hashOf(policy), State: linkv1.State_STATE_FAILED,
					Nodes: []*linkv1.NodeCount{{Runtime: spoke[len(spoke)-wire.MaxWordBytes:], Failed: 1}},
				},
				Causes: []hubv1.Cause{{Node: cause.GetNode(), Reason: cause.GetReason(), Message: cause.GetMessage()}},
			}
		})
	}
	one, all := failingUpTo(spokes[0].Cluster), failingUpTo(spokes[999].Cluster)

	g.Expect(all.GetPolicyStatus().Clusters.Failed).To(BeEquivalentTo(1000))
	encoded, err := json.Marshal(all.GetPolicyStatus())
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(len(encoded)).To(BeNumerically("<", 16_000))
	g.Expect(conditions.GetReason(one, "Ready")).To(Equal(conditions.GetReason(all, "Ready")))
}

// So it is when a policy that was restored without its revisions gets stages and an edit at once.
func TestAClusterThatARollbackCannotHelpHasFailed(t *testing.T) {
	g, catalog, canary := NewWithT(t), placement.NewCatalog("hub"), spokeThatIs("canary", metav1.ConditionTrue)
	obj := everywhere().Object.(*hubv1.TuningPolicy)
	obj.Spec.Rollout = &hubv1.Rollout{}
	catalog.Add(obj)
	policy := catalog.Policy(tunedKey)
	plan, _ := policy.Plan.Step(rollout.Inputs{Clusters: []rollout.Cluster{{Spoke: canary.Spoke, State: linkv1.State_STATE_FAILED}}})
	hash, _ := policy.Check(plan.Head, canary.Spoke, rollout.Observed{Exists: true, Hash: 1})

	folded := aggregateEntries(policy.WithPlan(plan), []placement.Target{canary}, func(placement.Target) report.Entry {
		return report.Entry{PackedObjectStatus: &linkv1.PackedObjectStatus{Hash: hash, State: linkv1.State_STATE_FAILED}}
	})
	g.Expect(*folded.GetPolicyStatus().Clusters).To(Equal(hubv1.ClusterCount{Selected: 1, Failed: 1}))
	g.Expect(folded.GetPolicyStatus().Problems).To(ContainElement(HaveField("Reason", "NoGoodRevision")))
	g.Expect(conditions.GetMessage(folded, "Ready")).To(And(ContainSubstring("is blocked"), ContainSubstring("knows no good one")))
}

func TestAProgressingCauseReachesTheStatusOfEveryKind(t *testing.T) {
	for _, kind := range kinds.All {
		t.Run(kind.PolicyName, func(t *testing.T) {
			g, obj, catalog := NewWithT(t), kind.NewPolicy(), placement.NewCatalog("hub")
			obj.SetName("slow")
			obj.GetPolicySpec().Placement.ClusterSelector = &metav1.LabelSelector{}
			if namespaced, ok := obj.(hubv1.NamespacedPolicy); ok {
				obj.SetNamespace("team")
				catalog.Add(&hubv1.ClusterGrant{Spec: hubv1.ClusterGrantSpec{Namespaces: []string{"team"}}})
				// An empty template refers to objects that have no name.
				namespaced.GetSiteSpec().LocalReferences = []hubv1.SiteReference{{}}
			}
			catalog.Add(obj)
			policy, stored := catalog.Policy(kind.Key(obj)), &hubv1.SpokeReport{}
			g.Expect(report.Fill(stored, []*linkv1.ObjectStatus{{
				Key: wire.Key(policy.Key), Hash: hashOf(policy), State: linkv1.State_STATE_PROGRESSING,
				Causes: []*linkv1.Cause{wire.Cause("", "Pulling", "the image is large")},
			}})).To(Succeed())
			unpacked, err := report.Unpack(stored)
			g.Expect(err).NotTo(HaveOccurred())

			got := Aggregate(policy, []Cluster{{Target: spokeThatIs("edge", metav1.ConditionTrue), Entry: unpacked.Entries.Get(policy.Key.ID())}}, rollout.Clearance{})
			g.Expect(got.GetPolicyStatus().Problems).To(ConsistOf(hubv1.Problem{Cluster: "edge", Cause: hubv1.Cause{Reason: "Pulling", Message: "the image is large"}}))
			g.Expect(conditions.Get(got, "Ready")).To(And(HaveField("Reason", "Progressing"), HaveField("Message", HaveSuffix("edge: the image is large"))))
		})
	}
}

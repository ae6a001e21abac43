package status

import (
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// smallFleet has a cluster that is connected and keeps an orphan, one that was last seen
// ten minutes ago, and a policy whose status is about an earlier generation.
func smallFleet() *fleet.Model {
	spoke := func(name string, connected metav1.ConditionStatus, reason string) *hubv1.Spoke {
		s := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name}}
		s.Status.Conditions = []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: connected, Reason: reason}}
		s.Status.LastSeenAt = new(metav1.NewTime(time.Now().Add(-10 * time.Minute)))
		return s
	}
	reported := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: "near"}, Objects: hubv1.ObjectCount{Total: 3, Ready: 2}}
	for name, reason := range map[string]string{"old": "Orphaned", "broken": "DiskFull"} {
		reported.Problems = append(reported.Problems, hubv1.ObjectProblem{
			ObjectReference: hubv1.ObjectReference{Kind: spokev1.TuningKind, Name: name}, Causes: []hubv1.Cause{{Reason: reason}},
		})
	}
	policy := &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Name: "edited", Generation: 2}}
	policy.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue, Reason: "ClustersReady", ObservedGeneration: 1}}
	return fleet.New("hub", spoke("near", metav1.ConditionTrue, "Connected"), spoke("far", metav1.ConditionFalse, "Disconnected"), reported, policy)
}

func TestOverview(t *testing.T) {
	for name, c := range map[string]struct {
		running metav1.ConditionStatus
		want    []string
	}{
		"of a running hub": {metav1.ConditionTrue, []string{
			`far +False +0/0 .* 70m ago .*\nnear +True +2/3 .* now .*\n`, `tuningpolicy/edited +Unknown .* NotObservedYet`, `spoke/far +far +- +Disconnected`, `tuning/old +near +- +Orphaned`,
		}},
		"of a hub that has stopped": {metav1.ConditionFalse, []string{`^Warning:`, `near +Unknown +\?/3 .* 70m ago`, `tuningpolicy/edited +Unknown .* HubNotRunning`}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, m := NewWithT(t), smallFleet()
				m.Hub.Running = c.running
				time.Sleep(time.Hour) // The bubble's clock is fake.
				shown := newOverview(m).Text(output.Style{Wide: true})
				for _, want := range c.want {
					g.Expect(shown).To(MatchRegexp(want))
				}
				g.Expect(shown).NotTo(ContainSubstring("DiskFull"), "that is for its policy's status to show")
			})
		})
	}
}

func TestAfterARollbackTheStableRevisionIsCounted(t *testing.T) {
	g := NewWithT(t)
	policy := &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Name: "swap"}}
	policy.Spec.Placement.ClusterSelector = &metav1.LabelSelector{}
	policy.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: metav1.ConditionFalse, Reason: "RolledBack"}}
	policy.Status.Clusters = &hubv1.ClusterCount{Selected: 3, Waiting: 2, Failed: 1}
	policy.Status.Rollout = &hubv1.RolloutStatus{Phase: hubv1.RolloutRolledBack, StableRevision: "5f2c9a1e"}
	objects := []client.Object{policy}
	for name, status := range map[string]*linkv1.ObjectStatus{
		"a": {State: linkv1.State_STATE_READY, Nodes: []*linkv1.NodeCount{{Runtime: "containerd", Ready: 2}}},
		"b": {State: linkv1.State_STATE_READY, Nodes: []*linkv1.NodeCount{{Runtime: "containerd", Ready: 2}}},
		"c": {State: linkv1.State_STATE_FAILED, Nodes: []*linkv1.NodeCount{{Runtime: "containerd", Failed: 1}}},
	} {
		reported := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: name}}
		status.Key = wire.Key(kinds.OfPolicy(policy).Key(policy))
		g.Expect(report.Fill(reported, []*linkv1.ObjectStatus{status})).To(Succeed())
		objects = append(objects, reported, &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	g.Expect(newOverview(fleet.New("hub", objects...)).Text(output.Style{})).To(MatchRegexp(`tuningpolicy/swap +False +2/3 on 5f2c9a1e +4/5 +RolledBack`))
}

func TestAContractShowsTheSizeThatWasGranted(t *testing.T) {
	g, contract := NewWithT(t), &hubv1.Contract{ObjectMeta: metav1.ObjectMeta{Name: "lent"}}
	shown := func() string { return newOverview(fleet.New("hub", contract)).Text(output.Style{}) }
	contract.Spec.Resources = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("8")}
	g.Expect(shown()).To(MatchRegexp(`lent +- +- +8 `))
	contract.Status.Resources = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
	g.Expect(shown()).To(MatchRegexp(`lent +- +- +2 `))
}

func TestAnOfflineProvidersOffersAreMarked(t *testing.T) {
	var objects []client.Object
	for name, connected := range map[string]metav1.ConditionStatus{"away": metav1.ConditionFalse, "here": metav1.ConditionTrue} {
		spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name}}
		spoke.Status.Conditions = []metav1.Condition{{Type: hubv1.ConnectedCondition, Status: connected}}
		offer := hubv1.ReportedOffer{}
		offer.Provider, offer.Flavor = name, "spare"
		objects = append(objects, spoke, &hubv1.SpokeReport{ObjectMeta: spoke.ObjectMeta, Offers: []hubv1.ReportedOffer{offer}})
	}
	g, o := NewWithT(t), newOverview(fleet.New("hub", objects...))
	g.Expect(o.Text(output.Style{})).To(MatchRegexp(`\nspare +away \(offline, so not on offer\) +0 .*\nspare +here +0 `))
	g.Expect(o.Offers).To(HaveExactElements(HaveField("Offline", true), HaveField("Offline", false)))
}

package nodes

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

type trait = func(*nodeView)

// node is Ready, with a running agent and nothing to do.
func node(name string, traits ...trait) *nodeView {
	m := newNodeView(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	})
	m.state = &spokev1.NodeState{}
	m.agent = &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}}
	for _, apply := range traits {
		apply(m)
	}
	return m
}

func wanting(m *nodeView)   { m.state.Status.WantsRuntimeRestart = true }
func allowed(m *nodeView)   { m.state.Spec.MayRestartRuntime = true }
func notReady(m *nodeView)  { m.object.Status.Conditions[0].Status = corev1.ConditionFalse }
func agentless(m *nodeView) { m.agent = nil }
func undoing(m *nodeView)   { m.state.Status.Entries = []spokev1.NodeEntryStatus{{}} }

func TestRuntimesRestartOneNodeAtATime(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes []*nodeView
		want  string
	}{
		"nobody asks":                         {[]*nodeView{node("a"), node("b")}, ""},
		"the first that asks goes first":      {[]*nodeView{node("a"), node("b", wanting), node("c", wanting)}, "b"},
		"the holder keeps its turn":           {[]*nodeView{node("a", wanting), node("b", wanting, allowed)}, "b"},
		"also while it has not come back":     {[]*nodeView{node("a", wanting), node("b", allowed, notReady)}, "b"},
		"and gives it up before the next":     {[]*nodeView{node("a", wanting), node("b", allowed)}, ""},
		"a node with no agent is passed over": {[]*nodeView{node("a", wanting, agentless), node("b", wanting)}, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			next, _ := nextToRestart(tc.nodes)
			NewWithT(t).Expect(next).To(Equal(tc.want))
		})
	}
}

func TestANodeThatCannotUndoIsWaitedForTenMinutes(t *testing.T) {
	g := NewWithT(t)
	p, start := unreachableSince{}, time.Now()
	g.Expect(p.wait([]*nodeView{node("done", agentless)}, start)).To(BeZero())

	stuck := []*nodeView{node("stuck", undoing, agentless)}
	g.Expect(p.wait(stuck, start)).To(Equal(10 * time.Minute))
	g.Expect(p.wait(stuck, start.Add(9*time.Minute))).To(Equal(time.Minute))
	g.Expect(p.wait(stuck, start.Add(10*time.Minute))).To(BeZero())
	g.Expect(p.wait([]*nodeView{node("stuck", undoing)}, start.Add(time.Hour))).NotTo(BeZero(), "its agent is back")
}

func TestADeliveredObjectIsExpectedBackForAWhile(t *testing.T) {
	g := NewWithT(t)
	source, start := spokev1.Source{Kind: spokev1.TuningKind, Name: "tuned"}, time.Now()
	gone := &view{nodes: []*nodeView{node("a", func(m *nodeView) { m.state.Spec.Entries = []spokev1.NodeEntry{{Source: source}} })}}
	expected := func(kinds.Key) bool { return true }

	g.Expect(new(deletions).await(gone, func(kinds.Key) bool { return false }, start)).To(BeZero())
	var r deletions
	g.Expect(r.await(gone, expected, start)).NotTo(BeZero())
	g.Expect(r.await(gone, expected, start.Add(recreateTimeout))).To(BeZero())
	g.Expect(r.await(gone, expected, start.Add(recreateTimeout))).To(BeZero(), "it is given up once and for all")
}

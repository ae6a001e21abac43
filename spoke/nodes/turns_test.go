package nodes

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

type trait = func(*member)

// node is Ready, with a running agent and nothing to do.
func node(name string, traits ...trait) *member {
	m := newMember(&corev1.Node{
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

func wanting(m *member)   { m.state.Status.WantsRuntimeRestart = true }
func allowed(m *member)   { m.state.Spec.MayRestartRuntime = true }
func notReady(m *member)  { m.object.Status.Conditions[0].Status = corev1.ConditionFalse }
func agentless(m *member) { m.agent = nil }
func undoing(m *member)   { m.state.Status.Entries = []spokev1.NodeEntryStatus{{}} }

func TestRuntimesRestartOneNodeAtATime(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes []*member
		want  string
	}{
		"nobody asks":                         {[]*member{node("a"), node("b")}, ""},
		"the first that asks goes first":      {[]*member{node("a"), node("b", wanting), node("c", wanting)}, "b"},
		"the holder keeps its turn":           {[]*member{node("a", wanting), node("b", wanting, allowed)}, "b"},
		"also while it has not come back":     {[]*member{node("a", wanting), node("b", allowed, notReady)}, "b"},
		"and gives it up before the next":     {[]*member{node("a", wanting), node("b", allowed)}, ""},
		"a node with no agent is passed over": {[]*member{node("a", wanting, agentless), node("b", wanting)}, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			next, _ := nextToRestart(tc.nodes)
			NewWithT(t).Expect(next).To(Equal(tc.want))
		})
	}
}

func TestANodeThatCannotUndoIsWaitedForTenMinutes(t *testing.T) {
	g := NewWithT(t)
	p, start := patience{}, time.Now()
	g.Expect(p.wait([]*member{node("done", agentless)}, start)).To(BeZero())

	stuck := []*member{node("stuck", undoing, agentless)}
	g.Expect(p.wait(stuck, start)).To(Equal(10 * time.Minute))
	g.Expect(p.wait(stuck, start.Add(9*time.Minute))).To(Equal(time.Minute))
	g.Expect(p.wait(stuck, start.Add(10*time.Minute))).To(BeZero())
	g.Expect(p.wait([]*member{node("stuck", undoing)}, start.Add(time.Hour))).NotTo(BeZero(), "its agent is back")
}

func TestADeliveredObjectIsExpectedBackForAWhile(t *testing.T) {
	g := NewWithT(t)
	source, start := spokev1.Source{Kind: spokev1.TuningKind, Name: "tuned"}, time.Now()
	gone := &view{nodes: []*member{node("a", func(m *member) { m.state.Spec.Entries = []spokev1.NodeEntry{{Source: source}} })}}
	recorded := func(spokev1.Source) bool { return true }

	g.Expect(new(returns).await(gone, func(spokev1.Source) bool { return false }, start)).To(BeZero())
	var r returns
	g.Expect(r.await(gone, recorded, start)).To(Equal(returnBound))
	g.Expect(r.await(gone, recorded, start.Add(returnBound))).To(BeZero())
	g.Expect(r.await(gone, recorded, start.Add(returnBound))).To(BeZero(), "it is given up once and for all")
}

package nodes

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

var doomed = entryOf("doomed", "last", "contested")

func pacedAt(limit string) trait {
	return func(m *nodeView) {
		m.state.Spec.Paces = []spokev1.NodePace{{Source: doomed.Source, MaxUnavailable: intstr.Parse(limit), Settle: &metav1.Duration{Duration: time.Minute}}}
	}
}

// hadTurn was told a while ago to undo the deleted config. Its agent has a state for it until that is done.
func hadTurn(ago time.Duration, state spokev1.State) trait {
	return func(m *nodeView) {
		m.state.Spec.Paces[0].UndoStartedAt = new(metav1.NewTime(noon.Add(-ago)))
		if state != "" {
			m.state.Status.Entries = []spokev1.NodeEntryStatus{{Source: doomed.Source, State: state}}
		}
	}
}

func TestWhoseTurnItIsToUndoADeletedConfig(t *testing.T) {
	var (
		has    = having(doomed, spokev1.StateReady)
		done   = hadTurn(5*time.Minute, "")
		paused = func(m *nodeView) { m.state.Annotations = map[string]string{spokev1.ManagedAnnotation: "false"} }
		noPace = func(m *nodeView) { m.state.Spec.Paces = nil }
	)
	for name, tc := range map[string]struct {
		limit         string
		nodes         [][]trait
		keep, stopped string
		requeue       time.Duration
	}{
		"the first by name":                    {limit: "1", nodes: [][]trait{{has}, {has}, {has}}, keep: "bc"},
		"a share of all that had it":           {limit: "50%", nodes: [][]trait{{done}, {done}, {has}, {has}}},
		"the next, once that has settled":      {limit: "1", nodes: [][]trait{{done}, {has}, {has}}, keep: "c"},
		"and not before":                       {limit: "1", nodes: [][]trait{{hadTurn(time.Second, "")}, {has}}, keep: "b", requeue: 59 * time.Second},
		"nor while it is undoing":              {limit: "1", nodes: [][]trait{{hadTurn(time.Hour, spokev1.StateProgressing)}, {has}}, keep: "b"},
		"nobody's after a failure":             {limit: "2", nodes: [][]trait{{hadTurn(time.Hour, spokev1.StateFailed)}, {has}}, keep: "b", stopped: "a"},
		"or after a node turned NotReady":      {limit: "2", nodes: [][]trait{{done, fellNow}, {has}}, keep: "b", stopped: "a"},
		"unless it does so much later":         {limit: "1", nodes: [][]trait{{hadTurn(time.Hour, ""), fellNow}, {has}}},
		"a node that was down takes no turn":   {limit: "1", nodes: [][]trait{{has, notReady}, {has}, {has}}, keep: "c"},
		"nor one that could not take it":       {limit: "1", nodes: [][]trait{{having(doomed, spokev1.StateUnsupported)}, {has}, {has}}, keep: "c"},
		"nor one that is paused":               {limit: "1", nodes: [][]trait{{has, paused}, {has}, {has}}, keep: "c"},
		"one with no agent goes last":          {limit: "1", nodes: [][]trait{{has, agentless}, {has}}, keep: "a"},
		"and keeps its turn for a while":       {limit: "1", nodes: [][]trait{{hadTurn(time.Minute, spokev1.StateReady), agentless}, {has}}, keep: "b", requeue: undoTimeout},
		"but not for ever":                     {limit: "1", nodes: [][]trait{{hadTurn(time.Hour, spokev1.StateReady), agentless}, {has}}},
		"everybody's, if no pace was recorded": {limit: "1", nodes: [][]trait{{has, noPace}, {has, noPace}}},
	} {
		t.Run(name, func(t *testing.T) {
			g, v := NewWithT(t), &view{}
			for i, traits := range tc.nodes {
				v.nodes = append(v.nodes, node(string(rune('a'+i)), append([]trait{pacedAt(tc.limit)}, traits...)...))
			}
			c := &compilation{configs: deletedConfigs(v)}
			g.Expect(c.pace(v, noon, func() bool { return true })).To(Equal(tc.requeue))
			var keep, stopped string
			for _, m := range v.nodes {
				if len(c.entriesFor(m.Name)) > 0 {
					keep += m.Name
				}
				if m.unsynced(v) != nil && m.blockedUndos(v)[doomed.Source] != "" {
					stopped += m.Name
				}
			}
			g.Expect([]string{keep, stopped}).To(Equal([]string{tc.keep, tc.stopped}))
		})
	}
}

func TestADeletedConfigHandsASettingOverInEachNodesTurn(t *testing.T) {
	g := NewWithT(t)
	before := []trait{pacedAt("1"), having(doomed, spokev1.StateReady)}
	v := &view{nodes: []*nodeView{node("a", before...), node("b", before...)}}
	c := &compilation{configs: append(deletedConfigs(v), everywhere(entryOf("heir", "new", "contested"), "", v.nodes))}
	c.pace(v, noon, func() bool { return true })
	g.Expect(c.entriesFor("a")).To(HaveExactElements(HaveField("Name", "heir")))
	g.Expect(c.entriesFor("b")).To(HaveExactElements(HaveField("Name", "doomed")))
	g.Expect(c.pacesFor(v.nodes[0])).To(HaveExactElements(HaveField("UndoStartedAt.Time", BeTemporally("==", noon))))
	g.Expect(c.pacesFor(v.nodes[1])).To(Equal(v.nodes[1].state.Spec.Paces))
}

func TestADeletedConfigIsForgottenOnceItIsBackOrNoNodeHasIt(t *testing.T) {
	g := NewWithT(t)
	undone := node("a", pacedAt("1"), hadTurn(time.Second, ""))
	g.Expect(deletedConfigs(&view{nodes: []*nodeView{undone}})).To(BeEmpty())
	g.Expect(deletedConfigs(&view{
		nodes:   []*nodeView{undone, node("b", pacedAt("1"), having(doomed, spokev1.StateReady))},
		objects: map[spokev1.Source]spokev1.NodeConfig{doomed.Source: &spokev1.Tuning{}},
	})).To(BeEmpty())
}

func TestANodeThatOnlyAwaitsARebootSaysSoAndHoldsNoOtherUp(t *testing.T) {
	g := NewWithT(t)
	waiting := node("a", pacedAt("1"), hadTurn(time.Hour, spokev1.StateProgressing))
	waiting.state.Status.Entries[0].Reason, waiting.state.Status.Entries[0].Message = reasons.RebootRequired, "reboot it"
	v := &view{nodes: []*nodeView{waiting, node("b", pacedAt("1"), having(doomed, spokev1.StateReady))}}
	c := &compilation{configs: deletedConfigs(v)}
	c.pace(v, noon, func() bool { return true })
	g.Expect(c.entriesFor("b")).To(BeEmpty())
	g.Expect(waiting.blockedUndos(v)).To(HaveKeyWithValue(doomed.Source, "reboot it"))

	deselected := everywhere(doomed, "", nil)
	g.Expect(aggregateStatus(deselected, v).GetNodeConfigStatus().Problems).To(ConsistOf(spokev1.NodeProblem{
		Node: "a", State: spokev1.StateProgressing, Reason: reasons.RebootRequired, Message: "reboot it",
	}))
}

package nodes

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func entryOf(name, hash string, sysctls ...string) *spokev1.NodeEntry {
	entry := &spokev1.NodeEntry{Source: spokev1.Source{Kind: spokev1.TuningKind, Name: name}, Hash: hash, Sysctls: map[string]spokev1.SysctlValue{}}
	for _, key := range sysctls {
		entry.Sysctls[key] = "1"
	}
	return entry
}

func having(entry *spokev1.NodeEntry, state spokev1.State) trait {
	return func(m *nodeView) {
		m.state.Spec.Entries = append(m.state.Spec.Entries, *entry)
		m.state.Status.Entries = append(m.state.Status.Entries, spokev1.NodeEntryStatus{Source: entry.Source, Hash: entry.Hash, State: state})
	}
}

// given has had the new entry for a while.
func given(ago time.Duration, state spokev1.State) trait {
	entry := entryOf("paced", "new")
	entry.ChangedAt = new(metav1.NewTime(noon.Add(-ago)))
	return having(entry, state)
}

func fellNow(m *nodeView) {
	notReady(m)
	m.object.Status.Conditions[0].LastTransitionTime = metav1.NewTime(noon)
}

// everywhere is a config that wants one entry on every node.
func everywhere(entry *spokev1.NodeEntry, limit string, nodes []*nodeView) *config {
	tuning := &spokev1.Tuning{}
	if limit != "" {
		tuning.Spec.MaxUnavailable, tuning.Spec.Settle = new(intstr.Parse(limit)), &metav1.Duration{Duration: time.Minute}
	}
	cfg := &config{source: entry.Source, object: tuning, Plan: Plan{Shares: map[string]Share{}}}
	for _, m := range nodes {
		cfg.Shares[m.Name] = Share{Entry: entry}
	}
	return cfg
}

func TestWhoseTurnItIs(t *testing.T) {
	var (
		old    = having(entryOf("paced", "old"), spokev1.StateReady)
		done   = given(time.Hour, spokev1.StateReady)
		joined = func(m *nodeView) { m.object.CreationTimestamp = metav1.NewTime(noon) }
		atWork = func(m *nodeView) { m.object.CreationTimestamp = metav1.NewTime(noon.Add(-30 * time.Minute)) }
	)
	for name, tc := range map[string]struct {
		limit string
		nodes [][]trait
		want  string
	}{
		"the first by name":                   {"1", [][]trait{{old}, {old}, {old}}, "a"},
		"also for a new config":               {"2", [][]trait{{}, {}, {}}, "ab"},
		"a share, rounded up":                 {"34%", [][]trait{{old}, {old}, {old}}, "ab"},
		"the next, once that is ready":        {"1", [][]trait{{done}, {old}, {old}}, "ab"},
		"and not before":                      {"1", [][]trait{{given(time.Hour, spokev1.StateProgressing)}, {old}}, "a"},
		"nor before it has settled":           {"1", [][]trait{{given(time.Second, spokev1.StateReady)}, {old}}, "a"},
		"nobody's after a failure":            {"2", [][]trait{{given(time.Hour, spokev1.StateFailed)}, {old}, {joined}}, "a"},
		"or after a node turned NotReady":     {"2", [][]trait{{given(2*time.Minute, spokev1.StateReady), fellNow}, {old}}, "a"},
		"one that does so much later is busy": {"2", [][]trait{{done, fellNow}, {old}, {old}}, "ab"},
		"a node that was down takes no turn":  {"1", [][]trait{{old, notReady}, {old}, {old}}, "ab"},
		"and fails nothing":                   {"1", [][]trait{{having(entryOf("paced", "new"), ""), notReady}, {old}, {old}}, "ab"},
		"one with no agent goes last":         {"1", [][]trait{{old, agentless}, {old}}, "b"},
		"nodes that join later need none":     {"1", [][]trait{{done}, {joined}, {joined}}, "abc"},
		"but those of a wider selector do":    {"1", [][]trait{{done}, {atWork}, {atWork}}, "ab"},
	} {
		t.Run(name, func(t *testing.T) {
			v := &view{}
			for i, traits := range tc.nodes {
				v.nodes = append(v.nodes, node(string(rune('a'+i)), traits...))
			}
			cfg := everywhere(entryOf("paced", "new"), tc.limit, v.nodes)
			(&compilation{configs: []*config{cfg}}).pace(v, noon, func() bool { return true })
			var got string
			for _, m := range v.nodes {
				if entry := cfg.Shares[m.Name].Entry; entry != nil && entry.Hash == "new" {
					got += m.Name
				}
			}
			NewWithT(t).Expect(got).To(Equal(tc.want))
		})
	}
}

func TestASettingPassesFromOneConfigToAnotherAtThePaceOfEither(t *testing.T) {
	g := NewWithT(t)
	before := []trait{having(entryOf("loser", "old", "contested"), spokev1.StateReady), having(entryOf("other", "old", "own"), spokev1.StateReady)}
	v := &view{nodes: []*nodeView{node("a", before...), node("b", before...)}}
	c := &compilation{configs: []*config{
		everywhere(entryOf("loser", "new"), "", v.nodes),
		everywhere(entryOf("other", "new", "own"), "", v.nodes),
		everywhere(entryOf("paced", "new", "contested"), "1", v.nodes),
	}}
	c.pace(v, noon, func() bool { return true })
	g.Expect(c.entriesFor("a")).To(HaveExactElements(HaveField("Hash", "new"), HaveField("Hash", "new"), HaveField("Hash", "new")))
	g.Expect(c.entriesFor("b")).To(HaveExactElements(HaveField("Hash", "old"), HaveField("Hash", "new")))
}

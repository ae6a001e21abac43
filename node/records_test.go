package node

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

func TestAnEntryWithTooManyChangesCostsNoOtherItsRecord(t *testing.T) {
	g := NewWithT(t)
	entries := []spokev1.NodeEntryStatus{{Source: spokev1.Source{Name: "large"}}, {Source: spokev1.Source{Name: "small"}}}
	attachRecords(entries, task.Outcome{Changes: map[string][]spokev1.NodeChange{
		"large": {{Path: strings.Repeat("x", maxRecordBytes)}}, "small": {{Path: "/x"}},
	}}, nil)
	g.Expect(entries[0].Record).To(Equal(&spokev1.NodeEntryRecord{Incomplete: true}))
	g.Expect(entries[1].Record.Changes).To(HaveLen(1))
}

func TestAnUnconfirmedChangeWaitsUntilItCanBeRecorded(t *testing.T) {
	g, root := NewWithT(t), host.Root(t.TempDir())
	g.Expect(root.WriteFile(host.StateDir, nil, 0o600)).To(Succeed())
	confirmer := newConfirmer(root, spokev1.TuningKind, func(context.Context) error { return nil })
	d := desired{state: &spokev1.NodeState{Spec: spokev1.NodeStateSpec{Entries: []spokev1.NodeEntry{tuned("a", "1", time.Minute).NodeEntry}}}}

	in, _ := confirmer.input(d, spokev1.TuningKind)
	g.Expect(in.Entries).To(ConsistOf(HaveField("Hold", true)))
	out, _ := confirmer.outcome(t.Context(), task.Outcome{})
	g.Expect(out.Results["a"]).To(And(HaveField("Reason", reasons.RecordFailed), HaveField("Message", ContainSubstring("confirm-tuning.json"))))

	for range 2 {
		g.Expect(os.RemoveAll(filepath.Join(string(root), host.StateDir))).To(Succeed())
		in, _ = confirmer.input(d, spokev1.TuningKind)
		g.Expect(in.Entries).To(ConsistOf(HaveField("Hold", false)))
		g.Expect(root.List(host.StateDir)).To(HaveLen(1))
	}
}

func TestAnUnconfirmedChangeThatCannotBeUndoneSaysSo(t *testing.T) {
	g, h := NewWithT(t), &simulation{now: time.Now()}
	h.reconcile(8, false, spokev1.StateReady, tuned("a", "1", time.Minute))
	results, _ := h.report(map[string]task.Result{"a": {State: spokev1.StateFailed, Reason: "RestoreFailed", Message: "refused"}}, h.now)
	g.Expect(results["a"]).To(And(HaveField("Reason", "RestoreFailed"), HaveField("Message", HaveSuffix("could not undo it: refused"))))
}

// hanging is a task that returns once it is closed.
type hanging chan struct{}

func (h hanging) Sync(context.Context, task.Input) task.Outcome {
	<-h
	return task.Outcome{}
}

func TestASyncThatHangsFailsItsEntriesAndKeepsTheirRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, stuck, record := NewWithT(t), make(hanging), &spokev1.NodeEntryRecord{BootID: "first"}
		defer close(stuck)
		a := &agent{reported: wake.New(), reports: map[string]report{}, desired: desired{state: &spokev1.NodeState{
			Spec:   spokev1.NodeStateSpec{Entries: []spokev1.NodeEntry{tuned("a", "1", 0).NodeEntry}},
			Status: spokev1.NodeStateStatus{Entries: []spokev1.NodeEntryStatus{{Source: spokev1.Source{Kind: spokev1.TuningKind, Name: "gone"}, Record: record}}},
		}}}
		w := worker{agent: a, kind: spokev1.TuningKind, task: stuck}
		g.Expect(w.sync(t.Context(), task.Input{})).Error().To(MatchError(ContainSubstring("has hung")))
		g.Expect(a.reports[spokev1.TuningKind].entries).To(And(
			HaveEach(HaveField("Reason", "AgentHung")), HaveExactElements(HaveField("Hash", "1"), HaveField("Record", record))))
	})
}

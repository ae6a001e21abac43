package node

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/host"
	"github.com/hubward/hubward/node/task"
)

// tuned has a profile, and so overlaps with any other.
func tuned(name, hash string, confirmWithin time.Duration) task.Entry {
	entry := spokev1.NodeEntry{Source: spokev1.Source{Kind: spokev1.TuningKind, Name: name}, Hash: hash, Profile: &spokev1.ProfileChoice{}}
	if confirmWithin > 0 {
		entry.ConfirmWithin = &metav1.Duration{Duration: confirmWithin}
	}
	return task.Entry{NodeEntry: entry}
}

// simulation plays a worker's reconciles, ten seconds apart.
type simulation struct {
	confirmations
	pings

	now     time.Time
	applied string
	results map[string]task.Result
}

func (h *simulation) reconcile(times int, reachable bool, state spokev1.State, entries ...task.Entry) {
	for range times {
		h.now, h.applied, h.results = h.now.Add(10*time.Second), "", map[string]task.Result{}
		for _, entry := range h.update(task.Input{StateUID: "uid", Entries: entries}, h.pings, h.now) {
			h.applied, h.results[entry.Name] = h.applied+entry.Hash, task.Result{State: state}
		}
		if h.results, _ = h.report(h.results, h.now); reachable {
			h.succeeded = h.now
		} else {
			h.failed = h.now
		}
	}
}

func TestAnUnconfirmedChange(t *testing.T) {
	const ready, progressing = spokev1.StateReady, spokev1.StateProgressing
	type period struct {
		reconciles int
		reachable  bool
		state      spokev1.State
	}
	for name, tc := range map[string]struct {
		periods []period
		applied string
		state   spokev1.State
	}{
		"is not ready at once":                       {[]period{{2, true, ready}}, "2", progressing},
		"but half-way, if the API server is up":      {[]period{{5, true, ready}}, "2", ready},
		"and then stays through an outage":           {[]period{{5, true, ready}, {20, false, ready}}, "2", ready},
		"gets all of its time":                       {[]period{{5, false, ready}, {2, true, ready}}, "2", ready},
		"is undone though it broke the network late": {[]period{{2, true, ready}, {6, false, ready}}, "1", spokev1.StateFailed},
		"and stays so":                               {[]period{{8, false, ready}, {20, true, ready}}, "1", spokev1.StateFailed},
		"is watched from when it takes effect":       {[]period{{20, true, progressing}, {8, false, ready}}, "1", spokev1.StateFailed},
		"and is undone if it only does so in part":   {[]period{{8, false, progressing}}, "1", spokev1.StateFailed},
	} {
		t.Run(name, func(t *testing.T) {
			g, h := NewWithT(t), &simulation{now: time.Now()}
			h.reconcile(1, true, ready, tuned("a", "1", 0))
			for _, s := range tc.periods {
				h.reconcile(s.reconciles, s.reachable, s.state, tuned("a", "2", time.Minute))
			}
			g.Expect(h.applied).To(Equal(tc.applied))
			g.Expect(h.results["a"].State).To(Equal(tc.state))
		})
	}
}

func TestChangesThatOverlapAreUndoneTogether(t *testing.T) {
	g, h := NewWithT(t), &simulation{now: time.Now()}
	h.reconcile(1, true, spokev1.StateReady, tuned("chooser", "1", 0))
	h.reconcile(8, false, spokev1.StateReady, tuned("chooser", "2", 0), tuned("lender", "3", time.Minute))
	g.Expect(h.applied).To(Equal("1"))
}

func TestAnAgentThatStartsCutOffUndoesWhatItsPredecessorLeft(t *testing.T) {
	g, root := NewWithT(t), host.Root(t.TempDir())
	start := func() *confirmer {
		return newConfirmer(root, spokev1.TuningKind, func(context.Context) error { return errors.New("cut off") })
	}
	wanting := func(entries ...task.Entry) desired {
		state := &spokev1.NodeState{}
		for _, entry := range entries {
			state.Spec.Entries = append(state.Spec.Entries, entry.NodeEntry)
		}
		return desired{state: state}
	}
	first := start()
	first.input(wanting(tuned("a", "1", 0)), spokev1.TuningKind)
	g.Expect(root.List(host.StateDir)).To(BeEmpty())
	first.input(wanting(tuned("a", "2", time.Millisecond)), spokev1.TuningKind)

	second := start()
	g.Eventually(func() []task.Entry {
		in, _ := second.input(desired{}, spokev1.TuningKind)
		second.outcome(t.Context(), task.Outcome{})
		return in.Entries
	}).WithTimeout(time.Minute).Should(ConsistOf(HaveField("Hash", "1")))

	second.input(wanting(), spokev1.TuningKind)
	g.Expect(root.List(host.StateDir)).To(BeEmpty())
}

func TestAnEntryIsHeldOnlyForContentThatTheAgentHasNeverHad(t *testing.T) {
	g, c := NewWithT(t), confirmations{}
	update := func(e task.Entry) []task.Entry {
		return c.update(task.Input{Entries: []task.Entry{e}}, pings{}, time.Time{})
	}
	held := task.Entry{Hold: true}
	held.Name, held.Hash = "private", "1"
	whole := task.Entry{NodeEntry: held.NodeEntry, Secrets: map[string]map[string][]byte{"login": {"password": []byte("x")}}}

	g.Expect(update(held)).To(ConsistOf(held))
	update(whole)
	g.Expect(update(held)).To(ConsistOf(whole))
	held.Hash = "2"
	g.Expect(update(held)).To(ConsistOf(held))
}

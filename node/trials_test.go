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

// hearing plays a worker's passes, ten seconds apart.
type hearing struct {
	trials
	contact

	now     time.Time
	applied string
	results map[string]task.Result
}

func (h *hearing) pass(times int, reachable bool, state spokev1.State, entries ...task.Entry) {
	for range times {
		h.now, h.applied, h.results = h.now.Add(10*time.Second), "", map[string]task.Result{}
		for _, entry := range h.review("uid", task.Input{Entries: entries}, h.contact, h.now) {
			h.applied, h.results[entry.Name] = h.applied+entry.Hash, task.Result{State: state}
		}
		if h.results, _ = h.report(h.results, h.now); reachable {
			h.reached = h.now
		} else {
			h.lost = h.now
		}
	}
}

func TestAChangeOnTrial(t *testing.T) {
	const ready, progressing = spokev1.StateReady, spokev1.StateProgressing
	type spell struct {
		passes    int
		reachable bool
		state     spokev1.State
	}
	for name, tc := range map[string]struct {
		spells  []spell
		applied string
		state   spokev1.State
	}{
		"is not ready at once":                     {[]spell{{2, true, ready}}, "2", progressing},
		"but half-way, if the API server is up":    {[]spell{{5, true, ready}}, "2", ready},
		"and then stands through an outage":        {[]spell{{5, true, ready}, {20, false, ready}}, "2", ready},
		"gets all of its time":                     {[]spell{{5, false, ready}, {2, true, ready}}, "2", ready},
		"is undone though it bit late":             {[]spell{{2, true, ready}, {6, false, ready}}, "1", spokev1.StateFailed},
		"and stays so":                             {[]spell{{8, false, ready}, {20, true, ready}}, "1", spokev1.StateFailed},
		"is watched from when it takes effect":     {[]spell{{20, true, progressing}, {8, false, ready}}, "1", spokev1.StateFailed},
		"and is undone if it only does so in part": {[]spell{{8, false, progressing}}, "1", spokev1.StateFailed},
	} {
		t.Run(name, func(t *testing.T) {
			g, h := NewWithT(t), &hearing{now: time.Now()}
			h.pass(1, true, ready, tuned("a", "1", 0))
			for _, s := range tc.spells {
				h.pass(s.passes, s.reachable, s.state, tuned("a", "2", time.Minute))
			}
			g.Expect(h.applied).To(Equal(tc.applied))
			g.Expect(h.results["a"].State).To(Equal(tc.state))
		})
	}
}

func TestChangesThatOverlapAreUndoneTogether(t *testing.T) {
	g, h := NewWithT(t), &hearing{now: time.Now()}
	h.pass(1, true, spokev1.StateReady, tuned("chooser", "1", 0))
	h.pass(8, false, spokev1.StateReady, tuned("chooser", "2", 0), tuned("lender", "3", time.Minute))
	g.Expect(h.applied).To(Equal("1"))
}

func TestAnAgentThatStartsCutOffUndoesWhatItsPredecessorLeft(t *testing.T) {
	g, root := NewWithT(t), host.Root(t.TempDir())
	start := func() *guard {
		return newGuard(root, spokev1.TuningKind, func(context.Context) error { return errors.New("cut off") })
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

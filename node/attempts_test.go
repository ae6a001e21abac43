package node

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

// retrying reports one entry with two retries, over and over.
type retrying struct {
	attempts attempts
	hash     string
	now      time.Time
}

// ends gives the entry a result, and moves the clock to the next retry.
func (tr *retrying) ends(state spokev1.State) (spokev1.State, int32) {
	entry := task.Entry{NodeEntry: spokev1.NodeEntry{Source: spokev1.Source{Kind: "Tuning", Name: "tuned"}, Hash: tr.hash, Retries: 2}}
	statuses, retry := tr.attempts.statuses("Tuning", []task.Entry{entry}, map[string]task.Result{"tuned": {State: state}}, tr.now)
	tr.now = tr.now.Add(retry)
	return statuses[0].State, statuses[0].Attempts
}

func expectEnd(g *WithT, tr *retrying, result, state spokev1.State, attempts int32) {
	g.THelper()
	gotState, gotAttempts := tr.ends(result)
	g.Expect(gotState).To(Equal(state))
	g.Expect(gotAttempts).To(Equal(attempts))
}

func TestAnEntryFailsAfterItsRetriesAndStillHeals(t *testing.T) {
	g, tr := NewWithT(t), &retrying{attempts: attempts{}, hash: "1"}
	expectEnd(g, tr, spokev1.StateFailed, spokev1.StateProgressing, 1)
	expectEnd(g, tr, spokev1.StateFailed, spokev1.StateProgressing, 2)
	for range 100 {
		before := tr.now
		expectEnd(g, tr, spokev1.StateFailed, spokev1.StateFailed, 3)
		g.Expect(tr.now.Sub(before)).To(And(BeNumerically(">", 0), BeNumerically("<=", entryBackoff.Max)))
	}
	expectEnd(g, tr, spokev1.StateReady, spokev1.StateReady, 0)
}

func TestAnEarlySyncIsNoRetry(t *testing.T) {
	g, tr := NewWithT(t), &retrying{attempts: attempts{}, hash: "1"}
	for range 5 {
		tr.now = time.Time{}
		expectEnd(g, tr, spokev1.StateFailed, spokev1.StateProgressing, 1)
	}
}

func TestARestartKeepsAFailureAndAnEditStartsOver(t *testing.T) {
	stored := []spokev1.NodeEntryStatus{{Source: spokev1.Source{Kind: "Tuning", Name: "tuned"}, Hash: "1", Attempts: 3}}
	g, tr := NewWithT(t), &retrying{attempts: resumeAttempts(stored, "Tuning"), hash: "1"}
	expectEnd(g, tr, spokev1.StateFailed, spokev1.StateFailed, 3)
	tr.hash = "2"
	expectEnd(g, tr, spokev1.StateFailed, spokev1.StateProgressing, 1)
}

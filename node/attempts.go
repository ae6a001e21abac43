package node

import (
	"maps"
	"slices"
	"time"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/node/task"
)

const (
	maxMessageBytes = 1024

	// A failure is tried again after firstRetry, then after twice as long each
	// time, up to lastRetry.
	firstRetry, lastRetry = 250 * time.Millisecond, 10 * time.Second

	// undoRetries stands in for the retries of an entry that is gone.
	undoRetries = 3
)

// attempts counts the failures in a row of one kind's entries, by name.
type attempts map[string]streak

type streak struct {
	hash     string
	failures int32
	due      time.Time
}

// resume carries on from a status, so that a restart of the agent does not turn
// a failed node back into a progressing one.
func resume(statuses []spokev1.NodeEntryStatus, kind string) attempts {
	a := attempts{}
	for _, s := range statuses {
		if s.Kind == kind {
			a[s.Name] = streak{hash: s.Hash, failures: s.Attempts}
		}
	}
	return a
}

// judge turns a task's results into statuses, and says when to try again: zero
// if nothing has failed.
func (a attempts) judge(kind string, entries []task.Entry, results map[string]task.Result, now time.Time) ([]spokev1.NodeEntryStatus, time.Duration) {
	byName := map[string]task.Entry{}
	for name := range results {
		byName[name] = task.Entry{NodeEntry: spokev1.NodeEntry{Retries: undoRetries}}
	}
	for _, entry := range entries {
		byName[entry.Name] = entry
	}
	maps.DeleteFunc(a, func(name string, s streak) bool {
		entry, ok := byName[name]
		return !ok || entry.Hash != s.hash
	})

	var (
		statuses []spokev1.NodeEntryStatus
		retry    time.Duration
	)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		entry := byName[name]
		result, ok := results[name]
		if !ok || entry.Hold {
			result = task.Result{State: spokev1.StateProgressing, Reason: "AwaitingSecrets", Message: "the entry's Secrets have not reached the node yet"}
		}
		s := a[name]
		switch result.State {
		case spokev1.StateFailed:
			// A Sync that comes early, for some other reason, is not a retry.
			if !now.Before(s.due) {
				s = streak{hash: entry.Hash, failures: s.failures + 1, due: now.Add(min(firstRetry<<min(s.failures, 8), lastRetry))}
			}
			if s.failures <= entry.Retries {
				result.State = spokev1.StateProgressing
			}
			retry = wake.Sooner(retry, s.due.Sub(now))
		case spokev1.StateReady, spokev1.StateUnsupported:
			s = streak{hash: entry.Hash}
		case spokev1.StateProgressing:
		}
		a[name] = s
		statuses = append(statuses, spokev1.NodeEntryStatus{
			Source: spokev1.Source{Kind: kind, Name: name},
			Hash:   entry.Hash, State: result.State, Reason: result.Reason, Message: text.Line(result.Message, maxMessageBytes),
			// It stops counting, or a failed node would never stop writing.
			Attempts: min(s.failures, entry.Retries+1),
		})
	}
	return statuses, retry
}

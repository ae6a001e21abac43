package node

import (
	"maps"
	"slices"
	"time"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/node/task"
)

const (
	maxMessageBytes = 1024

	// undoRetries is the number of retries for undoing an entry that was removed.
	undoRetries = 3
)

var entryBackoff = task.Backoff[time.Duration]{First: 250 * time.Millisecond, Max: 10 * time.Second}

// attempts counts the failures in a row of one kind's entries, by name.
type attempts map[string]task.Retry

// resumeAttempts reads the counts from a status, so that restarting the agent does not turn a failed node
// back into a progressing one.
func resumeAttempts(statuses []spokev1.NodeEntryStatus, kind string) attempts {
	a := attempts{}
	for _, s := range statuses {
		if s.Kind == kind {
			a[s.Name] = task.Retry{Version: s.Hash, Failures: s.Attempts}
		}
	}
	return a
}

// statuses turns a task's results into statuses. A failure shows as progressing until the entry's retries
// are used up. It also returns the delay until the next retry, or zero.
func (a attempts) statuses(kind string, entries []task.Entry, results map[string]task.Result, now time.Time) ([]spokev1.NodeEntryStatus, time.Duration) {
	byName := map[string]task.Entry{}
	for name := range results {
		byName[name] = task.Entry{NodeEntry: spokev1.NodeEntry{Retries: undoRetries}}
	}
	for _, entry := range entries {
		byName[entry.Name] = entry
	}
	maps.DeleteFunc(a, func(name string, s task.Retry) bool {
		entry, ok := byName[name]
		return !ok || entry.Hash != s.Version
	})

	var (
		statuses []spokev1.NodeEntryStatus
		retry    time.Duration
	)
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		entry := byName[name]
		result, ok := results[name]
		if !ok || entry.Hold {
			result = task.Result{State: spokev1.StateProgressing, Reason: reasons.AwaitingSecrets, Message: "the entry's Secrets have not reached the node yet"}
		}
		s := a[name]
		switch result.State {
		case spokev1.StateFailed:
			// A Sync that comes early, for some other reason, is not a retry.
			if !now.Before(s.Due) {
				s.Fail(entry.Hash, entryBackoff, now)
			}
			if s.Failures <= entry.Retries {
				result.State = spokev1.StateProgressing
			}
			retry = wake.Sooner(retry, s.Due.Sub(now))
		case spokev1.StateReady, spokev1.StateUnsupported:
			s = task.Retry{Version: entry.Hash}
		case spokev1.StateProgressing:
		}
		a[name] = s
		statuses = append(statuses, spokev1.NodeEntryStatus{
			Source: spokev1.Source{Kind: kind, Name: name},
			Hash:   entry.Hash, State: result.State, Reason: result.Reason, Message: text.Line(result.Message, maxMessageBytes),
			// The count is capped, or a failed node would write its status at every retry.
			Attempts: min(s.Failures, entry.Retries+1),
		})
	}
	return statuses, retry
}

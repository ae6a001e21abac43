package node

import (
	"encoding/json"
	"slices"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

// maxRecordBytes is how much of a NodeState's status the changes of one kind take.
const maxRecordBytes = 32 << 10

// attachRecords gives each status what the task has changed for its entry.
func attachRecords(entries []spokev1.NodeEntryStatus, out task.Outcome, reported []spokev1.NodeEntryStatus) {
	for i := range entries {
		entry := &entries[i]
		if out.Changes != nil {
			entry.Record = &spokev1.NodeEntryRecord{BootID: out.BootID, Changes: out.Changes[entry.Name]}
		} else if at := slices.IndexFunc(reported, func(s spokev1.NodeEntryStatus) bool { return s.Name == entry.Name }); at >= 0 {
			entry.Record = reported[at].Record
			if entry.Record == nil && reported[at].State == spokev1.StateReady {
				// An older agent's Ready is the only sign that it has changed the node.
				entry.Record = &spokev1.NodeEntryRecord{Incomplete: true}
			}
		}
	}
	limitRecords(entries, maxRecordBytes)
}

// limitRecords leaves out the changes of those entries that do not fit in room bytes.
func limitRecords(entries []spokev1.NodeEntryStatus, room int) {
	for i, entry := range entries {
		if entry.Record == nil || len(entry.Record.Changes) == 0 {
			continue
		}
		data, _ := json.Marshal(entry.Record.Changes) // It holds only strings.
		if len(data) <= room {
			room -= len(data)
		} else {
			entries[i].Record = &spokev1.NodeEntryRecord{BootID: entry.Record.BootID, Incomplete: true}
		}
	}
}

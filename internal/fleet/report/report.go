// Package report stores what a spoke holds in a SpokeReport of bounded size,
// and reads it back.
package report

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

const (
	// MaxBytes bounds a SpokeReport as JSON.
	MaxBytes = 256_000

	// contentBytes leaves room for the report's metadata and fixed fields.
	contentBytes = MaxBytes - 6_000

	// typicalFixedBytes is what those take with names of the usual length.
	typicalFixedBytes = 1_000

	// problemBytes is always left for problems.
	problemBytes = 50_000

	// maxFullNamespaces bounds that list. A cluster with as many is all but full.
	maxFullNamespaces = 20
)

// Entry is the state of one object on one spoke.
type Entry struct {
	*linkv1.PackedObjectStatus

	// Causes are missing if the report had no room for them.
	Causes []hubv1.Cause
}

// Fill stores the objects' statuses in the room that the report's offers and capacity leave. Equal statuses give
// equal content, whatever their order.
func Fill(report *hubv1.SpokeReport, statuses []*linkv1.ObjectStatus) error {
	report.FullNamespaces = fullNamespaces(statuses)
	taken := jsonSize(report.Offers) + jsonSize(report.Capacity) + jsonSize(report.FullNamespaces)
	packed, err := pack(statuses, true)
	if err == nil && taken+base64.StdEncoding.EncodedLen(len(packed)) > contentBytes-problemBytes {
		// Without their node counts, replicas and savings, wire.MaxObjects statuses always fit.
		packed, err = pack(statuses, false)
	}
	if err != nil {
		return fmt.Errorf("packing the report: %w", err)
	}
	report.Packed, report.Objects, report.Problems = packed, count(statuses), nil

	size := taken + base64.StdEncoding.EncodedLen(len(packed))
	for _, status := range withProblems(statuses) {
		problem := problemOf(status)
		if size += jsonSize(problem) + len(","); size > contentBytes {
			break
		}
		report.Problems = append(report.Problems, problem)
	}
	report.PackedContents, err = packContents(statuses, contentBytes-size)
	return err
}

func fullNamespaces(statuses []*linkv1.ObjectStatus) []string {
	var share wire.Share
	for _, status := range statuses {
		share.Add(status.GetKey().GetNamespace(), 1)
	}
	full := share.Full()
	slices.Sort(full)
	return full[:min(len(full), maxFullNamespaces)]
}

// Size returns about how large a report is as JSON, and never more than MaxBytes.
func Size(report *hubv1.SpokeReport) int {
	return min(MaxBytes, typicalFixedBytes+base64.StdEncoding.EncodedLen(len(report.Packed)+len(report.PackedContents))+jsonSize(report.Offers)+jsonSize(report.Problems))
}

func jsonSize[T any](part T) int {
	encoded, _ := json.Marshal(part) // Every part of an API object encodes.
	return len(encoded)
}

// Entries returns a report's entries, by the ID of their key.
func Entries(report *hubv1.SpokeReport) (map[names.Digest]Entry, error) {
	statuses, err := unpack(report.Packed)
	if err != nil {
		return nil, fmt.Errorf("unpacking the SpokeReport %s: %w", report.Name, err)
	}
	entries := make(map[names.Digest]Entry, len(statuses))
	for _, status := range statuses {
		entries[names.Digest(status.GetId())] = Entry{PackedObjectStatus: status}
	}
	for _, problem := range report.Problems {
		id := kinds.Key(problem.ObjectReference).ID()
		entries[id] = Entry{PackedObjectStatus: entries[id].PackedObjectStatus, Causes: problem.Causes}
	}
	return entries, nil
}

// withProblems returns the statuses that have a cause or are orphaned, the most serious first.
func withProblems(statuses []*linkv1.ObjectStatus) []*linkv1.ObjectStatus {
	found := slices.DeleteFunc(slices.Clone(statuses), func(s *linkv1.ObjectStatus) bool { return !s.GetOrphaned() && len(s.GetCauses()) == 0 })
	slices.SortFunc(found, func(a, b *linkv1.ObjectStatus) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), wire.KeyOf(a.GetKey()).Compare(wire.KeyOf(b.GetKey())))
	})
	return found
}

func rank(status *linkv1.ObjectStatus) int {
	switch {
	case status.GetState() == linkv1.State_STATE_FAILED:
		return 0
	case status.GetState() == linkv1.State_STATE_PAUSED, status.GetOrphaned():
		return 1
	default:
		return 2
	}
}

func count(statuses []*linkv1.ObjectStatus) hubv1.ObjectCount {
	var n hubv1.ObjectCount
	for _, status := range statuses {
		n.Total++
		switch status.GetState() {
		case linkv1.State_STATE_READY:
			n.Ready++
		case linkv1.State_STATE_FAILED:
			n.Failed++
		case linkv1.State_STATE_PAUSED:
			n.Paused++
		default:
		}
		if status.GetOrphaned() {
			n.Orphaned++
		}
	}
	return n
}

func problemOf(status *linkv1.ObjectStatus) hubv1.ObjectProblem {
	problem := hubv1.ObjectProblem{ObjectReference: hubv1.ObjectReference(wire.KeyOf(status.GetKey()))}
	if status.GetOrphaned() {
		problem.Causes = append(problem.Causes, hubv1.Cause{
			Reason:  reasons.Orphaned,
			Message: "the hub has neither a policy nor a Tombstone for this object, so the cluster keeps it",
		})
	}
	for _, cause := range status.GetCauses() {
		problem.Causes = append(problem.Causes, hubv1.Cause{Node: cause.GetNode(), Reason: cause.GetReason(), Message: cause.GetMessage()})
	}
	return problem
}

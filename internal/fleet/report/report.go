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
)

// Entry is the state of one object on one spoke.
type Entry struct {
	*linkv1.PackedHolding

	// Causes are missing if the report had no room for them.
	Causes []hubv1.Cause
}

// Fill puts the holdings in the room that the report's offers leave. Equal
// holdings give equal content, in whatever order they come.
func Fill(report *hubv1.SpokeReport, holdings []*linkv1.Holding) error {
	offers := jsonSize(report.Offers)
	packed, err := pack(holdings, true)
	if err == nil && offers+base64.StdEncoding.EncodedLen(len(packed)) > contentBytes-problemBytes {
		// Without their figures, wire.MaxObjects always fit.
		packed, err = pack(holdings, false)
	}
	if err != nil {
		return fmt.Errorf("packing the report: %w", err)
	}
	report.Packed, report.Objects, report.Problems = packed, count(holdings), nil

	size := offers + base64.StdEncoding.EncodedLen(len(packed))
	for _, holding := range troubled(holdings) {
		problem := problemOf(holding)
		if size += jsonSize(problem) + len(","); size > contentBytes {
			break
		}
		report.Problems = append(report.Problems, problem)
	}
	return nil
}

// Size returns about how large a report is as JSON, and never more than MaxBytes.
func Size(report *hubv1.SpokeReport) int {
	return min(MaxBytes, typicalFixedBytes+base64.StdEncoding.EncodedLen(len(report.Packed))+jsonSize(report.Offers)+jsonSize(report.Problems))
}

func jsonSize[T any](part T) int {
	encoded, _ := json.Marshal(part) // Every part of an API object encodes.
	return len(encoded)
}

// Entries returns a report's entries, by the ID of their key.
func Entries(report *hubv1.SpokeReport) (map[names.Digest]Entry, error) {
	holdings, err := unpack(report.Packed)
	if err != nil {
		return nil, fmt.Errorf("unpacking the SpokeReport %s: %w", report.Name, err)
	}
	entries := make(map[names.Digest]Entry, len(holdings))
	for _, holding := range holdings {
		entries[names.Digest(holding.GetId())] = Entry{PackedHolding: holding}
	}
	for _, problem := range report.Problems {
		id := kinds.Key(problem.ObjectReference).ID()
		entries[id] = Entry{PackedHolding: entries[id].PackedHolding, Causes: problem.Causes}
	}
	return entries, nil
}

// troubled returns the holdings that have a problem, with first what most needs a look.
func troubled(holdings []*linkv1.Holding) []*linkv1.Holding {
	found := slices.DeleteFunc(slices.Clone(holdings), func(h *linkv1.Holding) bool { return !h.GetOrphaned() && len(h.GetCauses()) == 0 })
	slices.SortFunc(found, func(a, b *linkv1.Holding) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), wire.KeyOf(a.GetKey()).Compare(wire.KeyOf(b.GetKey())))
	})
	return found
}

func rank(holding *linkv1.Holding) int {
	switch {
	case holding.GetState() == linkv1.State_STATE_FAILED:
		return 0
	case holding.GetState() == linkv1.State_STATE_PAUSED, holding.GetOrphaned():
		return 1
	default:
		return 2
	}
}

func count(holdings []*linkv1.Holding) hubv1.ObjectCount {
	var n hubv1.ObjectCount
	for _, holding := range holdings {
		n.Total++
		switch holding.GetState() {
		case linkv1.State_STATE_READY:
			n.Ready++
		case linkv1.State_STATE_FAILED:
			n.Failed++
		case linkv1.State_STATE_PAUSED:
			n.Paused++
		default:
		}
		if holding.GetOrphaned() {
			n.Orphaned++
		}
	}
	return n
}

func problemOf(holding *linkv1.Holding) hubv1.ObjectProblem {
	problem := hubv1.ObjectProblem{ObjectReference: hubv1.ObjectReference(wire.KeyOf(holding.GetKey()))}
	if holding.GetOrphaned() {
		problem.Causes = append(problem.Causes, hubv1.Cause{
			Reason:  wire.ReasonOrphaned,
			Message: "the hub has neither a policy nor a Tombstone for this object, so the cluster keeps it",
		})
	}
	for _, cause := range holding.GetCauses() {
		problem.Causes = append(problem.Causes, hubv1.Cause{Node: cause.GetNode(), Reason: cause.GetReason(), Message: cause.GetMessage()})
	}
	return problem
}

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
	"github.com/hubward/hubward/internal/digest"
	"github.com/hubward/hubward/internal/kinds"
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

// Fill puts the holdings, which it sorts, in the room that the report's offers
// leave. Equal holdings give equal content. It returns about how large the
// report is.
func Fill(report *hubv1.SpokeReport, holdings []*linkv1.Holding) (size int, err error) {
	slices.SortFunc(holdings, func(a, b *linkv1.Holding) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), wire.KeyOf(a.GetKey()).Compare(wire.KeyOf(b.GetKey())))
	})
	offers, err := json.Marshal(report.Offers)
	if err != nil {
		return 0, fmt.Errorf("measuring the report: %w", err)
	}
	packed, err := pack(holdings, true)
	if err == nil && len(offers)+base64.StdEncoding.EncodedLen(len(packed)) > contentBytes-problemBytes {
		// Without their figures, wire.MaxObjects always fit.
		packed, err = pack(holdings, false)
	}
	if err != nil {
		return 0, fmt.Errorf("packing the report: %w", err)
	}
	report.Packed, report.Objects, report.Problems = packed, count(holdings), nil

	size = len(offers) + base64.StdEncoding.EncodedLen(len(packed))
	for _, holding := range holdings {
		problem := problemOf(holding)
		if len(problem.Causes) == 0 {
			continue
		}
		encoded, err := json.Marshal(problem)
		if err != nil {
			return 0, fmt.Errorf("measuring the report: %w", err)
		}
		if size+len(encoded) >= contentBytes {
			break
		}
		size += len(encoded) + len(",")
		report.Problems = append(report.Problems, problem)
	}
	return size + typicalFixedBytes, nil
}

// Entries returns a report's entries, by the ID of their key.
func Entries(report *hubv1.SpokeReport) (map[digest.Digest]Entry, error) {
	holdings, err := unpack(report.Packed)
	if err != nil {
		return nil, fmt.Errorf("unpacking the SpokeReport %s: %w", report.Name, err)
	}
	entries := make(map[digest.Digest]Entry, len(holdings))
	for _, holding := range holdings {
		entries[digest.Digest(holding.GetId())] = Entry{PackedHolding: holding}
	}
	for _, problem := range report.Problems {
		id := kinds.Key(problem.ObjectReference).ID()
		entries[id] = Entry{PackedHolding: entries[id].PackedHolding, Causes: problem.Causes}
	}
	return entries, nil
}

// rank puts first what most needs a look.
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

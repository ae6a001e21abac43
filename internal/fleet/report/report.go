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

// Object is the status of one object on a spoke.
type Object struct {
	Key  kinds.Key
	Hash uint64

	// Status has the rest. Its own key and hash are ignored, so objects that are alike can share one.
	Status *linkv1.ObjectStatus
}

// Fill is FillWith for statuses as a spoke sends them.
func Fill(report *hubv1.SpokeReport, statuses []*linkv1.ObjectStatus) error {
	objects := make([]Object, len(statuses))
	for i, status := range statuses {
		objects[i] = Object{Key: wire.KeyOf(status.GetKey()), Hash: status.GetHash(), Status: status}
	}
	return FillWith(report, objects)
}

// FillWith stores the objects' statuses in the room that the report's offers and capacity leave. Equal statuses give
// equal content, whatever their order.
func FillWith(report *hubv1.SpokeReport, objects []Object) error {
	report.FullNamespaces = fullNamespaces(objects)
	taken := jsonSize(report.Offers) + jsonSize(report.Capacity) + jsonSize(report.FullNamespaces)
	packed, err := pack(objects, true)
	if err == nil && taken+base64.StdEncoding.EncodedLen(len(packed)) > contentBytes-problemBytes {
		// Without their node counts, replicas and savings, wire.MaxObjects statuses always fit.
		packed, err = pack(objects, false)
	}
	if err != nil {
		return fmt.Errorf("packing the report: %w", err)
	}
	report.Packed, report.Objects, report.Problems = packed, count(objects), nil

	size := taken + base64.StdEncoding.EncodedLen(len(packed))
	for _, o := range withProblems(objects) {
		problem := problemOf(o)
		if size += jsonSize(problem) + len(","); size > contentBytes {
			break
		}
		report.Problems = append(report.Problems, problem)
	}
	report.PackedContents, err = packContents(objects, contentBytes-size)
	return err
}

func fullNamespaces(objects []Object) []string {
	var share wire.Share
	for _, o := range objects {
		share.Add(o.Key.Namespace, 1)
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

// withProblems returns the objects that have a cause or are orphaned, the most serious first.
func withProblems(objects []Object) (found []Object) {
	for _, o := range objects {
		if o.Status.GetOrphaned() || len(o.Status.GetCauses()) > 0 {
			found = append(found, o)
		}
	}
	slices.SortFunc(found, func(a, b Object) int {
		return cmp.Or(cmp.Compare(rank(a.Status), rank(b.Status)), a.Key.Compare(b.Key))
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

func count(objects []Object) hubv1.ObjectCount {
	var n hubv1.ObjectCount
	for _, o := range objects {
		n.Total++
		switch o.Status.GetState() {
		case linkv1.State_STATE_READY:
			n.Ready++
		case linkv1.State_STATE_FAILED:
			n.Failed++
		case linkv1.State_STATE_PAUSED:
			n.Paused++
		default:
		}
		if o.Status.GetOrphaned() {
			n.Orphaned++
		}
	}
	return n
}

func problemOf(o Object) hubv1.ObjectProblem {
	problem := hubv1.ObjectProblem{ObjectReference: hubv1.ObjectReference(o.Key)}
	if o.Status.GetOrphaned() {
		problem.Causes = append(problem.Causes, hubv1.Cause{
			Reason:  reasons.Orphaned,
			Message: "the hub has neither a policy nor a Tombstone for this object, so the cluster keeps it",
		})
	}
	for _, cause := range o.Status.GetCauses() {
		problem.Causes = append(problem.Causes, hubv1.Cause{Node: cause.GetNode(), Reason: cause.GetReason(), Message: cause.GetMessage()})
	}
	return problem
}

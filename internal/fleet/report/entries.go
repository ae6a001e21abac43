package report

import (
	"cmp"
	"errors"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var errMalformed = errors.New("it is not a PackedReport")

// Entry is the state of one object on one spoke.
type Entry struct {
	*linkv1.PackedObjectStatus

	// Causes are missing if the report had no room for them.
	Causes []hubv1.Cause
}

// Entries are those of one report, by the ID of their key. The zero value has none.
type Entries struct {
	// rows are sorted by ID.
	rows   []row
	causes map[names.Digest][]hubv1.Cause
}

// row is an entry without its causes. The leader keeps one for each pair of policy and cluster,
// so it must stay small.
type row struct {
	id   names.Digest
	hash uint64
	rest *rest
}

// rest is what an entry has besides its ID and hash. Most of a report's entries share one.
type rest struct {
	encoded string
	status  linkv1.PackedObjectStatus
}

func entriesOf(report *hubv1.SpokeReport) (Entries, error) {
	data, err := decompress(report.Packed)
	if err != nil {
		return Entries{}, err
	}
	rows, err := decodeRows(data)
	if err != nil {
		return Entries{}, err
	}
	slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.id, b.id) })
	// The copy has none of the spare room that append has left.
	entries := Entries{rows: slices.Clone(rows)}
	if len(report.Problems) > 0 {
		entries.causes = make(map[names.Digest][]hubv1.Cause, len(report.Problems))
	}
	for _, problem := range report.Problems {
		entries.causes[kinds.Key(problem.ObjectReference).ID()] = problem.Causes
	}
	return entries, nil
}

// decodeRows reads a PackedReport. Unlike proto.Unmarshal, it decodes each rest once, and makes no
// message for an entry.
func decodeRows(data []byte) (rows []row, _ error) {
	rests := map[string]*rest{}
	for len(data) > 0 {
		number, kind, size := protowire.ConsumeField(data)
		if size < 0 || len(rows) > wire.MaxObjects {
			return nil, errMalformed
		}
		field := data[:size]
		if data = data[size:]; number != objectsField || kind != protowire.BytesType {
			continue
		}
		_, _, tagSize := protowire.ConsumeTag(field)
		encoded, _ := protowire.ConsumeBytes(field[tagSize:])
		id, encoded := cutFixed64(encoded, idField)
		hash, encoded := cutFixed64(encoded, hashField)
		shared := rests[string(encoded)]
		if shared == nil {
			shared = &rest{encoded: string(encoded)}
			if err := proto.Unmarshal(encoded, &shared.status); err != nil {
				return nil, err
			}
			rests[shared.encoded] = shared
		}
		// Protobuf allows fields in any order, so the rest may have these two.
		rows = append(rows, row{id: names.Digest(cmp.Or(shared.status.GetId(), id)), hash: cmp.Or(shared.status.GetHash(), hash), rest: shared})
	}
	return rows, nil
}

// cutFixed64 takes a field off a message, if that begins with it.
func cutFixed64(message []byte, field protowire.Number) (value uint64, after []byte) {
	if number, kind, tagSize := protowire.ConsumeTag(message); number == field && kind == protowire.Fixed64Type {
		if value, size := protowire.ConsumeFixed64(message[tagSize:]); size > 0 {
			return value, message[tagSize+size:]
		}
	}
	return 0, message
}

// find returns nil if there is no such entry.
func (e Entries) find(id names.Digest) *row {
	if i, found := slices.BinarySearchFunc(e.rows, id, func(r row, id names.Digest) int { return cmp.Compare(r.id, id) }); found {
		return &e.rows[i]
	}
	return nil
}

// Len returns the number of entries.
func (e Entries) Len() int { return len(e.rows) }

// Get returns an entry, or the zero value. What its fields point to must not be modified.
func (e Entries) Get(id names.Digest) Entry {
	r := e.find(id)
	if r == nil {
		return Entry{}
	}
	s := &r.rest.status
	return Entry{Causes: e.causes[id], PackedObjectStatus: &linkv1.PackedObjectStatus{
		Id: uint64(id), Hash: r.hash, State: s.GetState(),
		Nodes: s.GetNodes(), Replicas: s.GetReplicas(), Savings: s.GetSavings(), ProgressingNodes: s.GetProgressingNodes(),
	}}
}

// State is Get for a caller that needs only the state.
func (e Entries) State(id names.Digest) linkv1.State {
	if r := e.find(id); r != nil {
		return r.rest.status.GetState()
	}
	return linkv1.State_STATE_UNSPECIFIED
}

// SetHash replaces the hash of an entry, if there is one.
func (e Entries) SetHash(id names.Digest, hash uint64) {
	if r := e.find(id); r != nil {
		r.hash = hash
	}
}

// IDs yields the ID of each entry.
func (e Entries) IDs() iter.Seq[names.Digest] {
	return func(yield func(names.Digest) bool) {
		for _, r := range e.rows {
			if !yield(r.id) {
				return
			}
		}
	}
}

// ChangedSince returns the IDs of the entries that have come, gone or changed.
func (e Entries) ChangedSince(before Entries) (changed []names.Digest) {
	old := before.rows
	for _, is := range e.rows {
		for ; len(old) > 0 && old[0].id < is.id; old = old[1:] {
			changed = append(changed, old[0].id)
		}
		if len(old) == 0 || old[0].id != is.id {
			changed = append(changed, is.id)
			continue
		}
		if was := old[0]; was.hash != is.hash || was.rest.encoded != is.rest.encoded || !slices.Equal(before.causes[is.id], e.causes[is.id]) {
			changed = append(changed, is.id)
		}
		old = old[1:]
	}
	for _, gone := range old {
		changed = append(changed, gone.id)
	}
	return changed
}

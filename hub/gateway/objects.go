package gateway

import (
	"sync"
	"time"
	"unique"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// objectTable records which objects one spoke has reported, and which it will have once it has read
// everything that was sent to it.
type objectTable struct {
	mu      sync.Mutex
	entries map[unique.Handle[kinds.Key]]objectEntry

	// unsettled counts the entries that are not settled.
	unsettled int

	// share counts the entries.
	share wire.Share

	// overLimit has the objects that were not sent because the cluster has no room for them.
	overLimit sets.Set[kinds.Key]

	// offered identifies the last Renew, for each object whose change waits for a window.
	// The spoke decides whether to take it, so it is expected to have whatever it reports.
	offered map[kinds.Key]uint64

	// urgent is true if an object has failed or been paused since the last snapshot.
	urgent bool

	// lapsed is true if one has stopped being ready since then, which a soak must not miss.
	lapsed bool

	// recordedAt is when the spoke last reported.
	recordedAt time.Time
}

func newObjectTable() *objectTable {
	return &objectTable{entries: map[unique.Handle[kinds.Key]]objectEntry{}, overLimit: sets.New[kinds.Key](), offered: map[kinds.Key]uint64{}}
}

// store sets an entry, or deletes it if next is nil. The caller holds mu.
func (t *objectTable) store(id unique.Handle[kinds.Key], next *objectEntry) {
	old, known := t.entries[id]
	switch {
	case known && next == nil:
		t.share.Add(id.Value().Namespace, -1)
	case !known && next != nil:
		t.share.Add(id.Value().Namespace, 1)
	}
	if known && !old.settled() {
		t.unsettled--
	}
	if next == nil {
		delete(t.entries, id)
		delete(t.offered, id.Value())
		return
	}
	if t.entries[id] = *next; !next.settled() {
		t.unsettled++
	}
}

// record stores a spoke's report. It returns the keys that need a new decision, because an object has
// appeared or been released.
func (t *objectTable) record(received *linkv1.Report) ([]kinds.Key, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.recordedAt = time.Now()
	var toDecide []kinds.Key
	for _, released := range received.GetReleased() {
		id := unique.Make(wire.KeyOf(released))
		if _, known := t.entries[id]; known {
			t.store(id, nil)
			toDecide = append(append(toDecide, id.Value()), t.overLimit.UnsortedList()...)
			t.overLimit.Clear()
		}
	}
	for _, claimed := range received.GetObjects() {
		object, err := sanitize(claimed)
		if err != nil {
			return nil, err
		}
		id := unique.Make(wire.KeyOf(object.GetKey()))
		next, known := t.entries[id]
		if !known {
			if len(t.entries) >= wire.MaxObjects {
				return nil, status.Errorf(codes.ResourceExhausted, "a cluster may hold at most %d objects", wire.MaxObjects)
			}
			next.expected = expectation{hash: object.GetHash(), orphaned: object.GetOrphaned()}
			toDecide = append(toDecide, id.Value())
		} else if _, offered := t.offered[id.Value()]; offered && next.expected.hash != object.GetHash() {
			next.expected.hash, toDecide = object.GetHash(), append(toDecide, id.Value())
		}
		reported, err := compact(object)
		if err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "the report on a %s cannot be stored: %v", id.Value().Kind, err)
		}
		t.lapsed = t.lapsed || reported.hasLapsed(next.status)
		t.urgent, next.status = t.urgent || reported.isUrgent(next.status), reported
		next.timeDelivery(id.Value().Kind)
		t.store(id, &next)
	}
	return toDecide, nil
}

// knows reports whether the spoke holds an object, or was sent it.
func (t *objectTable) knows(key kinds.Key) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, known := t.entries[unique.Make(key)]
	return known
}

// expects returns what the spoke will hold once it has read what was sent.
func (t *objectTable) expects(key kinds.Key) rollout.Observed {
	t.mu.Lock()
	defer t.mu.Unlock()
	entry, known := t.entries[unique.Make(key)]
	return rollout.Observed{Exists: known && !entry.expected.withdrawn, Hash: entry.expected.hash}
}

// keys returns the key of every entry.
func (t *objectTable) keys() []kinds.Key {
	t.mu.Lock()
	defer t.mu.Unlock()
	keys := make([]kinds.Key, 0, len(t.entries))
	for id := range t.entries {
		keys = append(keys, id.Value())
	}
	return keys
}

// instruct returns the message that brings the spoke in line with a decision,
// or nil if it needs none. The caller must send it.
func (t *objectTable) instruct(key kinds.Key, decision placement.Decision) *linkv1.SyncResponse {
	t.mu.Lock()
	defer t.mu.Unlock()
	id, action, apply := unique.Make(key), decision.Action, decision.Apply
	current, known := t.entries[id]
	holds := known && !current.expected.withdrawn
	_, offered := t.offered[key]
	expect := func(name string, expected expectation) {
		delete(t.offered, key)
		t.store(id, &objectEntry{expected: expected, status: current.status})
		instructions.WithLabelValues(name).Inc()
	}

	switch {
	case action == placement.Apply && (!holds || offered || current.expected.hash != apply.GetHash()):
		if !known && !t.share.HasRoom(key.Namespace) {
			t.overLimit.Insert(key)
			instructions.WithLabelValues("over_limit").Inc()
			return nil
		}
		expect("apply", expectation{hash: apply.GetHash(), sentAt: time.Since(epoch)})
		return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Apply{Apply: apply}}

	case holds && action == placement.Withdraw:
		expect("withdraw", expectation{withdrawn: true})
		return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Withdraw{Withdraw: &linkv1.Withdraw{Key: wire.Key(key), Moved: decision.Moved}}}

	case holds && current.expected.orphaned != (action == placement.Orphan):
		// A spoke drops its record of an orphan's content, so no hash is expected.
		orphaned := action == placement.Orphan
		expect("keep", expectation{orphaned: orphaned})
		return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Keep{Keep: &linkv1.Keep{Key: wire.Key(key), Orphaned: orphaned}}}
	}
	return nil
}

// offer returns the message for a Renew, or nil if the spoke has had it. The caller must send it.
func (t *objectTable) offer(key kinds.Key, renew *linkv1.Renew) *linkv1.SyncResponse {
	t.mu.Lock()
	defer t.mu.Unlock()
	if renew == nil || t.offered[key] == offerID(renew) {
		return nil
	}
	t.offered[key] = offerID(renew)
	instructions.WithLabelValues("renew").Inc()
	return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Renew{Renew: renew}}
}

func offerID(renew *linkv1.Renew) uint64 {
	if renew.GetAllContent() {
		return ^renew.GetApply().GetHash()
	}
	return renew.GetApply().GetHash()
}

// urgency says how to queue the SpokeReport: a failure goes first, a final state joins the
// queue at once, and progress waits to be merged with what follows it.
func (t *objectTable) urgency() urgency {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.urgent:
		return writeFirst
	case t.unsettled == 0:
		return writeNow
	default:
		return writeLater
	}
}

// batchEnd returns when the changes since a write should be written. A failure or a lapse waits for no others.
func (t *objectTable) batchEnd(writtenAt time.Time) time.Time {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.urgent || t.lapsed {
		return writtenAt
	}
	latest := writtenAt.Add(time.Duration(len(t.entries)) * batchPerObject)
	quiet := t.recordedAt.Add(time.Duration(len(t.entries)) * quietPerObject)
	if quiet.Before(latest) {
		return quiet
	}
	return latest
}

// snapshot returns the status of every object that the spoke has reported.
func (t *objectTable) snapshot() []report.Object {
	t.mu.Lock()
	defer t.mu.Unlock()
	objects, decoded := make([]report.Object, 0, len(t.entries)), expander{}
	for id, entry := range t.entries {
		if entry.status.reported() {
			objects = append(objects, decoded.expand(id.Value(), entry.status))
		}
	}
	t.urgent, t.lapsed = false, false
	return objects
}

package gateway

import (
	"time"
	"unique"

	"google.golang.org/protobuf/proto"

	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// epoch is the origin of times that are kept as a Duration, which is a third the size of a time.Time.
var epoch = time.Now()

// objectEntry is what the gateway knows of one object on one cluster. There is one for each pair of
// policy and cluster, so it must stay small.
type objectEntry struct {
	expected expectation

	// status is zero until the spoke has reported the object.
	status reportedStatus
}

// expectation is what the spoke will have once it has read everything that was sent to it.
type expectation struct {
	hash uint64

	// sentAt counts from epoch. It is zero unless this stream sent the object, and the object is not
	// ready yet.
	sentAt time.Duration

	withdrawn, orphaned bool
}

// reportedStatus is an object's status as the spoke sent it, without the key.
type reportedStatus struct {
	hash  uint64
	state linkv1.State

	// rest has the other fields, encoded and interned, because most objects have the same.
	rest unique.Handle[string]
}

func (s reportedStatus) reported() bool { return s != reportedStatus{} }

// compact converts a sanitized status, which it modifies.
func compact(object *linkv1.ObjectStatus) (reportedStatus, error) {
	s := reportedStatus{hash: object.GetHash(), state: object.GetState()}
	object.Key, object.Hash, object.State = nil, 0, 0
	rest, err := proto.MarshalOptions{Deterministic: true}.Marshal(object)
	s.rest = unique.Make(string(rest))
	return s, err
}

// expander undoes compact, and decodes once what objects share. Its keys have no hash.
type expander map[reportedStatus]*linkv1.ObjectStatus

func (e expander) expand(key kinds.Key, s reportedStatus) report.Object {
	shared := reportedStatus{state: s.state, rest: s.rest}
	status := e[shared]
	if status == nil {
		status = &linkv1.ObjectStatus{}
		_ = proto.Unmarshal([]byte(s.rest.Value()), status) // compact encoded it.
		status.State, e[shared] = s.state, status
	}
	return report.Object{Key: key, Hash: s.hash, Status: status}
}

// isUrgent reports whether the object has just failed or been paused.
func (s reportedStatus) isUrgent(before reportedStatus) bool {
	changed := s.state != before.state || s.hash != before.hash
	return changed && (s.state == linkv1.State_STATE_FAILED || s.state == linkv1.State_STATE_PAUSED)
}

// hasLapsed reports whether the object has stopped being ready with no change of its content.
func (s reportedStatus) hasLapsed(before reportedStatus) bool {
	return s.hash == before.hash && before.state == linkv1.State_STATE_READY && s.state != before.state
}

// settled reports whether the spoke has reported a final state for what it was last sent.
func (e objectEntry) settled() bool {
	return e.status.reported() && e.status.hash == e.expected.hash && e.status.state != linkv1.State_STATE_PROGRESSING
}

// timeDelivery records the delivery time when the object that was sent is first reported ready.
func (e *objectEntry) timeDelivery(kind string) {
	if e.expected.sentAt != 0 && e.status.hash == e.expected.hash && e.status.state == linkv1.State_STATE_READY {
		deliveryTime.WithLabelValues(kind).Observe((time.Since(epoch) - e.expected.sentAt).Seconds())
		e.expected.sentAt = 0
	}
}

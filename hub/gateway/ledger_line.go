package gateway

import (
	"time"
	"unique"

	"google.golang.org/protobuf/proto"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// epoch lets a moment take one word, where a time.Time takes three.
var epoch = time.Now()

// line is what a ledger knows of one object. There is one for each pair of policy
// and cluster, so it is small, and shares what it can with all others.
type line struct {
	expected expectation

	// held is zero until the spoke has reported the object.
	held heldObject
}

type expectation struct {
	hash uint64

	// sentAt counts from epoch. It is zero unless this stream sent the object, and
	// that is not ready yet.
	sentAt time.Duration

	withdrawn, orphaned bool
}

// heldObject is a Holding, less its key.
type heldObject struct {
	hash  uint64
	state linkv1.State

	// rest is the other fields, encoded. Few objects differ in them.
	rest unique.Handle[string]
}

func (h heldObject) reported() bool { return h != heldObject{} }

// compact takes a sanitized holding apart.
func compact(holding *linkv1.Holding) (heldObject, error) {
	h := heldObject{hash: holding.GetHash(), state: holding.GetState()}
	holding.Key, holding.Hash, holding.State = nil, 0, 0
	rest, err := proto.MarshalOptions{Deterministic: true}.Marshal(holding)
	h.rest = unique.Make(string(rest))
	return h, err
}

// expander undoes compact, and decodes each rest once.
type expander map[unique.Handle[string]]*linkv1.Holding

func (e expander) expand(key kinds.Key, h heldObject) *linkv1.Holding {
	rest := e[h.rest]
	if rest == nil {
		rest = &linkv1.Holding{}
		_ = proto.Unmarshal([]byte(h.rest.Value()), rest) // compact encoded it.
		e[h.rest] = rest
	}
	return &linkv1.Holding{
		Key: wire.Key(key), Hash: h.hash, State: h.state, Orphaned: rest.GetOrphaned(),
		Causes: rest.GetCauses(), Nodes: rest.GetNodes(), Replicas: rest.GetReplicas(), Savings: rest.GetSavings(),
		ProgressingNodes: rest.GetProgressingNodes(),
	}
}

// isNews reports whether the object has just failed or been paused.
func (h heldObject) isNews(before heldObject) bool {
	changed := h.state != before.state || h.hash != before.hash
	return changed && (h.state == linkv1.State_STATE_FAILED || h.state == linkv1.State_STATE_PAUSED)
}

// settled reports whether the spoke has said its last word on what it was sent.
func (l line) settled() bool {
	return l.held.reported() && l.held.hash == l.expected.hash && l.held.state != linkv1.State_STATE_PROGRESSING
}

// timeDelivery notes the moment at which what was sent is first reported ready.
func (l *line) timeDelivery(kind string) {
	if l.expected.sentAt != 0 && l.held.hash == l.expected.hash && l.held.state == linkv1.State_STATE_READY {
		deliveryTime.WithLabelValues(kind).Observe((time.Since(epoch) - l.expected.sentAt).Seconds())
		l.expected.sentAt = 0
	}
}

package gateway

import (
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/hub/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// ledger is what one spoke has said it holds, and what it will hold once it
// has read everything that was sent to it.
type ledger struct {
	mu       sync.Mutex
	held     map[kinds.Key]*linkv1.Holding
	expected map[kinds.Key]expectation

	// crowdedOut are the objects that wait for room on a full cluster.
	crowdedOut sets.Set[kinds.Key]

	// news is true if a report brought more than progress.
	news bool
}

type expectation struct {
	withdrawn bool
	hash      uint64
	orphaned  bool

	// sentAt is zero unless this stream sent the object, and it is not ready yet.
	sentAt time.Time
}

func newLedger() *ledger {
	return &ledger{held: map[kinds.Key]*linkv1.Holding{}, expected: map[kinds.Key]expectation{}, crowdedOut: sets.New[kinds.Key]()}
}

// record takes in a report. It returns the keys whose appearance or release
// calls for a new decision.
func (l *ledger) record(report *linkv1.Report) ([]kinds.Key, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var surprises []kinds.Key
	for _, released := range report.GetReleased() {
		key := wire.KeyOf(released)
		if _, known := l.expected[key]; known {
			delete(l.held, key)
			delete(l.expected, key)
			surprises = append(append(surprises, key), l.crowdedOut.UnsortedList()...)
			l.crowdedOut.Clear()
		}
	}
	for _, claimed := range report.GetHoldings() {
		holding, err := sanitize(claimed)
		if err != nil {
			return nil, err
		}
		key := wire.KeyOf(holding.GetKey())
		if _, known := l.expected[key]; !known {
			if len(l.expected) >= wire.MaxObjects {
				return nil, status.Errorf(codes.ResourceExhausted, "a cluster may hold at most %d objects", wire.MaxObjects)
			}
			l.expected[key] = expectation{hash: holding.GetHash(), orphaned: holding.GetOrphaned()}
			surprises = append(surprises, key)
		}
		l.news = l.news || isNews(l.held[key], holding)
		l.held[key] = holding
		l.timeDelivery(key, holding)
	}
	return surprises, nil
}

func (l *ledger) timeDelivery(key kinds.Key, holding *linkv1.Holding) {
	expected := l.expected[key]
	if !expected.sentAt.IsZero() && holding.GetHash() == expected.hash && holding.GetState() == linkv1.State_STATE_READY {
		deliveryTime.WithLabelValues(key.Kind).Observe(time.Since(expected.sentAt).Seconds())
		expected.sentAt = time.Time{}
		l.expected[key] = expected
	}
}

func isNews(before, after *linkv1.Holding) bool {
	if before.GetState() == after.GetState() && before.GetHash() == after.GetHash() {
		return false
	}
	return after.GetState() == linkv1.State_STATE_FAILED || after.GetState() == linkv1.State_STATE_PAUSED
}

// knows reports whether the spoke holds an object, or was sent it.
func (l *ledger) knows(key kinds.Key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, known := l.expected[key]
	return known
}

// expects returns what the spoke will hold once it has read what was sent.
func (l *ledger) expects(key kinds.Key) rollout.Held {
	l.mu.Lock()
	defer l.mu.Unlock()
	expected, known := l.expected[key]
	return rollout.Held{Exists: known && !expected.withdrawn, Hash: expected.hash}
}

// keys returns the keys that the ledger knows.
func (l *ledger) keys() []kinds.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.expected))
}

// instruct returns the message that brings the spoke in line with an action,
// or nil if it needs none. The caller must send it.
func (l *ledger) instruct(key kinds.Key, action placement.Action, apply *linkv1.Apply) *linkv1.SyncResponse {
	l.mu.Lock()
	defer l.mu.Unlock()
	expected, known := l.expected[key]
	holds := known && !expected.withdrawn

	switch {
	case action == placement.Apply && (!holds || expected.hash != apply.GetHash()):
		if !known && len(l.expected) >= wire.MaxObjects {
			l.crowdedOut.Insert(key)
			instructions.WithLabelValues("over_limit").Inc()
			return nil
		}
		l.expected[key] = expectation{hash: apply.GetHash(), sentAt: time.Now()}
		instructions.WithLabelValues("apply").Inc()
		return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Apply{Apply: apply}}

	case holds && action == placement.Withdraw:
		l.expected[key] = expectation{withdrawn: true}
		instructions.WithLabelValues("withdraw").Inc()
		return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Withdraw{Withdraw: &linkv1.Withdraw{Key: wire.Key(key)}}}

	case holds && expected.orphaned != (action == placement.Orphan):
		// A spoke forgets what it received for an orphan.
		expected = expectation{orphaned: !expected.orphaned}
		l.expected[key] = expected
		instructions.WithLabelValues("keep").Inc()
		return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Keep{Keep: &linkv1.Keep{Key: wire.Key(key), Orphaned: expected.orphaned}}}
	}
	return nil
}

// urgent reports whether the SpokeReport should be written now: something has
// failed, or nothing is left to wait for.
func (l *ledger) urgent() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.news {
		return true
	}
	for key, expected := range l.expected {
		held := l.held[key]
		if held == nil || held.GetHash() != expected.hash || held.GetState() == linkv1.State_STATE_PROGRESSING {
			return false
		}
	}
	return true
}

// snapshot returns the holdings, and whether any was news since the last one.
func (l *ledger) snapshot() (holdings []*linkv1.Holding, news bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	news, l.news = l.news, false
	return slices.Collect(maps.Values(l.held)), news
}

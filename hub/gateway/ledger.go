package gateway

import (
	"sync"
	"time"
	"unique"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// ledger is what one spoke has said it holds, and what it will hold once it
// has read everything that was sent to it.
type ledger struct {
	mu    sync.Mutex
	lines map[unique.Handle[kinds.Key]]line

	// unsettled counts the lines that are not settled.
	unsettled int

	// crowdedOut are the objects that wait for room on a full cluster.
	crowdedOut sets.Set[kinds.Key]

	// news is true if a report brought more than progress.
	news bool
}

func newLedger() *ledger {
	return &ledger{lines: map[unique.Handle[kinds.Key]]line{}, crowdedOut: sets.New[kinds.Key]()}
}

// store sets a line, or drops it if it is nil. The caller holds mu.
func (l *ledger) store(id unique.Handle[kinds.Key], next *line) {
	if old, known := l.lines[id]; known && !old.settled() {
		l.unsettled--
	}
	if next == nil {
		delete(l.lines, id)
		return
	}
	if l.lines[id] = *next; !next.settled() {
		l.unsettled++
	}
}

// record takes in a report. It returns the keys whose appearance or release
// calls for a new decision.
func (l *ledger) record(report *linkv1.Report) ([]kinds.Key, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var surprises []kinds.Key
	for _, released := range report.GetReleased() {
		id := unique.Make(wire.KeyOf(released))
		if _, known := l.lines[id]; known {
			l.store(id, nil)
			surprises = append(append(surprises, id.Value()), l.crowdedOut.UnsortedList()...)
			l.crowdedOut.Clear()
		}
	}
	for _, claimed := range report.GetHoldings() {
		holding, err := sanitize(claimed)
		if err != nil {
			return nil, err
		}
		id := unique.Make(wire.KeyOf(holding.GetKey()))
		next, known := l.lines[id]
		if !known {
			if len(l.lines) >= wire.MaxObjects {
				return nil, status.Errorf(codes.ResourceExhausted, "a cluster may hold at most %d objects", wire.MaxObjects)
			}
			next.expected = expectation{hash: holding.GetHash(), orphaned: holding.GetOrphaned()}
			surprises = append(surprises, id.Value())
		}
		held, err := compact(holding)
		if err != nil {
			return nil, status.Errorf(codes.InvalidArgument, "the report on %s cannot be stored: %v", id.Value(), err)
		}
		l.news, next.held = l.news || held.isNews(next.held), held
		next.timeDelivery(id.Value().Kind)
		l.store(id, &next)
	}
	return surprises, nil
}

// knows reports whether the spoke holds an object, or was sent it.
func (l *ledger) knows(key kinds.Key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, known := l.lines[unique.Make(key)]
	return known
}

// expects returns what the spoke will hold once it has read what was sent.
func (l *ledger) expects(key kinds.Key) rollout.Observed {
	l.mu.Lock()
	defer l.mu.Unlock()
	line, known := l.lines[unique.Make(key)]
	return rollout.Observed{Exists: known && !line.expected.withdrawn, Hash: line.expected.hash}
}

// keys returns the keys that the ledger knows.
func (l *ledger) keys() []kinds.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	keys := make([]kinds.Key, 0, len(l.lines))
	for id := range l.lines {
		keys = append(keys, id.Value())
	}
	return keys
}

// instruct returns the message that brings the spoke in line with an action,
// or nil if it needs none. The caller must send it.
func (l *ledger) instruct(key kinds.Key, action placement.Action, apply *linkv1.Apply) *linkv1.SyncResponse {
	l.mu.Lock()
	defer l.mu.Unlock()
	id := unique.Make(key)
	current, known := l.lines[id]
	holds := known && !current.expected.withdrawn
	expect := func(name string, expected expectation) {
		l.store(id, &line{expected: expected, held: current.held})
		instructions.WithLabelValues(name).Inc()
	}

	switch {
	case action == placement.Apply && (!holds || current.expected.hash != apply.GetHash()):
		if !known && len(l.lines) >= wire.MaxObjects {
			l.crowdedOut.Insert(key)
			instructions.WithLabelValues("over_limit").Inc()
			return nil
		}
		expect("apply", expectation{hash: apply.GetHash(), sentAt: time.Since(epoch)})
		return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Apply{Apply: apply}}

	case holds && action == placement.Withdraw:
		expect("withdraw", expectation{withdrawn: true})
		return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Withdraw{Withdraw: &linkv1.Withdraw{Key: wire.Key(key)}}}

	case holds && current.expected.orphaned != (action == placement.Orphan):
		// A spoke forgets what it received for an orphan.
		orphaned := action == placement.Orphan
		expect("keep", expectation{orphaned: orphaned})
		return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Keep{Keep: &linkv1.Keep{Key: wire.Key(key), Orphaned: orphaned}}}
	}
	return nil
}

// patience says when the SpokeReport should be written: once the spoke has been
// quiet for lull, and after longest in any case. A failure waits for nothing, and a
// final state hardly. But a report is written whole, so a large one waits longer,
// or a run of changes would cost the square of their number.
func (l *ledger) patience() (lull, longest time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	longest = max(progressDelay, time.Duration(len(l.lines))*delayPerObject)
	switch {
	case l.news:
		return 0, longest
	case l.unsettled == 0:
		return time.Duration(len(l.lines)) * lullPerObject, longest
	default:
		return longest, longest
	}
}

// hasNews reports whether more than progress has come since the last snapshot.
func (l *ledger) hasNews() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.news
}

// snapshot returns the holdings.
func (l *ledger) snapshot() []*linkv1.Holding {
	l.mu.Lock()
	defer l.mu.Unlock()
	holdings, decoded := make([]*linkv1.Holding, 0, len(l.lines)), expander{}
	for id, line := range l.lines {
		if line.held.reported() {
			holdings = append(holdings, decoded.expand(id.Value(), line.held))
		}
	}
	l.news = false
	return holdings
}

package dashboard

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hubward/hubward/cli/liveness"
)

const checkTimeout = 5 * time.Second

// monitor notices what watches cannot: an API server that hangs, and a hub whose
// replicas have all stopped, which leaves every status as it was.
type monitor struct {
	changed func()

	mu   sync.Mutex
	last checkResult
}

type checkResult struct {
	// err is set if the API server did not answer, which it last did at answeredAt.
	err        error
	answeredAt time.Time

	// hub is the result of the last check that the API server answered.
	hub liveness.Status
}

func (m *monitor) run(ctx context.Context, checker *liveness.Checker) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		hub, err := checker.Check(ctx)
		m.record(hub, err, time.Now())
	}, liveness.Interval)
}

func (m *monitor) record(hub liveness.Status, err error, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	next := checkResult{answeredAt: now, hub: hub}
	if err != nil {
		next = checkResult{err: err, answeredAt: m.last.answeredAt, hub: m.last.hub}
	}
	if (next.err == nil) != (m.last.err == nil) || next.hub != m.last.hub {
		defer m.changed()
	}
	m.last = next
}

func (m *monitor) state() checkResult {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.last
}

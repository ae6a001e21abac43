package dashboard

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hubward/hubward/cli/liveness"
)

const pulseTimeout = 5 * time.Second

// pulse notices what watches cannot: an API server that hangs, and a hub whose
// replicas have all stopped, which leaves every status as it was.
type pulse struct {
	changed func()

	mu   sync.Mutex
	last beat
}

type beat struct {
	// err is set if the API server did not answer, which it last did at answeredAt.
	err        error
	answeredAt time.Time

	// hub is from that answer.
	hub liveness.Status
}

func (p *pulse) run(ctx context.Context, checker *liveness.Checker) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, pulseTimeout)
		defer cancel()
		hub, err := checker.Check(ctx)
		p.record(hub, err, time.Now())
	}, liveness.Interval)
}

func (p *pulse) record(hub liveness.Status, err error, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := beat{answeredAt: now, hub: hub}
	if err != nil {
		next = beat{err: err, answeredAt: p.last.answeredAt, hub: p.last.hub}
	}
	if (next.err == nil) != (p.last.err == nil) || next.hub != p.last.hub {
		defer p.changed()
	}
	p.last = next
}

func (p *pulse) state() beat {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.last
}

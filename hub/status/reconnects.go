package status

import (
	"sync/atomic"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/wire"
)

// A lost replica's clusters may take reconnectPerCluster for each cluster of the fleet to come back,
// but at most maxReconnect. That is several times what a hub on two cores needs.
const (
	reconnectPerCluster = 30 * time.Millisecond
	maxReconnect        = 5 * time.Minute
)

// reconnects follows the clusters that move to another replica. Marking those that are still queuing as
// lost would take two writes and two events each, and slow the queue down.
type reconnects struct {
	// last is when a cluster last came back, or else when the hub started.
	last atomic.Pointer[time.Time]

	// lostAt has when each replica was first found to be gone.
	lostAt *limit.Recent[string, time.Time]
}

func newReconnects() *reconnects {
	r := &reconnects{lostAt: limit.NewRecent[string](time.Now)}
	r.last.Store(new(time.Now()))
	return r
}

// observe is told of each new version of a report's stream.
func (r *reconnects) observe(before, after hubv1.Stream) {
	if before.ClosedAt == nil && before.Replica != after.Replica {
		r.last.Store(new(time.Now()))
	}
}

// timeLeft returns how much longer the clusters of a lost replica may be on their way back. They
// are not once none has arrived for as long as an attempt to connect can take.
func (r *reconnects) timeLeft(replica string, clusters int) time.Duration {
	most := min(time.Duration(clusters)*reconnectPerCluster, maxReconnect)
	return min(time.Until(r.last.Load().Add(wire.SilenceTimeout)), time.Until(r.lostAt.For(replica).Add(most)))
}

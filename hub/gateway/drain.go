package gateway

import "time"

const (
	// unreadyDelay gives Services and load balancers time to stop sending spokes here.
	unreadyDelay = 2 * time.Second

	// handOverInterval is the time between the ends of two streams, so that the other replicas are not
	// flooded. It shrinks for a large fleet, so that all streams end within maxHandOver.
	handOverInterval = 5 * time.Millisecond
	maxHandOver      = 10 * time.Second
)

// Drain hands this replica's spokes over to the others, and returns when that is
// done. A stream is served until its own end, so the caches and Start must still
// be running.
func (g *Gateway) Drain() {
	if !g.serving.Swap(false) {
		return
	}
	time.Sleep(unreadyDelay)
	go g.server.GracefulStop()

	open, start := g.sessions.list(), time.Now()
	interval := min(handOverInterval, maxHandOver/time.Duration(len(open)+1))
	for i, s := range open {
		time.Sleep(time.Until(start.Add(time.Duration(i+1) * interval)))
		s.end(errStopping)
	}
}

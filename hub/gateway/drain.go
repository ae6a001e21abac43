package gateway

import "time"

const (
	// unreadyFor gives Services and load balancers time to stop sending spokes here.
	unreadyFor = 2 * time.Second

	// handOverInterval spaces the streams' ends, so that the other replicas take
	// each spoke as it comes. A large fleet goes faster, to fit maxHandOver.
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
	time.Sleep(unreadyFor)
	go g.server.GracefulStop()

	open, start := g.sessions.list(), time.Now()
	interval := min(handOverInterval, maxHandOver/time.Duration(len(open)+1))
	for i, s := range open {
		time.Sleep(time.Until(start.Add(time.Duration(i+1) * interval)))
		s.end(errStopping)
	}
}

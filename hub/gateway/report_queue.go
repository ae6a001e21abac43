package gateway

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/fleet/report"
)

const (
	// reportWorkers is how many SpokeReports one replica writes at once.
	reportWorkers = 32

	// The queue's rate limits. The first protects etcd from the fleet, and the second
	// protects the fleet from one cluster whose objects keep failing.
	reportBytesPerSecond = 2 << 20
	minWriteInterval     = 200 * time.Millisecond

	// progressDelay is how long a report waits if its objects are still progressing. Most
	// are ready by then, and one write serves for both states.
	progressDelay = 2 * time.Second

	// A write costs as much as the report has objects. So during a flood of changes, the next one
	// waits batchPerObject for each, unless the changes stop for a twentieth of that time. A flood
	// then costs the same for each second that it lasts, however large the report is.
	batchPerObject = 2 * time.Millisecond
	quietPerObject = batchPerObject / 20
)

// urgency says how to queue a report. The report waits for delay, and then overtakes those
// that have waited for less than headStart. Without that bound, a few clusters that keep
// failing could use up the rate limit, and no other report would ever be written.
type urgency struct{ delay, headStart time.Duration }

var (
	writeFirst = urgency{headStart: time.Minute}
	writeNow   = urgency{}
	writeLater = urgency{delay: progressDelay}
)

// reportQueue holds the SpokeReports that this replica has yet to write. A report is
// composed only when it leaves the queue, so a busy hub merges more changes into each write.
type reportQueue struct {
	priorityqueue.PriorityQueue[*reportWriter]

	bytes *rate.Limiter
}

func newReportQueue() *reportQueue {
	return &reportQueue{priorityqueue.New[*reportWriter](""), rate.NewLimiter(reportBytesPerSecond, 4*report.MaxBytes)}
}

// add queues a report. One that is queued twice is written once, in the earlier place.
func (q *reportQueue) add(w *reportWriter, u urgency) {
	priority := int((u.headStart - time.Since(epoch)).Seconds())
	q.AddWithOpts(priorityqueue.AddOpts{After: u.delay, Priority: &priority}, w)
}

// start runs the workers until ctx ends. What is still queued then is dropped: the spokes
// report again to another replica, and this one's Lease lapses.
func (q *reportQueue) start(ctx context.Context) {
	context.AfterFunc(ctx, q.ShutDown)
	for range reportWorkers {
		go func() {
			for {
				w, priority, shutDown := q.GetWithPriority()
				if shutDown {
					return
				}
				if wait, err := w.process(ctx); wait > 0 {
					q.AddWithOpts(priorityqueue.AddOpts{After: wait, Priority: &priority}, w)
				} else if err != nil && ctx.Err() == nil {
					log.FromContext(ctx).Error(err, "Could not save a cluster's report; will try again", "spoke", w.session.caller.name)
					q.add(w, writeLater)
				}
				q.Done(w)
				q.throttle()
			}
		}()
	}
}

// charge counts a write against the rate limit.
func (q *reportQueue) charge(size int) { q.bytes.ReserveN(time.Now(), size) }

// throttle blocks until the rate limit covers the writes so far. A worker calls it before it
// takes the next report, so the backlog stays in the queue, where a failure can overtake it.
func (q *reportQueue) throttle() { time.Sleep(q.bytes.ReserveN(time.Now(), 0).Delay()) }

package bench

import (
	"context"
	"time"

	"github.com/hubward/hubward/e2e/lab"
)

// idle takes writes from the audit logs, and reads from the spokes' own count. A
// watch that is renewed meanwhile cannot be told from a read, and counts as one.
func (r *fleetRun) idle(ctx context.Context) error {
	start := time.Now()
	before, err := r.spokeReads(ctx)
	if err != nil {
		return err
	}
	rest(ctx, r.opts.Idle)
	after, err := r.spokeReads(ctx)
	if err != nil {
		return err
	}
	requests := after - before
	for _, spoke := range r.spokes {
		writes, err := spoke.WritesSince(start, lab.SpokeUser)
		if err != nil {
			return err
		}
		requests += len(writes.Except("leases"))
	}
	writes, err := r.hub.WritesSince(start, lab.HubUser)
	r.IdleHubWrites, r.IdleSpokeRequests = new(len(writes.Except("leases"))), &requests
	return err
}

func (r *fleetRun) spokeReads(ctx context.Context) (int, error) {
	total := 0
	for _, spoke := range r.spokes {
		metrics, err := spoke.Spoke().Metrics(ctx)
		if err != nil {
			return 0, err
		}
		reads, err := metrics.Sum("rest_client_requests_total", "method", "GET")
		if err != nil {
			return 0, err
		}
		total += int(reads)
	}
	return total, nil
}

package gateway

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/wire"
)

const (
	// A spoke needs one stream, and briefly two.
	maxStreamsPerSpoke = 8

	streamsPerSecond, streamBurst = 1, 60

	// maxOpening bounds the new streams that use the API server at once. The others wait in order, and
	// get heartbeats meanwhile. A refusal costs another handshake and inventory, so it comes late.
	maxOpening  = 64
	maxSlotWait = 2 * time.Minute
)

// admission limits how fast one spoke, and all spokes together, may open streams on a replica.
type admission struct {
	open    limit.Counts
	openers *limit.Rates
	slots   *semaphore.Weighted
}

func newAdmission() *admission {
	return &admission{openers: limit.NewRates(streamsPerSecond, streamBurst), slots: semaphore.NewWeighted(maxOpening)}
}

// enter counts a stream against its spoke's limits, and returns the stream's rate limiter for
// messages.
func (a *admission) enter(who caller) (budget *rate.Limiter, leave func(), _ error) {
	opener := a.openers.For(who.account())
	if !opener.Allow() {
		return nil, nil, limit.StreamRate.Refuse("a cluster may open %d streams at once, and then %d a second", streamBurst, streamsPerSecond)
	}
	release, ok := a.open.Take(who.account(), maxStreamsPerSpoke)
	if !ok {
		return nil, nil, limit.Streams.Refuse("a cluster may have %d streams on one replica", maxStreamsPerSpoke)
	}
	budget = wire.NewBudget()
	return budget, func() {
		release()
		// The spoke's next stream waits for the burst that this one used. Otherwise a spoke could
		// renew its burst by reconnecting.
		owed := (wire.BurstBytes - int(budget.Tokens())) / wire.BytesPerSecond
		opener.ReserveN(time.Now(), owed*streamsPerSecond)
	}, nil
}

// withSlot calls open once fewer than maxOpening other streams are opening.
func (a *admission) withSlot(ctx context.Context, open func(context.Context) error) error {
	waiting, cancel := context.WithTimeout(ctx, maxSlotWait)
	defer cancel()
	if a.slots.Acquire(waiting, 1) != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return limit.Admission.Busy("the gateway is busy with other clusters that are connecting")
	}
	defer a.slots.Release(1)
	return open(ctx)
}

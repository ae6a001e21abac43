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

	// maxOpening bounds the new streams that use the API server at once. The
	// others wait in order, for less long than a spoke bears silence.
	maxOpening  = 64
	maxTurnWait = 25 * time.Second
)

// admission keeps any one spoke, and all of them together, from swamping a
// replica with new streams.
type admission struct {
	open    limit.Counts
	openers *limit.Rates
	turns   *semaphore.Weighted
}

func newAdmission() *admission {
	return &admission{openers: limit.NewRates(streamsPerSecond, streamBurst), turns: semaphore.NewWeighted(maxOpening)}
}

// enter counts a stream against its spoke, and returns its budget for messages.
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
		// What the stream took of its burst is owed, or a flood would just reconnect.
		owed := (wire.BurstBytes - int(budget.Tokens())) / wire.BytesPerSecond
		opener.ReserveN(time.Now(), owed*streamsPerSecond)
	}, nil
}

// inTurn calls open once it is this stream's turn.
func (a *admission) inTurn(ctx context.Context, open func(context.Context) error) error {
	waiting, cancel := context.WithTimeout(ctx, maxTurnWait)
	defer cancel()
	if a.turns.Acquire(waiting, 1) != nil {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return limit.Admission.Busy("the gateway is busy with other clusters that are connecting")
	}
	defer a.turns.Release(1)
	return open(ctx)
}

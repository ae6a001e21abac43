package wire

import (
	"golang.org/x/time/rate"
	"google.golang.org/protobuf/proto"

	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// What a spoke may send on one stream. The burst holds the largest inventory.
const (
	BytesPerSecond = 1 << 20
	BurstBytes     = 32 << 20

	// MinCost is what the smallest message counts as.
	MinCost = 1 << 10
)

// Cost returns what a message takes from a stream's budget.
func Cost(message *linkv1.SyncRequest) int { return max(MinCost, proto.Size(message)) }

// NewBudget returns what the hub allows a new stream.
func NewBudget() *rate.Limiter { return rate.NewLimiter(BytesPerSecond, BurstBytes) }

// NewPace returns the rate limiter with which a spoke sends. It allows half of the budget, so that
// messages which the network delivers in a bunch never exceed that.
func NewPace() *rate.Limiter { return rate.NewLimiter(BytesPerSecond/2, BurstBytes/2) }

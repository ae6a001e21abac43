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

// NewPace returns what a spoke allows itself: half as much, so that messages
// which bunch up on the way never exceed the budget.
func NewPace() *rate.Limiter { return rate.NewLimiter(BytesPerSecond/2, BurstBytes/2) }

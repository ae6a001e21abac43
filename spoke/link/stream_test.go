package link

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// bare is a cluster that holds and offers nothing.
type bare struct {
	Store
	Market
}

func (bare) Keys() []kinds.Key                                  { return nil }
func (bare) Changed() *wire.Pending                             { return wire.NewPending() }
func (bare) Offers(context.Context) (*linkv1.Offers, error)     { return &linkv1.Offers{}, nil }
func (bare) OffersChanged() <-chan struct{}                     { return nil }
func (bare) Capacity(context.Context) (*linkv1.Capacity, error) { return nil, nil }
func (bare) Due() <-chan struct{}                               { return nil }

// pulse is a stream that passes on when each heartbeat was sent.
type pulse struct {
	linkv1.LinkService_SyncClient

	beats chan time.Time
}

func (p pulse) Send(message *linkv1.SyncRequest) error {
	if message.GetHeartbeat() != nil {
		p.beats <- time.Now()
	}
	return nil
}

func TestHeartbeatsAnswerTheHubsAndGoOnWithoutThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, stream, beat := NewWithT(t), pulse{beats: make(chan time.Time, 10)}, wake.New()
		l := &Link{Store: bare{}, Market: bare{}, Meter: bare{}}
		go func() { _ = l.send(t.Context(), stream, &linkv1.Hello{}, beat, nil) }()

		for _, gap := range []time.Duration{3 * time.Second, wire.HeartbeatInterval, wire.HeartbeatInterval + heartbeatSlack/2} {
			time.Sleep(gap)
			beat.Raise()
			g.Expect(<-stream.beats).To(BeTemporally("==", time.Now()))
		}
		for range 3 {
			due := time.Now().Add(wire.HeartbeatInterval + heartbeatSlack)
			g.Expect(<-stream.beats).To(BeTemporally("==", due))
		}
	})
}

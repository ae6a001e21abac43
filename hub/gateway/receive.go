package gateway

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// maxUnanswered bounds the objects that a spoke has reported without reading the hub's answer. One
// more is allowed for each policy.
const maxUnanswered = 4 * wire.MaxObjects

func (s *session) receive() error {
	silence := time.AfterFunc(wire.SilenceTimeout, func() { s.end(errSilent) })
	defer silence.Stop()
	for {
		message, err := s.stream.Recv()
		switch {
		case errors.Is(err, io.EOF), status.Code(err) == codes.Canceled:
			return errClosed
		case status.Code(err) == codes.ResourceExhausted:
			return limit.MessageSize.Refuse("a message may have at most %d bytes", maxMessageBytes)
		case err != nil:
			return err
		}
		silence.Reset(wire.SilenceTimeout)
		if asked := s.askedAfter.Load(); s.heardAfter.Swap(asked) != asked {
			s.reported.Raise()
		}
		if err := s.enforceLimits(message, time.Now()); err != nil {
			return err
		}
		if err := s.handle(message); err != nil {
			return err
		}
	}
}

// enforceLimits refuses a spoke that sends too much, or that keeps sending but does not read.
func (s *session) enforceLimits(message *linkv1.SyncRequest, now time.Time) error {
	if !s.budget.AllowN(now, wire.Cost(message)) {
		return limit.MessageRate.Refuse("a cluster may send %d MiB at once, and then %d MiB or %d messages a second",
			wire.BurstBytes>>20, wire.BytesPerSecond>>20, wire.BytesPerSecond/wire.MinCost)
	}
	if s.sends.blockedFor(now) > wire.SilenceTimeout {
		return limit.Unread.Refuse("the spoke has read nothing for %s", wire.SilenceTimeout)
	}
	if waiting := s.pending.Len(); waiting > maxUnanswered && waiting > maxUnanswered+len(s.catalog.Keys()) {
		return limit.Unread.Refuse("the spoke has named over %d objects without reading the answers", maxUnanswered)
	}
	return nil
}

func (s *session) handle(message *linkv1.SyncRequest) error {
	if s.hello == nil {
		if message.GetHello().GetProtocolVersion() == 0 {
			return status.Error(codes.InvalidArgument, "a stream must begin with a Hello that has a protocol version")
		}
		s.hello = message.GetHello()
		return nil
	}
	report := message.GetReport()
	if report == nil {
		return nil
	}
	// No write may have a new ready object, and the room that there was before it.
	if capacity := report.GetCapacity(); capacity != nil {
		s.capacity.Store(capacityOf(capacity))
	}
	if report.TunnelError != nil {
		s.tunnelError.Store(new(text.Line(report.GetTunnelError(), wire.MaxMessageBytes)))
	}
	toDecide, err := s.objects.record(report)
	if err != nil {
		if status.Code(err) == codes.ResourceExhausted {
			limit.Objects.Met()
		}
		return err
	}
	if len(toDecide) > 0 && s.answering.Load() {
		s.pending.Add(toDecide...)
	}
	s.reported.Raise()
	if offers := report.GetOffers(); offers != nil {
		s.offers.Store(new(listOffers(s.caller.name, offers)))
		s.offersChanged.Raise()
	}
	if report.GetInventoryComplete() {
		s.inventoryComplete.Raise()
	}
	return nil
}

// timedStream knows for how long a Send has been waiting for the spoke.
type timedStream struct {
	linkv1.LinkService_SyncServer

	since atomic.Pointer[time.Time]
}

func (t *timedStream) Send(message *linkv1.SyncResponse) error {
	t.since.Store(new(time.Now()))
	defer t.since.Store(nil)
	return t.LinkService_SyncServer.Send(message)
}

func (t *timedStream) blockedFor(now time.Time) time.Duration {
	if since := t.since.Load(); since != nil {
		return now.Sub(*since)
	}
	return 0
}

package gateway

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/placement"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var (
	errStopping = status.Error(codes.Unavailable, "this gateway replica is shutting down")
	errClosed   = status.Error(codes.Canceled, "the connection was closed")
	errSilent   = status.Errorf(codes.DeadlineExceeded, "the spoke was silent for %s", wire.SilenceTimeout)
)

// session is one stream. Three goroutines serve it: one receives, one sends,
// and one writes the SpokeReport, so that none waits for another's peer.
type session struct {
	id      string
	caller  caller
	stream  linkv1.LinkService_SyncServer
	catalog *placement.Catalog
	feed    *placement.Feed
	ledger  *ledger
	pending *wire.Pending

	// end closes the stream with an error for the spoke.
	end context.CancelCauseFunc

	// hello is set before inventoried is raised.
	hello       *linkv1.Hello
	inventoried wake.Signal

	// offers are the spoke's, as it last sent them. offered is raised when it does.
	offers  atomic.Pointer[[]hubv1.ReportedOffer]
	offered wake.Signal

	// replaced is raised when anything may be placed differently on this spoke.
	replaced wake.Signal

	reported      wake.Signal
	reportChanged wake.Signal
}

// Sync serves one spoke's stream.
func (g *Gateway) Sync(stream linkv1.LinkService_SyncServer) (err error) {
	defer func() { endedStreams.WithLabelValues(status.Code(err).String()).Inc() }()

	who, err := authenticate(stream.Context(), g.opts.Credentials.current().roots)
	if err != nil {
		log.Log.Info("Refused a stream", "reason", status.Convert(err).Message())
		return err
	}
	logger := log.Log.WithValues("spoke", who.name)
	ctx, end := context.WithCancelCause(log.IntoContext(context.WithoutCancel(stream.Context()), logger))
	s := &session{
		id: rand.Text(), caller: who, stream: stream, end: end,
		catalog: g.opts.Catalog, feed: g.opts.Feed, ledger: newLedger(), pending: wire.NewPending(),
		offered: wake.New(), inventoried: wake.New(), replaced: wake.New(), reported: wake.New(), reportChanged: wake.New(),
	}
	defer context.AfterFunc(stream.Context(), func() { end(errClosed) })()
	go func() { end(g.serve(ctx, s)) }()

	// Only returning interrupts a blocked Send or Recv.
	select {
	case <-g.stopping:
		end(errStopping)
	case <-ctx.Done():
	}
	err = context.Cause(ctx)
	logger.Info("A stream ended", "reason", status.Convert(err).Message())
	return err
}

func (g *Gateway) serve(ctx context.Context, s *session) error {
	if err := g.admit(ctx, s); err != nil {
		return err
	}
	defer g.sessions.add(s)()
	// The Spoke may have changed before the session could hear of it.
	if err := s.caller.authorize(s.catalog.Spoke(s.caller.name)); err != nil {
		return err
	}
	writer := newReportWriter(g, s)
	if err := writer.claim(ctx); err != nil {
		return err
	}
	log.FromContext(ctx).Info("A stream opened", "stream", s.id)
	openStreams.Inc()
	defer openStreams.Dec()

	go writer.run(ctx)
	go func() { s.end(s.send(ctx)) }()
	<-ctx.Done()
	return context.Cause(ctx)
}

// admit returns once the caller is known to be a Spoke, its inventory is in,
// and the catalog is current.
func (g *Gateway) admit(ctx context.Context, s *session) error {
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	if err := s.caller.authorize(s.catalog.Spoke(s.caller.name)); err != nil {
		return err
	}
	go func() { s.end(s.receive()) }()
	select {
	case <-s.inventoried:
		return nil
	case <-time.After(wire.SilenceTimeout):
		return status.Errorf(codes.DeadlineExceeded, "the inventory was not complete within %s", wire.SilenceTimeout)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) catchUp(ctx context.Context) error {
	if err := s.feed.CatchUp(ctx); err != nil {
		return status.Errorf(codes.Unavailable, "the gateway is not current: %v", err)
	}
	return nil
}

func (s *session) receive() error {
	silence := time.AfterFunc(wire.SilenceTimeout, func() { s.end(errSilent) })
	defer silence.Stop()
	for {
		message, err := s.stream.Recv()
		if errors.Is(err, io.EOF) || status.Code(err) == codes.Canceled {
			return errClosed
		}
		if err != nil {
			return err
		}
		silence.Reset(wire.SilenceTimeout)
		if err := s.handle(message); err != nil {
			return err
		}
	}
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
	surprises, err := s.ledger.record(report)
	if err != nil {
		return err
	}
	s.pending.Add(surprises...)
	s.reported.Raise()
	if offers := report.GetOffers(); offers != nil {
		s.offers.Store(new(listOffers(s.caller.name, offers)))
		s.offered.Raise()
	}
	if report.GetInventoryComplete() {
		s.inventoried.Raise()
	}
	return nil
}

package gateway

import (
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/hub/trust"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kube/watchguard"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

var (
	errStopping = status.Error(codes.Unavailable, "this gateway replica is shutting down")
	errExpired  = status.Error(codes.Unavailable, "the certificate that opened this stream has expired")
	errClosed   = status.Error(codes.Canceled, "the connection was closed")
	errSilent   = status.Errorf(codes.DeadlineExceeded, "the spoke was silent for %s", wire.SilenceTimeout)
)

// barrier is what a session needs of a feed.Barrier.
type barrier interface {
	Wait(context.Context, time.Time) error
	SyncedAt() time.Time
}

// session is one stream. Three goroutines serve it, so that a slow spoke and a slow API server do not
// delay each other: one receives, one sends, and one queues the SpokeReport.
type session struct {
	id      string
	caller  caller
	stream  linkv1.LinkService_SyncServer
	trusted *trust.Credentials
	catalog *placement.Catalog
	barrier barrier
	watches *watchguard.Guard
	objects *objectTable
	pending *wire.Pending

	// budget limits what the spoke may send. sends shows whether the spoke reads.
	budget *rate.Limiter
	sends  *timedStream

	// end closes the stream with an error for the spoke.
	end context.CancelCauseFunc

	// hello is set before inventoryComplete is raised.
	hello             *linkv1.Hello
	inventoryComplete wake.Signal

	// answering is set once the hub answers the inventory. Until then, no key needs to be pending.
	answering atomic.Bool

	// offers are the spoke's, as it last sent them.
	offers        atomic.Pointer[[]hubv1.ReportedOffer]
	offersChanged wake.Signal

	// capacity is nil until the spoke has sent one.
	capacity atomic.Pointer[hubv1.Capacity]

	// tunnelError is nil until the spoke has sent one.
	tunnelError atomic.Pointer[string]

	// placementChanged is raised when the Spoke's labels or contracts change.
	placementChanged wake.Signal

	// windowOpens fires at windowOpensAt, if a change waits for that. Both belong to the
	// goroutine that sends.
	windowOpens   <-chan time.Time
	windowOpensAt time.Time

	// askedAfter is the end of the last soak for which a rollout needs word from the spoke.
	// The next message copies it to heardAfter.
	askedAfter, heardAfter atomic.Pointer[time.Time]

	// reported is raised by each report from the spoke, and reportChanged by each watch event for its
	// SpokeReport.
	reported      wake.Signal
	reportChanged wake.Signal
}

// Sync serves one spoke's stream.
func (g *Gateway) Sync(stream linkv1.LinkService_SyncServer) (err error) {
	defer func() { endedStreams.WithLabelValues(status.Code(err).String()).Inc() }()

	conn := connectionOf(stream.Context())
	defer conn.keepForStream()()
	who, err := authenticate(conn.State.PeerCertificates, g.opts.Credentials.Current())
	if err != nil {
		log.Log.Info("Refused a stream", "reason", status.Convert(err).Message())
		return err
	}
	defer func() { g.announceRefusal(who, err) }()
	budget, leave, err := g.admission.enter(who)
	if err != nil {
		return err
	}
	defer leave()

	logger := log.Log.WithValues("spoke", who.name)
	ctx, end := context.WithCancelCause(log.IntoContext(context.WithoutCancel(stream.Context()), logger))
	timed := &timedStream{LinkService_SyncServer: stream}
	s := &session{
		id: rand.Text(), caller: who, stream: timed, sends: timed, budget: budget, end: end,
		trusted: g.opts.Credentials, catalog: g.opts.Catalog, barrier: g.opts.Feed.All, watches: g.opts.Watches, objects: newObjectTable(), pending: wire.NewPending(),
		offersChanged: wake.New(), inventoryComplete: wake.New(), placementChanged: wake.New(), reported: wake.New(), reportChanged: wake.New(),
	}
	defer context.AfterFunc(stream.Context(), func() { end(errClosed) })()
	go func() {
		if err := g.open(ctx, s); err != nil {
			end(err)
		}
	}()

	// Nothing but a return from this handler interrupts a blocked Send or Recv.
	select {
	case <-g.stopping:
		end(errStopping)
	case <-time.After(time.Until(who.certificate.ExpiresAt.Time)):
		end(errExpired)
	case <-ctx.Done():
	}
	err = context.Cause(ctx)
	logger.Info("A stream ended", "reason", status.Convert(err).Message())
	return err
}

// announceRefusal records an event for a refused stream, unless the Spoke is revoked, which its status
// shows already.
func (g *Gateway) announceRefusal(who caller, err error) {
	spoke, code := g.opts.Catalog.Spoke(who.name), status.Code(err)
	if spoke != nil && !spoke.Spec.Revoked && (code == codes.PermissionDenied || code == codes.ResourceExhausted || code == codes.InvalidArgument) {
		g.opts.Events.Record(spoke, announce.Refused, "refused a stream: "+status.Convert(err).Message())
	}
}

// open starts the session's goroutines, which run until ctx ends. It does not wait for that, because
// its own stack has grown large by then.
func (g *Gateway) open(ctx context.Context, s *session) error {
	claimed := make(chan struct{})
	go func() {
		err := s.awaitClaim(ctx, claimed)
		if err == nil {
			err = s.send(ctx)
		}
		s.end(err)
	}()
	if err := g.admit(ctx, s); err != nil {
		return err
	}
	context.AfterFunc(ctx, g.sessions.add(s))
	// The Spoke may have changed before the session was registered for changes.
	if err := s.caller.authorize(s.catalog.Spoke(s.caller.name)); err != nil {
		return err
	}
	writer := newReportWriter(g, s)
	if err := g.admission.withSlot(ctx, writer.claim); err != nil {
		return err
	}
	log.FromContext(ctx).Info("A stream opened", "stream", s.id)
	openStreams.Inc()
	context.AfterFunc(ctx, openStreams.Dec)

	go writer.run(ctx)
	close(claimed)
	return nil
}

// admit returns once the caller is known to be a Spoke, its inventory is in,
// and the catalog is current.
func (g *Gateway) admit(ctx context.Context, s *session) error {
	if err := s.syncCatalog(ctx); err != nil {
		return err
	}
	if err := s.caller.authorize(s.catalog.Spoke(s.caller.name)); err != nil {
		return err
	}
	go func() { s.end(s.receive()) }()
	select {
	case <-s.inventoryComplete:
		return nil
	case <-time.After(wire.SilenceTimeout):
		return status.Errorf(codes.DeadlineExceeded, "the inventory was not complete within %s", wire.SilenceTimeout)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) syncCatalog(ctx context.Context) error {
	if err := s.barrier.Wait(ctx, time.Now()); err != nil {
		return status.Errorf(codes.Unavailable, "the gateway is not current: %v", err)
	}
	return nil
}

// heartbeat also tells the spoke which CAs it should hold.
func (s *session) heartbeat() *linkv1.SyncResponse {
	return &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Heartbeat{Heartbeat: &linkv1.Heartbeat{CaPins: s.trusted.Current().Pins()}}}
}

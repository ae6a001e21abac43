package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/tunnel"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// heartbeatSlack is how late the hub's heartbeat may be, before the spoke sends its
// own unprompted.
const heartbeatSlack = time.Second

var errSilent = fmt.Errorf("the hub was silent for %s", wire.SilenceTimeout)

// stream serves one stream to its end. It leaves nothing running, so the Store
// obeys only the newest.
func (l *Link) stream(ctx context.Context, id identity, casChanged wake.Signal) attempt {
	conn, err := l.dial(id)
	if err != nil {
		return attempt{err: err, enrolled: true}
	}
	defer conn.Close()
	hello := &linkv1.Hello{
		ProtocolVersion:   wire.Version,
		ProcessId:         l.ProcessID,
		Version:           names.Version(),
		KubernetesVersion: l.KubernetesVersion(ctx),
		Access:            l.Access,
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(wire.SilenceTimeout, func() { cancel(errSilent) })
	defer silence.Stop()

	stream, err := linkv1.NewLinkServiceClient(conn).Sync(ctx)
	if err != nil {
		return attempt{err: causeOr(ctx, err), enrolled: true, unanswered: true}
	}
	beat, tunnelErrors := wake.New(), make(chan string)
	running.Go(func() {
		// After io.EOF, Recv says why the stream ended.
		if err := l.send(ctx, stream, hello, beat, tunnelErrors); !errors.Is(err, io.EOF) {
			cancel(err)
		}
	})

	var opened time.Time
	named := id.named(l.Hub.CAPin)
	for {
		message, err := stream.Recv()
		if err != nil && opened.IsZero() {
			return attempt{err: causeOr(ctx, err), enrolled: true}
		} else if err != nil {
			connected.WithLabelValues(l.Name).Set(0)
			return attempt{err: causeOr(ctx, err), enrolled: true, lasted: time.Since(opened)}
		}
		silence.Reset(wire.SilenceTimeout)

		switch body := message.GetBody().(type) {
		case *linkv1.SyncResponse_Welcome:
			if opened.IsZero() {
				running.Go(func() { l.Market.Serve(ctx, conn) })
				running.Go(func() {
					l.keepTunnel(ctx, func() (net.Conn, error) { return l.open(ctx, id, tunnel.SessionPath) }, tunnelErrors)
				})
				if l.Welcomed != nil {
					l.Welcomed(func() (*grpc.ClientConn, error) { return l.dial(id) })
				}
			}
			opened = time.Now()
			connected.WithLabelValues(l.Name).Set(1)
			if l.Changed != nil {
				l.Changed(nil)
			}
			log.FromContext(ctx).Info("Connected to the hub", "address", l.Hub.Address, "name", l.Name)
		case *linkv1.SyncResponse_Heartbeat:
			beat.Raise()
			if pins := body.Heartbeat.GetCaPins(); len(pins) > 0 && !slices.Equal(pins, named) {
				casChanged.Raise()
			}
		case *linkv1.SyncResponse_Answered:
			l.Store.Answered()
		case *linkv1.SyncResponse_Apply:
			l.Store.Apply(body.Apply)
		case *linkv1.SyncResponse_Renew:
			l.Store.Renew(body.Renew)
		case *linkv1.SyncResponse_Keep:
			l.Store.Keep(wire.KeyOf(body.Keep.GetKey()), body.Keep.GetOrphaned())
		case *linkv1.SyncResponse_Withdraw:
			l.Store.Withdraw(wire.KeyOf(body.Withdraw.GetKey()), body.Withdraw.GetMoved())
		}
	}
}

func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// send has its heartbeats follow the hub's, which raise beat. Those go out in
// batches, so a hub wakes once for the answers of many clusters.
func (l *Link) send(ctx context.Context, stream linkv1.LinkService_SyncClient, hello *linkv1.Hello, beat wake.Signal, tunnelErrors <-chan string) error {
	changed, out := l.Store.Changed(), &reporter{stream: stream, pace: wire.NewPace(), meter: l.Meter}
	changed.Take() // The inventory covers these.
	if err := stream.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Hello{Hello: hello}}); err != nil {
		return err
	}
	if err := l.report(ctx, out, l.Store.Keys()); err != nil {
		return err
	}
	offered, err := l.Market.Offers(ctx)
	if err == nil {
		err = out.send(ctx, &linkv1.Report{InventoryComplete: true, Offers: offered})
	}

	overdue := time.NewTicker(wire.HeartbeatInterval)
	defer overdue.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-overdue.C:
			beat.Raise()
		case <-beat:
			overdue.Reset(wire.HeartbeatInterval + heartbeatSlack)
			err = stream.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Heartbeat{Heartbeat: &linkv1.Heartbeat{}}})
		case <-changed.Ready():
			err = l.report(ctx, out, changed.Take())
		case cause := <-tunnelErrors:
			err = out.send(ctx, &linkv1.Report{TunnelError: &cause})
		case <-l.Meter.Due():
			err = out.send(ctx, &linkv1.Report{})
		case <-l.Market.OffersChanged():
			before := offered
			if offered, err = l.Market.Offers(ctx); err == nil && !proto.Equal(before, offered) {
				err = out.send(ctx, &linkv1.Report{Offers: offered})
			}
		}
	}
	return err
}

func (l *Link) report(ctx context.Context, out *reporter, keys []kinds.Key) error {
	for len(keys) > 0 {
		report := &linkv1.Report{}
		for count, size := 0, 0; len(keys) > 0 && count < wire.ObjectsPerReport && size < wire.BytesPerReport; count, keys = count+1, keys[1:] {
			if status := l.Store.Status(keys[0]); status != nil {
				report.Objects, size = append(report.Objects, status), size+proto.Size(status)
			} else {
				report.Released = append(report.Released, wire.Key(keys[0]))
			}
		}
		if err := out.send(ctx, report); err != nil {
			return err
		}
	}
	return nil
}

// reporter keeps within what the hub allows a stream. While it waits, changes
// gather in the Store, and then share a Report.
type reporter struct {
	stream linkv1.LinkService_SyncClient
	pace   *rate.Limiter
	meter  Meter

	// capacity is the one that was last sent.
	capacity *linkv1.Capacity
}

// send adds the capacity if that has changed, so the hub never hears that an object is ready
// before it knows what room is left. It drops a report that says nothing.
func (r *reporter) send(ctx context.Context, report *linkv1.Report) error {
	capacity, err := r.meter.Capacity(ctx)
	if err != nil {
		return err
	}
	if capacity != r.capacity {
		r.capacity, report.Capacity = capacity, capacity
	}
	if proto.Size(report) == 0 {
		return nil
	}
	message := &linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: report}}
	if err := r.pace.WaitN(ctx, wire.Cost(message)); err != nil {
		return err
	}
	return r.stream.Send(message)
}

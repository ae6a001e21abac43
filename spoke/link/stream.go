package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/version"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// holdingsPerReport keeps the largest Report well under the hub's 1 MiB.
const holdingsPerReport = 200

var errSilent = fmt.Errorf("the hub was silent for %s", wire.SilenceTimeout)

var connected = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "hubward_link_connected",
	Help: "1 while the cluster has a stream to its hub.",
}, []string{"cluster"})

// stream serves one stream to its end, and says how long it was open. It
// leaves nothing running, so the Store obeys only the newest.
func (l *Link) stream(ctx context.Context, id identity) (time.Duration, error) {
	conn, err := l.dial(id)
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	hello := &linkv1.Hello{
		ProtocolVersion:   wire.Version,
		ProcessId:         l.ProcessID,
		Version:           version.String(),
		KubernetesVersion: l.KubernetesVersion(ctx),
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(wire.SilenceTimeout, func() { cancel(errSilent) })
	defer silence.Stop()

	stream, err := linkv1.NewLinkServiceClient(conn).Sync(ctx)
	if err != nil {
		return 0, causeOr(ctx, err)
	}
	running.Go(func() {
		// After io.EOF, Recv says why the stream ended.
		if err := l.send(ctx, stream, hello); !errors.Is(err, io.EOF) {
			cancel(err)
		}
	})

	var opened time.Time
	for {
		message, err := stream.Recv()
		if err != nil && opened.IsZero() {
			return 0, causeOr(ctx, err)
		} else if err != nil {
			connected.WithLabelValues(l.Name).Set(0)
			return time.Since(opened), causeOr(ctx, err)
		}
		silence.Reset(wire.SilenceTimeout)

		switch body := message.GetBody().(type) {
		case *linkv1.SyncResponse_Welcome:
			if opened.IsZero() {
				running.Go(func() { l.Market.Serve(ctx, conn) })
			}
			opened = time.Now()
			connected.WithLabelValues(l.Name).Set(1)
			log.FromContext(ctx).Info("Connected to the hub", "address", l.Hub.Address, "name", l.Name)
		case *linkv1.SyncResponse_Answered:
			l.Store.Answered()
		case *linkv1.SyncResponse_Apply:
			l.Store.Apply(body.Apply)
		case *linkv1.SyncResponse_Keep:
			l.Store.Keep(wire.KeyOf(body.Keep.GetKey()), body.Keep.GetOrphaned())
		case *linkv1.SyncResponse_Withdraw:
			l.Store.Withdraw(wire.KeyOf(body.Withdraw.GetKey()))
		}
	}
}

func causeOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (l *Link) send(ctx context.Context, stream linkv1.LinkService_SyncClient, hello *linkv1.Hello) error {
	changed := l.Store.Changed()
	changed.Take() // The inventory covers these.
	if err := stream.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Hello{Hello: hello}}); err != nil {
		return err
	}
	if err := l.report(stream, l.Store.Keys()); err != nil {
		return err
	}
	offered, err := l.Market.Offers(ctx)
	if err == nil {
		err = sendReport(stream, &linkv1.Report{InventoryComplete: true, Offers: offered})
	}

	heartbeat := time.NewTicker(wire.HeartbeatInterval)
	defer heartbeat.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-heartbeat.C:
			err = stream.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Heartbeat{Heartbeat: &linkv1.Heartbeat{}}})
		case <-changed.Ready():
			err = l.report(stream, changed.Take())
		case <-l.Market.OffersChanged():
			before := offered
			if offered, err = l.Market.Offers(ctx); err == nil && !proto.Equal(before, offered) {
				err = sendReport(stream, &linkv1.Report{Offers: offered})
			}
		}
	}
	return err
}

func (l *Link) report(stream linkv1.LinkService_SyncClient, keys []kinds.Key) error {
	for chunk := range slices.Chunk(keys, holdingsPerReport) {
		report := &linkv1.Report{}
		for _, key := range chunk {
			if holding := l.Store.Holding(key); holding != nil {
				report.Holdings = append(report.Holdings, holding)
			} else {
				report.Released = append(report.Released, wire.Key(key))
			}
		}
		if err := sendReport(stream, report); err != nil {
			return err
		}
	}
	return nil
}

func sendReport(stream linkv1.LinkService_SyncClient, report *linkv1.Report) error {
	return stream.Send(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: report}})
}

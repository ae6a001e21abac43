package gateway

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

const (
	// disconnectGrace is how long a spoke has to reconnect before its report says that it left.
	disconnectGrace = 5 * time.Second

	writeTimeout = 15 * time.Second
)

var errSuperseded = status.Error(codes.Aborted, "a newer stream of this spoke has taken over")

// reportWriter writes one session's SpokeReport. The report names the stream
// that owns it, and every write has a resourceVersion precondition, so a
// stream that was superseded cannot overwrite its successor.
type reportWriter struct {
	gateway *Gateway
	session *session

	// mu guards the fields below once the writer has been queued.
	mu     sync.Mutex
	stream hubv1.Stream

	// stored is the report as last read or written. It has no resourceVersion if the
	// report does not exist, and is nil if it must be read again.
	stored *hubv1.SpokeReport

	// notBefore is the earliest time for the next write.
	notBefore time.Time

	// writtenAt is when the queue last began a write.
	writtenAt time.Time

	// claimed is true once the claim is known to have succeeded.
	claimed bool

	// failed is true while this writer may have left a ReportSaved condition.
	failed bool
}

func newReportWriter(g *Gateway, s *session) *reportWriter {
	return &reportWriter{gateway: g, session: s, stream: hubv1.Stream{
		ID:       s.id,
		Replica:  g.opts.Replicas.Self(),
		Process:  text.Line(s.hello.GetProcessId(), wire.MaxWordBytes),
		OpenedAt: metav1.Now().Rfc3339Copy(),
	}}
}

// run queues the report after each change, until the session's ctx ends.
func (w *reportWriter) run(ctx context.Context) {
	for queue := w.gateway.reports; ; {
		select {
		case <-ctx.Done():
			w.close(context.Cause(ctx))
			return
		case <-w.session.reported:
			queue.add(w, w.session.objects.urgency())
		case <-w.session.offersChanged:
			queue.add(w, writeNow)
		case <-w.session.reportChanged:
			w.mu.Lock()
			if w.changedByOthers(ctx) {
				queue.add(w, writeFirst) // A newer stream may have taken over.
			}
			w.mu.Unlock()
		}
	}
}

// close queues a last write, which records the end of the stream unless another stream
// has claimed the report within the grace period.
func (w *reportWriter) close(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stream.ClosedAt = new(metav1.Now().Rfc3339Copy())
	w.stream.CloseReason = text.Line(status.Convert(cause).Message(), wire.MaxMessageBytes)
	w.notBefore = time.Now().Add(disconnectGrace)
	w.gateway.reports.add(w, writeNow)
}

// process is what a worker of the queue does with a report. If it is too early for a
// write, process only returns the time that is left.
func (w *reportWriter) process(ctx context.Context) (wait time.Duration, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if wait = time.Until(w.notBefore); wait > 0 {
		return wait, nil
	}
	if w.session.catalog.Spoke(w.session.caller.name) == nil {
		return 0, nil
	}
	if w.changedByOthers(ctx) {
		w.stored = nil
	} else if wait = time.Until(w.session.objects.batchEnd(w.writtenAt)); wait > 0 {
		return wait, nil
	}
	w.writtenAt = time.Now()
	w.notBefore = w.writtenAt.Add(minWriteInterval)
	err := w.flush(ctx)
	if errors.Is(err, errSuperseded) {
		w.session.end(err)
		return 0, nil
	}
	if w.stream.ClosedAt == nil {
		err = errors.Join(err, w.updateReportSaved(ctx, err))
	}
	return 0, err
}

// changedByOthers reports whether the cache shows a version that this writer has not seen.
func (w *reportWriter) changedByOthers(ctx context.Context) bool {
	cached := &hubv1.SpokeReport{}
	err := w.gateway.opts.Cache.Get(ctx, client.ObjectKey{Name: w.session.caller.name}, cached, client.UnsafeDisableDeepCopy)
	return err != nil || w.stored == nil || kube.Behind(w.stored.ResourceVersion, cached.ResourceVersion)
}

// flush writes the report if this stream still owns it.
func (w *reportWriter) flush(ctx context.Context) error {
	return retry.OnError(retry.DefaultRetry, kube.Outdated, func() error {
		if w.stored == nil {
			if err := w.read(ctx, w.gateway.opts.API); err != nil {
				return err
			}
		}
		// Only a stream that has owned the report may create it again. Otherwise, while the hub
		// may not create reports, each attempt to connect would stay in the queue.
		if owner := w.stored.Stream.ID; owner != w.stream.ID && (owner != "" || !w.claimed) {
			return errSuperseded
		}
		return w.write(ctx)
	})
}

func (w *reportWriter) read(ctx context.Context, reader client.Reader) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	stored := &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: w.session.caller.name}}
	if err := reader.Get(ctx, client.ObjectKeyFromObject(stored), stored); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading the SpokeReport: %w", err)
	}
	w.stored = stored
	return nil
}

// write stores the report if it differs from the stored one.
func (w *reportWriter) write(ctx context.Context) error {
	next, err := w.compose()
	if err != nil || equality.Semantic.DeepEqual(next, w.stored) {
		return err
	}
	w.gateway.reports.charge(report.Size(next))

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if api := w.gateway.opts.API; next.ResourceVersion == "" {
		err = api.Create(ctx, next)
	} else {
		// One empty entry turns off managed fields, which a single writer has no use for.
		next.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		err = api.Update(ctx, next)
	}
	if err != nil {
		w.stored = nil
		return fmt.Errorf("writing the SpokeReport: %w", err)
	}
	reportWrites.Inc()
	next.ManagedFields = nil
	w.stored = next
	return nil
}

// compose returns the report as it should be.
func (w *reportWriter) compose() (*hubv1.SpokeReport, error) {
	next := &hubv1.SpokeReport{TypeMeta: w.stored.TypeMeta, ObjectMeta: *w.stored.ObjectMeta.DeepCopy(), Stream: w.stream}
	next.Version = text.Line(w.session.hello.GetVersion(), wire.MaxWordBytes)
	next.KubernetesVersion = text.Line(w.session.hello.GetKubernetesVersion(), wire.MaxWordBytes)
	next.Access = w.session.hello.GetAccess()
	w.session.offersChanged.Lower()
	if offers := w.session.offers.Load(); offers != nil {
		next.Offers = *offers
	}
	w.session.reported.Lower()
	if heard := w.session.heardAfter.Load(); heard != nil {
		next.Stream.HeardAfter = new(metav1.NewMicroTime(*heard))
	}
	if cause := w.session.tunnelError.Load(); cause != nil {
		next.Stream.TunnelError = *cause
	}
	objects := w.session.objects.snapshot()
	next.Capacity = w.session.capacity.Load()
	return next, report.FillWith(next, objects)
}

package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/report"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wire"
)

const (
	// progressDelay is how long mere progress waits for company.
	progressDelay = 2 * time.Second

	// These make a large report wait longer; see ledger.patience.
	delayPerObject, lullPerObject = 2 * time.Millisecond, 100 * time.Microsecond

	// disconnectGrace is how long a spoke has to come back unnoticed.
	disconnectGrace = 5 * time.Second

	writeTimeout = 15 * time.Second

	// One spoke's report is written at most this often, failure or not.
	writesPerSecond, writeBurst = 5, 10
)

var errSuperseded = status.Error(codes.Aborted, "a newer stream of this spoke has taken over")

// reportWriter keeps one session's SpokeReport. The report names the stream
// that owns it, and every write has a resourceVersion precondition, so a
// stream that was superseded cannot overwrite its successor.
type reportWriter struct {
	gateway *Gateway
	session *session
	stream  hubv1.Stream
	pace    *rate.Limiter

	// stored is the report as last read or written. It has no resourceVersion
	// if it does not exist.
	stored *hubv1.SpokeReport

	// failed is true while this writer may have left a ReportSaved condition.
	failed bool
}

func newReportWriter(g *Gateway, s *session) *reportWriter {
	return &reportWriter{gateway: g, session: s, pace: rate.NewLimiter(writesPerSecond, writeBurst), stream: hubv1.Stream{
		ID:       s.id,
		Replica:  g.opts.Replicas.Self(),
		Process:  text.Line(s.hello.GetProcessId(), wire.MaxWordBytes),
		OpenedAt: metav1.Now().Rfc3339Copy(),
	}}
}

// run writes what the spoke reports until ctx ends, and then the disconnect.
func (w *reportWriter) run(ctx context.Context) {
	var due, quiet <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			w.close(ctx)
			return
		case <-w.session.reported:
			lull, longest := w.session.ledger.patience()
			if quiet = time.After(lull); due == nil {
				due = time.After(longest)
			}
			continue
		case <-w.session.reportChanged:
			if !w.changedByOthers(ctx) {
				continue
			}
			w.stored = nil
		case <-w.session.offered:
		case <-quiet:
		case <-due:
		}
		due, quiet = nil, nil
		err := w.flush(ctx)
		if errors.Is(err, errSuperseded) {
			w.session.end(err)
			return
		}
		if err := errors.Join(err, w.noteOutcome(ctx, err)); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Will try again")
			due = time.After(progressDelay)
		}
	}
}

// close records the end of the stream, unless another follows within the grace
// period. A replica that is stopping leaves that to its Lease.
func (w *reportWriter) close(ctx context.Context) {
	cause := context.Cause(ctx)
	w.stream.ClosedAt = new(metav1.Now().Rfc3339Copy())
	w.stream.CloseReason = text.Line(status.Convert(cause).Message(), wire.MaxMessageBytes)
	for ctx := context.WithoutCancel(ctx); ; {
		select {
		case <-w.gateway.stopping:
			return
		case <-time.After(disconnectGrace):
		}
		if w.session.catalog.Spoke(w.session.caller.name) == nil {
			return
		}
		if w.changedByOthers(ctx) {
			w.stored = nil
		}
		err := w.flush(ctx)
		if err == nil || errors.Is(err, errSuperseded) {
			return
		}
		log.FromContext(ctx).Error(err, "Will try again")
	}
}

func (w *reportWriter) changedByOthers(ctx context.Context) bool {
	cached := &hubv1.SpokeReport{}
	err := w.gateway.opts.Hub.GetCache().Get(ctx, client.ObjectKey{Name: w.session.caller.name}, cached, client.UnsafeDisableDeepCopy)
	return err != nil || w.stored == nil || kube.Behind(w.stored.ResourceVersion, cached.ResourceVersion)
}

// flush writes the report if this stream still owns it.
func (w *reportWriter) flush(ctx context.Context) error {
	if err := w.pace.Wait(ctx); err != nil {
		return err
	}
	return retry.OnError(retry.DefaultRetry, kube.Outdated, func() error {
		if w.stored == nil {
			if err := w.read(ctx, w.gateway.opts.Hub.GetAPIReader()); err != nil {
				return err
			}
		}
		if owner := w.stored.Stream.ID; owner != "" && owner != w.stream.ID {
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

// write composes the report only after its wait, so that whatever came meanwhile
// goes along, and a busy hub writes less.
func (w *reportWriter) write(ctx context.Context) error {
	paid := report.Size(w.stored)
	if err := w.awaitBudget(ctx, paid); err != nil {
		return err
	}
	// A new stream has had its turn on being admitted.
	if !w.session.ledger.hasNews() && w.stored.Stream.ID == w.stream.ID {
		if err := w.gateway.reportTurns.Acquire(ctx, 1); err != nil {
			return err
		}
		defer w.gateway.reportTurns.Release(1)
	}
	next, err := w.compose()
	if err != nil || equality.Semantic.DeepEqual(next, w.stored) {
		return err
	}
	w.gateway.budget.ReserveN(time.Now(), max(0, report.Size(next)-paid))

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if api := w.gateway.opts.Hub.GetClient(); next.ResourceVersion == "" {
		err = api.Create(ctx, next)
	} else {
		// One empty entry ends the tracking of fields, which a single writer has no use for.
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

// awaitBudget draws on the budget, and waits until that is covered. Failures go
// first: one that has come, or comes meanwhile, ends the wait.
func (w *reportWriter) awaitBudget(ctx context.Context, size int) error {
	drawn := w.gateway.budget.ReserveN(time.Now(), size)
	for covered := time.After(drawn.Delay()); !w.session.ledger.hasNews(); {
		select {
		case <-w.session.reported:
		case <-covered:
			return nil
		case <-ctx.Done():
			drawn.Cancel()
			return ctx.Err()
		}
	}
	return nil
}

// compose returns the report as it should be.
func (w *reportWriter) compose() (*hubv1.SpokeReport, error) {
	next := &hubv1.SpokeReport{TypeMeta: w.stored.TypeMeta, ObjectMeta: *w.stored.ObjectMeta.DeepCopy(), Stream: w.stream}
	next.Version = text.Line(w.session.hello.GetVersion(), wire.MaxWordBytes)
	next.KubernetesVersion = text.Line(w.session.hello.GetKubernetesVersion(), wire.MaxWordBytes)
	if offers := w.session.offers.Load(); offers != nil {
		next.Offers = *offers
	}
	w.session.reported.Lower()
	return next, report.Fill(next, w.session.ledger.snapshot())
}

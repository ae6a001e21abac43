package gateway

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/hub/announce"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/wire"
)

// cloneAfter is longer than a dead process's stream can seem alive. If two processes compete for an
// identity for longer, both are running.
const cloneAfter = wire.SilenceTimeout + 2*disconnectGrace

var (
	errOccupied = status.Error(codes.Unavailable, "another process's stream has not ended yet, which is usual just after a restart")
	errClone    = status.Error(codes.AlreadyExists,
		"another process stays connected with this identity; if this cluster is a clone, give it a clusterName and a token of its own, and delete its Secret hubward-identity")
)

// claim makes this stream the report's owner. The stream cannot begin before that, so this
// write bypasses the queue, but it keeps to the queue's rate limit.
func (w *reportWriter) claim(ctx context.Context) error {
	w.gateway.reports.throttle()
	w.stream.Certificate = &w.session.caller.certificate
	var reader client.Reader = w.gateway.opts.Cache
	err := retry.OnError(retry.DefaultRetry, kube.Outdated, func() error {
		err := w.read(ctx, reader)
		reader = w.gateway.opts.API
		if err != nil {
			return err
		}
		if w.ownedByAnotherProcess() {
			return errOccupied
		}
		return w.write(ctx)
	})
	switch {
	case err == nil:
		w.claimed = true
		if w.updateReportSaved(ctx, nil) != nil {
			w.session.reported.Raise() // The next write tries again.
		}
		return nil
	case errors.Is(err, errOccupied):
		return w.refuse()
	default:
		// The write may have been committed all the same.
		err = status.Errorf(codes.Unavailable, "the hub could not record the stream: %v", errors.Join(err, w.updateReportSaved(ctx, err)))
		w.session.end(err)
		w.close(err)
		return err
	}
}

func (w *reportWriter) ownedByAnotherProcess() bool {
	owner := w.stored.Stream
	switch {
	case owner.ID == "", owner.ClosedAt != nil, owner.Process == w.stream.Process:
		return false
	case owner.Replica == w.stream.Replica:
		return w.gateway.sessions.has(w.session.caller.name, owner.ID)
	default:
		return w.gateway.opts.Replicas.Alive(owner.Replica)
	}
}

// identityConflict is one process that is refused because another is connected with the same identity.
type identityConflict struct {
	spoke, owner, claimant string
}

// refuse returns the error for a refused process. It reports a clone only once a restart is ruled out.
func (w *reportWriter) refuse() error {
	name := w.session.caller.name
	began := w.gateway.conflicts.For(identityConflict{spoke: name, owner: w.stored.Stream.Process, claimant: w.stream.Process})
	if time.Since(began) < cloneAfter {
		return errOccupied
	}
	w.gateway.opts.Events.Record(w.session.catalog.Spoke(name), announce.DuplicateIdentity,
		"refused a second process with this Spoke's key; the first is still connected")
	return errClone
}

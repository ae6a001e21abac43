package gateway

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/internal/informer"
	"github.com/hubward/hubward/internal/wire"
)

// cloneAfter is longer than a dead process's stream can look alive. Two
// processes that contend for longer are both running.
const cloneAfter = wire.SilenceTimeout + 2*disconnectGrace

var (
	errOccupied = status.Error(codes.Unavailable, "another process's stream has not ended yet, which is usual just after a restart")
	errClone    = status.Error(codes.AlreadyExists,
		"another process stays connected with this identity; if this cluster is a clone, give it a clusterName and a token of its own, and delete its Secret hubward-identity")
)

// claim makes this stream the report's owner.
func (w *reportWriter) claim(ctx context.Context) error {
	hub := w.gateway.opts.Hub
	var reader client.Reader = hub.GetCache()
	err := retry.OnError(retry.DefaultRetry, informer.Outdated, func() error {
		err := w.read(ctx, reader)
		reader = hub.GetAPIReader()
		if err != nil {
			return err
		}
		if w.heldByAnotherProcess() {
			return errOccupied
		}
		return w.write(ctx)
	})
	switch {
	case err == nil:
		w.gateway.contests.settle(w.session.caller.name, w.stream.Process)
		return nil
	case errors.Is(err, errOccupied):
		return w.refuse()
	default:
		// The write may have been committed all the same.
		err = status.Errorf(codes.Unavailable, "the hub could not record the stream: %v", err)
		w.session.end(err)
		go w.close(ctx)
		return err
	}
}

func (w *reportWriter) heldByAnotherProcess() bool {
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

// refuse speaks of a clone only once a restart is ruled out.
func (w *reportWriter) refuse() error {
	name := w.session.caller.name
	if w.gateway.contests.lasted(name, w.stored.Stream.Process, w.stream.Process, time.Now()) < cloneAfter {
		return errOccupied
	}
	if spoke := w.session.catalog.Spoke(name); spoke != nil {
		w.gateway.opts.Hub.GetEventRecorder("hubward-hub").Eventf(spoke, nil, corev1.EventTypeWarning, "DuplicateIdentity", "Connect",
			"Refused a second process with this Spoke's key; the first is still connected")
	}
	return errClone
}

// contests remembers, for each spoke, since when one process has kept others
// out.
type contests struct {
	mu      sync.Mutex
	bySpoke map[string]contest
}

type contest struct {
	owner, claimant string
	since           time.Time
}

// lasted notes a refusal, and says for how long this owner has caused them.
func (c *contests) lasted(spoke, owner, claimant string, now time.Time) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	current := c.bySpoke[spoke]
	if current.owner != owner || current.claimant != claimant {
		current = contest{owner: owner, claimant: claimant, since: now}
		c.bySpoke[spoke] = current
	}
	return now.Sub(current.since)
}

// settle forgets a contest that this process has won.
func (c *contests) settle(spoke, process string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bySpoke[spoke].claimant == process {
		delete(c.bySpoke, spoke)
	}
}

package gateway

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// awaitClaim sends heartbeats until the stream owns its report. A spoke that gave up would lose its
// place in the queue, and a hub that is slow enough would then never get to the end of that.
func (s *session) awaitClaim(ctx context.Context, claimed <-chan struct{}) error {
	for {
		select {
		case <-claimed:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(untilHeartbeat()):
			// It names no CAs, so that the spoke does not leave the queue to renew its certificate.
			if err := s.write(&linkv1.SyncResponse{Body: &linkv1.SyncResponse_Heartbeat{Heartbeat: &linkv1.Heartbeat{}}}); err != nil {
				return err
			}
		}
	}
}

// send answers the inventory, and then sends differences until ctx ends.
func (s *session) send(ctx context.Context) error {
	welcome := &linkv1.Welcome{ProtocolVersion: min(wire.Version, s.hello.GetProtocolVersion())}
	if err := s.write(&linkv1.SyncResponse{Body: &linkv1.SyncResponse_Welcome{Welcome: welcome}}); err != nil {
		return err
	}
	s.answering.Store(true)
	s.pending.Add(slices.Concat(s.catalog.Keys(), s.objects.keys())...)
	answer := &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Answered{Answered: &linkv1.Answered{}}}

	var (
		err   error
		begun bool
		waits syncWaits
	)
	heartbeat := time.NewTimer(untilHeartbeat())
	defer heartbeat.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-heartbeat.C:
			heartbeat.Reset(untilHeartbeat())
			err = s.write(s.heartbeat())
		case <-s.windowOpens:
			s.windowOpens, s.windowOpensAt = nil, time.Time{}
			s.placementChanged.Raise()
		case <-s.placementChanged:
			s.pending.Add(slices.Concat(s.catalog.Keys(), s.objects.keys())...)
		case <-s.pending.Ready():
			err, begun = s.sendPending(ctx, &waits), true
		case err = <-waits.synced:
			if err == nil {
				err = s.sendSynced(ctx, &waits)
			}
		}
		if waits.syncNext(ctx, s.syncCatalog); err == nil && answer != nil && begun && !waits.hasClusterScoped() {
			answer, err = nil, s.write(answer)
		}
	}
	return err
}

// untilHeartbeat returns a delay that ends on a whole second, so that the heartbeats of all streams
// together wake the process only once a second.
func untilHeartbeat() time.Duration {
	return wire.HeartbeatInterval - time.Duration(time.Now().Nanosecond())
}

// perTurn is how many of one namespace's objects are sent before the others get a turn.
const perTurn = 50

// syncWaits has the keys that wait for a cache sync. Each kind has its own watch, so the catalog can
// show a later write of one kind before an earlier write of another. A change that might rest on such
// a mix waits, and others are sent meanwhile.
type syncWaits struct {
	// syncing waits for the sync that is under way, and next for one that begins after it.
	syncing, next sets.Set[kinds.Key]

	// synced is nil unless a sync is under way.
	synced chan error
}

// syncNext begins a sync, if some key needs one and none is under way.
func (w *syncWaits) syncNext(ctx context.Context, sync func(context.Context) error) {
	if w.synced == nil && len(w.next) > 0 {
		synced := make(chan error, 1)
		w.syncing, w.next, w.synced = w.next, nil, synced
		go func() { synced <- sync(ctx) }()
	}
}

// hasClusterScoped reports whether the answer to an inventory must wait. It does not wait for
// tenants, whose changes need never end.
func (w *syncWaits) hasClusterScoped() bool {
	return slices.ContainsFunc(w.syncing.Union(w.next).UnsortedList(), func(key kinds.Key) bool { return key.Namespace == "" })
}

func (w *syncWaits) add(keys []kinds.Key) {
	if w.next == nil && len(keys) > 0 {
		w.next = sets.New[kinds.Key]()
	}
	w.next.Insert(keys...)
}

// sendPending sends what one turn of the pending keys calls for.
func (s *session) sendPending(ctx context.Context, waits *syncWaits) error {
	var keys []kinds.Key
	for _, key := range s.pending.TakeTurn(perTurn) {
		keys = append(keys, s.catalog.KeysOn(key, s.caller.name)...)
	}
	deferred, err := s.instruct(ctx, keys, false)
	waits.add(deferred)
	return err
}

// sendSynced sends what has waited for the sync that has just ended.
func (s *session) sendSynced(ctx context.Context, waits *syncWaits) error {
	keys := slices.SortedFunc(maps.Keys(waits.syncing), kinds.Key.Compare)
	waits.syncing, waits.synced = nil, nil
	// The inputs of those that are deferred have changed again during the sync.
	deferred, err := s.instruct(ctx, keys, true)
	waits.add(deferred)
	return err
}

// instruct sends what the keys call for, and returns those that must wait for a cache sync.
// justSynced says that one has just ended.
func (s *session) instruct(ctx context.Context, keys []kinds.Key, justSynced bool) (deferred []kinds.Key, _ error) {
	syncedAt, debug := s.barrier.SyncedAt(), log.FromContext(ctx).V(1)
	for _, key := range keys {
		spoke := s.catalog.Spoke(s.caller.name)
		if err := s.caller.authorize(spoke); err != nil {
			return nil, err
		}
		observed := s.objects.expects(key)
		decision := s.catalog.Explain(key, spoke, observed)
		withdraws := decision.Action == placement.Withdraw && s.objects.knows(key)
		if withdraws || decision.Renew != nil || (decision.Action == placement.Apply && decision.Apply.GetHash() != observed.Hash) {
			// New labels, contracts or Secrets must never be combined with an older policy.
			policyMayLag := s.catalog.InputsChangedAt(key, spoke.Name).After(syncedAt)
			// An edit of a policy goes out at once, unless a mistake would be costly or likely.
			inputsMayLag := !justSynced && (withdraws || s.catalog.InStages(key, spoke.Name) || s.watches.Recovering())
			if policyMayLag || inputsMayLag {
				debug.Info("A change waits for a cache sync", "object", key.String(), "why", decision.Why)
				deferred = append(deferred, key)
				continue
			}
		}
		message := cmp.Or(s.objects.instruct(key, decision), s.objects.offer(key, decision.Renew))
		if debug.Enabled() {
			debug.Info("Decided what the cluster does with an object", "object", key.String(),
				"action", decision.Action, "why", decision.Why, "clusterHasIt", observed.Exists, "sent", message != nil)
		}
		s.decideAgainAt(decision.Until)
		if err := cmp.Or(s.write(message), s.askForWord(decision.SoakEndedAt)); err != nil {
			return nil, err
		}
	}
	return deferred, nil
}

// decideAgainAt sets the session's timer, unless that ends sooner or t is zero.
func (s *session) decideAgainAt(t time.Time) {
	if !t.IsZero() && (s.windowOpens == nil || t.Before(s.windowOpensAt)) {
		s.windowOpens, s.windowOpensAt = time.After(time.Until(t)), t
	}
}

// askForWord has the spoke's next message recorded as one that came after a soak had ended.
// A spoke answers a heartbeat at once.
func (s *session) askForWord(soakEndedAt time.Time) error {
	if !soakEndedAt.After(ptr.Deref(s.askedAfter.Load(), time.Time{})) {
		return nil
	}
	s.askedAfter.Store(&soakEndedAt)
	return s.write(s.heartbeat())
}

// write sends a message, unless that is nil.
func (s *session) write(message *linkv1.SyncResponse) error {
	if message != nil && s.stream.Send(message) != nil {
		return errClosed
	}
	return nil
}

package gateway

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// send answers the inventory, and then sends differences until ctx ends.
func (s *session) send(ctx context.Context) error {
	welcome := &linkv1.Welcome{ProtocolVersion: min(wire.Version, s.hello.GetProtocolVersion())}
	if err := s.write(&linkv1.SyncResponse{Body: &linkv1.SyncResponse_Welcome{Welcome: welcome}}); err != nil {
		return err
	}
	s.pending.Add(s.catalog.Keys()...)
	answer := &linkv1.SyncResponse{Body: &linkv1.SyncResponse_Answered{Answered: &linkv1.Answered{}}}

	var err error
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
			var complete bool
			if complete, err = s.sendPending(ctx); complete && answer != nil {
				answer, err = nil, s.write(answer)
			}
		}
	}
	return err
}

// untilHeartbeat returns a delay that ends on a whole second, so that the heartbeats of all streams
// together wake the process only once a second.
func untilHeartbeat() time.Duration {
	return wire.HeartbeatInterval - time.Duration(time.Now().Nanosecond())
}

// sendPending sends what the pending keys call for. Each kind has its own watch, so the catalog can
// show a later write of one kind before an earlier write of another. A change that might rest on such
// a mix waits for a cache sync. complete is false if some key is pending again.
func (s *session) sendPending(ctx context.Context) (complete bool, _ error) {
	var keys []kinds.Key
	for _, key := range s.pending.Take() {
		keys = append(keys, s.catalog.KeysOn(key, s.caller.name)...)
	}
	deferred, err := s.instruct(ctx, keys, false)
	if err == nil && len(deferred) > 0 {
		if err = s.syncCatalog(ctx); err == nil {
			deferred, err = s.instruct(ctx, deferred, true)
		}
	}
	// The inputs of these keys changed again during the sync.
	if len(deferred) > 0 {
		s.pending.Add(deferred...)
	}
	return err == nil && len(deferred) == 0, err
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
		message := cmp.Or(s.objects.instruct(key, decision.Action, decision.Apply), s.objects.offer(key, decision.Renew))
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

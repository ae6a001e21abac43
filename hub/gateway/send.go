package gateway

import (
	"context"
	"slices"
	"time"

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
		case <-s.replaced:
			s.pending.Add(slices.Concat(s.catalog.Keys(), s.ledger.keys())...)
		case <-s.pending.Ready():
			var complete bool
			if complete, err = s.sendPending(ctx); complete && answer != nil {
				answer, err = nil, s.write(answer)
			}
		}
	}
	return err
}

// untilHeartbeat ends on a whole second. All streams' heartbeats then wake the
// process once a second, and not once each.
func untilHeartbeat() time.Duration {
	return wire.HeartbeatInterval - time.Duration(time.Now().Nanosecond())
}

// sendPending sends what the pending keys call for. Each kind has a watch of its own,
// so the catalog can show a later write of one kind before an earlier write of
// another. A change that might rest on such a mix waits for the catalog to catch up.
// complete is false if some key is pending again.
func (s *session) sendPending(ctx context.Context) (complete bool, _ error) {
	var keys []kinds.Key
	for _, key := range s.pending.Take() {
		keys = append(keys, s.catalog.KeysOn(key, s.caller.name)...)
	}
	doubtful, err := s.instruct(keys, false)
	if err == nil && len(doubtful) > 0 {
		if err = s.catchUp(ctx); err == nil {
			doubtful, err = s.instruct(doubtful, true)
		}
	}
	// Their inputs changed again meanwhile.
	if len(doubtful) > 0 {
		s.pending.Add(doubtful...)
	}
	return err == nil && len(doubtful) == 0, err
}

// instruct sends what the keys call for, and returns those that must wait for the
// catalog to catch up. caughtUp says that it has just done so.
func (s *session) instruct(keys []kinds.Key, caughtUp bool) (doubtful []kinds.Key, _ error) {
	currentAt := s.feed.CurrentAt()
	for _, key := range keys {
		spoke := s.catalog.Spoke(s.caller.name)
		if err := s.caller.authorize(spoke); err != nil {
			return nil, err
		}
		held := s.ledger.expects(key)
		action, apply := s.catalog.Decide(key, spoke, held)
		withdraws := action == placement.Withdraw && s.ledger.knows(key)
		if withdraws || (action == placement.Apply && apply.GetHash() != held.Hash) {
			// New labels, contracts or Secrets never meet an older policy.
			policyMayLag := s.catalog.InputsChangedAt(key, spoke.Name).After(currentAt)
			// An edit of a policy goes out at once, unless a mistake would be costly or likely.
			inputsMayLag := !caughtUp && (withdraws || s.catalog.InStages(key, spoke.Name) || s.watches.Recovering())
			if policyMayLag || inputsMayLag {
				doubtful = append(doubtful, key)
				continue
			}
		}
		if message := s.ledger.instruct(key, action, apply); message != nil {
			if err := s.write(message); err != nil {
				return nil, err
			}
		}
	}
	return doubtful, nil
}

func (s *session) write(message *linkv1.SyncResponse) error {
	if s.stream.Send(message) != nil {
		return errClosed
	}
	return nil
}

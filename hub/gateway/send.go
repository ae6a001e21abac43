package gateway

import (
	"context"
	"slices"
	"time"

	"github.com/hubward/hubward/hub/placement"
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
	if err := s.sendPending(ctx); err != nil {
		return err
	}
	err := s.write(&linkv1.SyncResponse{Body: &linkv1.SyncResponse_Answered{Answered: &linkv1.Answered{}}})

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
			err = s.sendPending(ctx)
		}
	}
	return err
}

// untilHeartbeat ends on a whole second. All streams' heartbeats then wake the
// process once a second, and not once each.
func untilHeartbeat() time.Duration {
	return wire.HeartbeatInterval - time.Duration(time.Now().Nanosecond())
}

// sendPending withdraws, and serves a rollout's stages, only from a catalog that
// has just proved current. Each kind has a watch of its own, so a policy's new
// selector or revision can arrive before the label that was set on the Spoke first.
func (s *session) sendPending(ctx context.Context) error {
	var keys []kinds.Key
	for _, key := range s.pending.Take() {
		keys = append(keys, s.catalog.Places(key, s.caller.name)...)
	}
	doubtful, err := s.instruct(keys, false)
	if err != nil || len(doubtful) == 0 {
		return err
	}
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	_, err = s.instruct(doubtful, true)
	return err
}

// instruct sends what the keys call for. It returns those that need a catalog
// that has proved current, unless it has.
func (s *session) instruct(keys []kinds.Key, current bool) (doubtful []kinds.Key, _ error) {
	for _, key := range keys {
		spoke := s.catalog.Spoke(s.caller.name)
		if err := s.caller.authorize(spoke); err != nil {
			return nil, err
		}
		held := s.ledger.expects(key)
		action, apply := s.catalog.Decide(key, spoke, held)
		if action == placement.Withdraw && !current {
			if s.ledger.knows(key) {
				doubtful = append(doubtful, key)
			}
		} else if action == placement.Apply && !current && apply.GetHash() != held.Hash && s.catalog.InStages(key, spoke.Name) {
			doubtful = append(doubtful, key)
		} else if message := s.ledger.instruct(key, action, apply); message != nil {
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

package simulated

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// applyTime is how long an object is progressing.
const applyTime = 100 * time.Millisecond

// store is a cluster in memory, on which everything succeeds, or everything fails. It implements link.Store and link.Meter.
type store struct {
	life         context.Context
	fails        bool
	capacity     *linkv1.Capacity
	instructions *atomic.Int64
	changed      *wire.Pending
	answeredAt   atomic.Pointer[time.Time]

	// dial opens a further connection to the hub.
	dial atomic.Pointer[func() (*grpc.ClientConn, error)]

	mu   sync.Mutex
	held map[kinds.Key]object
}

type object struct {
	hash           uint64
	done, orphaned bool
}

// Apply reports twice, as a real spoke does at the least.
func (s *store) Apply(apply *linkv1.Apply) {
	key, hash := wire.KeyOf(apply.GetKey()), apply.GetHash()
	s.instructions.Add(1)
	s.change(key, func() { s.held[key] = object{hash: hash} })
	time.AfterFunc(applyTime, func() {
		if kinds.Named(key.Kind).IsBundle && s.awaitChart(apply) != nil {
			return
		}
		s.change(key, func() {
			if s.held[key].hash == hash {
				s.held[key] = object{hash: hash, done: true}
			}
		})
	})
}

// Renew has nothing to take, since the store keeps no content.
func (*store) Renew(*linkv1.Renew) {}

func (s *store) Keep(key kinds.Key, orphaned bool) {
	s.instructions.Add(1)
	s.change(key, func() { s.held[key] = object{done: true, orphaned: orphaned} })
}

func (s *store) Withdraw(key kinds.Key, _ bool) {
	s.instructions.Add(1)
	s.change(key, func() { delete(s.held, key) })
}

func (s *store) change(key kinds.Key, f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held == nil {
		s.held = map[kinds.Key]object{}
	}
	f()
	s.changed.Add(key)
}

// Capacity never changes.
func (s *store) Capacity(context.Context) (*linkv1.Capacity, error) { return s.capacity, nil }

func (*store) Due() <-chan struct{} { return nil }

func (s *store) Answered() { s.answeredAt.Store(new(time.Now())) }

func (s *store) Changed() *wire.Pending { return s.changed }

func (s *store) Keys() []kinds.Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.held))
}

func (s *store) Status(key kinds.Key) *linkv1.ObjectStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	obj, held := s.held[key]
	if !held {
		return nil
	}
	status := &linkv1.ObjectStatus{Key: wire.Key(key), Hash: obj.hash, State: linkv1.State_STATE_PROGRESSING, Orphaned: obj.orphaned}
	switch nodes := s.capacity.GetNodes(); {
	case !obj.done:
	case s.fails:
		status.State, status.Nodes = linkv1.State_STATE_FAILED, []*linkv1.NodeCount{{Runtime: spokev1.RuntimeContainerd, Failed: nodes}}
		for i := range wire.MaxCauses {
			message := fmt.Sprintf("%s on node %d of %d: %s", key, i, nodes, strings.Repeat("the runtime refused its new configuration; ", 12))
			status.Causes = append(status.Causes, wire.Cause(fmt.Sprint("node-", i), reasons.Failed, message))
		}
	default:
		status.State, status.Nodes = linkv1.State_STATE_READY, []*linkv1.NodeCount{{Runtime: spokev1.RuntimeContainerd, Ready: nodes}}
	}
	return status
}

// noMarket neither sells nor buys. It implements link.Market.
type noMarket struct{}

func (noMarket) Offers(context.Context) (*linkv1.Offers, error) { return &linkv1.Offers{}, nil }

func (noMarket) OffersChanged() <-chan struct{} { return nil }

// Serve keeps a watch open, as every real spoke does.
func (noMarket) Serve(ctx context.Context, conn grpc.ClientConnInterface) {
	watch, err := linkv1.NewMarketServiceClient(conn).Watch(ctx, &linkv1.WatchRequest{})
	for err == nil {
		_, err = watch.Recv()
	}
}

// Package capacity tells the hub of a cluster's nodes and free room, coarsely enough that a busy
// cluster causes few writes there, and a quiet one none.
package capacity

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// interval is how often a change of Nodes or Pods is looked at.
const interval = 2 * time.Second

// Meter measures one cluster. It implements link.Meter.
type Meter struct {
	informers cache.Informers

	// outdated is true if a Node or Pod has changed since the last measurement.
	outdated atomic.Bool
	due      wake.Signal

	mu       sync.Mutex
	measured *linkv1.Capacity
	damper   damper
}

// Start returns a Meter that follows the cluster until ctx ends. The cache must have slimmed Nodes
// and Pods.
func Start(ctx context.Context, informers cache.Informers) (*Meter, error) {
	m := &Meter{informers: informers, due: wake.New()}
	outdate := func() { m.outdated.Store(true) }
	outdate()
	if err := errors.Join(
		kube.Follow(ctx, informers, &corev1.Node{}, func(*corev1.Node, bool) { outdate() }),
		kube.Follow(ctx, informers, &corev1.Pod{}, func(*corev1.Pod, bool) { outdate() }),
	); err != nil {
		return nil, err
	}
	go func() {
		for ctx.Err() == nil {
			if wake.Sleep(ctx, interval); m.mayChange() {
				m.due.Raise()
			}
		}
	}()
	return m, nil
}

func (m *Meter) mayChange() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.outdated.Load() || len(m.damper.risenAt) > 0
}

// Due receives when Capacity may have changed.
func (m *Meter) Due() <-chan struct{} { return m.due }

// Capacity returns what the hub should know now. It returns the same pointer until that changes.
func (m *Meter) Capacity(ctx context.Context) (*linkv1.Capacity, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.outdated.Swap(false) {
		nodes, nodesErr := kube.Cached(ctx, m.informers, &corev1.Node{})
		pods, podsErr := kube.Cached(ctx, m.informers, &corev1.Pod{})
		if err := errors.Join(nodesErr, podsErr); err != nil {
			m.outdated.Store(true)
			return nil, err
		}
		m.measured = measure(nodes, pods)
	}
	return m.damper.next(m.measured, time.Now()), nil
}

// Less room is reported at once, so that the hub never counts on room that is gone. More room
// must last: for a moment if it is over a quarter more, and otherwise for long.
const (
	largeRiseAfter = 10 * time.Second
	smallRiseAfter = 5 * time.Minute
)

// damper keeps pods that come and go from changing what is reported.
type damper struct {
	reported *linkv1.Capacity

	// risenAt has the resources of which more is free than was reported, and since when.
	risenAt map[string]time.Time
}

func (d *damper) next(measured *linkv1.Capacity, now time.Time) *linkv1.Capacity {
	next, risenAt := proto.CloneOf(measured), map[string]time.Time{}
	for name, free := range measured.GetFree() {
		was, known := d.reported.GetFree()[name]
		if !known || free <= was || measured.GetAllocatable()[name] != d.reported.GetAllocatable()[name] {
			continue
		}
		since, rising := d.risenAt[name]
		if !rising {
			since = now
		}
		if lasted := now.Sub(since); lasted < largeRiseAfter || (lasted < smallRiseAfter && 4*free <= 5*was) {
			next.Free[name], risenAt[name] = was, since
		}
	}
	if d.risenAt = risenAt; !proto.Equal(next, d.reported) {
		d.reported = next
	}
	return d.reported
}

package engine

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Job runs slow work in the background, so that it delays no repair. The zero
// Job is ready for use by one goroutine.
type Job[V comparable] struct {
	key    string
	cancel context.CancelFunc
	latest *latest[V]
}

type latest[V comparable] struct {
	sync.Mutex
	value V
	known bool
}

// Work returns a result, and roughly how long to wait before it runs again. Zero means never.
type Work[V comparable] func(context.Context) (V, time.Duration)

// Poll returns the latest result of the work that key identifies, if there is one. A new key stops the
// earlier work and starts this one. wake is called whenever the result changes.
func (j *Job[V]) Poll(ctx context.Context, key string, wake func(), work Work[V]) (V, bool) {
	if j.latest == nil || key != j.key {
		j.Stop()
		ctx, j.cancel = context.WithCancel(ctx)
		j.key, j.latest = key, &latest[V]{}
		go j.latest.follow(ctx, wake, work)
	}
	j.latest.Lock()
	defer j.latest.Unlock()
	return j.latest.value, j.latest.known
}

// Stop ends the work, and forgets its result.
func (j *Job[V]) Stop() {
	if j.cancel != nil {
		j.cancel()
	}
	*j = Job[V]{}
}

func (l *latest[V]) follow(ctx context.Context, wake func(), work Work[V]) {
	for {
		value, again := work(ctx)
		if ctx.Err() != nil {
			return
		}
		l.Lock()
		changed := !l.known || l.value != value
		l.value, l.known = value, true
		l.Unlock()
		if changed {
			wake()
		}
		if again == 0 {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait.Jitter(again, 0.2)):
		}
	}
}

package engine

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Job runs slow work in the background, so that it delays no repair. The zero
// Job is ready for use by one goroutine.
type Job[V comparable] struct {
	key    string
	cancel context.CancelFunc

	// latest belongs to the work of one key, so stopped work cannot overwrite a newer result.
	latest *atomic.Pointer[V]
}

// Work returns a result, and roughly how long to wait before it runs again. Zero means never.
type Work[V comparable] func(context.Context) (V, time.Duration)

// Poll returns the latest result of the work that key identifies, if there is one. A new key stops the
// earlier work and starts this one. wake is called whenever the result changes.
func (j *Job[V]) Poll(ctx context.Context, key string, wake func(), work Work[V]) (result V, done bool) {
	if j.latest == nil || key != j.key {
		j.Stop()
		ctx, j.cancel = context.WithCancel(ctx)
		j.key, j.latest = key, new(atomic.Pointer[V])
		go work.repeat(ctx, j.latest, wake)
	}
	if latest := j.latest.Load(); latest != nil {
		return *latest, true
	}
	return result, false
}

// Stop ends the work, and forgets its result.
func (j *Job[V]) Stop() {
	if j.cancel != nil {
		j.cancel()
	}
	*j = Job[V]{}
}

func (work Work[V]) repeat(ctx context.Context, latest *atomic.Pointer[V], wake func()) {
	for {
		value, again := work(ctx)
		if ctx.Err() != nil {
			return
		}
		if previous := latest.Swap(&value); previous == nil || *previous != value {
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

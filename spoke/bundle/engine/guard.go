package engine

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/metrics"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/spoke/bundle/problem"
)

// What one render may take.
const (
	maxRenderBytes = 640 << 20
	maxRenderTime  = 2 * time.Minute

	guardInterval = 10 * time.Millisecond
)

// rendering lets one render run at a time, so that the growth of the heap is its own.
var rendering sync.Mutex

var errUnrenderable = fmt.Errorf("rendering it takes more than %d MiB or %s; look for a loop, or split it", maxRenderBytes>>20, maxRenderTime)

// render runs code that a source steers, such as a chart's templates. Nothing can interrupt that. If
// it goes past the limits, render records so and ends the process, before the kernel kills the whole
// spoke. The next engine does not try that version again.
func (s *syncer) render(ctx context.Context, version names.Digest, run func() error) error {
	inv := s.target.Inventory()
	if inv.Unrenderable == version {
		return problem.Stalled(reasons.RenderFailed, "%w", errUnrenderable)
	}
	rendering.Lock()
	defer rendering.Unlock()
	done := make(chan error, 1)
	began, before := time.Now(), heapBytes()
	go func() {
		defer func() {
			if cause := recover(); cause != nil {
				done <- fmt.Errorf("rendering it failed: %v", cause)
			}
		}()
		done <- run()
	}()

	for tick := time.Tick(guardInterval); ; {
		select {
		case err := <-done:
			return renderProblem(err)
		case <-tick:
		}
		if heapBytes() > before+maxRenderBytes || time.Since(began) > maxRenderTime {
			inv.Unrenderable = version
			saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
			log.FromContext(ctx).Error(errors.Join(errUnrenderable, s.target.Save(saving)), "Ending the engine to stop a render")
			cancel()
			os.Exit(1) //nolint:gocritic // Nothing else stops a render, and the lock goes with the process.
		}
	}
}

// renderProblem tells the source's own errors from those of a lookup that a retry may mend.
func renderProblem(err error) error {
	_, unreachable := errors.AsType[net.Error](err)
	if err == nil || unreachable || apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err) || apierrors.IsTimeout(err) || apierrors.IsInternalError(err) {
		return err
	}
	return problem.Stalled(reasons.RenderFailed, "%w", err)
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

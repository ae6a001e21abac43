// Package bench measures Hubward in the lab, and writes the figures of
// docs/operating/performance.md, which also has the method.
package bench

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/hubward/hubward/e2e/lab"
)

// Options are common to all runs.
type Options struct {
	// Dir gets a folder with each run's logs. Empty means that none is kept.
	Dir string

	// Pprof is where the measured process serves profiles, if anywhere.
	Pprof string

	// Helm is the helm program, with which a fleet run compares a chart's delivery.
	Helm string

	// Idle is how long a quiet fleet is watched.
	Idle time.Duration
}

// inLab calls run with a lab that ends with it.
func inLab[R any](ctx context.Context, opts Options, run func(context.Context, *lab.Lab) (R, error)) (result R, err error) {
	var dir string
	if opts.Dir != "" {
		if dir, err = os.MkdirTemp(opts.Dir, "lab-"); err != nil {
			return result, err
		}
	}
	l, err := lab.New(ctx, lab.Options{Dir: dir})
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithCancel(ctx)
	result, err = run(ctx, l)
	cancel()
	return result, errors.Join(err, l.Close())
}

// profiled returns the values that make either chart's process serve profiles.
func (o Options) profiled() lab.Values {
	if o.Pprof == "" {
		return lab.Values{}
	}
	return lab.Values{"env": []corev1.EnvVar{{Name: "HUBWARD_PPROF_ADDRESS", Value: o.Pprof}}}
}

// step is a part of a run.
type step struct {
	name string
	run  func(context.Context) error
}

// Progress is a part of every run's result.
type Progress struct {
	// TimedOut names the step in which the time ran out, if it did. What was not measured by then is zero.
	TimedOut string `json:"timedOut,omitempty"`
}

func (p *Progress) runSteps(ctx context.Context, steps ...step) error {
	for _, s := range steps {
		log.Print(s.name)
		if err := s.run(ctx); err != nil {
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				p.TimedOut = s.name
			}
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}

// parallel calls f for 0 to n-1, at most limit at a time.
func parallel(ctx context.Context, n, limit int, f func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(limit)
	for i := range n {
		group.Go(func() error { return f(ctx, i) })
	}
	return group.Wait()
}

// poll returns once done does.
func poll(ctx context.Context, done func() bool) error {
	return wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) { return done(), nil })
}

// rest lets time pass. If ctx ends meanwhile, the next call says so.
func rest(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

func since(start time.Time) float64 { return time.Since(start).Seconds() }

func median(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }

// series returns the names prefix-0000 and onwards.
func series(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%04d", prefix, i)
	}
	return names
}

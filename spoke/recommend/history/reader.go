package history

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/api"
	"github.com/prometheus/common/model"

	"github.com/hubward/hubward/spoke/recommend/sizing"
)

const (
	// maxSteps is under Prometheus's limit of 11,000 points a series.
	maxSteps = 10_000

	// maxPoints is how many points an answer is expected to hold at most.
	maxPoints = 100_000

	// maxTimeouts in a row, of ever smaller queries, mean that the server hangs.
	maxTimeouts = 6

	stepsInHour = int(time.Hour / sizing.Step)
	stepsInDay  = 24 * stepsInHour
)

// Window is the time that a run looks back on.
type Window struct {
	end   time.Time
	steps int
}

// NewWindow ends on a multiple of the step, to which query frontends would
// round it anyway.
func NewWindow(now time.Time, length time.Duration) Window {
	return Window{end: now.Truncate(sizing.Step), steps: int(length / sizing.Step)}
}

// IsEmpty reports whether the run needs no history.
func (w Window) IsEmpty() bool { return w.steps == 0 }

// End returns the time of the last sample.
func (w Window) End() time.Time { return w.end }

// Time returns the time of a series' sample.
func (w Window) Time(step int) time.Time {
	return w.end.Add(-time.Duration(w.steps-1-step) * sizing.Step)
}

// Reader reads one window. It may be used concurrently.
type Reader struct {
	client  api.Client
	window  Window
	cluster string
	close   func()

	// checked returns the outcome of checkStore, which runs before the first read.
	checked func() error

	// outage, once set, fails every read, so that a server which is down is not asked for each batch.
	outage atomic.Pointer[error]

	// timeouts counts those since the last answer.
	timeouts atomic.Int32

	// tooSlow is the points of the last query that timed out, or zero. No query as large is sent again.
	tooSlow atomic.Int64

	// sparse is true once samples have turned out too far apart for rate.
	sparse atomic.Bool
}

// Close ends the reader's connections.
func (r *Reader) Close() { r.close() }

// part selects a range of a batch's items, and a range of the window's steps.
type part struct{ lo, hi, from, to int }

// request is one expression, for any part of a batch.
type request struct {
	// series is how many series each subject is expected to have at a time.
	series []int

	expr  func(lo, hi int) string
	visit func(p part, answer model.Matrix)
}

// read visits parts that cover the batch and the window, each once.
func (r *Reader) read(ctx context.Context, req request) error {
	series := 0
	for _, n := range req.series {
		series += n
	}
	if series == 0 {
		return nil
	}
	if err := r.checked(); err != nil {
		return err
	}
	span := max(stepsInHour, min(maxSteps, maxPoints/series))
	for from := 0; from < r.window.steps; from += span {
		if err := r.readPart(ctx, req, part{0, len(req.series), from, min(from+span, r.window.steps)}); err != nil {
			return err
		}
	}
	return nil
}

// readPart halves a part for as long as the server finds it too large, or takes too long over it.
func (r *Reader) readPart(ctx context.Context, req request, p part) error {
	var points int64
	for _, series := range req.series[p.lo:p.hi] {
		points += int64(series * (p.to - p.from))
	}
	first, second, divisible := p.halves()
	if tooSlow := r.tooSlow.Load(); tooSlow == 0 || points < tooSlow || !divisible {
		matrix, err := r.query(ctx, req.expr(p.lo, p.hi), p)
		if err == nil {
			req.visit(p, matrix)
		}
		if errors.Is(err, errTimeout) {
			r.tooSlow.Store(points)
		}
		if !errors.Is(err, errTooLarge) || !divisible {
			return err
		}
	}
	if err := r.readPart(ctx, req, first); err != nil {
		return err
	}
	return r.readPart(ctx, req, second)
}

func (p part) halves() (first, second part, divisible bool) {
	first, second = p, p
	switch steps, subjects := p.to-p.from, p.hi-p.lo; {
	case steps > stepsInDay, subjects == 1 && steps > stepsInHour:
		first.to, second.from = p.from+steps/2, p.from+steps/2
	case subjects > 1:
		first.hi, second.lo = p.lo+subjects/2, p.lo+subjects/2
	}
	return first, second, first != p
}

// samples calls f with the step and value of each usable sample within a part.
func (r *Reader) samples(p part, stream *model.SampleStream, f func(step int, value float64)) {
	start := r.window.Time(0).UnixMilli()
	for _, sample := range stream.Values {
		step, value := int((int64(sample.Timestamp)-start)/sizing.Step.Milliseconds()), float64(sample.Value)
		if step >= p.from && step < p.to && value >= 0 && !math.IsInf(value, 0) {
			f(step, value)
		}
	}
}

// merge is like samples, for several series that measure the same thing, such as those of two scrapers or
// of a restarted container. It takes the highest value at each step.
func (r *Reader) merge(p part, streams []*model.SampleStream, f func(step int, value float64)) {
	if len(streams) == 1 {
		r.samples(p, streams[0], f)
		return
	}
	merged := sizing.NewSeries(r.window.steps)
	for _, stream := range streams {
		r.samples(p, stream, merged.Raise)
	}
	for step, value := range merged {
		if !math.IsNaN(value) {
			f(step, value)
		}
	}
}

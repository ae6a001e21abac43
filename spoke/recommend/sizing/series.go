// Package sizing turns a history of usage into a request. It knows nothing of
// Kubernetes or Prometheus.
package sizing

import (
	"math"
	"slices"
	"time"
)

// Step is the time between two samples.
const Step = 5 * time.Minute

// Series has a sample a Step, oldest first, and NaN where there is none. All
// the series of a run end at the same time.
type Series []float64

// NewSeries returns a series of gaps.
func NewSeries(steps int) Series { return slices.Repeat(Series{math.NaN()}, steps) }

// Raise makes the sample at i at least value.
func (s Series) Raise(i int, value float64) {
	if math.IsNaN(s[i]) || value > s[i] {
		s[i] = value
	}
}

// Add adds value to the sample at i.
func (s Series) Add(i int, value float64) {
	if math.IsNaN(s[i]) {
		s[i] = 0
	}
	s[i] += value
}

// Last returns the newest part of the series.
func (s Series) Last(d time.Duration) Series { return s[max(0, len(s)-int(d/Step)):] }

// Observed returns a copy of the samples without the gaps.
func (s Series) Observed() []float64 { return slices.DeleteFunc(slices.Clone(s), math.IsNaN) }

// Distribution returns the samples in ascending order.
func (s Series) Distribution() Distribution {
	samples := s.Observed()
	slices.Sort(samples)
	return samples
}

// Distribution is samples in ascending order.
type Distribution []float64

// Length is how much history the samples cover.
func (d Distribution) Length() time.Duration { return time.Duration(len(d)) * Step }

// Quantile interpolates between the two nearest samples. With none, it is zero.
func (d Distribution) Quantile(q float64) float64 {
	if len(d) == 0 {
		return 0
	}
	rank, part := math.Modf(q * float64(len(d)-1))
	below, above := d[int(rank)], d[min(int(rank)+1, len(d)-1)]
	return below + (above-below)*part
}

// Median is the sample in the middle.
func (d Distribution) Median() float64 { return d.Quantile(0.5) }

// Peak is the largest sample.
func (d Distribution) Peak() float64 { return d.Quantile(1) }

package backtest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/hubward/hubward/e2e/usage"
)

// Score is the cost and the risk of some requests, in the second week.
type Score struct {
	Cores, GiB float64

	// AbovePercent is the share of all CPU samples that lay above the request.
	AbovePercent float64

	// Exceeded counts the machines whose memory ever did.
	Exceeded int
}

func (s Score) String() string {
	return fmt.Sprintf("cores=%.1f above=%.2f%% gib=%.1f exceeded=%d", s.Cores, s.AbovePercent, s.GiB, s.Exceeded)
}

// ScoreOf takes a size for each machine.
func ScoreOf(machines []Machine, sizes []Size) Score {
	var (
		score          Score
		samples, above int
	)
	for i, m := range machines {
		size := sizes[i]
		score.Cores, score.GiB, samples = score.Cores+size.Cores, score.GiB+size.Bytes/(1<<30), samples+len(m.Second)
		for _, s := range m.Second {
			if s.Cores > size.Cores+1e-9 {
				above++
			}
		}
		if slices.ContainsFunc(m.Second, func(s usage.Sample) bool { return s.Bytes > size.Bytes }) {
			score.Exceeded++
		}
	}
	score.AbovePercent = 100 * float64(above) / float64(samples)
	return score
}

// Baseline is a plain approximation of another tool's defaults, without decay.
// The tool itself is not run.
type Baseline struct {
	Name string
	size func(Machine) Size
}

// Baselines are what the product is compared with.
var Baselines = []Baseline{
	{"as provisioned", func(m Machine) Size { return m.Provisioned }},
	{"Crane's formula", func(m Machine) Size {
		return Size{max(0.114, m.cpu(0.99)*1.15), max(115*usage.MiB, m.memory(0.99)*1.15)}
	}},
	{"VPA's formula", func(m Machine) Size {
		return Size{max(0.025, m.cpu(0.9)*1.15), max(250*usage.MiB, m.dailyPeak(0.9)*1.15)}
	}},
	{"KRR's formula", func(m Machine) Size { return Size{max(0.010, m.cpu(0.95)), max(100*usage.MiB, m.memory(1)*1.15)} }},
}

// Score fits the formula on the first week.
func (b Baseline) Score(machines []Machine) Score {
	var sizes []Size
	for _, m := range machines {
		sizes = append(sizes, b.size(m))
	}
	return ScoreOf(machines, sizes)
}

func (m Machine) cpu(q float64) float64 {
	return m.quantile(q, func(s usage.Sample) float64 { return s.Cores })
}

func (m Machine) memory(q float64) float64 {
	return m.quantile(q, func(s usage.Sample) float64 { return s.Bytes })
}

func (m Machine) quantile(q float64, of func(usage.Sample) float64) float64 {
	var series []float64
	for _, s := range m.First {
		series = append(series, of(s))
	}
	return nearestRank(series, q)
}

func (m Machine) dailyPeak(q float64) float64 {
	peaks := map[int]float64{}
	for _, s := range m.First {
		day := s.Time.UTC().YearDay()
		peaks[day] = max(peaks[day], s.Bytes)
	}
	return nearestRank(slices.Collect(maps.Values(peaks)), q)
}

func nearestRank(samples []float64, q float64) float64 {
	slices.Sort(samples)
	return samples[min(int(q*float64(len(samples))), len(samples)-1)]
}

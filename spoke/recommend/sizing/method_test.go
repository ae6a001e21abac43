package sizing

import (
	"math"
	"slices"
	"testing"

	"github.com/onsi/gomega"
)

func repeat(n int, values ...float64) Series { return slices.Repeat(Series(values), n) }

func TestRequest(t *testing.T) {
	margin := 0.15
	for name, tc := range map[string]struct {
		method Method
		usage  Series
		want   float64
	}{
		"a steady sidecar gets the least headroom":   {Default.CPU, repeat(100, 0.002), 0.012},
		"headroom is three swings":                   {Default.CPU, repeat(100, 0.10, 0.10, 0.12), 0.18},
		"and is capped":                              {Default.CPU, repeat(100, 1, 1, 2), 2.075},
		"a rare burst of CPU is not covered":         {Default.CPU, append(repeat(99, 0.1), 4), 0.175},
		"gaps are not zeros":                         {Default.CPU, repeat(10, append(repeat(50, math.NaN()), 1)...), 1.01},
		"a large, steady heap gets a tenth":          {Default.Memory, repeat(100, 20480*mib), 22528 * mib},
		"cautious memory is above any peak":          {Cautious.Memory, append(repeat(5000, 100*mib), 9000*mib), 10280 * mib},
		"a margin and a utilization work as Crane's": {Method{Percentile: 0.99, Margin: &margin, Utilization: 0.5}, repeat(100, 2), 4.6},
	} {
		t.Run(name, func(t *testing.T) {
			gomega.NewWithT(t).Expect(tc.method.Request(tc.usage.Distribution())).To(gomega.BeNumerically("~", tc.want, tc.want*1e-9))
		})
	}
}

func TestBacktestSeesOnlyTheEarlierHalf(t *testing.T) {
	samples, above := Default.CPU.Backtest(slices.Concat(repeat(500, math.NaN()), repeat(170, 1), repeat(30, 2)))
	gomega.NewWithT(t).Expect([]int{samples, above}).To(gomega.Equal([]int{100, 30}))
}

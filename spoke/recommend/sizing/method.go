package sizing

const (
	mib = 1 << 20

	// swings is the headroom, in distances from the median to the peak.
	swings = 3
)

// Method sizes a request as a percentile of usage, plus headroom.
//
// The headroom follows the usage's swing, within bounds, and not its size. A
// small container easily doubles and is cheap to protect, while a share of a
// large one's peak costs much and seldom suffices.
type Method struct {
	Percentile float64

	// MinHeadroom and MaxHeadroom bound the headroom, in cores or bytes.
	MinHeadroom, MaxHeadroom float64

	// MedianShare is the least headroom as a share of the median. It is what a
	// large and steady container gets.
	MedianShare float64

	// Margin, if not nil, replaces the headroom by this share of the percentile.
	Margin *float64

	// Utilization is the share of the request that all this may fill.
	Utilization float64
}

// Preset is a method for each resource.
type Preset struct{ CPU, Memory Method }

// The presets. The manual has their scores, and `make backtest` repeats them.
var (
	Default = Preset{
		CPU:    Method{Percentile: 0.95, MinHeadroom: 0.010, MaxHeadroom: 0.075, Utilization: 1},
		Memory: Method{Percentile: 0.999, MinHeadroom: 16 * mib, MaxHeadroom: 1280 * mib, MedianShare: 0.1, Utilization: 1},
	}
	Cautious = Preset{
		CPU:    Method{Percentile: 0.995, MinHeadroom: 0.100, MaxHeadroom: 0.100, Utilization: 1},
		Memory: Method{Percentile: 1, MinHeadroom: 64 * mib, MaxHeadroom: 1280 * mib, MedianShare: 0.1, Utilization: 1},
	}
)

// Request returns the request for this usage.
func (m Method) Request(usage Distribution) float64 {
	return m.Cover(usage.Quantile(m.Percentile), usage)
}

// Cover returns a level of usage with its headroom.
func (m Method) Cover(level float64, usage Distribution) float64 {
	headroom := max(m.MinHeadroom, m.MedianShare*usage.Median(), min(m.MaxHeadroom, swings*(usage.Peak()-usage.Median())))
	if m.Margin != nil {
		headroom = level * *m.Margin
	}
	return (level + headroom) / m.Utilization
}

// Backtest fits a request on the earlier half of the samples. It returns how
// many the later half has, and how many of those lie above the request.
func (m Method) Backtest(usage Series) (samples, above int) {
	observed := usage.Observed()
	earlier, later := observed[:len(observed)/2], observed[len(observed)/2:]
	request := m.Request(Series(earlier).Distribution())
	for _, sample := range later {
		if sample > request {
			above++
		}
	}
	return len(later), above
}

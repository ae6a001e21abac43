package recommender

import (
	"cmp"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/advice"
	"github.com/hubward/hubward/spoke/recommend/history"
	"github.com/hubward/hubward/spoke/recommend/sizing"
)

// burstCores is what one busy thread takes. Five-minute means do not show the
// bursts of a start or a request, so no CPU limit is cut below it.
const burstCores = 1.0

// heapOverhead is the memory that a runtime needs for each byte of its heap, with its stacks, code and buffers.
const heapOverhead = 1.25

// need is what one container needs of one resource.
type need struct {
	name   corev1.ResourceName
	method sizing.Method
	series sizing.Series
	usage  sizing.Distribution

	// needed is the minimum length of history.
	needed time.Duration

	// floor is a level that an OOM kill shows to be needed, or zero.
	floor float64

	// pinned is true if the request must stay.
	pinned bool

	// heap is the container's Heap, for memory.
	heap float64

	// keptFor says what has prevented a lower request, if anything.
	keptFor string
}

// newNeed reads the settings whose keys start with prefix.
func newNeed(c Config, name corev1.ResourceName, prefix string, method sizing.Method, load history.Load) *need {
	method.Percentile = c.number(prefix+"-request-percentile", method.Percentile)
	method.Utilization = c.number(prefix+"-target-utilization", method.Utilization)
	if margin := c.number(prefix+"-request-margin-fraction", -1); margin >= 0 {
		method.Margin = &margin
	}
	length := c.duration(prefix+"-model-history-length", defaultHistory)
	series := load.Busiest.Last(length)
	return &need{name: name, method: method, series: series, usage: series.Distribution(), needed: c.needed(length)}
}

func (n *need) level() float64 { return n.usage.Quantile(n.method.Percentile) }

func (n *need) String() string {
	s := fmt.Sprintf("%s had a %s of %s", n.name, level(n.method.Percentile), format(n.name, n.level()))
	if n.method.Percentile < 1 {
		s += " (peak " + format(n.name, n.usage.Peak()) + ")"
	}
	return s
}

func (n *need) backtest() spokev1.BacktestResult {
	samples, above := n.method.Backtest(n.series)
	return spokev1.BacktestResult{Samples: int32(samples), Above: int32(above)}
}

// current returns the request and the limit, or zero for none.
func (n *need) current(values spokev1.ContainerValues) (request, limit float64) {
	r, l := advice.Requests(values)[n.name], values.Limits[n.name]
	return r.AsApproximateFloat64(), l.AsApproximateFloat64()
}

func (n *need) isShort(c Config, values spokev1.ContainerValues) bool {
	request, limit := n.current(values)
	return c.exceeds(n.level(), request) || max(request, limit) < n.floor
}

// apply sets the advised request and limit in values.
func (n *need) apply(c Config, values *spokev1.ContainerValues) {
	oldRequest, oldLimit := n.current(*values)
	request, limit := n.advise(c, oldRequest, oldLimit)
	if request == oldRequest && limit == oldLimit {
		return
	}
	// An unchanged quantity keeps its format.
	values.Requests[n.name] = advice.Requests(*values)[n.name]
	if request != oldRequest {
		values.Requests[n.name] = advice.Quantity(n.name, request)
	} else if request == 0 {
		delete(values.Requests, n.name)
	}
	if limit != oldLimit {
		values.Limits[n.name] = advice.Quantity(n.name, limit)
	}
	// Rounding up may have passed a limit that stays.
	if r, l := values.Requests[n.name], values.Limits[n.name]; limit > 0 && r.Cmp(l) > 0 {
		values.Requests[n.name] = l
	}
}

func (n *need) advise(c Config, oldRequest, oldLimit float64) (request, limit float64) {
	// ceiling is the lowest limit, and the lowest request where the two are equal.
	ceiling := n.method.Cover(max(n.usage.Peak(), n.floor), n.usage)
	request = n.method.Cover(max(n.level(), n.floor), n.usage)
	mode := c.Values["limits"]
	equal := oldLimit > 0 && oldLimit == oldRequest && mode != "keep" && !n.pinned
	if least, why := n.leastLimit(mode, oldLimit); least > ceiling {
		if ceiling = least; equal {
			n.keptFor = why
		}
	}
	if equal {
		request = ceiling
	}
	// A heap may fill up at any time, however little of it was used so far.
	if least := min(oldRequest, n.heap*heapOverhead); least > request {
		request, n.keptFor = least, n.heapEvidence()
	}
	if n.floor > 0 {
		request = max(request, oldRequest)
	}
	if n.pinned || (c.tolerates(oldRequest, request) && !n.isUrgent(c, oldRequest, equal)) {
		request = oldRequest
	}

	switch {
	case equal:
		return request, request
	case oldLimit == 0 && mode == "set" && !math.IsInf(ceiling, 1):
		return request, max(ceiling, request)
	case oldLimit == 0:
		return request, 0
	case mode == "keep":
		return min(request, oldLimit), oldLimit
	}
	return request, n.scaleLimit(c, oldRequest, oldLimit, request, ceiling)
}

// isUrgent reports whether a request must change however small the change is. equal is true if it is also the limit.
func (n *need) isUrgent(c Config, request float64, equal bool) bool {
	return c.exceeds(n.level(), request) || request < n.floor || (equal && request < n.usage.Peak())
}

// leastLimit is the lowest limit to advise, whatever the usage. why is for a request that equals the limit.
func (n *need) leastLimit(mode spokev1.ConfigValue, oldLimit float64) (least float64, why string) {
	switch {
	case n.name == corev1.ResourceCPU:
		return min(burstCores, cmp.Or(oldLimit, burstCores)),
			"its cpu request equals its limit, which is not cut below a core, as bursts would be throttled (limits: keep cuts the request alone)"
	case mode != "scale" && mode != "set":
		return oldLimit, "its memory request equals its limit, which is not lowered (limits: keep cuts the request alone, and limits: scale both)"
	}
	return min(n.heap*heapOverhead, cmp.Or(oldLimit, math.Inf(1))), n.heapEvidence()
}

func (n *need) heapEvidence() string {
	if math.IsInf(n.heap, 1) {
		return "its memory is not cut, since its arguments or environment tie a heap to it, or state one of unknown size"
	}
	return "its memory is not cut below its heap of " + format(n.name, n.heap) + " and a quarter"
}

// scaleLimit lets a limit fall with its request, but rise only as far as needed.
func (n *need) scaleLimit(c Config, oldRequest, oldLimit, request, ceiling float64) float64 {
	limit := oldLimit
	if request < oldRequest {
		limit *= request / oldRequest
	}
	limit = max(limit, ceiling, request)
	if c.tolerates(oldLimit, limit) && oldLimit >= max(request, n.usage.Peak(), n.floor) {
		return oldLimit
	}
	return limit
}

func format(name corev1.ResourceName, amount float64) string {
	q := advice.Quantity(name, amount)
	if name == corev1.ResourceCPU {
		return fmt.Sprintf("%dm", q.MilliValue()) // A bare number reads badly in a sentence.
	}
	return q.String()
}

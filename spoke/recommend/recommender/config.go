// Package recommender holds the six recommenders. Each is a function from a target
// and its history to advice, and reads nothing itself.
package recommender

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

const (
	day            = 24 * time.Hour
	defaultHistory = 7 * day
)

// Config is one recommender's settings. The CRD has checked them.
type Config struct {
	Values map[string]spokev1.ConfigValue

	// Tolerance is the share by which a value may differ from the advice.
	Tolerance float64
}

func (c Config) number(key string, fallback float64) float64 {
	if n, err := strconv.ParseFloat(string(c.Values[key]), 64); err == nil {
		return n
	}
	return fallback
}

func (c Config) duration(key string, fallback time.Duration) time.Duration {
	if d, err := time.ParseDuration(string(c.Values[key])); err == nil {
		return d
	}
	return fallback
}

func (c Config) history() time.Duration { return c.duration("history-length", defaultHistory) }

// needed returns how much of a history of this length must have samples.
func (c Config) needed(length time.Duration) time.Duration {
	return c.duration("min-history-length", min(day, length/2))
}

// History returns how far back a recommender looks, or zero if it needs no
// Prometheus.
func (c Config) History(name spokev1.RecommenderName) time.Duration {
	switch name {
	case spokev1.RecommenderResource:
		return max(c.duration("cpu-model-history-length", defaultHistory), c.duration("mem-model-history-length", defaultHistory), c.duration("oom-history-length", 0))
	case spokev1.RecommenderReplicas, spokev1.RecommenderHPA:
		return c.history()
	case spokev1.RecommenderIdleNode:
		if c.number("cpu-usage-utilization", 0)+c.number("memory-usage-utilization", 0) > 0 {
			return c.history()
		}
	case spokev1.RecommenderService:
		if c.number("net-receive-bytes", 0)+c.number("net-transfer-bytes", 0) > 0 {
			return c.history()
		}
	}
	return 0
}

// OOMProtection reports whether Resource takes OOM kills into account.
func (c Config) OOMProtection() bool { return c.Values["oom-protection"] != "false" }

// tolerates reports whether a value is close enough to the advice to be left alone.
func (c Config) tolerates(current, advised float64) bool {
	return math.Abs(advised-current) <= c.Tolerance*current
}

// exceeds reports whether usage is above a request by more than noise. Having
// too little hurts more than having too much, so it gets a quarter of the
// tolerance.
func (c Config) exceeds(usage, request float64) bool { return usage > request*(1+c.Tolerance/4) }

func tooLittle(has, needs time.Duration) string {
	if has == 0 {
		return fmt.Sprintf("Prometheus has no history of it, and %s is needed", span(needs))
	}
	return fmt.Sprintf("Prometheus has %s of its history, and %s is needed", span(has), span(needs))
}

// span returns 45m, 23h55m, 24h or 6.9 days.
func span(d time.Duration) string {
	switch {
	case d >= 2*day:
		return decimal(d.Hours()/24) + " days"
	case d%time.Hour == 0:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return strings.TrimSuffix(d.Round(time.Minute).String(), "0s")
}

// decimal has at most one digit after the point.
func decimal(n float64) string { return strings.TrimSuffix(strconv.FormatFloat(n, 'f', 1, 64), ".0") }

func percent(share float64) string { return decimal(100*share) + "%" }

// level returns p95, p99.9 or peak.
func level(percentile float64) string {
	if percentile == 1 {
		return "peak"
	}
	return "p" + strconv.FormatFloat(100*percentile, 'g', 6, 64)
}

package gateway

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	openStreams = promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "hubward_gateway_streams",
		Help: "Streams that this replica serves.",
	})
	endedStreams = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "hubward_gateway_streams_ended_total",
		Help: "Streams that were refused or have ended, by gRPC status code.",
	}, []string{"code"})
	instructions = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "hubward_gateway_instructions_total",
		Help: "Instructions sent to spokes, by action: apply, renew, keep or withdraw; over_limit counts those held back from a full cluster.",
	}, []string{"action"})
	reportWrites = promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "hubward_gateway_report_writes_total",
		Help: "SpokeReports written.",
	})
	deliveryTime = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
		Name:    "hubward_gateway_delivery_seconds",
		Help:    "Time from sending a cluster an object to its report, on the same stream, that the object is ready, by the delivered kind.",
		Buckets: []float64{0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800},
	}, []string{"kind"})
)

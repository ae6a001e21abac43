package gateway

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var deliveryTime = promauto.With(metrics.Registry).NewHistogramVec(prometheus.HistogramOpts{
	Name:    "hubward_gateway_delivery_seconds",
	Help:    "Time from sending a cluster an object to its report, on the same stream, that the object is ready, by the delivered kind.",
	Buckets: []float64{0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800},
}, []string{"kind"})

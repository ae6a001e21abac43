package link

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	connected = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "hubward_link_connected",
		Help: "1 while the cluster has a stream to its hub.",
	}, []string{"cluster"})
	certificateExpiry = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
		Name: "hubward_link_certificate_expiry_timestamp_seconds",
		Help: "When the cluster's client certificate expires.",
	}, []string{"cluster"})
)

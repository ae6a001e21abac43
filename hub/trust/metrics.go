package trust

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var expiry = promauto.With(metrics.Registry).NewGaugeVec(prometheus.GaugeOpts{
	Name: "hubward_certificate_expiry_timestamp_seconds",
	Help: "When the gateway's certificates expire: serving, ca, and previous_ca while a CA is being replaced.",
}, []string{"certificate"})

func observe(m *Material) {
	current := m.authorities[0]
	expiry.WithLabelValues("serving").Set(float64(current.serving.Leaf.NotAfter.Unix()))
	expiry.WithLabelValues("ca").Set(float64(current.cas[0].NotAfter.Unix()))
	for _, previous := range m.authorities[1:] {
		expiry.WithLabelValues("previous_ca").Set(float64(previous.cas[0].NotAfter.Unix()))
	}
}

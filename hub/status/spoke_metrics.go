package status

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
)

var (
	soonestExpiry = prometheus.NewDesc("hubward_client_certificate_expiry_timestamp_seconds",
		"When the first of the connected spokes' certificates expires.", nil, nil)
	onPreviousCA = prometheus.NewDesc("hubward_spokes_on_previous_ca",
		"Spokes, revoked ones aside, that are not known to have a certificate from the current CA.", nil, nil)
)

// certificateCollector serves metrics about the certificates of the Spokes that it returns.
type certificateCollector func() []*hubv1.Spoke

func (certificateCollector) Describe(out chan<- *prometheus.Desc) {
	out <- soonestExpiry
	out <- onPreviousCA
}

func (spokes certificateCollector) Collect(out chan<- prometheus.Metric) {
	var (
		soonest time.Time
		behind  float64
	)
	for _, spoke := range spokes() {
		if spoke.Spec.Revoked || !placement.IsEnrolled(spoke) {
			continue
		}
		certificate := spoke.Status.Certificate
		if certificate == nil {
			behind++ // It has not connected since it enrolled, or since a restore.
			continue
		}
		if certificate.CA != hubv1.CACurrent {
			behind++
		}
		if meta.IsStatusConditionTrue(spoke.Status.Conditions, hubv1.ConnectedCondition) && (soonest.IsZero() || certificate.ExpiresAt.Time.Before(soonest)) {
			soonest = certificate.ExpiresAt.Time
		}
	}
	out <- prometheus.MustNewConstMetric(onPreviousCA, prometheus.GaugeValue, behind)
	if !soonest.IsZero() {
		out <- prometheus.MustNewConstMetric(soonestExpiry, prometheus.GaugeValue, float64(soonest.Unix()))
	}
}

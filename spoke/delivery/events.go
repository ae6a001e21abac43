package delivery

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/names"
)

var repairs = newRepairs()

// newRepairs starts each kind at zero, or a rate would miss its first repair.
func newRepairs() *prometheus.CounterVec {
	counter := promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
		Name: "hubward_delivery_drift_repairs_total",
		Help: "Edits and deletions of delivered objects, their copies and their records that were undone, by the delivered kind.",
	}, []string{"kind"})
	for _, kind := range kinds.All {
		counter.WithLabelValues(kind.Name)
	}
	return counter
}

// reportRepair counts a write that undid somebody else's, and records an event.
func (s *syncer) reportRepair(obj client.Object) {
	repairs.WithLabelValues(s.key.Kind).Inc()
	// A series of events keeps its first message, so that must fit them all.
	s.event(obj, corev1.EventTypeWarning, reasons.DriftRepaired, "It was edited or deleted on this cluster, and is put back as the hub's policy has it")
}

// event tells the cluster's owner what became of an object.
func (s *syncer) event(obj client.Object, severity, reason, message string) {
	// Without the version, a fight with another controller is one series of events.
	regarding := obj.DeepCopyObject().(client.Object)
	regarding.SetResourceVersion("")
	s.cluster.GetEventRecorder(names.Spoke).Eventf(regarding, nil, severity, reason, "Deliver", "%s", message)
}

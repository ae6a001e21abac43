// Package announce records Kubernetes events on Spokes under a rate limit, so that a whole fleet which
// connects or disconnects at once makes only a few. It also records failed writes.
package announce

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/text"
)

const (
	// Each reason has its own rate limit, so that a flood of one cannot hide another.
	eventsPerSecond, eventBurst = 1, 100

	// repeatAfter is the least time between one Spoke's events of a reason that every retry repeats.
	repeatAfter = time.Minute

	// maxNoteBytes is the most that the API server takes.
	maxNoteBytes = 1024
)

// Event is one kind of event on a Spoke.
type Event struct {
	reason, kind, action string
	repeats              bool
}

// The events on Spokes.
var (
	Enrolled          = Event{reason: reasons.Enrolled, kind: corev1.EventTypeNormal, action: "Enroll"}
	Connected         = Event{reason: reasons.Connected, kind: corev1.EventTypeNormal, action: "Connect"}
	Disconnected      = Event{reason: reasons.Disconnected, kind: corev1.EventTypeWarning, action: "Disconnect"}
	Revoked           = Event{reason: reasons.Revoked, kind: corev1.EventTypeWarning, action: "Disconnect"}
	Expired           = Event{reason: reasons.Expired, kind: corev1.EventTypeWarning, action: "Delete"}
	Refused           = Event{reason: reasons.Refused, kind: corev1.EventTypeWarning, action: "Connect", repeats: true}
	DuplicateIdentity = Event{reason: reasons.DuplicateIdentity, kind: corev1.EventTypeWarning, action: "Connect", repeats: true}
	WriteFailed       = Event{reason: reasons.WriteFailed, kind: corev1.EventTypeWarning, action: "Write", repeats: true}
)

var dropped = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "hubward_spoke_events_dropped_total",
	Help: "Events on Spokes that were left out because there were too many, by reason.",
}, []string{"reason"})

// Recorder records events on Spokes.
type Recorder struct {
	events           events.EventRecorder
	budgets, repeats *limit.Rates
}

// NewRecorder returns a Recorder that writes through recorder.
func NewRecorder(recorder events.EventRecorder) *Recorder {
	for _, event := range []Event{Enrolled, Connected, Disconnected, Revoked, Expired, Refused, DuplicateIdentity, WriteFailed} {
		dropped.WithLabelValues(event.reason)
	}
	return &Recorder{events: recorder, budgets: limit.NewRates(eventsPerSecond, eventBurst), repeats: limit.NewRates(rate.Every(repeatAfter), 1)}
}

// Record does not block. It does nothing if spoke is nil.
func (r *Recorder) Record(spoke *hubv1.Spoke, event Event, message string) {
	if spoke == nil || (event.repeats && !r.repeats.For(spoke.Name+"/"+event.reason).Allow()) {
		return
	}
	if !r.budgets.For(event.reason).Allow() {
		dropped.WithLabelValues(event.reason).Inc()
		return
	}
	r.events.Eventf(spoke, nil, event.kind, event.reason, event.action, "%s", text.Line(message, maxNoteBytes))
}

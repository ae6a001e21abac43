// Package announce records the turning points of Spokes as events, within a
// budget, so that a whole fleet which comes or goes at once makes only a few.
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
	"github.com/hubward/hubward/hub/limit"
	"github.com/hubward/hubward/internal/text"
)

const (
	// Each reason has a budget of its own, so that none drowns another.
	eventsPerSecond, eventBurst = 1, 100

	// repeatAfter spaces one Spoke's refusals, which come with each retry.
	repeatAfter = time.Minute

	// maxNoteBytes is the most that the API server takes.
	maxNoteBytes = 1024
)

// Turn is a kind of turning point.
type Turn struct {
	reason, kind, action string
	repeats              bool
}

// The turning points.
var (
	Enrolled          = Turn{reason: "Enrolled", kind: corev1.EventTypeNormal, action: "Enroll"}
	Connected         = Turn{reason: "Connected", kind: corev1.EventTypeNormal, action: "Connect"}
	Disconnected      = Turn{reason: "Disconnected", kind: corev1.EventTypeWarning, action: "Disconnect"}
	Revoked           = Turn{reason: "Revoked", kind: corev1.EventTypeWarning, action: "Disconnect"}
	Expired           = Turn{reason: "Expired", kind: corev1.EventTypeWarning, action: "Delete"}
	Refused           = Turn{reason: "Refused", kind: corev1.EventTypeWarning, action: "Connect", repeats: true}
	DuplicateIdentity = Turn{reason: "DuplicateIdentity", kind: corev1.EventTypeWarning, action: "Connect", repeats: true}
	WriteFailed       = Turn{reason: "WriteFailed", kind: corev1.EventTypeWarning, action: "Write", repeats: true}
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

// NewRecorder returns a recorder with its whole budget.
func NewRecorder(recorder events.EventRecorder) *Recorder {
	for _, turn := range []Turn{Enrolled, Connected, Disconnected, Revoked, Expired, Refused, DuplicateIdentity, WriteFailed} {
		dropped.WithLabelValues(turn.reason)
	}
	return &Recorder{events: recorder, budgets: limit.NewRates(eventsPerSecond, eventBurst), repeats: limit.NewRates(rate.Every(repeatAfter), 1)}
}

// Record does not block. It does nothing if spoke is nil.
func (r *Recorder) Record(spoke *hubv1.Spoke, turn Turn, message string) {
	if spoke == nil || (turn.repeats && !r.repeats.For(spoke.Name+"/"+turn.reason).Allow()) {
		return
	}
	if !r.budgets.For(turn.reason).Allow() {
		dropped.WithLabelValues(turn.reason).Inc()
		return
	}
	r.events.Eventf(spoke, nil, turn.kind, turn.reason, turn.action, "%s", text.Line(message, maxNoteBytes))
}

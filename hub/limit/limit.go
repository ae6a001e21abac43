// Package limit counts what callers of the gateway use, and refuses them past a limit.
package limit

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var refusals = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "hubward_gateway_refusals_total",
	Help: "Connections, streams and enrolments that were refused or cut, by the limit that they met.",
}, []string{"limit"})

// Limit is one limit, as the metric names it.
type Limit struct{ refusals prometheus.Counter }

// The limits. Each one's value is defined where it is enforced.
var (
	Connections     = named("connections")
	Streams         = named("streams")
	StreamRate      = named("stream_rate")
	Admission       = named("admission")
	MessageSize     = named("message_size")
	MessageRate     = named("message_rate")
	Objects         = named("objects")
	Downloads       = named("downloads")
	Access          = named("access")
	Relays          = named("relays")
	Unread          = named("unread")
	EnrollmentRate  = named("enrollment_rate")
	EnrollmentQueue = named("enrollment_queue")
	TokenGuesses    = named("token_guesses")
)

func named(name string) Limit { return Limit{refusals.WithLabelValues(name)} }

// Met counts a refusal whose error is made elsewhere.
func (l Limit) Met() { l.refusals.Inc() }

// Refuse counts a refusal that is the caller's fault, and returns its error.
func (l Limit) Refuse(format string, args ...any) error {
	l.Met()
	return status.Errorf(codes.ResourceExhausted, format, args...)
}

// Busy counts a refusal that is nobody's fault, and returns its error.
func (l Limit) Busy(message string) error {
	l.Met()
	return status.Error(codes.Unavailable, message)
}

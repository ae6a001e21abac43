package revision

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

// maxDecisions bounds those that one revision keeps. A rollout needs at most 20 approvals.
const maxDecisions = 50

// Returned is the Annotation of the decision to create a deleted policy again.
const Returned = "returned"

// Decision is something that a person has decided about a policy. It is a stored format.
type Decision struct {
	// Annotation and Value are the request, as the annotation for it would have it.
	Annotation string `json:"annotation"`
	Value      string `json:"value"`

	// User is empty if the annotation was set without hubv1.RequestedByAnnotation.
	User string      `json:"user,omitempty"`
	At   metav1.Time `json:"at"`
}

// Repeats reports whether two decisions are the same request.
func (d Decision) Repeats(other Decision) bool {
	return d.Annotation == other.Annotation && d.Value == other.Value
}

// RequestedBy returns the value of hubv1.RequestedByAnnotation for a request.
func RequestedBy(annotation, value, user string) string {
	return annotation + "=" + value + " by " + user
}

// DecisionIn returns the decision that one of a policy's annotations stands for.
func DecisionIn(policy hubv1.Policy, annotation string, at time.Time) Decision {
	d := Decision{Annotation: annotation, Value: policy.GetAnnotations()[annotation], At: metav1.NewTime(at)}
	if user, ok := strings.CutPrefix(policy.GetAnnotations()[hubv1.RequestedByAnnotation], RequestedBy(annotation, d.Value, "")); ok {
		d.User = user
	}
	return d
}

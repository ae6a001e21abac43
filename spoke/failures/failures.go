// Package failures puts the error of a failed write into words for a status, and
// carries it to the hub when no status can: because the object is gone, or because
// the write that fails is that of its status.
package failures

import (
	"strings"
	"unicode"

	"github.com/fluxcd/pkg/runtime/conditions"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/text"
)

// maxErrorBytes leaves room for the fix in a message that the hub cuts at 512 bytes.
const maxErrorBytes = 400

// IsRefusal reports whether the API server will give the same answer until a person
// changes something. A namespace that is being deleted goes by itself.
func IsRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		(apierrors.IsForbidden(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause))
}

// Of returns the problem that an error is. Only a refusal counts as failed, so that
// a moment's outage of the API server rolls nothing back.
func Of(err error) spokev1.NodeProblem {
	problem := spokev1.NodeProblem{State: spokev1.StateProgressing, Reason: reasons.WriteFailed, Message: text.Line(err.Error(), maxErrorBytes)}
	if IsRefusal(err) {
		problem.State = spokev1.StateFailed
		problem.Message += "; remove the admission rule, quota or missing right that refuses it"
	} else {
		problem.Message += "; the spoke keeps trying"
	}
	return problem
}

// Message returns the message for one of obj's conditions. It keeps the present one
// if only numbers differ, such as a port: each change of a status brings another
// attempt at once, which would defeat the backoff.
func Message(obj conditions.Getter, condition string, err error) string {
	words := func(s string) string { return strings.Join(strings.FieldsFunc(s, unicode.IsDigit), "") }
	present, next := conditions.GetMessage(obj, condition), Of(err).Message
	if words(present) == words(next) {
		return present
	}
	return next
}

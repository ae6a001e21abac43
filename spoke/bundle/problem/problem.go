// Package problem says why a bundle is not ready. Any other error is one that a retry may mend.
package problem

import (
	"errors"
	"fmt"
)

// Error is a reason and a message for a bundle's status.
type Error struct {
	Reason string

	// Stalled is true if somebody must act. Otherwise the bundle is on its way.
	Stalled bool

	cause error
}

func (e *Error) Error() string { return e.cause.Error() }
func (e *Error) Unwrap() error { return e.cause }

// Waiting returns a problem that may end by itself.
func Waiting(reason, format string, args ...any) error {
	return &Error{Reason: reason, cause: fmt.Errorf(format, args...)}
}

// Stalled returns a problem that lasts until somebody acts.
func Stalled(reason, format string, args ...any) error {
	return &Error{Reason: reason, Stalled: true, cause: fmt.Errorf(format, args...)}
}

// IsStalled reports whether err is a problem that lasts until somebody acts.
func IsStalled(err error) bool {
	problem, ok := errors.AsType[*Error](err)
	return ok && problem.Stalled
}

// IsWaiting reports whether err is a problem that may end by itself.
func IsWaiting(err error) bool {
	problem, ok := errors.AsType[*Error](err)
	return ok && !problem.Stalled
}

// Package fault gives a reason to each error that keeps a node from being ready
// with a registry entry.
package fault

import (
	"errors"
	"fmt"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

// Errorf returns an error with one of package reasons' constants.
func Errorf(reason, format string, args ...any) error {
	return &reasonedError{reason: reason, error: fmt.Errorf(format, args...)}
}

type reasonedError struct {
	error
	reason string
}

// Of returns the reason of an error. Only the file system's errors lack one.
func Of(err error) string {
	if reasoned, ok := errors.AsType[*reasonedError](err); ok {
		return reasoned.reason
	}
	return reasons.WriteFailed
}

// Result returns the state, reason and message that an error gives an entry.
func Result(err error) task.Result {
	reason, state := Of(err), spokev1.StateFailed
	switch reason {
	case reasons.FieldUnsupported, reasons.ManagedElsewhere, reasons.UnknownRuntime:
		state = spokev1.StateUnsupported
	case reasons.Verifying, reasons.Reloading, reasons.AwaitingRestart, reasons.Restarting:
		state = spokev1.StateProgressing
	}
	return task.Result{State: state, Reason: reason, Message: err.Error()}
}

// Unsupported reports whether err means that the node cannot take the entry.
func Unsupported(err error) bool { return err != nil && Result(err).State == spokev1.StateUnsupported }

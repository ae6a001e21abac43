// Package fault names the reasons for which a node is not ready with a
// registry entry.
package fault

import (
	"errors"
	"fmt"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/node/task"
)

// Reason is a cause in one CamelCase word. The manual gives the fix for each.
type Reason string

// Reasons for which a node cannot take an entry.
const (
	FieldUnsupported Reason = "FieldUnsupported"
	ManagedElsewhere Reason = "ManagedElsewhere"
	UnknownRuntime   Reason = "UnknownRuntime"
)

// Reasons for which a node is progressing.
const (
	Verifying       Reason = "Verifying"
	Reloading       Reason = "Reloading"
	AwaitingRestart Reason = "AwaitingRestart"
	Restarting      Reason = "Restarting"
)

// Reasons for which a node fails.
const (
	Conflict             Reason = "Conflict"
	InvalidSpec          Reason = "InvalidSpec"
	InvalidReference     Reason = "InvalidReference"
	RuntimeConfigInvalid Reason = "RuntimeConfigInvalid"
	ConfigPathUnset      Reason = "ConfigPathUnset"
	ConfigPathIgnored    Reason = "ConfigPathIgnored"
	InlineMirrors        Reason = "InlineMirrors"
	RestartNeeded        Reason = "RestartNeeded"
	RestartFailed        Reason = "RestartFailed"
	FlagConflict         Reason = "FlagConflict"
	Overridden           Reason = "Overridden"
	SettingConflict      Reason = "SettingConflict"
	ReloadFailed         Reason = "ReloadFailed"
	VerifyFailed         Reason = "VerifyFailed"
	WriteFailed          Reason = "WriteFailed"
)

// Errorf returns an error with this reason.
func (r Reason) Errorf(format string, args ...any) error {
	return &reasonedError{reason: r, error: fmt.Errorf(format, args...)}
}

type reasonedError struct {
	error
	reason Reason
}

// Of returns the reason of an error. Only the file system's errors lack one.
func Of(err error) Reason {
	if reasoned, ok := errors.AsType[*reasonedError](err); ok {
		return reasoned.reason
	}
	return WriteFailed
}

// Result returns the state, reason and message that an error gives an entry.
func Result(err error) task.Result {
	reason, state := Of(err), spokev1.StateFailed
	switch reason {
	case FieldUnsupported, ManagedElsewhere, UnknownRuntime:
		state = spokev1.StateUnsupported
	case Verifying, Reloading, AwaitingRestart, Restarting:
		state = spokev1.StateProgressing
	}
	return task.Result{State: state, Reason: string(reason), Message: err.Error()}
}

// Unsupported reports whether err means that the node cannot take the entry.
func Unsupported(err error) bool { return err != nil && Result(err).State == spokev1.StateUnsupported }

// Package tuned reads TuneD profiles as TuneD does: their syntax, includes and
// variables. It turns a profile into the kernel settings that Hubward writes
// itself and the sections that only TuneD can apply, and changes nothing.
package tuned

import "fmt"

// Error is a mistake in a profile, which its author can fix.
type Error struct {
	// Reason is the cause in one CamelCase word.
	Reason string

	// Message is the cause and the fix.
	Message string

	// InSetting is true for a mistake in [sysctl], [sysfs] or [vm] that depends on nothing but the keys and values.
	InSetting bool
}

func (e *Error) Error() string { return e.Message }

// Errorf returns an *Error.
func Errorf(reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

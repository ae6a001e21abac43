package command

import "errors"

// exitError is an error with an exit code of its own.
type exitError struct {
	error

	code int
}

// WithExitCode returns an error after which the program ends with this code.
func WithExitCode(err error, code int) error { return exitError{err, code} }

// ExitCode returns the code with which the program ends after an error.
func ExitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return 1
}

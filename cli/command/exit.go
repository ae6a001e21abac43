package command

import (
	"errors"

	"github.com/spf13/cobra"
)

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

// ExitQuietly is WithExitCode for an outcome that is no fault, and so is not printed as an error.
func ExitQuietly(cmd *cobra.Command, outcome error, code int) error {
	cmd.SilenceErrors = true
	return WithExitCode(outcome, code)
}

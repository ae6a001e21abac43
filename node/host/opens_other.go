//go:build !linux

package host

import (
	"context"
	"time"
)

// Opens runs cause, and takes on trust that the process then opens one of those
// files: only Linux can tell.
func (Process) Opens(_ context.Context, _ time.Duration, _ []string, cause func() error) (bool, error) {
	return true, cause()
}

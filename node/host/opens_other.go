//go:build !linux

package host

import (
	"context"
	"time"
)

// Opens runs cause, and assumes that the process opens one of the files. Only Linux can check.
func (Process) Opens(_ context.Context, _ time.Duration, _ []string, cause func() error) (bool, error) {
	return true, cause()
}

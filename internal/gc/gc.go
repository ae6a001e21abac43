// Package gc gives each program a default for its garbage collector.
package gc

import (
	"os"
	"runtime/debug"
)

// DefaultPercent does what GOGC would, unless that is set.
func DefaultPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

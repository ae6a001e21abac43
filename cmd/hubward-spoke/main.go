// Command hubward-spoke runs on a spoke cluster. The spoke chart sets its flags.
package main

import (
	"os"
	"runtime/debug"

	"github.com/hubward/hubward/internal/cleanup"
	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/process"
	"github.com/hubward/hubward/spoke"
	"github.com/hubward/hubward/spoke/selftest"
)

// gcPercent trades a little CPU, in a process that mostly idles, for a fifth of
// its heap on every cluster.
const gcPercent = 50

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	hook.Main(map[string]hook.Task{"test": selftest.Run, "cleanup": cleanup.Spoke})
	process.Main(names.Spoke, names.SpokeNamespace, spoke.Run)
}

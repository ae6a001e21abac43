// Command hubward-engine applies bundles. hubward-spoke starts it, with its own flags. It has
// Helm, so it also runs the Jobs in which a spoke upgrades itself.
package main

import (
	"flag"
	"io"
	"os"

	"github.com/hubward/hubward/internal/gc"
	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/process"
	"github.com/hubward/hubward/spoke/bundle/engine"
	"github.com/hubward/hubward/spoke/upgrade/attempt"
	"github.com/hubward/hubward/spoke/upgrade/job"
)

// gcPercent keeps the garbage of a large render from doubling the spoke's memory.
const gcPercent = 50

func main() {
	gc.DefaultPercent(gcPercent)
	hook.Main(map[string]hook.Task{attempt.UpgradeTask: job.Upgrade, attempt.ExportTask: job.ExportChart})
	// Standard input closes when the spoke ends. Another may lead by then, so there is no time to finish anything.
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
	for _, name := range []string{"relay-bind-address", "agent-image"} {
		flag.String(name, "", "One of the spoke's flags, which the engine ignores.")
	}
	process.Main(names.Engine, names.SpokeNamespace, engine.Run)
}

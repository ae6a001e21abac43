// Command hubward-spoke runs on a spoke cluster. The spoke chart sets its flags.
package main

import (
	"github.com/hubward/hubward/internal/cleanup"
	"github.com/hubward/hubward/internal/hook"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/process"
	"github.com/hubward/hubward/spoke"
	"github.com/hubward/hubward/spoke/selftest"
)

func main() {
	hook.Main(map[string]hook.Task{"test": selftest.Run, "cleanup": cleanup.Spoke})
	process.Main("hubward-spoke", names.SpokeNamespace, spoke.Run)
}

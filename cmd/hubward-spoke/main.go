// Command hubward-spoke runs on a spoke cluster. The spoke chart sets its flags.
package main

import (
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/process"
	"github.com/hubward/hubward/spoke"
)

func main() {
	process.Main("hubward-spoke", names.SpokeNamespace, spoke.Run)
}

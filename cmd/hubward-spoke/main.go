// Command hubward-spoke runs on a spoke cluster. The spoke chart sets its flags.
package main

import (
	"context"
	"flag"

	"github.com/hubward/hubward/internal/cleanup"
	"github.com/hubward/hubward/internal/gc"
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
	gc.DefaultPercent(gcPercent)
	hook.Main(map[string]hook.Task{"test": selftest.Run, "cleanup": cleanup.Spoke})
	var opts spoke.Options
	flag.StringVar(&opts.RelayAddress, "relay-bind-address", ":8082", "Where this cluster's pods connect, to reach a provider that has no address.")
	flag.StringVar(&opts.AgentImage, "agent-image", "", "The node agent's image on this cluster. The default is the one in the chart's ConfigMap.")
	process.Main(names.Spoke, names.SpokeNamespace, func(ctx context.Context, proc process.Options) error {
		return spoke.Run(ctx, proc, opts)
	})
}

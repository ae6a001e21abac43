// Command hubward is the command line of a Hubward fleet.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hubward/hubward/cli"
	"github.com/hubward/hubward/cli/command"
)

// gracePeriod is how long a command has to end after a signal.
const gracePeriod = 15 * time.Second

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// Some calls, such as API discovery, take no context. A second signal ends them
	// at once.
	context.AfterFunc(ctx, func() {
		stop()
		time.Sleep(gracePeriod)
		os.Exit(1)
	})
	err := cli.New(os.Args...).ExecuteContext(ctx)
	if err != nil {
		os.Exit(command.ExitCode(err))
	}
}

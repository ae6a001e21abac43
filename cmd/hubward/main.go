// Command hubward is the command line of a Hubward fleet.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/hubward/hubward/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := cli.New(os.Args...).ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(cli.ExitCode(err))
	}
}

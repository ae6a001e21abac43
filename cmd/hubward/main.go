// Command hubward is the command line of a Hubward fleet.
package main

import (
	"context"
	"os"
	"os/signal"

	"github.com/hubward/hubward/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := cli.New().ExecuteContext(ctx)
	stop()
	if err != nil {
		os.Exit(cli.ExitCode(err))
	}
}

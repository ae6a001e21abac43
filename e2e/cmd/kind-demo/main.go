// Command kind-demo is `make kind-demo` and `make kind-down`, and makes the
// fleet of `make kind-e2e`. It runs in the source tree's root, and takes steps:
// create, tour and remove.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hubward/hubward/e2e/kind"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "\n%v\n", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fleet, err := kind.New(ctx, os.Stdout, kind.ImagesFromEnv())
	if err != nil {
		return err
	}
	steps := map[string]func() error{"create": fleet.Create, "tour": fleet.Tour, "remove": fleet.Remove}
	for _, name := range names {
		if steps[name] == nil {
			return errors.New("usage: kind-demo [create] [tour] [remove]")
		}
		if err := steps[name](); err != nil {
			return err
		}
	}
	return nil
}

// Command backtest scores the Resource recommender on a trace. Its last line is
// the default preset's score.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hubward/hubward/e2e/backtest"
	"github.com/hubward/hubward/e2e/lab"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: backtest TRACE.csv.gz")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(path string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	machines, err := backtest.ReadTrace(path)
	if err != nil {
		return err
	}
	fmt.Printf("%d machines, fitted on week one and scored on week two.\n", len(machines))
	for _, baseline := range backtest.Baselines {
		fmt.Printf("%s:\n  %s\n", baseline.Name, baseline.Score(machines))
	}

	l, err := lab.New(ctx, lab.Options{})
	if err != nil {
		return err
	}
	defer l.Close()
	cluster, err := l.StartCluster(ctx, "edge")
	if err != nil {
		return err
	}
	if err := backtest.Load(ctx, l, cluster, machines); err != nil {
		return err
	}
	cautious, err := backtest.Run(ctx, cluster, machines, "cautious")
	if err != nil {
		return err
	}
	fmt.Printf("Hubward, cautious:\n  %s\n", cautious)
	score, err := backtest.Run(ctx, cluster, machines, "default")
	if err == nil {
		fmt.Printf("Hubward, default:\n%s\n", score)
	}
	return err
}

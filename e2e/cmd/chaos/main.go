// Command chaos runs a lab fleet under constant edits and random faults. Its last
// line is faults=N violations=M. It exits with 1 after a violation, and with 2 if
// the run could not be finished.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/hubward/hubward/e2e/chaos"
)

func main() {
	options := chaos.Options{Out: os.Stdout}
	flag.Uint64Var(&options.Seed, "seed", 1, "Decides the faults and the edits.")
	flag.IntVar(&options.Faults, "faults", 200, "How many faults to inflict.")
	flag.IntVar(&options.Clusters, "clusters", 3, "How many spokes the fleet has.")
	flag.StringVar(&options.Dir, "dir", "", "A new folder for the logs, the history and the result. Empty means a temporary one, which stays if the run fails.")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	os.Exit(run(options))
}

func run(options chaos.Options) (code int) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	var err error
	temporary := options.Dir == ""
	if temporary {
		if options.Dir, err = os.MkdirTemp("", "hubward-chaos-"); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 2
		}
	}

	result, err := chaos.Run(ctx, options)
	if err != nil {
		fmt.Println("The run was not finished:", err)
		code = 2
	}
	if result.Violations > 0 {
		code = 1
	}
	if !temporary || code != 0 {
		fmt.Println("The logs, history.json, market.json and result.json are in", options.Dir)
	} else if err := os.RemoveAll(options.Dir); err != nil {
		fmt.Println(err)
	}
	fmt.Printf("faults=%d violations=%d\n", result.Faults, result.Violations)
	return code
}

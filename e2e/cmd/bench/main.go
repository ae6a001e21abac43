// Command bench runs the benchmarks of docs/operating/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/hubward/hubward/e2e/bench"
)

const usage = `Usage: bench [flags] COMMAND

  fleet    a hub and spokes on real API servers, beside the floor, which is the baseline of writing to them directly
  scale    a real hub with simulated spokes
  mixed    scale with stages, overrides, Secrets, withdrawals, and 5% of the clusters failing
  chart    scale with one chart of 5 MiB, which every spoke downloads
  replicas scale with three replicas of the hub
  nodes    a real spoke with simulated nodes and pods
  growth   all but fleet, at the sizes of docs/operating/performance.md
  all      fleet and growth
  draw     no run: with -record, write the table and the plot from the stored results

`

var (
	opts  bench.Options
	fleet bench.FleetSize
	scale bench.ScaleSize

	nodes   = flag.Int("nodes", 1000, "For nodes: how many. Each has 20 pods.")
	timeout = flag.Duration("timeout", 8*time.Minute, "How long each run may take.")
	record  = flag.String("record", "", "The root of the source tree whose results, table and plot are written again after each run.")
)

// A job is one run. It returns its results, and its line for machines, if it has one.
type job func(context.Context) (bench.Results, string, error)

func main() {
	flag.IntVar(&fleet.Spokes, "spokes", 10, "For fleet: how many spokes.")
	flag.IntVar(&fleet.Samples, "samples", 15, "For fleet: how many samples make a median.")
	flag.IntVar(&fleet.Burst, "burst", 50, "For fleet: how many policies come at once.")
	flag.StringVar(&opts.Helm, "helm", "helm", "For fleet: the helm program.")
	flag.IntVar(&scale.Clusters, "clusters", bench.Headline.Clusters, "For scale: how many clusters.")
	flag.IntVar(&scale.Policies, "policies", bench.Headline.Policies, "For scale: how many policies.")
	flag.DurationVar(&opts.Idle, "idle", 20*time.Second, "How long a quiet fleet is watched.")
	flag.StringVar(&opts.Dir, "dir", "", "An existing folder in which the labs' logs are kept.")
	flag.StringVar(&opts.Pprof, "pprof", "", "A loopback address at which the hub (scale) or a spoke (fleet, nodes) serves /debug/pprof.")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	log.SetFlags(log.Ltime)
	if flag.Arg(0) == "draw" && *record != "" {
		if err := bench.Draw(*record); err != nil {
			log.Fatal(err)
		}
		return
	}
	jobs := jobsOf(flag.Arg(0))
	if len(jobs) == 0 || flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(jobs); err != nil {
		log.Fatal(err)
	}
}

func jobsOf(command string) []job {
	growth := []job{
		scaleJob(bench.ScaleSize{Clusters: 100, Policies: 100}),
		scaleJob(bench.Headline),
		scaleJob(bench.ScaleSize{Clusters: 50, Policies: 1000}),
		scaleJob(bench.ScaleSize{Clusters: 50, Policies: 4000}),
		nodesJob(100),
		nodesJob(1000),
		scenarioJob(bench.Mixed, bench.Headline),
		scenarioJob(bench.Chart, bench.Headline),
		scenarioJob(bench.Replicas, bench.Headline),
		scaleJob(bench.ScaleSize{Clusters: 5000, Policies: 100}),
		scaleJob(bench.ScaleSize{Clusters: 10_000, Policies: 100}),
	}
	return map[string][]job{
		"fleet": {fleetJob}, "scale": {scaleJob(scale)}, "nodes": {nodesJob(*nodes)}, "growth": growth, "all": append([]job{fleetJob}, growth...),
		"mixed": {scenarioJob(bench.Mixed, scale)}, "chart": {scenarioJob(bench.Chart, scale)}, "replicas": {scenarioJob(bench.Replicas, scale)},
	}[command]
}

func fleetJob(ctx context.Context) (bench.Results, string, error) {
	r, err := bench.Fleet(ctx, opts, fleet)
	return bench.Results{Fleet: &r}, r.Line(), err
}

func scaleJob(size bench.ScaleSize) job {
	return func(ctx context.Context) (bench.Results, string, error) {
		r, err := bench.Scale(ctx, opts, size)
		return bench.Results{Scale: []bench.ScaleResult{r}}, r.Line(), err
	}
}

func scenarioJob(scenario bench.Scenario, size bench.ScaleSize) job {
	if size.Scenario = scenario; scenario == bench.Chart {
		size.Policies = 1
	}
	return scaleJob(size)
}

func nodesJob(n int) job {
	return func(ctx context.Context) (bench.Results, string, error) {
		r, err := bench.Nodes(ctx, opts, n)
		return bench.Results{Nodes: []bench.NodesResult{r}}, "", err
	}
}

func run(jobs []job) error {
	if min(fleet.Spokes, fleet.Samples, fleet.Burst, scale.Clusters, scale.Policies, *nodes) < 1 || opts.Idle <= 0 {
		return errors.New("-spokes, -samples, -burst, -clusters, -policies, -nodes and -idle must be positive")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var timeouts error
	for _, job := range jobs {
		bounded, cancel := context.WithTimeout(ctx, *timeout)
		results, line, err := job(bounded)
		cancel()
		if results.TimedOut() {
			timeouts, line = errors.Join(timeouts, err), "" // A zero in that line would read as a result.
		} else if err != nil {
			return errors.Join(timeouts, err)
		}
		results.Machine = bench.Machine()
		fmt.Printf("\n%s\n", results)
		if line != "" {
			fmt.Println(line)
		}
		if *record != "" {
			if err := results.Record(*record); err != nil {
				return err
			}
		}
	}
	return timeouts
}

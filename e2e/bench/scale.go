package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/bench/simulated"
	"github.com/hubward/hubward/e2e/lab"
)

const (
	// maxEnrolled is the largest fleet that enrols, in a plain run. Any other is given certificates.
	maxEnrolled = 1000

	// probes is how many more policies are placed, one at a time.
	probes = 3

	// loaders is how many policies are being created at any moment.
	loaders = 4

	// afterwards names the policy that is placed after the kill.
	afterwards = "afterwards"
)

// Scenario says how a run differs from the plain one, which has one replica and the simplest policies.
type Scenario string

// The scenarios.
const (
	Plain Scenario = ""

	// Mixed has stages, overrides, Secrets, withdrawals, and clusters that fail.
	Mixed Scenario = "mixed"

	// Chart has only one policy, whose chart every cluster downloads.
	Chart Scenario = "chart"

	// Replicas has three replicas of the hub.
	Replicas Scenario = "replicas"
)

// ScaleSize is the shape of a run with simulated spokes.
type ScaleSize struct {
	Clusters int      `json:"clusters"`
	Policies int      `json:"policies"`
	Scenario Scenario `json:"scenario,omitempty"`
}

func (s ScaleSize) replicas() int {
	if s.Scenario == Replicas {
		return 3
	}
	return 1
}

func (s ScaleSize) pairs() float64 { return float64(s.Clusters * s.Policies) }

// ScaleResult has times in seconds, and the hub's CPU time and memory.
type ScaleResult struct {
	ScaleSize
	Progress

	// Connect is how long all clusters took, from one moment, to enrol if they do, and
	// to be answered on a stream. Warned counts those that failed an attempt.
	Connect float64 `json:"connect"`
	Warned  int     `json:"warned"`

	// Load lasts from the creation of the first policy until all are Ready.
	Load Cost `json:"load"`

	// Fanout and Ready are medians, for one more policy.
	Fanout float64 `json:"fanout"`
	Ready  float64 `json:"ready"`

	BytesPerPair float64 `json:"bytesPerPair"`
	Idle         Cost    `json:"idle"`

	// Resent counts the instructions that spokes got during Resync, and after.
	Resync float64 `json:"resync"`
	Resent int     `json:"resent"`

	// Rotate lasts until a changed Secret has passed the stages of its policies, and Withdraw until
	// the clusters have released what some policies no longer place. Only Mixed has them.
	Rotate   Cost `json:"rotate,omitzero"`
	Withdraw Cost `json:"withdraw,omitzero"`

	// Hub is the largest of the processes, before and after the kill.
	Hub Memory `json:"hub"`
}

// Line is the summary for machines.
func (r ScaleResult) Line() string {
	if r.Scenario == Chart {
		return fmt.Sprintf("chart_s=%.1f hub_rss_mib=%.0f", r.Load.Seconds, r.Hub.Peak)
	}
	return fmt.Sprintf("fanout_s=%.2f ready_s=%.2f hub_rss_mib=%.0f bytes_per_pair=%.0f resync_s=%.1f", r.Fanout, r.Ready, r.Hub.Peak, r.BytesPerPair, r.Resync)
}

type scaleRun struct {
	ScaleResult

	opts     Options
	lab      *lab.Lab
	hub      *lab.Cluster
	fleet    *simulated.Fleet
	policies *observer[*hubv1.RegistryPolicy]
}

// Scale measures a real hub, on a real API server, with simulated spokes.
func Scale(ctx context.Context, opts Options, size ScaleSize) (ScaleResult, error) {
	return inLab(ctx, opts, func(ctx context.Context, l *lab.Lab) (ScaleResult, error) {
		r := &scaleRun{ScaleResult: ScaleResult{ScaleSize: size}, opts: opts, lab: l}
		for _, s := range r.steps() {
			if err := errors.Join(r.runSteps(ctx, s), r.noteMemory()); err != nil {
				return r.ScaleResult, err
			}
		}
		return r.ScaleResult, nil
	})
}

func (r *scaleRun) steps() []step {
	steps := []step{{"starting a hub", r.start}, {fmt.Sprintf("connecting %d simulated spokes", r.Clusters), r.connect}}
	if r.Scenario == Chart {
		return append(steps, step{"sending a chart", r.sendChart})
	}
	steps = append(steps,
		step{fmt.Sprintf("placing %d policies", r.Policies), r.load},
		step{"weighing what the hub stores", r.weigh},
		step{"placing one more at a time", r.probe},
		step{"idling", r.idle},
		step{"killing the hub", r.resync},
		step{"placing one more, through the new process", r.confirm},
	)
	if r.Scenario == Mixed {
		steps = append(steps, step{"changing a Secret", r.rotate}, step{"withdrawing policies", r.withdraw})
	}
	return steps
}

// noteMemory raises Hub to what any replica has now.
func (r *scaleRun) noteMemory() error {
	if r.fleet == nil {
		return nil // The hub has not started.
	}
	for i := range r.replicas() {
		memory, err := memoryOf(r.hub.Hub().Replica(i))
		if err != nil {
			return err
		}
		r.Hub = r.Hub.max(memory)
	}
	return nil
}

// cost is costOf, for all replicas together.
func (r *scaleRun) cost(f func() error) (total Cost, _ error) {
	for i := range r.replicas() {
		inner := f
		f = func() error {
			cost, err := costOf(r.hub.Hub().Replica(i), inner)
			total = Cost{cost.Seconds, total.CPUSeconds + cost.CPUSeconds}
			return err
		}
	}
	err := f()
	return total, err
}

// settled reports whether a policy is Ready, or as near to that as its failing clusters allow.
func (r *scaleRun) settled(policy *hubv1.RegistryPolicy) bool {
	if r.Scenario == Mixed {
		return settledOn(policy, r.Clusters, r.Clusters/failingEvery)
	}
	return readyOn(r.Clusters)(policy)
}

func (r *scaleRun) start(ctx context.Context) (err error) {
	if r.hub, err = r.lab.StartCluster(ctx, "hub"); err != nil {
		return err
	}
	if err := r.hub.InstallHub(ctx, r.opts.profiled().With(lab.Values{"replicas": r.replicas()})); err != nil {
		return err
	}
	if r.fleet, err = simulated.NewFleet(ctx, r.hub, min(r.Clusters, maxEnrolled)); err != nil {
		return err
	}
	if r.Scenario == Mixed {
		r.fleet.LabelsOf, r.fleet.Fails = mixedLabels, fails
	}
	r.policies, err = observe(ctx, r.hub, &hubv1.RegistryPolicy{})
	return err
}

func (r *scaleRun) connect(ctx context.Context) error {
	names, start := series("edge", r.Clusters), time.Now()
	if r.Clusters <= maxEnrolled && r.Scenario == Plain {
		r.fleet.Enrol(ctx, names)
	} else if err := r.fleet.Admit(ctx, names); err != nil {
		return err
	}
	if err := poll(ctx, func() bool { return r.fleet.AnsweredSince(start) }); err != nil {
		return fmt.Errorf("%w; the last warning of a spoke was %q", err, r.fleet.LastWarning())
	}
	r.Connect, r.Warned = since(start), r.fleet.Warned()
	return r.awaitConnected(ctx)
}

func (r *scaleRun) awaitConnected(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	spokes, err := observe(ctx, r.hub, &hubv1.Spoke{})
	if err != nil {
		return err
	}
	connected := func(s *hubv1.Spoke) bool {
		return meta.IsStatusConditionTrue(s.Status.Conditions, hubv1.ConnectedCondition)
	}
	return spokes.await(ctx, connected, series("edge", r.Clusters)...)
}

func (r *scaleRun) load(ctx context.Context) (err error) {
	names := series("policy", r.Policies)
	create := func() error { return place(ctx, r.hub, loaders, names...) }
	if r.Scenario == Mixed {
		create = func() error { return r.placeMixed(ctx, names) }
	}
	r.Load, err = r.cost(func() error {
		if err := create(); err != nil {
			return err
		}
		// Finalizers are part of a burst's cost, and not of what follows.
		return r.policies.await(ctx, func(p *hubv1.RegistryPolicy) bool { return r.settled(p) && len(p.Finalizers) > 0 }, names...)
	})
	rest(ctx, afterglow)
	return err
}

func (r *scaleRun) probe(ctx context.Context) error {
	var fanout, ready []float64
	for _, name := range series("probes", probes) {
		rest(ctx, gap)
		all, start := r.fleet.Instructions()+r.Clusters, time.Now()
		if err := place(ctx, r.hub, 1, name); err != nil {
			return err
		}
		if err := poll(ctx, func() bool { return r.fleet.Instructions() >= all }); err != nil {
			return err
		}
		fanout = append(fanout, since(start))
		r.Fanout = median(fanout)
		if err := r.policies.await(ctx, r.settled, name); err != nil {
			return err
		}
		ready = append(ready, since(start))
		r.Ready = median(ready)
	}
	return nil
}

func (r *scaleRun) idle(ctx context.Context) (err error) {
	rest(ctx, afterglow)
	r.Idle, err = r.cost(func() error {
		rest(ctx, r.opts.Idle)
		return ctx.Err()
	})
	return err
}

func (r *scaleRun) resync(ctx context.Context) error {
	before, start := r.fleet.Instructions(), time.Now()
	if err := r.hub.Hub().Restart(ctx); err != nil {
		return err
	}
	if err := poll(ctx, func() bool { return r.fleet.AnsweredSince(start) }); err != nil {
		return err
	}
	if err := errors.Join(r.awaitLeader(ctx), r.awaitConnected(ctx), r.policies.await(ctx, r.settled, series("policy", r.Policies)...)); err != nil {
		return err
	}
	r.Resync = since(start)

	rest(ctx, afterglow)
	r.Resent = r.fleet.Instructions() - before
	return nil
}

// confirm shows that a hub which has sent nothing again can still send.
func (r *scaleRun) confirm(ctx context.Context) error {
	if err := place(ctx, r.hub, 1, afterwards); err != nil {
		return err
	}
	return r.policies.await(ctx, r.settled, afterwards)
}

// awaitLeader returns once the hub has made as many passes as there are policies
// and Spokes. Until then, their conditions are those that the last process left.
func (r *scaleRun) awaitLeader(ctx context.Context) error {
	for controller, objects := range map[string]int{"policy-status": r.Policies + probes, "spoke-status": r.Clusters} {
		for {
			metrics, err := r.hub.Hub().Metrics(ctx)
			if err != nil {
				return err
			}
			// A controller that has not started has no such metric.
			if passes, _ := metrics.Sum("controller_runtime_reconcile_total", "controller", controller); int(passes) >= objects {
				break
			}
			rest(ctx, gap)
		}
	}
	return nil
}

package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

const (
	// gap comes before each sample, so that it finds the fleet at rest.
	gap = 600 * time.Millisecond

	// afterglow is longer than any write waits for company.
	afterglow = 3 * time.Second

	// warmUps are the samples that are left out: the first write of a kind makes
	// an API server compile its rules.
	warmUps = 2
)

// FleetSize is the shape of a run on real API servers.
type FleetSize struct {
	Spokes  int `json:"spokes"`
	Samples int `json:"samples"`
	Burst   int `json:"burst"`
}

// FleetResult has times in seconds, each a median, and rates in pairs a second.
type FleetResult struct {
	FleetSize
	Progress

	Floor   float64 `json:"floor"`
	Deliver float64 `json:"deliver"`
	Ready   float64 `json:"ready"`

	// Drift is for deletions or for edits, whichever take longer.
	Drift float64 `json:"drift"`

	// Bundle is for one ConfigMap on every spoke, and Chart for 100 objects on one.
	Bundle      float64 `json:"bundle,omitempty"`
	BundleFloor float64 `json:"bundleFloor,omitempty"`
	Chart       float64 `json:"chart,omitempty"`
	HelmInstall float64 `json:"helmInstall,omitempty"`

	FloorRate     float64 `json:"floorRate"`
	Rate          float64 `json:"rate"`
	WritesPerPair float64 `json:"writesPerPair"`

	// These are nil until they are measured, because zero is a result.
	IdleHubWrites     *int `json:"idleHubWrites,omitempty"`
	IdleSpokeRequests *int `json:"idleSpokeRequests,omitempty"`

	// Spoke is the largest of the spokes.
	Spoke Memory `json:"spoke"`
	Agent Memory `json:"agent"`
	Hub   Memory `json:"hub"`

	Profiles FleetProfiles `json:"profiles"`
}

// Line is the summary for machines.
func (r FleetResult) Line() string {
	return fmt.Sprintf("deliver_x=%.2f ready_x=%.2f burst_fraction=%.2f writes_per_pair=%.2f drift_x=%.2f spoke_rss_mib=%.1f bundle_x=%.2f",
		r.Deliver/r.Floor, r.Ready/r.Floor, r.Rate/r.FloorRate, r.WritesPerPair, r.Drift/r.Floor, r.Spoke.Resident, r.Bundle/r.BundleFloor)
}

type fleetRun struct {
	FleetResult

	opts     Options
	lab      *lab.Lab
	hub      *lab.Cluster
	spokes   []*lab.Cluster
	policies *observer[*hubv1.RegistryPolicy]
}

// Fleet measures a hub and spokes that all have real API servers.
func Fleet(ctx context.Context, opts Options, size FleetSize) (FleetResult, error) {
	return inLab(ctx, opts, func(ctx context.Context, l *lab.Lab) (FleetResult, error) {
		r := &fleetRun{FleetResult: FleetResult{FleetSize: size}, opts: opts, lab: l}
		err := r.runSteps(ctx,
			step{fmt.Sprintf("starting a hub and %d spokes", size.Spokes), r.start},
			step{"placing one policy at a time", r.placeSingly},
			step{"deleting and editing a delivered object", r.drift},
			step{"placing a burst of policies", r.burst},
			step{"idling", r.idle},
			step{"giving one spoke a node", r.addNode},
			step{"placing one bundle at a time", r.placeBundles},
			step{"installing a chart by a policy, and with Helm", r.installCharts},
			step{"measuring the floor", r.floor},
		)
		return r.FleetResult, err
	})
}

func (r *fleetRun) start(ctx context.Context) error {
	clusters, err := r.lab.StartClusters(ctx, append(series("edge", r.Spokes), "hub")...)
	if err != nil {
		return err
	}
	r.spokes, r.hub = clusters[:r.Spokes], clusters[r.Spokes]
	if err := r.hub.InstallHub(ctx, lab.Values{"replicas": 1}); err != nil {
		return err
	}
	// An address turns recommendations on. With no rule, nothing is asked of it.
	prometheus := httptest.NewServer(http.NotFoundHandler())
	context.AfterFunc(ctx, prometheus.Close)
	err = parallel(ctx, r.Spokes, 4, func(ctx context.Context, i int) error {
		values := lab.Values{"prometheus.address": prometheus.URL, "recommendations.allowAdoption": true, "discovery.apiAddress": r.spokes[i].Config.Host}
		values["bundles.clusterRole"] = "cluster-admin"
		if i == 0 {
			values = values.With(r.opts.profiled())
		}
		return r.spokes[i].Join(ctx, r.hub, nil, values)
	})
	if err != nil {
		return err
	}
	r.policies, err = observe(ctx, r.hub, &hubv1.RegistryPolicy{})
	rest(ctx, afterglow)
	return err
}

func (r *fleetRun) placeSingly(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	configs := make([]*observer[*spokev1.RegistryConfig], r.Spokes)
	for i, spoke := range r.spokes {
		var err error
		if configs[i], err = observe(ctx, spoke, &spokev1.RegistryConfig{}); err != nil {
			return err
		}
	}
	var (
		delivered, ready       []float64
		forDelivered, forReady []Profile
		cpu                    = r.meterAll()
	)
	for _, name := range series("single", warmUps+r.Samples) {
		rest(ctx, gap)
		start := cpu.start()
		if err := place(ctx, r.hub, 1, name); err != nil {
			return err
		}
		for _, observer := range configs {
			if err := observer.await(ctx, func(*spokev1.RegistryConfig) bool { return true }, name); err != nil {
				return err
			}
		}
		delivered, forDelivered = append(delivered, since(start)), append(forDelivered, cpu.read())
		if err := r.policies.await(ctx, readyOn(r.Spokes), name); err != nil {
			return err
		}
		ready, forReady = append(ready, since(start)), append(forReady, cpu.read())
	}
	r.Deliver, r.Ready = median(delivered[warmUps:]), median(ready[warmUps:])
	r.Profiles.Deliver, r.Profiles.Ready = mean(forDelivered[warmUps:]), mean(forReady[warmUps:])
	return cpu.err
}

func (r *fleetRun) burst(ctx context.Context) error {
	rest(ctx, afterglow)
	names, pairs, cpu := series("burst", r.Burst), float64(r.Burst*r.Spokes), r.meterAll()
	start := cpu.start()
	if err := place(ctx, r.hub, r.Burst, names...); err != nil {
		return err
	}
	if err := r.policies.await(ctx, readyOn(r.Spokes), names...); err != nil {
		return err
	}
	r.Rate, r.Profiles.Burst = pairs/since(start), cpu.read().over(pairs)

	for _, spoke := range r.spokes {
		memory, err := memoryOf(spoke.Spoke())
		if err != nil {
			return err
		}
		r.Spoke = r.Spoke.max(memory)
	}
	var memoryErr error
	r.Hub, memoryErr = memoryOf(r.hub.Hub())

	if rest(ctx, afterglow); ctx.Err() != nil {
		return ctx.Err() // Some writes may be still to come.
	}
	writes, err := r.hub.WritesSince(start, lab.HubUser)
	r.WritesPerPair = float64(len(writes.Except("leases"))) / pairs
	return errors.Join(err, memoryErr, cpu.err)
}

// addNode measures a real agent that has every policy so far.
func (r *fleetRun) addNode(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	spoke, node := r.spokes[0], lab.Node{Name: "node-a"}
	configs, err := observe(ctx, spoke, &spokev1.RegistryConfig{})
	if err != nil {
		return err
	}
	if err := spoke.AddNodes(ctx, node); err != nil {
		return err
	}
	if err := configs.await(ctx, readyOnNodes[*spokev1.RegistryConfig](1), series("burst", r.Burst)...); err != nil {
		return err
	}
	r.Agent, err = memoryOf(spoke.Agent(node.Name))
	spoke.Agent(node.Name).Stop()
	return err
}

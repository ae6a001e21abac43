package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

const (
	podsPerNode = 20

	// configsPerKind is how many RegistryConfigs there are, and how many Tunings.
	configsPerKind = 10

	// churnPods are created, churnInterval apart.
	churnPods     = 100
	churnInterval = 50 * time.Millisecond
)

// NodesResult is what one real spoke takes for a cluster of some size.
type NodesResult struct {
	Nodes int `json:"nodes"`
	Pods  int `json:"pods"`

	Progress

	// Start lasts from when the new process answers its probe until every config is Ready.
	Start Cost `json:"start"`

	// Edit lasts from an edit of one config until it is Ready again.
	Edit Cost `json:"edit"`

	// Churn is a spell in which pods come.
	Churn Cost `json:"churn"`

	Spoke Memory `json:"spoke"`
}

type nodesRun struct {
	NodesResult

	opts       Options
	lab        *lab.Lab
	cluster    *lab.Cluster
	registries *observer[*spokev1.RegistryConfig]
	tunings    *observer[*spokev1.Tuning]

	// started is true once the spoke has a process.
	started bool
}

// Nodes measures a real spoke, on a real API server, in a cluster whose nodes,
// pods and agents are only objects.
func Nodes(ctx context.Context, opts Options, nodes int) (NodesResult, error) {
	return inLab(ctx, opts, func(ctx context.Context, l *lab.Lab) (NodesResult, error) {
		r := &nodesRun{NodesResult: NodesResult{Nodes: nodes, Pods: nodes * podsPerNode}, opts: opts, lab: l}
		err := r.runSteps(ctx,
			step{"starting a cluster", r.install},
			step{fmt.Sprintf("making %d nodes and %d pods", r.Nodes, r.Pods), r.populate},
			step{"starting the spoke", r.start},
			step{"editing a config", r.edit},
			step{"making more pods", r.churn},
		)
		if r.started {
			var memoryErr error
			r.Spoke, memoryErr = memoryOf(r.cluster.Spoke())
			err = errors.Join(err, memoryErr)
		}
		return r.NodesResult, err
	})
}

func (r *nodesRun) install(ctx context.Context) (err error) {
	if r.cluster, err = r.lab.StartCluster(ctx, "edge"); err != nil {
		return err
	}
	r.cluster.Spoke().Stop()
	if err := r.cluster.Install(ctx, lab.SpokeRelease, r.opts.profiled()); err != nil {
		return err
	}
	if r.registries, err = observe(ctx, r.cluster, &spokev1.RegistryConfig{}); err != nil {
		return err
	}
	if r.tunings, err = observe(ctx, r.cluster, &spokev1.Tuning{}); err != nil {
		return err
	}
	return simulateAgents(ctx, r.cluster)
}

func (r *nodesRun) start(ctx context.Context) (err error) {
	if err := r.cluster.Spoke().Start(ctx); err != nil {
		return err
	}
	r.started = true
	r.Start, err = costOf(r.cluster.Spoke(), func() error {
		return errors.Join(
			r.registries.await(ctx, readyOnNodes[*spokev1.RegistryConfig](r.Nodes), series("mirror", configsPerKind)...),
			r.tunings.await(ctx, readyOnNodes[*spokev1.Tuning](r.Nodes), series("tuning", configsPerKind)...),
		)
	})
	return err
}

func (r *nodesRun) edit(ctx context.Context) (err error) {
	rest(ctx, gap)
	config := configOf(series("mirror", 1)[0])
	r.Edit, err = costOf(r.cluster.Spoke(), func() error {
		if err := r.cluster.Client.Patch(ctx, config, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"retries":7}}`))); err != nil {
			return err
		}
		ready := readyOnNodes[*spokev1.RegistryConfig](r.Nodes)
		return r.registries.await(ctx, func(c *spokev1.RegistryConfig) bool { return c.Generation == config.Generation && ready(c) }, config.Name)
	})
	return err
}

func (r *nodesRun) churn(ctx context.Context) (err error) {
	rest(ctx, gap)
	nodes := series("node", r.Nodes)
	r.Churn, err = costOf(r.cluster.Spoke(), func() error {
		pace := time.NewTicker(churnInterval)
		defer pace.Stop()
		for i := range churnPods {
			<-pace.C
			// Every tenth is a database, on a node that had none.
			pod := workloadPod(r.Pods+replicas+i, nodes[(replicas+i)%r.Nodes])
			if i%replicas == 0 {
				pod.Labels[databaseLabel] = "true"
			}
			if err := r.cluster.Client.Create(ctx, pod); err != nil {
				return err
			}
		}
		return nil
	})
	return err
}

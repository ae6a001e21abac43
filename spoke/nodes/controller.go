// Package nodes compiles a cluster's node configs, such as RegistryConfigs and Tunings,
// into one NodeState for each node. It aggregates what the agents report into the
// configs' status, and runs the agent for as long as it has work. Nothing else writes
// the specs of NodeStates, or the agent's workload.
package nodes

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/provider"
)

// minInterval is the least time from the end of one reconcile to the next. It batches
// events, and gives the cache time to show what was written.
const minInterval = 250 * time.Millisecond

// Delivery says which objects the hub has for the cluster.
type Delivery interface {
	// Expects reports whether the hub wants an object here, even if it is missing now.
	Expects(kinds.Key) bool

	// Withdraw has the hub hear of a deleted object until no node has it any more.
	Withdraw(key kinds.Key, moved bool)

	// HasSynced reports whether the cache shows all of the hub's objects of a kind.
	HasSynced(context.Context, *kinds.Kind) bool
}

// reconciler has one request for its whole cluster, since any config may change what
// another gets on any node.
type reconciler struct {
	cluster      *provider.Cluster
	clock        clock.PassiveClock
	delivery     Delivery
	capabilities []Capability
	workload     *workload

	deletions   deletions
	podLabels   watchedLabels
	unreachable unreachableSince

	started, lastRun time.Time

	// hubSynced is true once the cluster's configs include all that its hub has for it.
	hubSynced bool

	// lastSource is a config of the last reconcile that had any.
	lastSource spokev1.Source
}

// Start configures the cluster's nodes until ctx ends. The cluster's cache must have
// the kinds of Cache and of the capabilities, Nodes, Pods, Namespaces, and the Secrets
// and ConfigMaps of the spoke's namespace. It must return before the link to the hub starts.
func Start(ctx context.Context, cl *provider.Cluster, delivery Delivery, capabilities ...Capability) error {
	r := &reconciler{
		cluster: cl, clock: clock.RealClock{}, delivery: delivery, capabilities: capabilities,
		workload: newWorkload(cl), unreachable: unreachableSince{}, started: time.Now(),
	}
	context.AfterFunc(ctx, contents.Clear)
	c := controller.New(ctx, cl, controller.Options{Name: "nodes", Timeout: 2 * time.Minute, MinBackoff: minInterval, MaxBackoff: 10 * time.Second})
	if err := r.watch(ctx, c); err != nil {
		return err
	}
	if err := r.resumeWithdrawals(ctx); err != nil {
		return err
	}
	return c.Start(ctx, r)
}

// Reconcile brings all of the cluster's nodes in line with its configs.
func (r *reconciler) Reconcile(ctx context.Context, _ mcreconcile.Request) (reconcile.Result, error) {
	if wait := minInterval - r.clock.Since(r.lastRun); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	defer func() { r.lastRun = r.clock.Now() }()

	// This comes first, so that the view has every config that made it true.
	r.hubSynced = r.hubSynced || r.checkHubSynced(ctx)
	v, err := r.observe(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	if wait := r.deletions.await(v, r.delivery.Expects, r.clock.Now()); wait > 0 {
		log.FromContext(ctx).V(1).Info("Waiting for a delivered config that was deleted by hand to be created again")
		return reconcile.Result{RequeueAfter: wait}, nil
	}

	c, err := r.compile(ctx, v)
	if err != nil {
		return reconcile.Result{}, err
	}
	next := c.pace(v, r.clock.Now(), sync.OnceValue(func() (current bool) {
		current, v.err = r.cacheIsCurrent(ctx, v)
		return current
	}))
	c.fit(v)

	taintRetry, taintErr := r.removeStartupTaints(ctx, v, c)
	if len(c.configs) == 0 {
		next, err = r.undoAll(ctx, v)
	} else {
		clear(r.unreachable)
		r.lastSource = c.configs[0].source
		r.ensureAgent(ctx, v, c.agentSecret(v))
		err = errors.Join(r.writeNodeStates(ctx, v, c), r.writeStatuses(ctx, v, c))
	}

	r.postFailures(v, c)
	if err := errors.Join(v.err, v.pullErr, v.keyErr, taintErr, err, r.writeSynced(ctx, v)); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: wake.Sooner(taintRetry, next)}, nil
}

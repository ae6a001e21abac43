// Package nodes compiles a cluster's RegistryConfigs and Tunings into one
// NodeState a node, rolls the agents' answers up into their status, and keeps
// the agent running for as long as there is work for it. It alone writes
// NodeStates' specs and the agent's workload.
package nodes

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/spoke/provider"
)

const (
	// passInterval is the least time between two passes over a cluster.
	passInterval = 250 * time.Millisecond

	passTimeout = 2 * time.Minute
)

// reconciler has one request a cluster, since any object may change what any
// other gets on any node.
type reconciler struct {
	manager      mcmanager.Manager
	capabilities []Capability

	mu       sync.Mutex
	clusters map[multicluster.ClusterName]*keeper
}

// keeper looks after one cluster's nodes.
type keeper struct {
	cluster      *provider.Cluster
	capabilities []Capability
	workload     *workload
	returns      returns
	interest     interest
	patience     patience
	started      time.Time
	lastPass     time.Time

	// lastSource is a config of the last pass that had any.
	lastSource spokev1.Source
}

// Setup adds the controller to the manager. Clusters' caches must have the
// kinds of Cache and of the capabilities, Nodes, Pods, Namespaces, and the
// Secrets and ConfigMaps of the spoke's namespace.
func Setup(mgr mcmanager.Manager, namespace string, capabilities ...Capability) error {
	r := &reconciler{manager: mgr, capabilities: capabilities, clusters: map[multicluster.ClusterName]*keeper{}}
	_, err := provider.NewController(mgr, "nodes", controller.TypedOptions[mcreconcile.Request]{
		Reconciler:              r,
		MaxConcurrentReconciles: provider.MaxClusters,
		ReconciliationTimeout:   passTimeout,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[mcreconcile.Request](passInterval, 10*time.Second),
	}, r.sources(namespace)...)
	return err
}

// Reconcile makes one pass over a cluster.
func (r *reconciler) Reconcile(ctx context.Context, req mcreconcile.Request) (reconcile.Result, error) {
	k, err := r.keeper(ctx, req.ClusterName)
	if err != nil {
		return reconcile.Result{}, err
	}
	if wait := passInterval - time.Since(k.lastPass); wait > 0 {
		return reconcile.Result{RequeueAfter: wait}, nil
	}
	again, err := k.pass(ctx)
	// From its end, so that the cache has time to show what it wrote.
	k.lastPass = time.Now()
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// pass returns when it must run again though nothing has changed, or zero.
func (k *keeper) pass(ctx context.Context) (time.Duration, error) {
	// Before the look, so that the view has whatever made it true.
	informed := k.cluster.Informed.Load() || time.Since(k.started) > hubBound
	v, err := k.look(ctx)
	if err != nil {
		return 0, err
	}
	if wait := k.returns.await(v, k.isRecorded(ctx), time.Now()); wait > 0 {
		return wait, nil
	}
	c, err := k.compile(ctx, v)
	if err != nil {
		return 0, err
	}
	settled := c.pace(v, time.Now(), sync.OnceValue(func() (current bool) {
		current, v.err = k.showsEveryTurn(ctx, v)
		return current
	}))
	c.fit(v)
	again, taintErr := k.liftTaints(ctx, v, c, informed)
	if len(c.configs) == 0 {
		settled, err = k.windDown(ctx, v)
	} else {
		clear(k.patience)
		k.lastSource = c.configs[0].source
		k.ensureAgent(ctx, v, c.bundle)
		err = errors.Join(k.writeNodeStates(ctx, v, c), k.writeStatuses(ctx, v, c))
	}
	k.postFailures(v, c)
	return wake.Sooner(again, settled), errors.Join(v.err, v.pullErr, taintErr, err, k.writeSynced(ctx, v))
}

func (r *reconciler) keeper(ctx context.Context, name multicluster.ClusterName) (*keeper, error) {
	engaged, err := r.manager.GetCluster(ctx, name)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.clusters[name] == nil {
		cluster := engaged.(*provider.Cluster)
		r.clusters[name] = &keeper{cluster: cluster, capabilities: r.capabilities, workload: newWorkload(cluster), patience: patience{}, started: time.Now()}
		cluster.OnClose(func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.clusters, name)
			contents.Clear()
		})
	}
	return r.clusters[name], nil
}

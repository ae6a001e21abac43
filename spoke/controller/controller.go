// Package controller is the one way to write a spoke controller.
//
// A capability has a StartFunc, which the multicluster manager calls for each cluster
// that it engages. The function creates that cluster's reconcilers and starts a
// Controller for each. What a reconciler remembers lives in its own fields, and is
// dropped when the cluster is disengaged.
package controller

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcmanager "sigs.k8s.io/multicluster-runtime/pkg/manager"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube/fair"
	"github.com/hubward/hubward/spoke/provider"
)

// StartFunc starts work on a cluster whose cache has synced. ctx ends when the cluster
// is disengaged. If it returns an error, the cluster is engaged again after a backoff.
type StartFunc func(ctx context.Context, cl *provider.Cluster) error

// OnEngage has the manager call each function, concurrently, for every cluster.
func OnEngage(mgr mcmanager.Manager, starts ...StartFunc) error { return mgr.Add(engager(starts)) }

// engager implements mcmanager.Runnable.
type engager []StartFunc

func (engager) Start(context.Context) error { return nil }

func (e engager) Engage(ctx context.Context, _ multicluster.ClusterName, engaged cluster.Cluster) error {
	cl := engaged.(*provider.Cluster)
	for _, start := range e {
		// The manager holds a lock, so a slow cluster would delay the others.
		go func() {
			if err := start(ctx, cl); err != nil {
				cl.Restart(err)
			}
		}()
	}
	return nil
}

// Options configure a Controller. Only Name is required.
type Options struct {
	// Name identifies the controller in logs and metrics.
	Name string

	// Workers is how many requests are reconciled at once. The default is one.
	Workers int

	// Timeout bounds one reconcile. The default is 30 seconds.
	Timeout time.Duration

	// MinBackoff and MaxBackoff bound the delay after an error. The defaults are
	// 50 milliseconds and 15 seconds.
	MinBackoff, MaxBackoff time.Duration
}

// Controller reconciles objects that a namespace and name identify.
type Controller = Typed[mcreconcile.Request]

// Typed runs one reconciler on one cluster.
//
// multicluster-runtime's builder shares a queue and a fixed number of workers among
// all clusters, so a cluster that hangs could occupy them all. Here each cluster has
// its own, and they stop with it.
type Typed[R mcreconcile.ClusterAware[R]] struct {
	opts    Options
	cluster *provider.Cluster
	queue   workqueue.TypedRateLimitingInterface[R]
	watches []watch[R]
}

type watch[R comparable] struct {
	kind   client.Object
	source source.TypedInformer[client.Object, R]
}

// New returns a controller that accepts requests until ctx ends.
func New(ctx context.Context, cl *provider.Cluster, opts Options) *Controller {
	return NewTyped[mcreconcile.Request](ctx, cl, opts)
}

// NewTyped is New for another type of request.
func NewTyped[R mcreconcile.ClusterAware[R]](ctx context.Context, cl *provider.Cluster, opts Options) *Typed[R] {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[R](cmp.Or(opts.MinBackoff, 50*time.Millisecond), cmp.Or(opts.MaxBackoff, 15*time.Second))
	queue := fair.Options[R]{Workers: opts.Workers, NamespaceOf: namespaceOf[R]}.NewQueue(opts.Name, backoff)
	context.AfterFunc(ctx, queue.ShutDown)
	return &Typed[R]{opts: opts, cluster: cl, queue: queue}
}

// namespaceOf returns the tenant of a request. One of another type is the cluster's own.
func namespaceOf[R mcreconcile.ClusterAware[R]](request R) string {
	switch request := fmt.Stringer(request).(type) {
	case mcreconcile.Request:
		return request.Namespace
	case mcreconcile.WithCluster[kinds.Key]:
		return request.Request.Namespace
	default:
		return ""
	}
}

// Watch sends the events of a cached kind to a handler, and every object again at each
// resync. Call it before Start.
//
// It does not use multicluster-runtime's source, which turns resyncs off, and waits at
// its start for the informers of all other controllers.
func (c *Typed[R]) Watch(obj client.Object, handler mchandler.TypedEventHandlerFunc[client.Object, R], predicates ...predicate.Predicate) *Typed[R] {
	c.watches = append(c.watches, watch[R]{obj, source.TypedInformer[client.Object, R]{Handler: handler(c.cluster.Name, c.cluster), Predicates: predicates}})
	return c
}

// Enqueue adds requests that no watch brings. It may be called before Start.
func (c *Typed[R]) Enqueue(requests ...R) {
	for _, req := range requests {
		c.queue.Add(req.WithCluster(c.cluster.Name))
	}
}

// EnqueueAfter adds a request after a delay. Calls during the delay are batched.
func (c *Typed[R]) EnqueueAfter(req R, delay time.Duration) {
	c.queue.AddAfter(req.WithCluster(c.cluster.Name), delay)
}

// Start starts the watches and the workers, which run until ctx ends.
func (c *Typed[R]) Start(ctx context.Context, reconciler reconcile.TypedReconciler[R]) error {
	for _, w := range c.watches {
		informer, err := c.cluster.GetCache().GetInformer(ctx, w.kind)
		if err == nil {
			w.source.Informer = informer
			err = w.source.Start(ctx, c.queue)
		}
		if err != nil {
			return fmt.Errorf("starting a watch of the controller %s: %w", c.opts.Name, err)
		}
	}
	workers, err := controller.NewTypedUnmanaged(c.opts.Name, controller.TypedOptions[R]{
		Reconciler: reconcile.TypedFunc[R](func(ctx context.Context, req R) (reconcile.Result, error) {
			select {
			case <-ctx.Done():
				// A queue that is shut down still hands out its requests, and each would fail.
				return reconcile.Result{}, nil
			default:
				return reconciler.Reconcile(log.IntoContext(ctx, log.FromContext(ctx, "object", req.WithCluster("").String())), req)
			}
		}),
		NewQueue:                func(string, workqueue.TypedRateLimiter[R]) workqueue.TypedRateLimitingInterface[R] { return c.queue },
		MaxConcurrentReconciles: c.opts.Workers,
		ReconciliationTimeout:   cmp.Or(c.opts.Timeout, 30*time.Second),
		SkipNameValidation:      new(true), // Every cluster has a controller of this name.
		Logger:                  log.FromContext(ctx),
	})
	if err != nil {
		return fmt.Errorf("creating the controller %s: %w", c.opts.Name, err)
	}
	go func() {
		if err := workers.Start(ctx); err != nil {
			c.cluster.Restart(err)
		}
	}()
	return nil
}

// Package loop runs a controller for one cluster. Each has a queue and workers of
// its own, so that a cluster which waits for its hub holds up no other.
package loop

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/provider"
)

const (
	passTimeout = 30 * time.Second

	// behindDelay is the net under the event that a lagging cache still owes.
	behindDelay = time.Second
)

// ErrBehind means that the cache has yet to show a change.
var ErrBehind = errors.New("the cache is behind")

// Pass reconciles one key. It returns when to come back though nothing has
// changed, or zero.
type Pass func(context.Context, client.ObjectKey) (time.Duration, error)

// Loop is a controller's queue. It may be filled before the controller starts.
type Loop struct {
	workqueue.TypedRateLimitingInterface[client.ObjectKey]

	name    string
	cluster *provider.Cluster
}

// New returns a loop that ends with the cluster's engagement.
func New(name string, cluster *provider.Cluster) *Loop {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[client.ObjectKey](50*time.Millisecond, 5*time.Second)
	l := &Loop{TypedRateLimitingInterface: workqueue.NewTypedRateLimitingQueue(backoff), name: name, cluster: cluster}
	cluster.OnClose(l.ShutDown)
	return l
}

// Start runs passes until ctx ends.
func (l *Loop) Start(ctx context.Context, workers int, pass Pass) error {
	c, err := controller.NewTypedUnmanaged(l.name, controller.TypedOptions[client.ObjectKey]{
		Reconciler: reconcile.TypedFunc[client.ObjectKey](func(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
			wait, err := pass(log.IntoContext(ctx, log.FromContext(ctx).WithValues("object", key.String())), key)
			switch {
			case isStale(err):
				return reconcile.Result{RequeueAfter: behindDelay}, nil
			case err != nil:
				return reconcile.Result{}, err
			}
			return reconcile.Result{RequeueAfter: max(0, wait)}, nil
		}),
		NewQueue: func(string, workqueue.TypedRateLimiter[client.ObjectKey]) workqueue.TypedRateLimitingInterface[client.ObjectKey] {
			return l.TypedRateLimitingInterface
		},
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   passTimeout,
		SkipNameValidation:      new(true),
		Logger:                  log.FromContext(ctx),
	})
	if err != nil {
		return err
	}
	go func() {
		if err := c.Start(ctx); err != nil {
			l.cluster.Restart(err)
		}
	}()
	return nil
}

// Watch queues the keys that each change to an object of example's kind gives.
func Watch[T client.Object](ctx context.Context, l *Loop, example T, keys func(T) []client.ObjectKey) error {
	return kube.Follow(ctx, l.cluster.GetCache(), example, func(obj T, _ bool) {
		for _, key := range keys(obj) {
			l.Add(key)
		}
	})
}

// Itself is the keys of a Watch on the reconciled kind.
func Itself[T client.Object](obj T) []client.ObjectKey {
	return []client.ObjectKey{client.ObjectKeyFromObject(obj)}
}

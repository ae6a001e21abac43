package bench

import (
	"context"
	"fmt"
	"log"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/wake"
)

// observer watches one kind on one cluster, since polling would load the API
// server and blur the times.
type observer[T client.Object] struct {
	changed wake.Signal

	mu      sync.Mutex
	objects map[string]T
}

// follow calls changed for each object of example's kind, until ctx ends.
func follow[T client.Object](ctx context.Context, cluster *lab.Cluster, example T, changed func(obj T, deleted bool)) error {
	informers, err := cache.New(cluster.Config, cache.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()})
	if err != nil {
		return err
	}
	go func() {
		if err := informers.Start(ctx); err != nil {
			log.Print(err)
		}
	}()
	return kube.Follow(ctx, informers, example, changed)
}

// observe watches until ctx ends.
func observe[T client.Object](ctx context.Context, cluster *lab.Cluster, example T) (*observer[T], error) {
	o := &observer[T]{changed: wake.New(), objects: map[string]T{}}
	return o, follow(ctx, cluster, example, func(obj T, deleted bool) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if deleted {
			delete(o.objects, obj.GetName())
		} else {
			o.objects[obj.GetName()] = obj
		}
		o.changed.Raise()
	})
}

// await returns once each of the named objects has been seen to pass the test.
// It has one caller at a time.
func (o *observer[T]) await(ctx context.Context, test func(T) bool, names ...string) error {
	for _, name := range names {
		for obj, found := o.get(name); !found || !test(obj); obj, found = o.get(name) {
			select {
			case <-o.changed:
			case <-ctx.Done():
				return fmt.Errorf("waiting for the %T %s: %w", obj, name, context.Cause(ctx))
			}
		}
	}
	return nil
}

func (o *observer[T]) get(name string) (T, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	obj, found := o.objects[name]
	return obj, found
}

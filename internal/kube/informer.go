// Package kube has the few helpers around client-go and controller-runtime: typed
// informer callbacks, finalizers, kstatus conditions, status patches and stale caches.
package kube

import (
	"context"
	"fmt"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Follow calls changed for every object of example's kind, and then for every
// change until the cache stops. It returns once the first round is over. Calls
// come one at a time, and must neither block nor modify the object.
func Follow[T client.Object](ctx context.Context, informers cache.Informers, example T, changed func(obj T, deleted bool)) error {
	informer, err := informers.GetInformer(ctx, example)
	if err != nil {
		return fmt.Errorf("watching %T: %w", example, err)
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(obj.(T), false) },
		UpdateFunc: func(_, obj any) { changed(obj.(T), false) },
		DeleteFunc: func(obj any) {
			if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
				obj = missed.Obj
			}
			changed(obj.(T), true)
		},
	})
	if err != nil {
		return fmt.Errorf("watching %T: %w", example, err)
	}
	select {
	case <-registration.HasSyncedChecker().Done():
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return fmt.Errorf("watching %T: %w", example, context.Cause(ctx))
	}
	return nil
}

// Cached returns the cache's own objects of example's kind, where List would copy
// every one. They must not be modified. The kind must be cached cluster-wide.
func Cached[T client.Object](ctx context.Context, informers cache.Informers, example T) ([]T, error) {
	informer, err := informers.GetInformer(ctx, example)
	if err != nil {
		return nil, fmt.Errorf("listing %T: %w", example, err)
	}
	items := informer.(toolscache.SharedIndexInformer).GetStore().List()
	objects := make([]T, len(items))
	for i, item := range items {
		objects[i] = item.(T)
	}
	return objects, nil
}

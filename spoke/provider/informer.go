package provider

import (
	"context"
	"time"

	"k8s.io/client-go/tools/cache"
)

// scopedInformer is an informer whose DoneCheckers are also done once ctx ends.
//
// controller-runtime starts a goroutine for each informer and handler of a kind that is
// cached by namespace, which waits for the DoneChecker and for nothing else. If the cluster
// were disengaged before the sync, that goroutine would keep its whole cache alive for good.
type scopedInformer struct {
	cache.SharedIndexInformer

	ctx context.Context
}

func (i scopedInformer) HasSyncedChecker() cache.DoneChecker {
	return scopedChecker{i.SharedIndexInformer.HasSyncedChecker(), i.ctx}
}

func (i scopedInformer) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, cache.HandlerOptions{})
}

func (i scopedInformer) AddEventHandlerWithResyncPeriod(handler cache.ResourceEventHandler, period time.Duration) (cache.ResourceEventHandlerRegistration, error) {
	return i.AddEventHandlerWithOptions(handler, cache.HandlerOptions{ResyncPeriod: &period})
}

func (i scopedInformer) AddEventHandlerWithOptions(handler cache.ResourceEventHandler, opts cache.HandlerOptions) (cache.ResourceEventHandlerRegistration, error) {
	registration, err := i.SharedIndexInformer.AddEventHandlerWithOptions(handler, opts)
	return scopedRegistration{registration, i.ctx}, err
}

func (i scopedInformer) RemoveEventHandler(registration cache.ResourceEventHandlerRegistration) error {
	return i.SharedIndexInformer.RemoveEventHandler(registration.(scopedRegistration).ResourceEventHandlerRegistration)
}

type scopedRegistration struct {
	cache.ResourceEventHandlerRegistration

	ctx context.Context
}

func (r scopedRegistration) HasSyncedChecker() cache.DoneChecker {
	return scopedChecker{r.ResourceEventHandlerRegistration.HasSyncedChecker(), r.ctx}
}

type scopedChecker struct {
	cache.DoneChecker

	ctx context.Context
}

func (c scopedChecker) Done() <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		select {
		case <-c.DoneChecker.Done():
		case <-c.ctx.Done():
		}
	}()
	return done
}

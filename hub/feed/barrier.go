package feed

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/hubward/hubward/internal/kube"
)

const (
	syncTimeout = 20 * time.Second

	// After a sync, the next one waits pauseFactor times as long as the slowest list took,
	// but at most maxPause. Callers that never stop then cannot keep the API server listing.
	pauseFactor = 4
	maxPause    = 2 * time.Second

	// relistAfter is how long the catalog may take to match one list. It never matches a
	// list that has an object which was deleted just afterwards.
	relistAfter  = time.Second
	pollInterval = 5 * time.Millisecond
)

// Barrier waits until the catalog has everything that was written to the API server before
// a given time. A watch can lag by minutes without an error, and a replica would then
// withdraw or downgrade what another replica has delivered.
//
// A sync lists the metadata of each kind, and compares resource versions object by object.
// The version of a list alone would not do: it is etcd's revision, which writes of any kind
// raise, and an informer on a quiet kind does not reach it until a bookmark comes, a minute
// or more later. No call of the API returns the last version of one kind.
type Barrier struct {
	api    client.Client
	inputs []*input

	// flight runs one sync at a time, for all callers that are waiting.
	flight    singleflight.Group
	notBefore time.Time
	syncedAt  atomic.Pointer[time.Time]
}

// SyncedAt returns a time before which every write is known to be in the catalog.
func (b *Barrier) SyncedAt() time.Time { return ptr.Deref(b.syncedAt.Load(), time.Time{}) }

// Wait returns once the catalog has every write that was made before t. It makes no
// request if a sync has begun since then, and succeeded.
func (b *Barrier) Wait(ctx context.Context, t time.Time) error {
	for !b.SyncedAt().After(t) {
		select {
		// Other callers share the sync, so it outlives a caller that gives up.
		case result := <-b.flight.DoChan("", func() (any, error) { return b.sync(context.WithoutCancel(ctx)) }):
			// A sync that was already running at t may have had little time left, so its failure does not count.
			if began := result.Val.(time.Time); result.Err != nil && !began.Before(t) {
				return result.Err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (b *Barrier) sync(ctx context.Context) (began time.Time, _ error) {
	time.Sleep(time.Until(b.notBefore))
	began, listTimes := time.Now(), make([]time.Duration, len(b.inputs))
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for i, in := range b.inputs {
		group.Go(func() (err error) {
			listTimes[i], err = in.sync(ctx, b.api)
			return err
		})
	}
	err := group.Wait()
	b.notBefore = time.Now().Add(min(maxPause, pauseFactor*slices.Max(listTimes)))
	if err == nil {
		b.syncedAt.Store(&began)
		log.Log.V(1).Info("The catalog is in sync with the API server", "kinds", len(b.inputs), "took", time.Since(began).String())
	}
	return began, err
}

// input is one kind that the catalog depends on.
type input struct {
	example client.Object

	// opts select the same objects as the cache does.
	opts []client.ListOption

	// versions are those of the objects in the catalog. The informer's own store would
	// not do, because it runs ahead of the handlers that fill the catalog.
	mu       sync.Mutex
	versions map[types.NamespacedName]string
}

func newInput(example client.Object, opts ...client.ListOption) *input {
	return &input{example: example, opts: opts, versions: map[types.NamespacedName]string{}}
}

func (in *input) observe(obj client.Object, deleted bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if deleted {
		delete(in.versions, client.ObjectKeyFromObject(obj))
	} else {
		in.versions[client.ObjectKeyFromObject(obj)] = obj.GetResourceVersion()
	}
}

// sync returns once the catalog has reached a new list, and says how long the API server
// took for that list.
func (in *input) sync(ctx context.Context, api client.Client) (listTime time.Duration, _ error) {
	gvk, err := api.GroupVersionKindFor(in.example)
	if err != nil {
		return 0, err
	}
	for {
		list, began := &metav1.PartialObjectMetadataList{}, time.Now()
		list.SetGroupVersionKind(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		err := api.List(ctx, list, in.opts...)
		if listTime = time.Since(began); apierrors.IsNotFound(err) {
			return listTime, nil // The CRD is missing, which must not stop the other kinds.
		} else if err != nil {
			return listTime, fmt.Errorf("listing the kind %s: %w", gvk.Kind, err)
		}
		reached := func(context.Context) (bool, error) { return in.reached(list), nil }
		if wait.PollUntilContextTimeout(ctx, pollInterval, relistAfter, true, reached) == nil {
			return listTime, nil
		}
		if ctx.Err() != nil {
			return listTime, fmt.Errorf("the cache of the kind %s is behind the API server: %w", gvk.Kind, ctx.Err())
		}
	}
}

// reached reports whether the catalog has every listed object at that version or a later
// one, and has no other object that is as old as the list, which would be a deleted one.
func (in *input) reached(list *metav1.PartialObjectMetadataList) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	listed := make(map[types.NamespacedName]bool, len(list.Items))
	for i := range list.Items {
		key := client.ObjectKeyFromObject(&list.Items[i])
		if kube.Behind(in.versions[key], list.Items[i].ResourceVersion) {
			return false
		}
		listed[key] = true
	}
	for key, version := range in.versions {
		if !listed[key] && !kube.Behind(list.ResourceVersion, version) {
			return false
		}
	}
	return true
}

package access

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/lru"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/spoke/bundle/inventory"
)

const (
	// rememberedOutcomes is more Jobs than can end between two reconciles.
	rememberedOutcomes = 10_000

	// failedFor is how long a watch that has failed gives its error, before it is tried again.
	failedFor = time.Second
)

// Watches watches the kinds that a cluster's bundles use, and no others. Bundles that have one
// identity share a watch. It selects the objects with the bundles' label, and keeps only their versions.
type Watches struct {
	life   context.Context
	notify func(kinds.Key)

	// outcomes maps the UID of a Job or a Pod to how it ended.
	outcomes *lru.Cache

	mu      sync.Mutex
	running map[watchKey]*kindWatch
}

// watchKey has the namespace of Bundles, or none for ClusterBundles.
type watchKey struct {
	namespace string
	resource  schema.GroupVersionResource
}

type kindWatch struct {
	informer toolscache.SharedIndexInformer

	// life ends when the watch fails, with that as its cause, or when no bundle uses it.
	life context.Context
	end  context.CancelCauseFunc

	// users and failedAt are guarded by the mutex of Watches.
	users    sets.Set[kinds.Key]
	failedAt time.Time
}

// Seen is what a watch keeps of an object: its name, UID and resourceVersion, and these.
type Seen struct {
	metav1.ObjectMeta

	Bundle  kinds.Key
	outcome inventory.Outcome
	runs    bool
}

// NewWatches returns watches that end with ctx. notify is told of each bundle whose object changes.
func NewWatches(ctx context.Context, notify func(kinds.Key)) *Watches {
	return &Watches{life: ctx, notify: notify, outcomes: lru.New(rememberedOutcomes), running: map[watchKey]*kindWatch{}}
}

// Watch has the bundle told of changes to its objects of a kind. It returns what the watch
// has last seen of one, or nil.
func (c *Client) Watch(ctx context.Context, resource Resource, id inventory.ID) (*Seen, error) {
	w := c.watches.use(c, watchKey{c.Key.Namespace, resource.GroupVersionResource})
	select {
	case <-w.informer.HasSyncedChecker().Done():
	case <-w.life.Done():
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err := context.Cause(w.life); err != nil {
		return nil, fmt.Errorf("watching its kind: %w", err)
	}
	item, _, err := w.informer.GetStore().GetByKey(toolscache.NewObjectName(id.Namespace, id.Name).String())
	seen, _ := item.(*Seen)
	return seen, err
}

// WatchOnly ends the bundle's use of all watches but those for these resources.
func (c *Client) WatchOnly(resources sets.Set[schema.GroupVersionResource]) {
	ws := c.watches
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for key, w := range ws.running {
		if !resources.Has(key.resource) && w.users.Delete(c.Key).Len() == 0 {
			w.end(nil)
			delete(ws.running, key)
		}
	}
}

// OutcomeOf returns how a watch saw a Job or a Pod end, even if it is gone now.
func (c *Client) OutcomeOf(uid types.UID) inventory.Outcome {
	outcome, _ := c.watches.outcomes.Get(uid)
	known, _ := outcome.(inventory.Outcome)
	return known
}

func (ws *Watches) use(c *Client, key watchKey) *kindWatch {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.running[key]
	if w == nil || (!w.failedAt.IsZero() && time.Since(w.failedAt) > failedFor) {
		users := sets.New[kinds.Key]()
		if w != nil {
			users = w.users
		}
		w = ws.start(c.streaming.Resource(key.resource).Namespace(key.namespace), users)
		ws.running[key] = w
	}
	w.users.Insert(c.Key)
	return w
}

// start runs an informer until its first error. Its users then look at their objects again, and
// so either report the error or start a new one. None relies on a cache that has stopped.
func (ws *Watches) start(api dynamic.ResourceInterface, users sets.Set[kinds.Key]) *kindWatch {
	w := &kindWatch{users: users}
	w.life, w.end = context.WithCancelCause(ws.life)
	w.informer = toolscache.NewSharedIndexInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			opts.LabelSelector = spokev1.BundleLabel
			return api.List(ctx, opts)
		},
		WatchFuncWithContext: func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			opts.LabelSelector = spokev1.BundleLabel
			return api.Watch(ctx, opts)
		},
	}, &unstructured.Unstructured{}, 0, nil)

	// These calls fail only on an informer that has started.
	_ = w.informer.SetTransform(reduce)
	_ = w.informer.SetWatchErrorHandlerWithContext(func(_ context.Context, _ *toolscache.Reflector, err error) {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		w.failedAt = time.Now()
		w.end(err)
		for user := range w.users {
			ws.notify(user)
		}
	})
	_, _ = w.informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: ws.changed,
		UpdateFunc: func(before, after any) {
			ws.changed(before)
			ws.changed(after)
		},
		DeleteFunc: ws.deleted,
	})
	go w.informer.RunWithContext(w.life)
	return w
}

func (ws *Watches) changed(obj any) {
	seen := obj.(*Seen)
	if seen.outcome != "" {
		ws.outcomes.Add(seen.UID, seen.outcome)
	}
	if kind := kinds.Named(seen.Bundle.Kind); kind != nil && kind.IsBundle {
		ws.notify(seen.Bundle)
	}
}

func (ws *Watches) deleted(obj any) {
	if missed, ok := obj.(toolscache.DeletedFinalStateUnknown); ok {
		obj = missed.Obj
	} else if seen := obj.(*Seen); seen.runs && seen.outcome == "" {
		ws.outcomes.Add(seen.UID, inventory.Interrupted)
	}
	ws.changed(obj)
}

func reduce(item any) (any, error) {
	obj, ok := item.(*unstructured.Unstructured)
	if !ok {
		return item, nil
	}
	seen := &Seen{ObjectMeta: metav1.ObjectMeta{Namespace: obj.GetNamespace(), Name: obj.GetName(), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion()}}
	seen.Bundle, _ = kinds.ParseKey(obj.GetAnnotations()[spokev1.BundleLabel])
	seen.outcome, seen.runs = inventory.OutcomeOf(obj), inventory.RunsOnce(obj)
	return seen, nil
}

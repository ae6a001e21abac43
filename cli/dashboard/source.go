package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/internal/kube/watchguard"
)

// source mirrors one kind. Unlike an informer, it knows whether it is in touch
// with the API server, and a kind that is denied holds up no other.
type source struct {
	kind    schema.GroupVersionKind
	opts    []client.ListOption
	changed func()

	store cache.Store

	mu     sync.Mutex
	listed bool
	err    error
}

func newSource(kind schema.GroupVersionKind, changed func(), opts ...client.ListOption) *source {
	return &source{kind: kind, opts: opts, changed: changed, store: cache.NewStore(cache.MetaNamespaceKeyFunc)}
}

// run follows the kind until ctx ends.
func (s *source) run(ctx context.Context, hub client.WithWatch) {
	empty, err := hub.Scheme().New(s.kind.GroupVersion().WithKind(s.kind.Kind + "List"))
	if err != nil {
		s.recordError(err)
		return
	}
	request := func(raw metav1.ListOptions) (client.ObjectList, client.ListOption) {
		opts := &client.ListOptions{Raw: &raw, Limit: raw.Limit, Continue: raw.Continue}
		return empty.DeepCopyObject().(client.ObjectList), opts.ApplyOptions(s.opts)
	}
	calls := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, raw metav1.ListOptions) (runtime.Object, error) {
			list, opts := request(raw)
			err := hub.List(ctx, list, opts)
			if err != nil {
				s.recordError(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
			list, opts := request(raw)
			w, err := hub.Watch(ctx, list, opts)
			// Older API servers refuse to stream a list, and are then asked for a plain one.
			if !apierrors.IsInvalid(err) {
				s.recordError(err)
			}
			return w, err
		},
	}
	// The page shows errors, so they are not logged to the terminal.
	quiet := logr.Discard()
	backoff := wait.Backoff{Duration: time.Second, Factor: 2, Jitter: 0.2, Steps: 5, Cap: 10 * time.Second}
	var reflector *cache.Reflector
	guarded := new(watchguard.Guard).Wrap(calls, func() string { return reflector.LastSyncResourceVersion() })
	reflector = cache.NewReflectorWithOptions(guarded, nil, s, cache.ReflectorOptions{Logger: &quiet, Backoff: &backoff})
	reflector.RunWithContext(logr.NewContext(ctx, quiet))
}

func (s *source) recordError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if (err == nil) != (s.err == nil) || fleet.IsUnavailable(err) != fleet.IsUnavailable(s.err) {
		defer s.changed()
	}
	s.err = err
}

// state says whether the kind has ever been listed, and how the last call ended.
func (s *source) state() (listed bool, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.listed, s.err
}

// Add implements cache.ReflectorStore.
func (s *source) Add(obj any) error { return s.Update(obj) }

// Update implements cache.ReflectorStore.
func (s *source) Update(obj any) error {
	defer s.changed()
	return s.store.Update(obj)
}

// Delete implements cache.ReflectorStore.
func (s *source) Delete(obj any) error {
	defer s.changed()
	return s.store.Delete(obj)
}

// Replace implements cache.ReflectorStore.
func (s *source) Replace(objects []any, version string) error {
	defer s.changed()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = true
	return s.store.Replace(objects, version)
}

// Resync implements cache.ReflectorStore.
func (*source) Resync() error { return nil }

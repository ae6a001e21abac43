// Package watchguard keeps informers truthful when their API server goes away,
// and comes back with an earlier copy of etcd.
//
// On its own, an informer resumes its watch at the last resourceVersion that it
// saw. A restored server accepts that version though it lies in the future, and
// the cache then keeps the lost objects for good.
package watchguard

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// recoveryTime is how long after a failure some watch may still be down. It is the
// longest that client-go waits before it lists again.
const recoveryTime = time.Minute

// backoff spaces the calls to a server that is down. client-go's own would grow to
// a minute, during which the cache stays wrong.
var backoff = wait.Backoff{Duration: 500 * time.Millisecond, Factor: 2, Jitter: 1, Steps: math.MaxInt, Cap: 5 * time.Second}

// Guard makes informers that list again after every outage. The zero value is
// ready for use.
type Guard struct {
	// OnRestore is called when resourceVersions have gone back. The caches mend
	// themselves, so only a program that remembers versions elsewhere needs it. It
	// may be nil, and may be called more than once.
	OnRestore func(error)

	interruptedAt atomic.Pointer[time.Time]
}

// Recovering reports whether a watch has failed lately. Watches recover one by
// one, so one kind's cache may then be far behind another's.
func (g *Guard) Recovering() bool {
	at := g.interruptedAt.Load()
	return at != nil && time.Since(*at) < recoveryTime
}

// NewInformer fits controller-runtime's cache.Options.
func (g *Guard) NewInformer(api cache.ListerWatcher, example runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
	var informer cache.SharedIndexInformer
	informer = cache.NewSharedIndexInformer(g.Wrap(api, func() string { return informer.LastSyncResourceVersion() }), example, resync, indexers)
	if g.OnRestore != nil {
		// A busy server may have passed the lost versions before anybody asks.
		_, _ = informer.AddEventHandlerWithResyncPeriod(cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
			g.compare(before.(metav1.Object).GetResourceVersion(), after.(metav1.Object).GetResourceVersion())
		}}, 0) // Only a stopped informer refuses a handler.
	}
	return informer
}

// Wrap guards the calls of a reflector, whose LastSyncResourceVersion is lastSeen.
func (g *Guard) Wrap(api cache.ListerWatcher, lastSeen func() string) *cache.ListWatch {
	s := &source{guard: g, api: cache.ToListerWatcherWithContext(api), lastSeen: lastSeen}
	return &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.watch}
}

// compare reports whether a version is older than one that was seen before it.
func (g *Guard) compare(before, after string) (wentBack bool) {
	if order, err := resourceversion.CompareResourceVersion(after, before); err != nil || order >= 0 {
		return false
	}
	if g.OnRestore != nil {
		g.OnRestore(fmt.Errorf("the API server went back from resourceVersion %s to %s, as after a restore of etcd; starting afresh", before, after))
	}
	return true
}

func (g *Guard) interrupted() { g.interruptedAt.Store(new(time.Now())) }

// source is what one informer lists and watches.
type source struct {
	guard    *Guard
	api      cache.ListerWatcherWithContext
	lastSeen func() string

	// justListed is true from a list until the watch that follows it.
	justListed atomic.Bool
}

func (s *source) list(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	if opts.Continue == "" {
		s.beforeList(ctx, &opts)
	}
	list, err := s.api.ListWithContext(ctx, opts)
	s.justListed.Store(err == nil)
	return list, err
}

func (s *source) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if opts.SendInitialEvents != nil {
		s.beforeList(ctx, &opts)
		return s.api.WatchWithContext(ctx, opts)
	}
	if s.justListed.Swap(false) || s.awaitServer(ctx) {
		if w, err := s.api.WatchWithContext(ctx, opts); err == nil {
			return w, nil
		}
	}
	// The informer answers this event by listing again. It would answer an error by
	// resuming later.
	s.guard.interrupted()
	expired := watch.NewFakeWithChanSize(1, false)
	expired.Error(&apierrors.NewResourceExpired("the watch cannot be resumed").ErrStatus)
	return expired, nil
}

// beforeList has every list but the first wait for the server, and read its newest
// state.
func (s *source) beforeList(ctx context.Context, opts *metav1.ListOptions) {
	if s.lastSeen() != "" {
		s.awaitServer(ctx)
		s.guard.interrupted()
		opts.ResourceVersion = ""
	}
}

// awaitServer returns once the server answers. It reports whether that was at once,
// and with a version that the informer can go on from.
func (s *source) awaitServer(ctx context.Context) (resumable bool) {
	seen := s.lastSeen()
	resumable = true
	_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		answer, err := s.api.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
		if err != nil {
			s.guard.interrupted()
			resumable = false
			return isRefusal(err), nil
		}
		if list, err := meta.ListAccessor(answer); err == nil && s.guard.compare(seen, list.GetResourceVersion()) {
			resumable = false
		}
		return true, nil
	}) // It fails only with ctx, and so does the caller's next call.
	return resumable
}

// isRefusal reports whether a server that works has said no. The informer logs that.
func isRefusal(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err)
}

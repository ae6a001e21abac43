package watchguard

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// server simulates an API server that, like a real one, accepts a watch from any
// version. e2e/faults restores a real one.
type server struct {
	mu      sync.Mutex
	down    bool
	state   state
	watcher *watch.FakeWatcher
	lists   int
}

// state is a store's revision, and its objects' versions by name.
type state struct {
	revision int
	objects  map[string]string
}

func (s *server) list(_ context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return nil, syscall.ECONNREFUSED
	}
	if opts.Limit != 1 {
		s.lists++
	}
	list := &corev1.ConfigMapList{ListMeta: metav1.ListMeta{ResourceVersion: strconv.Itoa(s.state.revision)}}
	for name, version := range s.state.objects {
		list.Items = append(list.Items, corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}})
	}
	return list, nil
}

func (s *server) watch(_ context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		return nil, syscall.ECONNREFUSED
	}
	if opts.SendInitialEvents != nil {
		return nil, syscall.ENOTSUP
	}
	s.watcher = watch.NewFake()
	return s.watcher, nil
}

func (s *server) do(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func TestACacheIsTrueSoonAfterItsWatchBreaks(t *testing.T) {
	before := state{100, map[string]string{"edited": "90", "made": "95"}}
	restored := map[string]string{"edited": "50", "deleted": "40"}
	for name, tc := range map[string]struct {
		outage            time.Duration
		after             state
		restores, relists bool
	}{
		"a watch that merely times out is resumed":       {0, before, false, false},
		"an outage is no restore":                        {time.Hour, state{120, map[string]string{"edited": "110"}}, false, true},
		"a restore":                                      {time.Hour, state{60, restored}, true, true},
		"a restore whose outage a load balancer hides":   {0, state{60, restored}, true, true},
		"a restore whose revision has passed the former": {time.Minute, state{200, restored}, true, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, api := NewWithT(t), &server{state: before}
				var told atomic.Bool
				guard := &Guard{OnRestore: func(error) { told.Store(true) }}
				informer := guard.NewInformer(&cache.ListWatch{ListWithContextFunc: api.list, WatchFuncWithContext: api.watch}, &corev1.ConfigMap{}, 0, nil)
				go informer.RunWithContext(t.Context())
				time.Sleep(5 * time.Minute)
				g.Expect(guard.Recovering()).To(BeFalse())

				api.do(func() {
					api.down, api.state = tc.outage > 0, tc.after
					api.watcher.Stop()
				})
				time.Sleep(tc.outage)
				api.do(func() { api.down = false })
				time.Sleep(15 * time.Second)

				cached := map[string]string{}
				for _, obj := range informer.GetStore().List() {
					cached[obj.(*corev1.ConfigMap).Name] = obj.(*corev1.ConfigMap).ResourceVersion
				}
				g.Expect(cached).To(Equal(tc.after.objects))
				g.Expect(told.Load()).To(Equal(tc.restores))
				var relisted bool
				api.do(func() { relisted = api.lists > 1 })
				g.Expect(relisted).To(Equal(tc.relists))
				g.Expect(guard.Recovering()).To(Equal(tc.relists))
				time.Sleep(recoveryTime)
				g.Expect(guard.Recovering()).To(BeFalse())
			})
		})
	}
}

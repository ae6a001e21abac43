package feed

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

// versions are resource versions, by the name of an object.
type versions map[string]string

func object(name, version string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: version}}
}

// server is an API server whose lists have the version 100, as a real one's have
// whichever kind was written last.
type server struct {
	client.Client

	latency time.Duration

	mu      sync.Mutex
	objects versions
	err     error
	lists   int
}

func (*server) GroupVersionKindFor(runtime.Object) (schema.GroupVersionKind, error) {
	return hubv1.GroupVersion.WithKind("Spoke"), nil
}

func (s *server) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	defer time.Sleep(s.latency)
	s.mu.Lock()
	defer s.mu.Unlock()
	list := into.(*metav1.PartialObjectMetadataList)
	list.ResourceVersion = "100"
	for name, version := range s.objects {
		list.Items = append(list.Items, *object(name, version))
	}
	s.lists++
	return s.err
}

func (s *server) set(objects versions, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.objects, s.err = objects, err
}

func newBarrier(stored, cached versions) (*Barrier, *server, *input) {
	api, in := &server{objects: stored, latency: 10 * time.Millisecond}, newInput(&hubv1.Spoke{})
	for name, version := range cached {
		in.observe(object(name, version), false)
	}
	return &Barrier{api: api, inputs: []*input{in}}, api, in
}

func TestABarrierOpensOnlyForACatalogThatIsNotBehind(t *testing.T) {
	for name, tc := range map[string]struct {
		cached versions
		opens  bool
	}{
		"the same version, far below the list's": {versions{"a": "20"}, true},
		"a later version":                        {versions{"a": "110"}, true},
		"an object created after the list":       {versions{"a": "20", "new": "101"}, true},
		"a missed creation":                      {nil, false},
		"a missed edit":                          {versions{"a": "9"}, false},
		"a missed deletion":                      {versions{"a": "20", "old": "100"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := NewWithT(t)
				b, _, _ := newBarrier(versions{"a": "20"}, tc.cached)
				err := b.Wait(t.Context(), time.Now().Add(-time.Second))
				if tc.opens {
					g.Expect(err).NotTo(HaveOccurred())
				} else {
					g.Expect(err).To(MatchError(ContainSubstring("the kind Spoke is behind")))
				}
				g.Expect(b.SyncedAt().IsZero()).To(Equal(!tc.opens))
			})
		})
	}
}

func TestABarrierOpensWhenTheCatalogCatchesUp(t *testing.T) {
	const lag = 3 * time.Second
	for name, tc := range map[string]struct {
		cached versions
		event  func(*server, *input)
	}{
		"with an edit":                     {versions{"a": "9"}, func(_ *server, in *input) { in.observe(object("a", "20"), false) }},
		"with a deletion":                  {versions{"a": "20", "old": "5"}, func(_ *server, in *input) { in.observe(object("old", "50"), true) }},
		"or when what it lacks is deleted": {nil, func(api *server, _ *input) { api.set(nil, nil) }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, began := NewWithT(t), time.Now()
				b, api, in := newBarrier(versions{"a": "20"}, tc.cached)
				time.AfterFunc(lag, func() { tc.event(api, in) })
				g.Expect(b.Wait(t.Context(), began.Add(-time.Second))).To(Succeed())
				g.Expect(time.Since(began)).To(And(BeNumerically(">=", lag), BeNumerically("<", lag+2*relistAfter)))
				g.Expect(b.SyncedAt()).To(Equal(began), "a write after the first list may still be missing")
			})
		})
	}
}

func TestABarrierWaitsForEveryKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _, _ := newBarrier(versions{"a": "20"}, versions{"a": "20"})
		b.inputs = append(b.inputs, newInput(&hubv1.Spoke{}))
		NewWithT(t).Expect(b.Wait(t.Context(), time.Now())).To(MatchError(context.DeadlineExceeded))
	})
}

func TestABarrierToleratesAMissingCRDButNoOtherError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, refused := NewWithT(t), errors.New("refused")
		b, api, _ := newBarrier(nil, versions{"a": "20"})
		api.set(nil, refused)
		g.Expect(b.Wait(t.Context(), time.Now())).To(MatchError(refused))
		api.set(nil, apierrors.NewNotFound(schema.GroupResource{}, ""))
		g.Expect(b.Wait(t.Context(), time.Now())).To(Succeed())
	})
}

func TestCallersShareASyncThatBeganAfterTheyAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, past := NewWithT(t), time.Now().Add(-time.Second)
		b, api, _ := newBarrier(nil, nil)
		var callers sync.WaitGroup
		callers.Go(func() { g.Expect(b.Wait(t.Context(), past)).To(Succeed()) })

		<-time.After(api.latency / 2)
		midList := time.Now()
		for range 1000 {
			callers.Go(func() {
				g.Expect(b.Wait(t.Context(), midList)).To(Succeed())
				g.Expect(b.SyncedAt()).To(BeTemporally(">", midList))
			})
		}
		callers.Wait()
		g.Expect(b.Wait(t.Context(), midList)).To(Succeed())
		g.Expect(api.lists).To(Equal(2))
	})
}

func TestASlowerListIsFollowedByALongerPause(t *testing.T) {
	for latency, pause := range map[time.Duration]time.Duration{time.Millisecond: 4 * time.Millisecond, 5 * time.Second: maxPause} {
		synctest.Test(t, func(t *testing.T) {
			g, began := NewWithT(t), time.Now()
			b, api, _ := newBarrier(nil, nil)
			api.latency = latency
			g.Expect(b.Wait(t.Context(), began.Add(-time.Second))).To(Succeed())
			g.Expect(b.Wait(t.Context(), time.Now())).To(Succeed())
			g.Expect(b.SyncedAt().Sub(began)).To(Equal(latency + pause))
		})
	}
}

func TestASyncOutlivesTheCallerThatBeganIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, past := NewWithT(t), time.Now().Add(-time.Second)
		b, api, in := newBarrier(versions{"a": "20"}, nil)
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		g.Expect(b.Wait(impatient, past)).To(MatchError(context.DeadlineExceeded))
		time.AfterFunc(relistAfter/2, func() { in.observe(object("a", "20"), false) })
		g.Expect(b.Wait(t.Context(), past)).To(Succeed())
		g.Expect(api.lists).To(Equal(1))
	})
}

func TestACallerOutlivesASyncThatBeganBeforeIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		b, _, in := newBarrier(versions{"a": "20"}, nil)
		time.AfterFunc(syncTimeout+5*time.Second, func() { in.observe(object("a", "20"), false) })
		first := make(chan error, 1)
		go func() { first <- b.Wait(t.Context(), time.Now()) }()

		<-time.After(syncTimeout - time.Second)
		g.Expect(b.Wait(t.Context(), time.Now())).To(Succeed())
		g.Expect(<-first).To(MatchError(context.DeadlineExceeded))
	})
}

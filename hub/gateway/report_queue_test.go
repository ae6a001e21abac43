package gateway

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/time/rate"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/hub/replica"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// currentCache is a cache that is never behind.
type currentCache struct {
	cache.Cache

	api client.Reader
}

func (c currentCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	return c.api.Get(ctx, key, obj)
}

// testHub is a gateway with a running queue, over a fake API server. It needs a synctest bubble.
type testHub struct {
	*WithT
	*Gateway

	ctx context.Context
	api client.Client

	mu      sync.Mutex
	refusal error
	updates []*hubv1.SpokeReport
}

func newTestHub(t *testing.T) *testHub {
	ctx, cancel := context.WithCancel(context.Background())
	h, scheme := &testHub{WithT: NewWithT(t), ctx: ctx}, runtime.NewScheme()
	h.Expect(hubv1.AddToScheme(scheme)).To(Succeed())
	api := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&hubv1.Spoke{}).Build()
	h.api, h.Gateway = api, &Gateway{reports: newReportQueue(), sessions: newSessions(), opts: Options{
		Cache: currentCache{api: api}, Catalog: placement.NewCatalog("hub"), Replicas: replica.NewSet(nil, "hub", "pod", ""),
		API: interceptor.NewClient(api, interceptor.Funcs{
			Update: func(ctx context.Context, _ client.WithWatch, obj client.Object, _ ...client.UpdateOption) error {
				h.mu.Lock()
				defer h.mu.Unlock()
				if h.refusal != nil {
					return h.refusal
				}
				obj.SetManagedFields(nil) // The fake does not know the empty entry.
				h.updates = append(h.updates, obj.(*hubv1.SpokeReport).DeepCopy())
				return api.Update(ctx, obj)
			},
		}),
	}}
	h.reports.start(ctx)
	t.Cleanup(func() {
		cancel()
		<-time.After(time.Hour) // Workers may be waiting for the rate limit.
	})
	return h
}

func (h *testHub) newSession(name string) (*session, context.Context) {
	if h.opts.Catalog.Spoke(name) == nil {
		spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name}}
		h.Expect(h.api.Create(h.ctx, spoke)).To(Succeed())
		h.opts.Catalog.Add(spoke)
	}
	ctx, end := context.WithCancelCause(h.ctx)
	return &session{
		id: time.Now().String(), caller: caller{name: name}, catalog: h.opts.Catalog, objects: newObjectTable(), end: end,
		hello: &linkv1.Hello{}, pending: wire.NewPending(), reported: wake.New(), reportChanged: wake.New(),
	}, ctx
}

// connect opens a stream, whose claim creates the report if there is none.
func (h *testHub) connect(name string) (*session, context.Context) {
	s, ctx := h.newSession(name)
	w := newReportWriter(h.Gateway, s)
	h.Expect(w.claim(ctx)).To(Succeed())
	go w.run(ctx)
	return s, ctx
}

func (h *testHub) report(s *session, state linkv1.State) {
	h.Expect(s.handle(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: object(state)}})).To(Succeed())
}

// after lets time pass, and returns the updates that were made meanwhile.
func (h *testHub) after(d time.Duration) []*hubv1.SpokeReport {
	<-time.After(d)
	synctest.Wait()
	h.mu.Lock()
	defer h.mu.Unlock()
	updates := h.updates
	h.updates = nil
	return updates
}

func (h *testHub) refuse(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusal = err
}

func withCount(field string) OmegaMatcher { return HaveField("Objects."+field, BeEquivalentTo(1)) }

func TestOnlyProgressIsDelayed(t *testing.T) {
	for state, delay := range map[linkv1.State]time.Duration{
		linkv1.State_STATE_READY: 0, linkv1.State_STATE_FAILED: 0, linkv1.State_STATE_PAUSED: 0, linkv1.State_STATE_PROGRESSING: progressDelay,
	} {
		synctest.Test(t, func(t *testing.T) {
			h := newTestHub(t)
			s, _ := h.connect("edge")
			h.report(s, state)
			if delay > 0 {
				h.Expect(h.after(delay - time.Millisecond)).To(BeEmpty())
			}
			h.Expect(h.after(time.Millisecond)).To(HaveLen(1), "%s", state)
		})
	}
}

func TestProgressAndItsOutcomeShareAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newTestHub(t)
		s, _ := h.connect("edge")
		h.report(s, linkv1.State_STATE_PROGRESSING)
		h.after(time.Second)
		h.report(s, linkv1.State_STATE_READY)
		h.Expect(h.after(0)).To(ConsistOf(withCount("Ready")))

		s.reportChanged.Raise()
		h.Expect(h.after(time.Minute)).To(BeEmpty(), "the event for its own write calls for no other")
	})
}

func TestAFailureOvertakesABacklogThatKeepsToTheRateLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newTestHub(t)
		var fleet []*session
		for i := range 3 * reportWorkers {
			s, _ := h.connect(strconv.Itoa(i))
			fleet = append(fleet, s)
		}
		// Each report has a little over 1,000 bytes, so this is just under one a second.
		h.reports.bytes = rate.NewLimiter(1000, 2000)
		h.reports.bytes.AllowN(time.Now(), 2000)
		for _, s := range fleet {
			h.report(s, linkv1.State_STATE_READY)
			synctest.Wait()
		}
		h.Expect(h.after(0)).To(HaveLen(reportWorkers))

		h.report(fleet[len(fleet)-1], linkv1.State_STATE_FAILED)
		h.Expect(h.after(1500 * time.Millisecond)).To(ConsistOf(withCount("Failed")))
		h.Expect(len(h.after(10 * time.Second))).To(BeNumerically("~", 9, 1))
	})
}

func TestClustersThatKeepFailingCannotStarveAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newTestHub(t)
		quiet, _ := h.connect("quiet")
		one, _ := h.connect("one")
		two, _ := h.connect("two")
		h.reports.bytes = rate.NewLimiter(1000, 2000)
		keepFailing := func(d time.Duration) (updates []*hubv1.SpokeReport) {
			for range d / minWriteInterval {
				for _, s := range []*session{one, two} {
					failure := object(linkv1.State_STATE_FAILED)
					failure.Objects[0].Hash = uint64(time.Now().UnixNano())
					h.Expect(s.handle(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: failure}})).To(Succeed())
				}
				updates = append(updates, h.after(minWriteInterval)...)
			}
			return updates
		}
		keepFailing(10 * time.Second)
		h.report(quiet, linkv1.State_STATE_READY)
		h.Expect(keepFailing(writeFirst.headStart + 10*time.Second)).To(ContainElement(withCount("Ready")))
	})
}

func TestAFailedClaimLeavesNothingInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, attempts := newTestHub(t), &atomic.Int32{}
		h.opts.API = interceptor.NewClient(h.api.(client.WithWatch), interceptor.Funcs{
			Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
				attempts.Add(1)
				return errors.New("no room")
			},
		})
		s, ctx := h.newSession("edge")
		h.Expect(newReportWriter(h.Gateway, s).claim(ctx)).To(MatchError(ContainSubstring("no room")))
		h.after(time.Minute)
		h.Expect(attempts.Load()).To(BeEquivalentTo(1))
	})
}

func TestAStreamCreatesItsDeletedReportAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, stored := newTestHub(t), &hubv1.SpokeReport{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}
		s, _ := h.connect("edge")
		h.Expect(h.api.Delete(h.ctx, stored)).To(Succeed())
		s.reportChanged.Raise()
		h.after(time.Second)
		h.Expect(h.api.Get(h.ctx, client.ObjectKeyFromObject(stored), stored)).To(Succeed())
		h.Expect(stored.Stream.ID).To(Equal(s.id))
	})
}

func TestAClusterThatKeepsFailingIsWrittenFiveTimesASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, writes := newTestHub(t), 0
		s, _ := h.connect("edge")
		for i := range 333 {
			h.report(s, []linkv1.State{linkv1.State_STATE_FAILED, linkv1.State_STATE_PAUSED, linkv1.State_STATE_READY}[i%3])
			writes += len(h.after(3 * time.Millisecond))
		}
		h.Expect(writes).To(BeNumerically("~", 4, 1))
	})
}

func TestAFloodOfChangesToALargeReportIsBatchedButAFailureIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, inventory := newTestHub(t), &linkv1.Report{}
		s, _ := h.connect("edge")
		for i := range 3999 {
			inventory.Objects = append(inventory.Objects, &linkv1.ObjectStatus{
				Key: &linkv1.ObjectKey{Kind: "Tuning", Name: strconv.Itoa(i)}, State: linkv1.State_STATE_READY,
			})
		}
		h.Expect(s.handle(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: inventory}})).To(Succeed())
		h.after(time.Minute)
		flood := func(d time.Duration) (updates []*hubv1.SpokeReport) {
			for range d / (100 * time.Millisecond) {
				change := object(linkv1.State_STATE_READY)
				change.Objects[0].Nodes = []*linkv1.NodeCount{{Ready: int32(time.Now().UnixMilli() % 100_000)}}
				h.Expect(s.handle(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: change}})).To(Succeed())
				updates = append(updates, h.after(100*time.Millisecond)...)
			}
			return updates
		}
		h.Expect(flood(100*time.Millisecond)).To(HaveLen(1), "the first change does not wait")
		h.Expect(flood(20*time.Second)).To(HaveLen(2), "one every eight seconds")
		h.Expect(h.after(400*time.Millisecond)).To(HaveLen(1), "the last change waits only for a short quiet")

		h.Expect(flood(time.Second)).To(BeEmpty())
		h.report(s, linkv1.State_STATE_PROGRESSING)
		h.Expect(flood(3*time.Second)).NotTo(BeEmpty(), "a lapse ends the batch")

		h.Expect(flood(time.Second)).To(BeEmpty())
		h.report(s, linkv1.State_STATE_FAILED)
		h.Expect(h.after(0)).To(ConsistOf(withCount("Failed")))
	})
}

func TestARefusedWriteShowsOnTheSpokeUntilARetrySucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, spoke := newTestHub(t), &hubv1.Spoke{}
		conditions := func() []metav1.Condition {
			h.Expect(h.api.Get(h.ctx, client.ObjectKey{Name: "edge"}, spoke)).To(Succeed())
			return spoke.Status.Conditions
		}
		s, _ := h.connect("edge")
		h.refuse(errors.New("no room"))
		h.report(s, linkv1.State_STATE_READY)
		h.after(time.Second)
		h.Expect(conditions()).To(ConsistOf(HaveField("Message", ContainSubstring("no room"))))

		h.refuse(nil)
		h.Expect(h.after(writeLater.delay)).To(ConsistOf(withCount("Ready")))
		h.Expect(conditions()).To(BeEmpty())
	})
}

func TestTheEndOfAStreamIsWrittenAfterTheGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newTestHub(t)
		s, _ := h.connect("edge")
		h.report(s, linkv1.State_STATE_PROGRESSING)
		h.after(time.Second)
		s.end(errSilent)
		h.Expect(h.after(disconnectGrace - time.Millisecond)).To(BeEmpty())
		h.Expect(h.after(time.Millisecond)).To(ConsistOf(HaveField("Stream.CloseReason", ContainSubstring("silent"))))
	})
}

func TestASupersededStreamEndsAndWritesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := newTestHub(t)
		old, ctx := h.connect("edge")
		h.after(time.Second)
		newer, _ := h.connect("edge")
		old.reportChanged.Raise()
		h.Expect(h.after(time.Minute)).To(ConsistOf(HaveField("Stream.ID", newer.id)))
		h.Expect(context.Cause(ctx)).To(MatchError(errSuperseded))
	})
}

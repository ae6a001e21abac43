package gateway

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/fleet/rollout"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube/watchguard"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

type countingStream struct {
	linkv1.LinkService_SyncServer

	sent int
}

func (s *countingStream) Send(*linkv1.SyncResponse) error {
	s.sent++
	return nil
}

type fakeBarrier struct{ syncedAt time.Time }

func (b *fakeBarrier) SyncedAt() time.Time { return b.syncedAt }

func (*fakeBarrier) Wait(context.Context, time.Time) error { return nil }

func TestARevisionInItsStagesGoesOutOnlyFromACurrentCatalog(t *testing.T) {
	g := NewWithT(t)
	spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "edge"}}
	policy := &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: key.Name}}
	policy.Spec.Placement.ClusterNames, policy.Spec.Rollout = []string{spoke.Name}, &hubv1.Rollout{}
	catalog, stream := placement.NewCatalog("hub"), &countingStream{}
	catalog.Add(spoke, policy)
	plan, _ := catalog.Policy(key).Plan.Step(rollout.Inputs{Clusters: []rollout.Cluster{{Spoke: spoke, Connected: true}}})
	policy = policy.DeepCopy()
	policy.Status.Rollout = plan.Cursor
	catalog.Add(policy)

	synced := &fakeBarrier{syncedAt: time.Now().Add(time.Second)}
	s, keys := &session{caller: caller{name: spoke.Name}, stream: stream, catalog: catalog, barrier: synced, watches: &watchguard.Guard{}, objects: newObjectTable()}, []kinds.Key{key}
	g.Expect(s.instruct(t.Context(), keys, false)).To(Equal(keys))
	g.Expect(stream.sent).To(BeZero())
	g.Expect(s.instruct(t.Context(), keys, true)).To(BeEmpty())
	g.Expect(stream.sent).To(Equal(1))
	g.Expect(s.instruct(t.Context(), keys, false)).To(BeEmpty(), "what the cluster has needs no cache sync")

	policy = policy.DeepCopy()
	policy.Generation, policy.Spec.Rollout = 1, nil
	catalog.Add(policy)
	g.Expect(s.instruct(t.Context(), keys, false)).To(BeEmpty(), "nor does a policy without stages")
	g.Expect(stream.sent).To(Equal(2))
}

func TestAnObjectIsDecidedWhetherItIsReportedBeforeOrAfterTheAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, catalog := NewWithT(t), placement.NewCatalog("hub")
		catalog.Add(&hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "edge"}})
		s := &session{
			caller: caller{name: "edge"}, hello: &linkv1.Hello{}, stream: &countingStream{}, catalog: catalog, barrier: &fakeBarrier{},
			objects: newObjectTable(), pending: wire.NewPending(),
		}
		report := func(name string) {
			unknown := &linkv1.Report{Objects: []*linkv1.ObjectStatus{{Key: &linkv1.ObjectKey{Kind: "Tuning", Name: name}, Hash: 1}}}
			g.Expect(s.handle(&linkv1.SyncRequest{Body: &linkv1.SyncRequest_Report{Report: unknown}})).To(Succeed())
			synctest.Wait()
		}
		report("before")
		g.Expect(s.pending.Len()).To(BeZero(), "a stream that waits for its turn holds each key only once")
		go func() { _ = s.send(t.Context()) }()
		synctest.Wait()
		report("after")
		for _, name := range []string{"before", "after"} {
			g.Expect(s.objects.expects(kinds.Key{Kind: "Tuning", Name: name})).To(Equal(rollout.Observed{Exists: true}), "%s is marked as an orphan, which has no hash", name)
		}
	})
}

func TestASpokeThatWaitsForItsTurnHearsFromTheHub(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, stream, claimed := NewWithT(t), &countingStream{}, make(chan struct{})
		time.AfterFunc(maxSlotWait+time.Second, func() { close(claimed) })
		g.Expect((&session{stream: stream}).awaitClaim(t.Context(), claimed)).To(Succeed())
		g.Expect(stream.sent).To(BeEquivalentTo(maxSlotWait / wire.HeartbeatInterval))
	})
}

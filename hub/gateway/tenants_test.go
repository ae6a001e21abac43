package gateway

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube/watchguard"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/wire"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func TestATenantCannotUseUpAClustersLimitOnObjects(t *testing.T) {
	c := converse(t)
	flood := func(namespace string) (sent int) {
		for i := range wire.MaxObjects {
			key := kinds.Key{Kind: "Bundle", Namespace: namespace, Name: fmt.Sprint(i)}
			if c.objects.instruct(key, placement.Decision{Action: placement.Apply, Apply: &linkv1.Apply{Hash: 1}}) != nil {
				sent++
			}
		}
		return sent
	}
	c.Expect([]int{flood("a"), flood("b"), flood("a")}).To(Equal([]int{2500, 1250, 0}))
	c.Expect(flood("")).To(Equal(1250), "the platform's own policies get all that is left")
}

// recordingStream takes a millisecond for each object.
type recordingStream struct {
	linkv1.LinkService_SyncServer

	namespaces chan string
}

func (s recordingStream) Send(message *linkv1.SyncResponse) error {
	if apply := message.GetApply(); apply != nil {
		time.Sleep(time.Millisecond)
		s.namespaces <- apply.GetKey().GetNamespace()
	}
	return nil
}

// hangingBarrier has synced once, and never does again.
type hangingBarrier struct{ fakeBarrier }

func (*hangingBarrier) Wait(ctx context.Context, _ time.Time) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestOneTenantsChangesDoNotHoldUpAnothers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, catalog := NewWithT(t), placement.NewCatalog("hub")
		grant := func(namespaces ...string) {
			catalog.Add(&hubv1.ClusterGrant{ObjectMeta: metav1.ObjectMeta{Name: namespaces[0]}, Spec: hubv1.ClusterGrantSpec{Namespaces: namespaces}})
		}
		place := func(namespace string, i int) kinds.Key {
			policy := &hubv1.BundlePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("app-", i)}}
			policy.Spec.Placement.ClusterNames = []string{"edge"}
			catalog.Add(policy)
			return kinds.OfPolicy(policy).Key(policy)
		}
		catalog.Add(&hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "edge"}})
		grant("flood", "quiet")
		for i := range 1000 {
			place("flood", i)
		}
		synced := &hangingBarrier{fakeBarrier{syncedAt: time.Now()}}
		// The grant is newer than the last sync, so this policy waits for the next.
		place("waiting", 0)
		time.Sleep(time.Second)
		grant("waiting")

		stream := recordingStream{namespaces: make(chan string, 2000)}
		s := &session{caller: caller{name: "edge"}, stream: stream, catalog: catalog, barrier: synced, watches: &watchguard.Guard{}, objects: newObjectTable(), pending: wire.NewPending()}
		ctx, cancel := context.WithCancel(t.Context())
		go func() { _ = s.send(ctx) }()
		time.Sleep(10 * time.Millisecond)
		s.pending.Add(place("quiet", 0))
		time.Sleep(2 * time.Second)
		cancel()
		synctest.Wait()

		var order []string
		for close(stream.namespaces); len(stream.namespaces) > 0; {
			order = append(order, <-stream.namespaces)
		}
		g.Expect(order).To(And(HaveLen(1001), Not(ContainElement("waiting"))))
		g.Expect(slices.Index(order, "quiet")).To(BeNumerically("<=", 2*perTurn))
	})
}

func TestAClaimedCapacityIsBounded(t *testing.T) {
	claimed := &linkv1.Capacity{Nodes: -1, Architectures: slices.Repeat([]string{"amd64\x1b[2J"}, 99), Free: market.Amounts{"cpu": 1500, "memory": -1, "no name": 1}}
	for i := range 99 {
		claimed.Free[fmt.Sprint("example.com/", i)] = 1
	}
	g, capacity := NewWithT(t), capacityOf(claimed)
	g.Expect(capacity.Nodes).To(BeZero())
	g.Expect(capacity.Architectures).To(And(HaveLen(wire.MaxArchitectures), HaveEach(Not(ContainSubstring("\x1b")))))
	g.Expect(market.AmountsOf(capacity.Free)).To(And(HaveLen(wire.MaxResources), HaveKeyWithValue("cpu", int64(1500)), Not(HaveKey("memory"))))
}

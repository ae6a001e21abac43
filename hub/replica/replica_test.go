package replica

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
)

const other = "other_process"

// fakeHub has informers that bring no events. The tests call observe in their place.
type fakeHub struct {
	cluster.Cluster

	api client.Client
}

func (h fakeHub) GetClient() client.Client { return h.api }

func (fakeHub) GetCache() cache.Cache { return &informertest.FakeInformers{} }

// otherLease was renewed at a time that this process's clock would call long ago.
func otherLease(version string) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "hub", Name: leaseName("other"), ResourceVersion: version},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new(other), RenewTime: new(metav1.NewMicroTime(time.Unix(1, 0)))},
	}
}

// elapse moves the clock of a synctest bubble.
func elapse(d time.Duration) {
	<-time.After(d)
	synctest.Wait()
}

func TestAReplicaIsAliveWhileItsLeaseChanges(t *testing.T) {
	copied := otherLease("2")
	copied.Name += "-copy"
	for name, tc := range map[string]struct {
		lease          *coordinationv1.Lease
		deleted, alive bool
	}{
		"a renewal, whatever its clock says": {lease: otherLease("2"), alive: true},
		"a resync is no renewal":             {lease: otherLease("1")},
		"nor is a copy under another name":   {lease: copied},
		"nor a deletion":                     {lease: otherLease("2"), deleted: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, s := NewWithT(t), NewSet(nil, "hub", "self", "")
				s.observe(otherLease("1"), false)
				elapse(leaseDuration - time.Second)
				g.Expect(s.Alive(other)).To(BeTrue())

				s.observe(tc.lease, tc.deleted)
				elapse(2 * time.Second)
				g.Expect(s.Alive(other)).To(Equal(tc.alive))
				g.Expect(s.Lost(other)).To(Equal(!tc.alive))
			})
		})
	}
}

func TestAnEarlierProcessOfThisPodIsLostOnlyOnceItsSpokesHadTimeToReturn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, earlier, s := NewWithT(t), NewSet(nil, "hub", "self", ""), NewSet(nil, "hub", "self", "")
		g.Expect(s.Alive(earlier.Self())).To(BeFalse())
		g.Expect(s.Lost(earlier.Self())).To(BeFalse())
		elapse(leaseDuration + time.Second)
		g.Expect(s.Lost(earlier.Self())).To(BeTrue())
		g.Expect(s.Lost(s.Self())).To(BeFalse())
	})
}

func TestAReplicaRenewsItsLeaseAndDeletesOneThatLapsedLongAgo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, api := NewWithT(t), fake.NewClientBuilder().WithObjects(otherLease("1")).Build()
		leases := func() []coordinationv1.Lease {
			var list coordinationv1.LeaseList
			g.Expect(api.List(t.Context(), &list)).To(Succeed())
			return list.Items
		}
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		s := NewSet(fakeHub{api: api}, "hub", "self", "")
		g.Expect(s.Join(ctx)).To(Succeed())
		elapse(leaseDuration + 2*time.Second)
		g.Expect(s.Changed()).To(Receive(), "the start-up period has ended")

		s.observe(otherLease("1"), false)
		elapse(2 * time.Second)
		g.Expect(s.Changed()).To(Receive(), "a replica has come")
		elapse(renewInterval)
		g.Expect(s.Changed()).NotTo(Receive())
		elapse(leaseDuration)
		g.Expect(s.Changed()).To(Receive(), "and gone")
		g.Expect(leases()).To(HaveLen(2))

		elapse(deleteAfter)
		g.Expect(leases()).To(ConsistOf(And(
			HaveField("Spec.HolderIdentity", HaveValue(Equal(s.Self()))),
			HaveField("Spec.RenewTime.Time", BeTemporally("~", time.Now(), renewInterval)),
		)))
	})
}

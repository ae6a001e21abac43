package buyer

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/provider/providertest"
)

func TestOnlyTheProcessThatMadeATrialKnowsItUnused(t *testing.T) {
	g := NewWithT(t)
	// The API server's clock may be ahead, and it stores whole seconds.
	trial := &spokev1.Reservation{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "trial", UID: "1", CreationTimestamp: metav1.NewTime(noon)}}
	maker, successor := &buyer{client: providertest.NewClientBuilder().Build(), started: noon}, &buyer{started: noon}
	g.Expect(maker.createReservation(t.Context(), trial)).To(Succeed())
	g.Expect(maker.isRecovering(trial)).To(BeFalse())
	g.Expect(successor.isRecovering(trial)).To(BeTrue())

	maker.wasActive.Store(trial.UID, true)
	g.Expect(maker.isRecovering(trial)).To(BeTrue(), "etcd has gone back under a running process")

	kube.MarkStalled(trial, reasons.CandidateNotFound, "it never asked the hub")
	g.Expect(successor.isRecovering(trial)).To(BeFalse())
}

// Otherwise, a Solver that is deleted before the Reservation has heard from the hub leaves its contract running.
func TestARestoredReservationNamesItsContractOnceItHasAnOwner(t *testing.T) {
	s := &spokev1.Solver{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "burst", UID: "new"}}
	for name, recoverWith := range map[string]func(*buyer) error{
		"from a backup": func(b *buyer) error {
			r := reservationFor(s, "burst-solver", "candidate")
			r.OwnerReferences, r.Annotations[originAnnotation] = nil, "default/burst-solver/old"
			if err := b.client.Create(t.Context(), r); err != nil {
				return err
			}
			return b.own(t.Context(), s, r)
		},
		"from the hub": func(b *buyer) error {
			_, err := b.recoverReservations(t.Context(), s, children{}, []*linkv1.Purchase{{Reservation: "burst-solver", Uid: "old"}})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, r := NewWithT(t), &spokev1.Reservation{}
			cluster := providertest.NewCluster(providertest.NewClientBuilder().WithStatusSubresource(r).Build())
			b := &buyer{cluster: cluster, client: cluster.GetClient()}
			g.Expect(recoverWith(b)).To(Succeed())
			g.Expect(b.client.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "burst-solver"}, r)).To(Succeed())
			g.Expect(metav1.IsControlledBy(r, s)).To(BeTrue())
			g.Expect(r.Status.Contract).To(Equal(b.contractName(r)))
		})
	}
}

func TestATrialThatHasJustBeenBoughtIsNotAbandoned(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	cached := &spokev1.Reservation{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "trial", UID: "1"}}
	b := &buyer{client: providertest.NewClientBuilder().Build()}
	g.Expect(b.createReservation(ctx, cached)).To(Succeed())
	bought := cached.DeepCopy()
	bought.Status.Phase = spokev1.ContractActive
	g.Expect(b.client.Update(ctx, bought)).To(Succeed())

	g.Expect(b.abandon(ctx, cached)).To(MatchError(kube.IsStale, "IsStale"))
	g.Expect(b.client.Get(ctx, client.ObjectKeyFromObject(bought), bought)).To(Succeed())
}

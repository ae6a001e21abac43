package buyer

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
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

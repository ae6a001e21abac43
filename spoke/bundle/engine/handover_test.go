package engine

import (
	"testing"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

func TestADeletionWaitsForAnArchiveOnASlowLink(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	stuck := func(reason string, ago time.Duration) *spokev1.Bundle {
		other := &spokev1.Bundle{}
		other.Status.Conditions = []metav1.Condition{{Type: meta.ReadyCondition, Reason: reason, LastTransitionTime: metav1.NewTime(now.Add(-ago))}}
		return other
	}
	leftAt := now.Add(-20 * time.Minute)
	g.Expect(awaitedUntil(stuck(reasons.SourcePending, 20*time.Minute), leftAt)).To(BeTemporally(">", now))
	g.Expect(awaitedUntil(stuck(reasons.SourcePending, 2*time.Hour), leftAt)).To(BeTemporally("<", now))
	g.Expect(awaitedUntil(stuck(reasons.RenderFailed, 20*time.Minute), leftAt)).To(BeTemporally("<", now))
}

package controller_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/provider/providertest"
)

func TestAnObjectReconcilerReportsWhatSyncReturns(t *testing.T) {
	g, ctx := NewWithT(t), t.Context()
	cl := providertest.NewCluster(providertest.NewClientBuilder().Build())
	tuning := &spokev1.Tuning{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	g.Expect(cl.GetClient().Create(ctx, tuning)).To(Succeed())
	req, key := controller.Request("", "a"), kinds.Key{Kind: spokev1.TuningKind, Name: "a"}
	stored := func() *spokev1.Tuning {
		g.Expect(cl.GetClient().Get(ctx, req.NamespacedName, tuning)).To(Succeed())
		return tuning
	}
	var outcome error
	r := &controller.ObjectReconciler[*spokev1.Tuning]{
		Cluster: cl,
		Sync: func(_ context.Context, obj *spokev1.Tuning) (time.Duration, error) {
			if outcome == nil {
				kube.MarkReady(obj, "Done", "done")
			}
			return time.Hour, outcome
		},
		Cleanup: func(context.Context, client.ObjectKey) error { return outcome },
	}

	outcome = kube.ErrStale
	g.Expect(r.Reconcile(ctx, req)).To(HaveField("RequeueAfter", kube.StaleRetry))
	g.Expect(stored().Status.Conditions).To(BeEmpty())

	outcome = errors.New("the disk is full")
	g.Expect(r.Reconcile(ctx, req)).Error().To(MatchError(outcome))
	g.Expect(conditions.GetMessage(stored(), spokev1.SyncedCondition)).To(ContainSubstring("the disk is full"))
	g.Expect(cl.Failures.Reconciling(key, tuning)).To(HaveLen(1))

	outcome = nil
	g.Expect(r.Reconcile(ctx, req)).To(HaveField("RequeueAfter", time.Hour))
	g.Expect(stored().Status.Conditions).To(ConsistOf(HaveField("Reason", "Done")))
	g.Expect(cl.Failures.Reconciling(key, tuning)).To(BeEmpty())

	outcome = errors.New("a child cannot be deleted")
	g.Expect(cl.GetClient().Delete(ctx, tuning)).To(Succeed())
	g.Expect(r.Reconcile(ctx, req)).Error().To(MatchError(outcome))
	g.Expect(cl.Failures.Removing(key)).To(HaveLen(1))
}

//go:build kind

package suite_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/kind"
	"github.com/hubward/hubward/e2e/portable"
)

const (
	hubRelease   = " hubward-hub -n hubward-system --timeout 5m"
	spokeRelease = " hubward-spoke -n hubward-spoke --kube-context edge-2 --timeout 5m"
)

func chartSpecs() {
	agent := func() *corev1.Namespace {
		return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "hubward-node"}}
	}

	It("passes helm test, which fails for a spoke that has lost its hub", func(ctx SpecContext) {
		run(ctx, "helm test"+hubRelease)
		run(ctx, "helm test"+spokeRelease)

		DeferCleanup(func(ctx context.Context) {
			run(ctx, "helm rollback --wait"+spokeRelease)
			Eventually(ctx, connection("edge-2")).Should(HaveField("Status", metav1.ConditionTrue))
		})
		run(ctx, "helm upgrade --wait --reuse-values --set hub.address=127.0.0.1:1"+spokeRelease+" charts/spoke")
		Eventually(ctx, connection("edge-2")).Should(HaveField("Status", metav1.ConditionFalse))
		Expect(succeeds("helm test" + spokeRelease)(ctx)).To(MatchError(ContainSubstring("failed")))
	})

	// A Spoke turns Disconnected after 5 s without a stream.
	It("keeps its spokes Connected while an upgrade replaces the hub's pods", func(ctx SpecContext) {
		const pods = "kubectl get pods -n hubward-system -l app.kubernetes.io/name=hubward-hub -o jsonpath={.items[*].spec.containers[0].args}"
		before, err := connection("edge-1")(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(before.Status).To(Equal(metav1.ConditionTrue))

		DeferCleanup(func(ctx context.Context) { run(ctx, "helm rollback --wait"+hubRelease) })
		run(ctx, "helm upgrade --wait --reuse-values --set resync=11m"+hubRelease+" charts/hub")
		Eventually(ctx, shell(pods)).ShouldNot(ContainSubstring("resync=10m"))
		Consistently(ctx, connection("edge-1"), "20s", "1s").Should(And(
			HaveField("Status", metav1.ConditionTrue), HaveField("LastTransitionTime", before.LastTransitionTime),
		))
	})

	It("keeps a node as it is when the spoke is uninstalled, and restores it when the cluster leaves", func(ctx SpecContext) {
		original, err := edge2.Files(portable.Backlog)(ctx)
		Expect(err).NotTo(HaveOccurred())
		policy := portable.BacklogPolicy(edge2)
		tuning := &spokev1.Tuning{ObjectMeta: metav1.ObjectMeta{Name: policy.Name}}
		portable.Create(ctx, hub, policy)
		portable.AwaitReady(ctx, hub, policy)

		By("uninstalling, which takes the agent along")
		run(ctx, "helm uninstall --wait"+spokeRelease)
		portable.AwaitGone(ctx, edge2.Client, agent())
		Expect(edge2.Files(portable.Backlog)(ctx)).To(HaveEach("8192\n"))

		By("joining again")
		run(ctx, clusters.JoinEdge2())
		Eventually(ctx, portable.Refresh(edge2.Client, agent())).Should(Succeed())
		portable.AwaitReady(ctx, edge2.Client, tuning)

		By("leaving")
		run(ctx, "hubward leave --restore --yes --context edge-2 --hub-context hub")
		Expect(edge2.Files(portable.Backlog)(ctx)).To(Equal(original))
		portable.AwaitGone(ctx, hub, &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: "edge-2"}})
		run(ctx, "helm uninstall --wait"+spokeRelease)

		portable.Remove(ctx, hub, policy)
		run(ctx, clusters.JoinEdge2())
	})

	It("upgrades a spoke from the hub, and takes back an image that does not start", func(ctx SpecContext) {
		apply(ctx, kind.Hub, "upgrade.yaml")
		portable.AwaitReady(ctx, hub, &hubv1.SpokeUpgradePolicy{ObjectMeta: metav1.ObjectMeta{Name: "demo-upgrade"}})
		Expect(run(ctx, kind.SpokeImage)).To(HaveSuffix(":" + kind.NextTag))

		run(ctx, kind.BreakUpgrade)
		Eventually(ctx, shell(kind.SpokeImage)).Should(HaveSuffix(":" + kind.BrokenTag))
		Eventually(ctx, shell("hubward explain --cluster edge-2"+kind.Upgrade)).WithTimeout(10 * time.Minute).Should(ContainSubstring("UpgradeFailed"))
		Expect(run(ctx, kind.SpokeImage)).To(HaveSuffix(":" + kind.NextTag))
		Eventually(ctx, connection("edge-2")).Should(HaveField("Status", metav1.ConditionTrue))
	})
}

// connection returns a function that reads a Spoke's Connected condition.
func connection(name string) func(context.Context) (metav1.Condition, error) {
	return func(ctx context.Context) (metav1.Condition, error) {
		spoke := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name}}
		err := portable.Refresh(hub, spoke)(ctx)
		if connected := meta.FindStatusCondition(spoke.Status.Conditions, "Connected"); connected != nil {
			return *connected, err
		}
		return metav1.Condition{}, err
	}
}

//go:build kind

package suite_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/kind"
	"github.com/hubward/hubward/e2e/portable"
)

func workloadSpecs() {
	It("runs a function that processes messages", Label("pulsar"), func(ctx SpecContext) {
		Expect(clusters.Has(ctx, kind.Pulsar)).To(BeTrue(), "there is no image of Pulsar: set PULSAR_IMAGE, or LABELS='!pulsar'")
		apply(ctx, kind.Edge1, "pulsar.yaml")
		run(ctx, kind.AwaitBroker)
		apply(ctx, kind.Hub, "function.yaml")
		portable.AwaitReady(ctx, hub, &hubv1.FunctionPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "demo-exclaim"}})

		run(ctx, kind.Produce)
		Expect(run(ctx, kind.Consume)).To(ContainSubstring("hello!"))
	}, SpecTimeout(15*time.Minute))

	It("advises a smaller request from what Prometheus has seen of a real pod", Label("prometheus"), func(ctx SpecContext) {
		const savings = "kubectl get recommendationpolicy demo-right-size -o jsonpath={.status.savings}"
		Expect(clusters.Has(ctx, kind.Prometheus)).To(BeTrue(), "there is no image of Prometheus: set PROMETHEUS_IMAGE, or LABELS='!prometheus'")
		apply(ctx, kind.Hub, "recommendation.yaml")
		Eventually(ctx, shell("kubectl get recommendations -n demo-shop --context edge-1 -o jsonpath={.items[*].status.patch.data}")).
			WithTimeout(12 * time.Minute).Should(MatchRegexp(`"cpu":"\d\dm"`))
		Eventually(ctx, shell(savings)).Should(ContainSubstring("demo-api"))
	})
}

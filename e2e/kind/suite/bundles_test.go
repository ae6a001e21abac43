//go:build kind

package suite_test

import (
	"context"
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/kind"
	"github.com/hubward/hubward/e2e/portable"
)

// installStore delivers the tour's chart until the spec ends.
func installStore(ctx context.Context) {
	GinkgoHelper()
	apply(ctx, kind.Hub, "chart.yaml")
	portable.AwaitReady(ctx, hub, &hubv1.ClusterBundlePolicy{ObjectMeta: metav1.ObjectMeta{Name: "demo-store"}})
}

// throughout fails unless check passes every second until done does.
func throughout(ctx context.Context, check, done func(context.Context) error) {
	GinkgoHelper()
	Eventually(ctx, func(ctx context.Context) error {
		if err := check(ctx); err != nil {
			return StopTrying("there was an outage").Wrap(err)
		}
		return done(ctx)
	}).Should(Succeed())
}

func bundleSpecs() {
	It("installs a chart after its hook, from a repository that the spokes cannot reach", func(ctx SpecContext) {
		installStore(ctx)
		hook := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "demo-store", Name: "demo-store-migrate"}}
		shop := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: "demo-store", Name: "demo-store"}}
		Expect(errors.Join(portable.Refresh(edge1.Client, hook)(ctx), portable.Refresh(edge1.Client, shop)(ctx))).To(Succeed())
		Expect(shop.CreationTimestamp.Time).To(BeTemporally(">=", hook.Status.CompletionTime.Time))
		Eventually(ctx, shell(kind.AskStore(kind.Edge1))).Should(Equal("Hello from edge-1\n"))

		const fetch = " -- timeout 30 wget -q -O - http://demo-charts.default.svc.cluster.local./index.yaml"
		Expect(run(ctx, "kubectl exec demo-charts"+fetch)).To(ContainSubstring("shop-1.0.0.tgz"))
		Expect(succeeds("kubectl exec deployment/demo-store -n demo-store --context edge-1" + fetch)(ctx)).To(MatchError(ContainSubstring("bad address")))
	})

	It("rolls back a chart whose pod crashes on the canary, while the old pod serves", func(ctx SpecContext) {
		installStore(ctx)
		Eventually(ctx, succeeds(kind.AskStore(kind.Edge2))).Should(Succeed())
		run(ctx, kind.BreakStore)
		throughout(ctx, succeeds(kind.AskStore(kind.Edge2)), succeeds("kubectl wait --for jsonpath={.status.rollout.phase}=RolledBack --timeout 0"+kind.Store))

		Expect(run(ctx, "helm history demo-store -n demo-store --kube-context edge-2")).To(ContainSubstring("Rollback complete"))
		Expect(run(ctx, "kubectl get deployment demo-store -n demo-store --context edge-1 -o jsonpath={.metadata.generation}")).To(Equal("1"))
	})

	It("rolls back a StatefulSet whose pod crashes, and calls no crash loop Ready", func(ctx SpecContext) {
		const policy = " clusterbundlepolicy/demo-database"
		runs := func(script string) {
			run(ctx, "kubectl patch"+policy+` --type json --patch '[{"op": "replace", "path": "/spec/template/manifests/0/spec/template/spec/containers/0/args", "value": ["`+script+`"]}]'`)
		}
		apply(ctx, kind.Hub, "database.yaml")
		run(ctx, "hubward rollout status --timeout 5m"+policy)
		runs("exit 1")
		run(ctx, "kubectl wait --for jsonpath={.status.rollout.phase}=RolledBack --timeout 5m"+policy)
		Expect(run(ctx, "kubectl exec database-0 -n demo-database --context edge-2 -- cat /proc/1/cmdline")).To(ContainSubstring("86400"))

		By("crashing only after the rollout has passed")
		const pod = "kubectl wait pod/database-0 -n demo-database --context edge-2 --timeout 5m --for "
		runs("sleep 20; exit 1")
		Eventually(ctx, succeeds(pod+"jsonpath={.status.containerStatuses[0].restartCount}=2")).Should(Succeed())
		run(ctx, pod+"condition=Ready")
		Consistently(ctx, shell("kubectl get"+policy+` -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}'`), "15s").Should(Equal("False"))
		Expect(run(ctx, "kubectl get clusterbundle demo-database --context edge-2")).To(ContainSubstring("crashed repeatedly"))
	})

	It("keeps a picked pod serving through a drain and a failover", func(ctx SpecContext) {
		serves := func(cluster kind.Cluster) func(context.Context) error { return succeeds(kind.AskSearch(cluster)) }
		isGone := func(cluster kind.Cluster) func(context.Context) error {
			return succeeds("kubectl wait pod/demo-search --for delete --timeout 0 --context " + string(cluster))
		}
		apply(ctx, kind.Hub, "picked.yaml")
		Eventually(ctx, serves(kind.Edge1)).Should(Succeed())

		By("draining edge-1")
		DeferCleanup(func(ctx context.Context) { run(ctx, "hubward uncordon edge-1") })
		run(ctx, `kubectl patch spoke edge-1 --type merge --patch '{"spec": {"unschedulable": true, "drain": true}}'`)
		throughout(ctx, func(ctx context.Context) error {
			if serves(kind.Edge1)(ctx) == nil {
				return nil
			}
			return serves(kind.Edge2)(ctx)
		}, isGone(kind.Edge1))
		run(ctx, "hubward uncordon edge-1")

		By("cutting edge-2 off")
		DeferCleanup(func(ctx context.Context) { run(ctx, kind.ScaleSpoke(kind.Edge2, 1)) })
		run(ctx, kind.ScaleSpoke(kind.Edge2, 0))
		throughout(ctx, serves(kind.Edge2), serves(kind.Edge1))
		run(ctx, kind.ScaleSpoke(kind.Edge2, 1))
		throughout(ctx, serves(kind.Edge1), isGone(kind.Edge2))
	}, SpecTimeout(15*time.Minute))

	It("confines a tenant to the granted cluster, and to pods without privileges", func(ctx SpecContext) {
		apply(ctx, kind.Hub, "grant.yaml")
		place := func(manifest string) {
			DeferCleanup(func(ctx context.Context) { run(ctx, "kubectl delete -f "+kind.Manifests+manifest) })
			Eventually(ctx, succeeds("kubectl apply -f "+kind.Manifests+manifest+kind.AsTenant)).Should(Succeed())
		}
		place("tenant.yaml")
		portable.AwaitReady(ctx, hub, &hubv1.BundlePolicy{ObjectMeta: metav1.ObjectMeta{Namespace: "demo-team", Name: "worker"}})
		Expect(run(ctx, "kubectl logs worker -n demo-team --context edge-1")).To(Equal("Running as user 65534\n"))
		Expect(portable.Refresh(edge2.Client, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "demo-team"}})(ctx)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		Expect(succeeds("kubectl get spokes" + kind.AsTenant)(ctx)).To(MatchError(ContainSubstring("Forbidden")))

		place("tenant-escape.yaml")
		Eventually(ctx, shell("kubectl get bundlepolicy/escape -n demo-team -o jsonpath={.status.conditions}")).Should(And(ContainSubstring("Stalled"), ContainSubstring("privileged")))
		Expect(run(ctx, "kubectl get pods -n demo-team --context edge-1 -o name")).To(Equal("pod/worker\n"))
	})
}

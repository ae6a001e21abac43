package bundles_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

var _ = Describe("A bundle that picks", func() {
	admin := as("admin", "--as-group", "system:masters")
	picking := func(pick string, objects ...string) string {
		return clusterPolicy("picked", "placement: {clusterSelector: {}, pick: {"+pick+"}}", "targetNamespace: picked", manifests(objects...))
	}
	picked := func(ctx context.Context) (string, error) {
		return hub.Kubectl(ctx, "get", "clusterbundlepolicy/picked", "-o", "jsonpath={.status.picked[*]}")
	}

	It("goes where there is room, and is drained to another cluster before its old copy goes", func(ctx SpecContext) {
		for _, spoke := range []*lab.Cluster{canary, prod} {
			Expect(spoke.AddNodes(ctx, lab.StandardNodes()[0])).To(Succeed())
			DeferCleanup(on(spoke, "Node "+lab.StandardNodes()[0].Name).delete)
		}
		// Pods that other specs have left may take some of the room.
		for _, spoke := range []string{"canary", "prod"} {
			Eventually(ctx, hub.Kubectl).WithArguments("get", "spoke", spoke, "-o", "wide").Should(MatchRegexp(`(?s)FREE CPU.* 1 +\["amd64"\] +(\d|\d{4}m) +\d+Gi`))
		}
		web := deployment("web", "web")
		Expect(admin(ctx, "diff -f "+fileOf(picking("count: 1, requires: {cpu: 1000}", web)))).To(say("2 clusters with too little free cpu"))
		apply(ctx, hub, picking("count: 1, requires: {cpu: 1000}", web))
		Eventually(ctx, statusOf("picked")).Should(beStalled("NotEnoughClusters", "2 clusters with too little free cpu"))
		Expect(admin(ctx, "explain picked --cluster prod")).To(say("ruled out as a cluster with too little free cpu"))

		// The Job hangs until it is finished by hand, so the spec decides when a copy is ready.
		fitting := picking("count: 1, requires: {cpu: 1}, prefer: [{weight: 1, clusterSelector: {matchLabels: {tier: prod}}}]", web, job("warm-up", "hang"))
		Expect(admin(ctx, "diff -f "+fileOf(fitting))).To(say("picks: prod", "gain: prod"))
		apply(ctx, hub, fitting)
		finishPod(ctx, prod, "picked", "warm-up")
		awaitReady(ctx, "picked")
		Expect(picked(ctx)).To(Equal("prod"))

		By("draining while the other cluster is cordoned")
		DeferCleanup(func(ctx context.Context) {
			Expect([]string{admin(ctx, "uncordon prod"), admin(ctx, "uncordon canary")}).To(HaveEach(say("exit 0")))
		})
		Expect(admin(ctx, "drain prod --dry-run")).To(say("clusterbundlepolicy/picked would move to canary", "exit 0"))
		Expect(admin(ctx, "cordon canary")).To(say("spoke/canary cordoned", "exit 0"))
		Expect(admin(ctx, "drain prod")).To(say("cannot move", "1 cluster with a cordon", "exit 2"))

		Expect(admin(ctx, "uncordon canary")).To(say("exit 0"))
		Eventually(ctx, picked).Should(Equal("canary"))
		Expect(admin(ctx, "drain prod --timeout 2s")).To(say("is moving to canary", "exit 3"))
		Expect(on(prod, "Deployment picked/web").now(ctx, ".status.readyReplicas")).To(Equal("1"))
		finishPod(ctx, canary, "picked", "warm-up")
		Expect(admin(ctx, "drain prod")).To(say("spoke/prod drained", "exit 0"))
		Expect(on(prod, "Deployment picked/web").uid(ctx)).To(Equal(absent))
		awaitReady(ctx, "picked")
	})

	It("does not bring back a copy that is half withdrawn when its replacement stops being ready", func(ctx SpecContext) {
		preferring := func(objects ...string) string {
			return clusterPolicy("moving", "placement: {clusterSelector: {}, pick: {count: 1, prefer: [{weight: 1, clusterSelector: {matchLabels: {tier: prod}}}]}}",
				"targetNamespace: moving", manifests(objects...))
		}
		apply(ctx, hub, preferring(configMap("settings", "one")))
		DeferCleanup(withdraw, "moving")
		awaitReady(ctx, "moving")
		old := on(prod, "ClusterBundle moving")
		old.patch(ctx, "metadata: {finalizers: [example.com/hold, "+spokev1.BundleFinalizer+"]}")
		DeferCleanup(func(ctx context.Context) { Expect(admin(ctx, "uncordon prod")).To(say("exit 0")) })
		Expect(admin(ctx, "drain prod --timeout 1s")).To(say("exit 3"))
		Eventually(ctx, old.field(".metadata.finalizers[*]")).Should(Equal("example.com/hold"))

		prod.Spoke().Stop()
		apply(ctx, hub, preferring(configMap("settings", "two"), job("warm-up", "hang")))
		Eventually(ctx, on(canary, "ConfigMap moving/settings").field(key)).Should(Equal("two"))
		Expect(prod.Spoke().Start(ctx)).To(Succeed())
		// The hub answers a spoke's inventory before it sends anything new.
		apply(ctx, hub, clusterPolicy("marker", "placement: {clusterNames: [prod]}", "targetNamespace: marker", manifests(configMap("marker", "one"))))
		awaitReady(ctx, "marker")

		old.patch(ctx, "metadata: {finalizers: null}")
		Eventually(ctx, hub.Kubectl).WithArguments("get", "clusterbundlepolicy/moving", "-o", "jsonpath={.status.pick.leaving}").Should(BeEmpty())
		Expect(old.uid(ctx)).To(Equal(absent))
	})
})

package fleet_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

// tombstones returns the names of the objects that have a Tombstone.
func tombstones(ctx context.Context) ([]string, error) {
	var list hubv1.TombstoneList
	err := hub.Client.List(ctx, &list)
	var names []string
	for _, tombstone := range list.Items {
		names = append(names, tombstone.Spec.Name)
	}
	return names, err
}

var beOrphaned = Have("Labels", HaveKeyWithValue(spokev1.OrphanedLabel, "true"))

var _ = Describe("Deleting a policy", func() {
	It("completes while a cluster is offline, which withdraws it on its return", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("offline", "eu", "us"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		stop(us.Spoke())
		Eventually(ctx, Fetch(hub, &hubv1.Spoke{ObjectMeta: Named("us")})).Should(haveCondition("Connected", metav1.ConditionFalse, "Disconnected"))

		By("counting the offline cluster as ready while it has what it should")
		Consistently(ctx, Fetch(hub, policy), time.Second).Should(beReady())
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Template = mirrorSpec("second") })
		Eventually(ctx, Fetch(hub, policy)).Should(And(
			beUnready("ClustersUnreachable", "us"), haveClusters(hubv1.ClusterCount{Selected: 2, Ready: 1, Unreachable: 1}),
		))

		Remove(ctx, hub, policy)
		Expect(tombstones(ctx)).To(ContainElement(policy.Name))
		Expect(Get(ctx, us, configOf(policy))).To(haveMirror("mirror"))
		Expect(us.Spoke().Start(ctx)).To(Succeed())
		Eventually(nodeFile(us, "node-a", hostsFile)).Should(BeEmpty())
	})

	It("and making it again ends with the new one applied, and no Tombstone", func(ctx SpecContext) {
		var policy *hubv1.RegistryPolicy
		for round := range 5 {
			if policy != nil {
				Remove(ctx, hub, policy)
			}
			policy = mirrorPolicy("phoenix", "eu")
			policy.Spec.Template = mirrorSpec(fmt.Sprint("round-", round))
			place(ctx, policy)
		}
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(Get(ctx, eu, configOf(policy))).To(haveMirror("round-4"))
		Eventually(ctx, tombstones).ShouldNot(ContainElement(policy.Name))
	})

	It("the moment it was made, finalizer or not, writes its Tombstone", func(ctx SpecContext) {
		policy := mirrorPolicy("fleeting", "nowhere")
		Expect(hub.Client.Create(ctx, policy)).To(Succeed())
		Expect(hub.Client.Delete(ctx, policy)).To(Succeed())
		Eventually(ctx, tombstones).Should(ContainElement(policy.Name))
	})

	It("with deletionPolicy Orphan leaves its objects, marked, to a later policy or to their owner", func(ctx SpecContext) {
		orphaning := func() *hubv1.RegistryPolicy {
			policy := mirrorPolicy("orphaning", "eu")
			policy.Spec.DeletionPolicy = hubv1.DeletionOrphan
			place(ctx, policy)
			Eventually(ctx, Fetch(hub, policy)).Should(beReady())
			return policy
		}
		policy, report := orphaning(), &hubv1.SpokeReport{ObjectMeta: Named("eu")}
		config := Get(ctx, eu, configOf(policy))
		Remove(ctx, hub, policy)
		Eventually(ctx, Fetch(eu, config)).Should(beOrphaned)
		Eventually(ctx, Fetch(hub, report)).Should(Have("Problems", ConsistOf(HaveField("Name", policy.Name))))
		Expect(hub.Hubward(ctx, "status")).To(MatchRegexp(`eu +- +Orphaned`))
		Expect(tombstones(ctx)).NotTo(ContainElement(policy.Name))
		Expect(nodeFile(eu, "node-a", hostsFile)()).To(ContainSubstring("mirror.example.com"))

		By("making the policy again")
		policy = orphaning()
		Expect(Get(ctx, eu, config)).To(And(Not(beOrphaned), HaveField("UID", config.UID), HaveField("Generation", config.Generation)))

		By("deleting the orphan by hand")
		Remove(ctx, hub, policy)
		Eventually(ctx, Fetch(eu, config)).Should(beOrphaned)
		Remove(ctx, eu, config)
		Eventually(nodeFile(eu, "node-a", hostsFile)).Should(BeEmpty())
		Eventually(ctx, Fetch(hub, report)).Should(Have("Objects", BeZero()))
	})

	It("by deleting its CRD withdraws nothing", func(ctx SpecContext) {
		policy := mirrorPolicy("survivor", "eu")
		Expect(hub.Client.Create(ctx, policy)).To(Succeed())
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		DeferCleanup(func(ctx context.Context) { Remove(ctx, eu, configOf(policy)) })

		Expect(hub.Kubectl(ctx, "delete", "crd", "registrypolicies.hub.hubward.dev", "--timeout=45s")).Error().NotTo(HaveOccurred())
		DeferCleanup(func(ctx context.Context) {
			Expect(hub.InstallHub(ctx, nil)).To(Succeed())
			rediscover(ctx, hub)
			// Its watch would otherwise come back only after a backoff.
			Expect(hub.Hub().Restart(ctx)).To(Succeed())
		})
		Eventually(ctx, Fetch(eu, configOf(policy))).Should(beOrphaned)
		Expect(tombstones(ctx)).NotTo(ContainElement(policy.Name))
		Expect(nodeFile(eu, "node-a", hostsFile)()).To(ContainSubstring("mirror.example.com"))
	})

	It("leaves a Tombstone that lasts 90 days, and then goes", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("mortal", "nowhere"))
		Eventually(ctx, Fetch(hub, policy)).Should(Have("Finalizers", Not(BeEmpty())))
		Remove(ctx, hub, policy)

		var list hubv1.TombstoneList
		var tombstone hubv1.Tombstone
		Expect(hub.Client.List(ctx, &list)).To(Succeed())
		Expect(list.Items).To(ContainElement(HaveField("Spec.Name", policy.Name), &tombstone))
		Expect(tombstone.Spec.ExpiresAt.Time).To(BeTemporally("~", time.Now().Add(90*24*time.Hour), time.Hour))
		Edit(ctx, hub, &tombstone, func(t *hubv1.Tombstone) { t.Spec.ExpiresAt = metav1.NewTime(time.Now().Add(time.Second)) })
		Eventually(ctx, tombstones).ShouldNot(ContainElement(policy.Name))
	})
})

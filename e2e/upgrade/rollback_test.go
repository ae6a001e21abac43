package upgrade_test

import (
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// The release's charts have no guard of their own, and its programs do not know the field.
var _ = Describe("helm rollback to the last release", func() {
	It("brings back its programs, keeps the fields that it lacks, and can be followed by an upgrade", func(ctx SpecContext) {
		cluster, err := theLab.StartCluster(ctx, "rolled-back")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Destroy)
		values, err := cluster.PrepareHub(ctx)
		Expect(err).NotTo(HaveOccurred())
		f := &fleet{hub: cluster, running: map[lab.Workload]version{}}
		await := func(v version) {
			GinkgoHelper()
			Expect(cluster.Hub().WaitReady(ctx)).To(Succeed())
			Expect(cluster.Spoke().WaitReady(ctx)).To(Succeed())
			f.running[cluster.Hub().Replica(0)], f.running[cluster.Spoke()] = v, v
			Eventually(ctx, f.checkPrograms).Should(Succeed())
		}
		upgrade := func() {
			GinkgoHelper()
			Expect(cluster.Install(ctx, WithNewField(theLab, lab.HubRelease, "tuningpolicies"), nil)).To(Succeed())
			Expect(cluster.Install(ctx, WithNewField(theLab, lab.SpokeRelease, "tunings"), nil)).To(Succeed())
			await(workingTree)
		}
		const objects = "tuningpolicies,tunings"
		novelties := func() string { return kubectl(ctx, cluster, "get", objects, "--output=jsonpath={..spec.novelty}") }

		Expect(cluster.Install(ctx, release.chart(lab.HubRelease), values.With(lab.Values{"replicas": 1}))).To(Succeed())
		Expect(cluster.Hub().WaitReady(ctx)).To(Succeed())
		Expect(cluster.Install(ctx, release.chart(lab.SpokeRelease), f.createToken(ctx, cluster, "tier=main"))).To(Succeed())
		backup := filepath.Join(GinkgoT().TempDir(), "backup")
		Expect(cluster.Shell(ctx, `"$@"`, release.script("backup.sh"), backup)).Error().NotTo(HaveOccurred())
		upgrade()
		Expect(cluster.Apply(ctx, `
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: novel}
spec: {novelty: hub, placement: {clusterNames: [elsewhere]}, template: {sysctls: {vm.swappiness: "1"}}}
---
apiVersion: spoke.hubward.dev/v1alpha1
kind: Tuning
metadata: {name: novel}
spec: {novelty: spoke, sysctls: {vm.swappiness: "1"}}`)).To(Succeed())

		By("delivering objects whose records the release cannot read")
		for _, name := range []string{"stays", "goes"} {
			Expect(cluster.Apply(ctx, `
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: `+name+`}
spec: {placement: {clusterSelector: {}}, template: {registries: [{name: `+name+`.example.com}]}}`)).To(Succeed())
		}
		kubectl(ctx, cluster, "wait", "registrypolicies", "--all", "--for=jsonpath={.status.clusters.ready}=1", "--timeout=2m")
		records := func() []string {
			return strings.Fields(kubectl(ctx, cluster, "get", "secrets", "--namespace", lab.SpokeNamespace, "--field-selector=type=hubward.dev/record", "--output=name"))
		}
		configs := func() string {
			return kubectl(ctx, cluster, "get", "registryconfigs", "--output=jsonpath={..metadata.name}")
		}
		Expect(records()).To(HaveEach(HavePrefix("secret/records-")))

		Expect(cluster.Rollback(lab.HubRelease)).To(MatchError(ContainSubstring("this CRD is kept")))
		Expect(cluster.Rollback(lab.SpokeRelease)).To(MatchError(ContainSubstring("this CRD is kept")))
		await(release)

		By("having the release drop those records, store its own, and withdraw one object")
		Eventually(records).Should(ConsistOf(HavePrefix("secret/record-registryconfig-stays"), HavePrefix("secret/record-registryconfig-goes")))
		kubectl(ctx, cluster, "delete", "registrypolicy/goes")
		Eventually(configs).Should(Equal("stays"))

		By("having the release's programs write both objects")
		kubectl(ctx, cluster, "patch", "tuningpolicy/novel", "tuning/novel", "--type=json", `--patch=[{"op": "add", "path": "/metadata/finalizers", "value": []}]`)
		kubectl(ctx, cluster, "patch", "tuningpolicy/novel", "--type=merge", `--patch={"spec": {"template": {"retries": 1}}}`)
		kubectl(ctx, cluster, "patch", "tuning/novel", "--type=merge", `--patch={"spec": {"retries": 1}}`)
		kubectl(ctx, cluster, "wait", objects, "--all", "--for=jsonpath={.status.observedGeneration}=2", "--timeout=2m")
		Expect(novelties()).To(Equal("hub spoke"))

		upgrade()
		Expect(novelties()).To(Equal("hub spoke"))

		By("restoring the release's backup beside the newer CRDs")
		kubectl(ctx, cluster, "scale", "deployment/hubward-hub", "--namespace", lab.HubNamespace, "--replicas=0")
		Eventually(func() string {
			return kubectl(ctx, cluster, "get", "pods", "--namespace", lab.HubNamespace, "--selector=app.kubernetes.io/name=hubward-hub", "--output=name")
		}).Should(BeEmpty())
		uid := func() string {
			return kubectl(ctx, cluster, "get", "registryconfigs", "--output=jsonpath={.items[*].metadata.uid}")
		}
		deleted := uid()
		kubectl(ctx, cluster, "delete", "registryconfig/stays", "--wait=false")
		Eventually(uid).ShouldNot(BeElementOf("", deleted), "the release's record repairs it")
		Expect(cluster.Shell(ctx, `"$@"`, workingTree.script("restore.sh"), backup)).To(ContainSubstring("Restored."))
		Expect(novelties()).To(Equal("hub spoke"))
	}, NodeTimeout(10*time.Minute))
})

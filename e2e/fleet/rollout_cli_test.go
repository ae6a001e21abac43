package fleet_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("hubward diff", func() {
	It("shows who gains, changes, loses and fails, and writes nothing", func(ctx SpecContext) {
		file := func(placement, url, more string) string {
			return fmt.Sprintf(`
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: compared}
spec: {placement: {clusterNames: %s}, template: {registries: [{name: docker.io, mirrors: [{url: "%s"}]}]}, %s}
`, placement, url, more)
		}
		diff := func(manifest string) string { return hubward(ctx, manifest, "diff", "-f", "-") }
		const same, regional = "https://mirror.example.com", "https://${cluster.labels.region}.example.com"
		Expect(diff(file("[eu]", same, ""))).To(exitWith(1, "1 to gain", "gain: eu"))
		policy := place(ctx, mirrorPolicy("compared", "eu"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		Expect(diff(file("[eu]", same, ""))).To(Equal("No cluster is affected.\nexit 0"))
		Expect(diff(file("[eu, us]", regional, "rollout: {stages: [{name: canary, clusterSelector: {matchLabels: {region: us}}}]}"))).To(Equal(`registrypolicy/compared: 1 to gain, 1 to change, 0 unchanged
  gain: us (stage canary)
    @@ -0,0 +1,5 @@
    +registries:
    +- mirrors:
    +  - url: https://us.example.com
    +  name: docker.io
    +retries: 3
  change: eu (stage rest)
    @@ -1,5 +1,5 @@
     registries:
     - mirrors:
    -  - url: https://mirror.example.com
    +  - url: https://eu.example.com
       name: docker.io
     retries: 3
exit 1`))
		Expect(diff(file("[us]", "https://${cluster.labels.zone}", ""))).To(exitWith(1, "lose: eu", "fail: us", "no label zone"))
		Expect(diff("apiVersion: hub.hubward.dev/v1alpha1\nkind: Spoke\nmetadata: {name: us, labels: {region: eu}}")).To(exitWith(1, "gain: us"))
		Expect(diff("# Nothing was rendered.\n")).To(exitWith(2, "no manifest"))
		Expect(diff(file("[eu]", "no-url", ""))).To(exitWith(2, "must be http"))
		Expect(diff(file("[eu]", same, "rolout: {}"))).To(exitWith(2, "unknown field"))
		Expect(Get(ctx, hub, policy).Generation).To(BeEquivalentTo(1))

		By("naming a Secret, and bringing it along")
		login := strings.Replace(file("[eu]", same, ""), "mirrors:", "credentialsSecretRef: {name: compared}, mirrors:", 1)
		Expect(diff(login)).To(exitWith(1, "fail: eu", "lacks the label"))
		Expect(diff(login + "---\napiVersion: v1\nkind: Secret\nmetadata: {name: compared, namespace: hubward-system, labels: {hubward.dev/share: 'true'}}")).To(exitWith(1, "change: eu"))
		Create(ctx, hub, sharedLogin("compared", "s3cret"))
		Expect(diff(login)).To(exitWith(1, "change: eu"))
	})
})

var _ = Describe("hubward prune", func() {
	It("lists Orphaned objects, and removes them once confirmed", func(ctx SpecContext) {
		policy := mirrorPolicy("leftover", "eu", "us")
		policy.Spec.DeletionPolicy = hubv1.DeletionOrphan
		place(ctx, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Remove(ctx, hub, policy)

		Eventually(hubward).WithArguments(ctx, "", "prune").Should(And(MatchRegexp(`registryconfig/leftover +2 +eu,us`), exitWith(0, "Nothing was removed")))
		Expect(hubward(ctx, "", "prune", "tuning/leftover", "--yes")).To(exitWith(1, "no cluster has an Orphaned tuning/leftover"))
		Expect(tombstones(ctx)).NotTo(ContainElement(policy.Name))
		Expect(hubward(ctx, "y\n", "prune", "registryconfig/leftover")).To(exitWith(0, "registryconfig/leftover pruned"))
		Eventually(ctx, Fetch(us, configOf(policy))).Should(BeNil())
	})
})

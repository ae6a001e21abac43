package fleet_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

func patch(json string) runtime.RawExtension { return runtime.RawExtension{Raw: []byte(json)} }

var _ = Describe("Overrides and placeholders", func() {
	It("give each cluster its own object, and fail only the cluster that cannot have one", func(ctx SpecContext) {
		policy := mirrorPolicy("tailored", "eu", "us")
		policy.Spec.Template = mirrorSpec("${cluster.name}.${cluster.labels.region}")
		policy.Spec.Overrides = []hubv1.Override{
			{ClusterSelector: labelled("region", "us"), Patch: patch(`{"retries": 5, "registries": [{"name": "docker.io", "fallback": false}]}`)},
			{ClusterNames: []string{"us"}, Patch: patch(`{"retries": 6}`)},
		}
		place(ctx, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(nodeFile(eu, "node-a", hostsFile)()).To(ContainSubstring("https://eu.eu.example.com"))
		want := mirrorSpec("us.us")
		want.Retries, want.Registries[0].Fallback = new(int32(6)), new(false)
		config := Get(ctx, us, configOf(policy))
		Expect(config.Spec).To(Equal(want))

		for _, tc := range []struct{ patch, reason, message string }{
			{`{"retrys": 1}`, "InvalidOverride", `unknown field "retrys"`},
			{`{"retries": 1000}`, "WriteFailed", "spec.retries"},
			{`{"registries": [{"name": "docker.io", "mirrors": [{"url": "https://${cluster.labels.zone}.example.com"}]}]}`, "LabelMissing", "no label zone"},
		} {
			Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) { p.Spec.Overrides[1].Patch = patch(tc.patch) })
			Eventually(ctx, Fetch(hub, policy)).Should(And(
				beUnready("ClustersFailed", "us: ", tc.message), Have("Status.Problems", ConsistOf(HaveField("Reason", tc.reason))),
				haveClusters(hubv1.ClusterCount{Selected: 2, Ready: 1, Failed: 1}),
			))
			Expect(Get(ctx, us, config).Generation).To(Equal(config.Generation))
		}

		By("giving it a label that makes no URL, and then a good one")
		spoke := &hubv1.Spoke{ObjectMeta: Named("us")}
		DeferCleanup(func(ctx context.Context) { Edit(ctx, hub, spoke, func(s *hubv1.Spoke) { delete(s.Labels, "zone") }) })
		Edit(ctx, hub, spoke, func(s *hubv1.Spoke) { s.Labels["zone"] = "west_1" })
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ClustersFailed", "must be http:// or https://"))
		Edit(ctx, hub, spoke, func(s *hubv1.Spoke) { s.Labels["zone"] = "west" })
		Eventually(nodeFile(us, "node-a", hostsFile)).Should(ContainSubstring("https://west.example.com"))
	})

	DescribeTable("pass in a policy, and not in an object applied by hand, in", func(ctx SpecContext, policyKind, kind, spec string) {
		Expect(dryRun(ctx, hub, manifest("hub", policyKind, "{placement: {clusterSelector: {}}, template: "+spec+"}"))).To(Succeed())
		Expect(dryRun(ctx, solo, manifest("spoke", kind, spec))).To(MatchError(ContainSubstring("invalid")))
	},
		Entry("a registry's name", hubv1.RegistryPolicyKind, spokev1.RegistryConfigKind, `{registries: [{name: "${cluster.name}.example.com"}]}`),
		Entry("a Secret's name", hubv1.RegistryPolicyKind, spokev1.RegistryConfigKind, `{registries: [{name: a, caSecretRef: {name: "ca-${cluster.name}"}}]}`),
		Entry("a sysctl's key", hubv1.TuningPolicyKind, spokev1.TuningKind, `{sysctls: {"net.ipv4.conf.${cluster.labels.nic}.rp_filter": "1"}}`),
		Entry("a node selector", hubv1.TuningPolicyKind, spokev1.TuningKind, `{nodeSelector: {matchLabels: {site: "${cluster.name}"}}, sysctls: {vm.swappiness: "1"}}`),
		Entry("a rule's selector", hubv1.RecommendationPolicyKind, spokev1.RecommendationRuleKind,
			`{recommenders: [{name: Resource}], namespaceSelector: {any: true}, resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, labelSelector: {matchLabels: {site: "${cluster.name}"}}}]}`),
	)

	It("are refused in a duration, which the hub could not read", func(ctx SpecContext) {
		spec := `{placement: {clusterSelector: {}}, template: {confirmWithin: "${cluster.name}", sysctls: {vm.swappiness: "1"}}}`
		Expect(dryRun(ctx, hub, manifest("hub", "TuningPolicy", spec))).To(MatchError(ContainSubstring("spec.template.confirmWithin")))
	})
})

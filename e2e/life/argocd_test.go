package life_test

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("Argo CD's health checks", Ordered, ContinueOnFailure, func() {
	var checks healthChecks
	BeforeAll(func(ctx SpecContext) {
		configMap := Create(ctx, both, &corev1.ConfigMap{ObjectMeta: In("default", "argocd-cm"), Data: map[string]string{"admin.enabled": "false"}})
		Expect(both.Kubectl(ctx, "patch", "configmap", configMap.Name, "--patch-file", healthChecksFile)).Error().NotTo(HaveOccurred())
		checks = Get(ctx, both, configMap).Data
		Expect(checks).To(HaveKey("admin.enabled"))
	})

	It("cover every kind that a user writes", func(ctx SpecContext) {
		hubwardWrites := []string{"Allocation", "Contract", "ContractHistory", "NodeState", "PeeringCandidate", "Recommendation", "SpokeReport", "Tombstone"}
		withoutStatus := []string{"Approval", "ClusterGrant", "FleetView", "MaintenanceWindow"} // Argo CD takes these for healthy.
		var crds apiextensionsv1.CustomResourceDefinitionList
		Expect(both.Client.List(ctx, &crds)).To(Succeed())
		covered := 0
		for _, crd := range crds.Items {
			kind := schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}
			if strings.HasSuffix(kind.Group, ".hubward.dev") && !slices.Contains(slices.Concat(hubwardWrites, withoutStatus), kind.Kind) {
				Expect(checks.scriptFor(kind)).NotTo(BeEmpty(), "%s has no check", kind)
				covered++
			}
		}
		Expect(checks).To(HaveLen(covered + 1))
	})

	const (
		everywhere = "placement: {clusterSelector: {}}"
		nowhere    = "placement: {clusterSelector: {matchLabels: {region: none}}}"
		registries = "{registries: [{name: argo.example.com, mirrors: [{url: 'https://mirror.example.com'}]}]}"
		sysctls    = "{sysctls: {fs.inotify.max_user_watches: '524288'}}"
		rule       = "{resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}], recommenders: [{name: Resource}]}"
		cpu        = "{cpu: '1', memory: 1Gi}"
	)
	DescribeTable("read what the controllers write",
		func(ctx SpecContext, group, kind, spec, status, message string) {
			manifest := fmt.Sprintf("apiVersion: %s.hubward.dev/v1alpha1\nkind: %s\nmetadata: {name: argo-%s}\nspec: %s", group, kind, strings.ToLower(kind), spec)
			Expect(both.Apply(ctx, manifest)).To(Succeed())
			DeferCleanup(pipe, both, manifest, "delete")
			Eventually(ctx, func(ctx context.Context) (health, error) {
				live, err := both.Kubectl(ctx, "get", kind+"."+group+".hubward.dev", "argo-"+strings.ToLower(kind), "--output=json")
				if err != nil {
					return health{}, err
				}
				return checks.assess(live)
			}).Should(And(HaveField("Status", status), HaveField("Message", ContainSubstring(message))))
		},
		func(_, kind, _, status, _ string) string { return "a " + kind + " that is " + status },
		Entry(nil, "hub", "RegistryPolicy", "{"+everywhere+", template: "+registries+"}", "Healthy", "1 of 1 cluster ready"),
		Entry(nil, "hub", "TuningPolicy", "{"+everywhere+", suspend: true, template: "+sysctls+"}", "Suspended", "suspended"),
		Entry(nil, "hub", "TuningPolicy", "{"+everywhere+", template: {sysctls: {fs.no_such_key: '1'}}}", "Degraded", "no_such_key"),
		Entry(nil, "hub", "FunctionPolicy", "{"+nowhere+", template: "+functionSpec+"}", "Degraded", ""),
		Entry(nil, "hub", "RecommendationPolicy", "{"+nowhere+", template: "+rule+"}", "Degraded", "selects no cluster"),
		Entry(nil, "hub", "Spoke", "{}", "Progressing", "has not enrolled"),
		Entry(nil, "hub", "Spoke", "{revoked: true}", "Suspended", "revoked"),
		Entry(nil, "hub", "JoinToken", "{secretSHA256: '"+strings.Repeat("0", 64)+"', expiresAt: '2100-01-01T00:00:00Z', names: [a]}", "Healthy", "0 of 1 uses"),
		Entry(nil, "spoke", "RegistryConfig", "{registries: [{name: own.example.com, mirrors: [{url: 'https://mirror.example.com'}]}]}", "Healthy", ""),
		Entry(nil, "spoke", "Tuning", sysctls, "Healthy", ""),
		Entry(nil, "spoke", "Function", functionSpec, "Degraded", "absent"),
		Entry(nil, "spoke", "RecommendationRule", rule, "Degraded", "prometheus.address"),
		Entry(nil, "spoke", "Flavor", "{limit: "+cpu+"}", "Healthy", ""),
		Entry(nil, "spoke", "Discovery", "{timeout: 1s}", "Degraded", ""),
		Entry(nil, "spoke", "Solver", "{request: "+cpu+", timeout: 1s}", "Degraded", ""),
		Entry(nil, "spoke", "Reservation", "{candidate: absent, request: "+cpu+"}", "Degraded", "no PeeringCandidate"),
	)
})

package charts_test

import (
	"context"
	"maps"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

const keptCRD = "this CRD is kept"

var _ = Describe("helm rollback", func() {
	DescribeTable("keeps a field that the older chart lacks, until the guard is lifted",
		func(ctx SpecContext, release lab.Release, resource, manifest string) {
			novelty := func(ctx context.Context) (string, error) {
				return cluster.Kubectl(ctx, "get", resource, "novel", "--output=jsonpath={.spec.novelty}")
			}
			next := WithNewField(theLab, release, resource)
			Expect(cluster.Install(ctx, next, nil)).To(Succeed())
			Eventually(ctx, cluster.Apply).WithArguments(manifest).Should(Succeed())
			DeferCleanup(cluster.Kubectl, "delete", resource, "novel")

			err := cluster.Rollback(release)
			Expect(err).To(MatchError(And(ContainSubstring(resource), ContainSubstring(keptCRD))))
			Expect(strings.Count(err.Error(), keptCRD)).To(Equal(1))
			Expect(cluster.Kubectl(ctx, "label", resource, "novel", "written=since")).Error().NotTo(HaveOccurred())
			Expect(novelty(ctx)).To(Equal("mine"))

			By("upgrading again, and rolling back between two revisions with the same fields")
			Expect(cluster.Install(ctx, next, nil)).To(Succeed())
			Expect(cluster.Install(ctx, next, nil)).To(Succeed())
			Expect(cluster.Rollback(release)).To(Succeed())
			Expect(novelty(ctx)).To(Equal("mine"))

			DropNewFields(ctx, cluster, release)
			Eventually(ctx, novelty).Should(BeEmpty())
		},
		Entry("on the hub", lab.HubRelease, "tuningpolicies", `
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: novel}
spec: {novelty: mine, placement: {clusterSelector: {}}, template: {sysctls: {vm.swappiness: "1"}}}`),
		Entry("on a spoke", lab.SpokeRelease, "tunings", `
apiVersion: spoke.hubward.dev/v1alpha1
kind: Tuning
metadata: {name: novel}
spec: {novelty: mine, sysctls: {vm.swappiness: "1"}}`),
	)

	It("is guarded down to the deepest field of each spec that users write, and for no other CRD", func(ctx SpecContext) {
		var crds apiextensionsv1.CustomResourceDefinitionList
		Expect(cluster.Client.List(ctx, &crds)).To(Succeed())
		Expect(crds.Items).To(ContainElements(HaveField("Spec.Group", "hub.hubward.dev"), HaveField("Spec.Group", "cert-manager.io")))
		for _, crd := range crds.Items {
			schema := crd.Spec.Versions[0].Schema.OpenAPIV3Schema
			fields, name, depth := deepestField(schema.Properties["spec"])
			if depth == 0 {
				continue
			}
			delete(fields, name)
			dropRules(schema)
			crd.Spec.Versions[0].SelectableFields = nil
			outcome := Succeed()
			if strings.HasSuffix(crd.Spec.Group, ".hubward.dev") && crd.Spec.Names.Kind != "NodeState" {
				outcome = MatchError(ContainSubstring(keptCRD))
			}
			Eventually(ctx, func() error { return cluster.Client.Update(ctx, crd.DeepCopy(), client.DryRunAll) }).Should(outcome, "%s lost %s", crd.Name, name)
		}
	})
})

// deepestField finds the most deeply nested field of a schema, and returns the fields of
// which it is one.
func deepestField(schema apiextensionsv1.JSONSchemaProps) (fields map[string]apiextensionsv1.JSONSchemaProps, name string, depth int) {
	if schema.Items != nil {
		return deepestField(*schema.Items.Schema)
	}
	if schema.AdditionalProperties != nil {
		return deepestField(*schema.AdditionalProperties.Schema)
	}
	for _, key := range slices.Sorted(maps.Keys(schema.Properties)) {
		inner, innerName, innerDepth := deepestField(schema.Properties[key])
		if innerDepth == 0 {
			inner, innerName = schema.Properties, key
		}
		if innerDepth+1 > depth {
			fields, name, depth = inner, innerName, innerDepth+1
		}
	}
	return fields, name, depth
}

// dropRules removes what may name a field, and would make a schema without it invalid.
func dropRules(schema *apiextensionsv1.JSONSchemaProps) {
	schema.XValidations, schema.XListType, schema.XListMapKeys, schema.Default = nil, nil, nil, nil
	if schema.Items != nil {
		dropRules(schema.Items.Schema)
	}
	if schema.AdditionalProperties != nil {
		dropRules(schema.AdditionalProperties.Schema)
	}
	for name, field := range schema.Properties {
		dropRules(&field)
		schema.Properties[name] = field
	}
}

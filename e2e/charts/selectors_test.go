package charts_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// Each manifest has a place for a selector, at the field that it is listed under.
var withSelector = []struct{ field, manifest string }{
	{"spec.placement.clusterSelector", `
apiVersion: hub.hubward.dev/v1alpha1
kind: RegistryPolicy
metadata: {name: selecting}
spec: {placement: {clusterSelector: %s}, template: {registries: [{name: docker.io, insecureSkipVerify: true}]}}`},
	{"spec.template.nodeSelector", `
apiVersion: hub.hubward.dev/v1alpha1
kind: TuningPolicy
metadata: {name: selecting}
spec: {placement: {clusterNames: [a]}, template: {nodeSelector: %s, sysctls: {vm.swappiness: "1"}}}`},
	{"spec.nodeSelector", `
apiVersion: spoke.hubward.dev/v1alpha1
kind: RegistryConfig
metadata: {name: selecting}
spec: {nodeSelector: %s, registries: [{name: docker.io, insecureSkipVerify: true}]}`},
	{"spec.nodeSelector", tuning},
}

const tuning = `
apiVersion: spoke.hubward.dev/v1alpha1
kind: Tuning
metadata: {name: selecting}
spec: {nodeSelector: %s, sysctls: {vm.swappiness: "1"}}`

var _ = Describe("A label selector", func() {
	DescribeTable("is refused with its field and the reason",
		func(ctx SpecContext, selector, reason string) {
			for _, kind := range withSelector {
				Eventually(try).WithArguments(ctx, fmt.Sprintf(kind.manifest, selector)).Should(MatchError(ContainSubstring(kind.field + reason)))
			}
		},
		Entry("for an unknown operator", `{matchExpressions: [{key: a, operator: in, values: [b]}]}`,
			`.matchExpressions: the operator "in" for "a" must be In, NotIn, Exists or DoesNotExist`),
		Entry("for In with no values", `{matchExpressions: [{key: a, operator: Exists}, {key: b, operator: In}]}`,
			`.matchExpressions: the operator "In" for "b" needs values`),
		Entry("for Exists with values", `{matchExpressions: [{key: a, operator: Exists, values: [b]}]}`,
			`.matchExpressions: the operator "Exists" for "a" takes no values`),
		Entry("for a bad key in an expression", `{matchExpressions: [{key: "a\nb", operator: Exists}]}`,
			`.matchExpressions: "a\nb" is not a label key`),
		Entry("for a bad value in an expression", `{matchExpressions: [{key: a, operator: NotIn, values: [fine, "eu,us"]}]}`,
			`.matchExpressions: "eu,us" is not a label value`),
		Entry("for a bad key", `{matchLabels: {a/b/c: d}}`, `.matchLabels: "a/b/c" is not a label key`),
		Entry("for a long prefix", fmt.Sprintf(`{matchLabels: {%s/b: c}}`, strings.Repeat("a", 254)), `.matchLabels: "aaa`),
		Entry("for a long value", fmt.Sprintf(`{matchLabels: {a: %s}}`, strings.Repeat("b", 64)), `.matchLabels: "bbb`),
	)

	DescribeTable("is accepted",
		func(ctx SpecContext, selector string) {
			for _, kind := range withSelector {
				Expect(try(ctx, fmt.Sprintf(kind.manifest, selector))).To(Succeed())
			}
		},
		Entry("when empty", `{}`),
		Entry("at the greatest lengths", fmt.Sprintf(`{matchLabels: {%s/%s: %[2]s, empty: ""}}`, strings.Repeat("a", 253), strings.Repeat("B", 63))),
		Entry("with every operator, and thousands of values", fmt.Sprintf(`{matchExpressions: [
  {key: example.com/a_b, operator: In, values: [%s]}, {key: b, operator: NotIn, values: [""]},
  {key: c, operator: Exists, values: []}, {key: d, operator: DoesNotExist}]}`, strings.Repeat("store-1234.example.com, ", 5000))),
	)

	It("never holds up the deletion of an object from before the policy", func(ctx SpecContext) {
		bad := fmt.Sprintf(tuning, `{matchLabels: {a: "b c"}}`)
		enforce := func(action string) {
			GinkgoHelper()
			Expect(cluster.Kubectl(ctx, "patch", "validatingadmissionpolicybinding", "hubward-spoke-selectors", "--field-manager=helm",
				"--type=merge", "-p", `{"spec": {"validationActions": ["`+action+`"]}}`)).Error().NotTo(HaveOccurred())
		}
		patch := func(patch string) error {
			_, err := cluster.Kubectl(ctx, "patch", "tuning", "selecting", "--type=merge", "-p", patch)
			return err
		}
		enforce("Audit")
		Eventually(cluster.Apply).WithArguments(ctx, bad).Should(Succeed())
		enforce("Deny")
		Eventually(try).WithArguments(ctx, bad).Should(MatchError(ContainSubstring("is not a label value")))

		Expect(patch(`{"metadata": {"finalizers": ["example.com/hold"]}}`)).To(Succeed())
		Expect(patch(`{"spec": {"sysctls": {"vm.swappiness": "2"}}}`)).To(MatchError(ContainSubstring("is not a label value")))
		Expect(cluster.Kubectl(ctx, "delete", "tuning", "selecting", "--wait=false")).Error().NotTo(HaveOccurred())
		Expect(patch(`{"metadata": {"finalizers": null}, "spec": {"sysctls": {"vm.swappiness": "2"}}}`)).To(Succeed())
	})
})

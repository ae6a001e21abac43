package spec

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab"
)

// Refusal is the message with which RefuseSpoke has a write denied.
const Refusal = "the cluster's own rule says no"

// RefuseSpoke has a ValidatingAdmissionPolicy deny the spoke one operation on a
// resource, such as "nodestates" or "tunings/status", for the objects whose name begins
// with prefix. That lasts until the spec ends, or allow is called.
func RefuseSpoke(ctx context.Context, cluster *lab.Cluster, operation admissionv1.OperationType, resource, prefix string) (allow func(context.Context)) {
	GinkgoHelper()
	return Refuse(ctx, cluster, lab.SpokeUser, operation, resource, prefix)
}

// Refuse is RefuseSpoke for any user.
func Refuse(ctx context.Context, cluster *lab.Cluster, user string, operation admissionv1.OperationType, resource, prefix string) (allow func(context.Context)) {
	GinkgoHelper()
	name := "refusal-" + rand.String(8)
	rule := func(operation admissionv1.OperationType, resource string) admissionv1.NamedRuleWithOperations {
		return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{operation},
			Rule:       admissionv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{resource}},
		}}
	}
	// A policy takes a moment to come into force, so it also denies a probe.
	plural, _, _ := strings.Cut(resource, "/")
	denied := fmt.Sprintf("request.name == %q || (request.userInfo.username == %q && request.resource.resource == %q && request.name.startsWith(%q))",
		name, user, plural, prefix)
	Create(ctx, cluster, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: Named(name), Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{rule(operation, resource), rule(admissionv1.Create, "podtemplates")}},
		Validations:      []admissionv1.Validation{{Expression: "!(" + denied + ")", Message: Refusal}},
	}})
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: Named(name), Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}
	Expect(cluster.Client.Create(ctx, binding)).To(Succeed())

	probe := func(ctx context.Context) error {
		template := &corev1.PodTemplate{ObjectMeta: In("default", name)}
		template.Template.Spec.Containers = []corev1.Container{{Name: "probe", Image: "probe"}}
		return cluster.Client.Create(ctx, template, client.DryRunAll)
	}
	allow = func(ctx context.Context) {
		GinkgoHelper()
		Remove(ctx, cluster, binding)
		Eventually(ctx, probe).Should(Succeed())
	}
	DeferCleanup(allow)
	Eventually(ctx, probe).Should(MatchError(ContainSubstring(Refusal)))
	return allow
}

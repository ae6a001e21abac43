package monitoring_test

import (
	"context"
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
)

const noRevisions = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-revisions}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: ["*"], operations: [CREATE], resources: [controllerrevisions]}]
  validations: [{expression: "false", message: no room for revisions}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-revisions}
spec: {policyName: no-revisions, validationActions: [Deny]}`

var _ = Describe("A policy", func() {
	It("has an event when it stalls, when that ends, and when a revision is in effect", func(ctx SpecContext) {
		policy := create(ctx, tuning("eventful", "kernel.no_such_thing", nil))
		Eventually(ctx, events(policy)).Should(ConsistOf("Warning ClustersFailed"))
		edit(ctx, policy, func() { policy.Spec = tuning("", "fs.aio-max-nr", nil).Spec })
		Eventually(ctx, events(policy)).Should(ConsistOf("Warning ClustersFailed", "Normal Resumed", "Normal Complete"))
	})

	It("says so while its revisions cannot be saved, and with stages waits for that", func(ctx SpecContext) {
		Expect(cluster.Apply(ctx, noRevisions)).To(Succeed())
		lift := func(ctx context.Context) error {
			_, err := cluster.Kubectl(ctx, "delete", "--ignore-not-found", "validatingadmissionpolicy,validatingadmissionpolicybinding", "no-revisions")
			return err
		}
		DeferCleanup(lift)
		Eventually(func() error {
			probe := &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Namespace: lab.HubNamespace, Name: "probe"}, Data: runtime.RawExtension{Raw: []byte("{}")}}
			return cluster.Client.Create(ctx, probe, client.DryRunAll)
		}).Should(MatchError(ContainSubstring("no room")))

		plain, staged := create(ctx, tuning("unsaved", "kernel.keys.maxkeys", nil)), create(ctx, tuning("unsaved-staged", "kernel.shmmni", &hubv1.Rollout{}))
		Eventually(ctx, reason(plain, "Ready")).Should(Equal("ClustersReady"))
		Eventually(ctx, reason(staged, "Stalled")).Should(Equal("RevisionNotSaved"))
		for _, policy := range []*hubv1.TuningPolicy{plain, staged} {
			Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(policy), policy)).To(Succeed())
			Expect(policy.Status.Conditions).To(ContainElement(And(HaveField("Type", "RevisionsSaved"), HaveField("Message", ContainSubstring("no room for revisions")))))
			Eventually(ctx, events(policy)).Should(ConsistOf("Warning RevisionNotSaved"))
		}
		Expect(os.ReadFile(cluster.NodePath("node-a", "proc/sys/kernel/shmmni"))).To(HavePrefix("4096"))

		Expect(lift(ctx)).To(Succeed())
		for _, policy := range []*hubv1.TuningPolicy{plain, staged} {
			Eventually(ctx, reason(policy, "RevisionsSaved")).Should(BeEmpty())
			Eventually(ctx, reason(policy, "Ready")).Should(Equal("ClustersReady"))
		}
	})
})

package faults_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A hub that may not write", func() {
	It("a cluster's report calls nothing on that cluster ready, and says why", func(ctx SpecContext) {
		steady := place(ctx, "steady", edge.Name)
		Eventually(ctx, policyNamed(steady.Name)).Should(beReady)
		allow := Refuse(ctx, hub, lab.HubUser, admissionv1.Update, "spokereports", edge.Name)
		place(ctx, "news", edge.Name)

		cause := And(HaveField("Reason", "ReportNotSaved"), HaveField("Message", ContainSubstring(Refusal)))
		Eventually(ctx, spokeNamed(edge.Name)).Should(haveCondition("Ready", metav1.ConditionFalse, cause))
		Eventually(ctx, policyNamed(steady.Name)).Should(And(Not(beReady), HaveField("Status.Problems", ConsistOf(And(cause, HaveField("Cluster", edge.Name))))))

		allow(ctx)
		Eventually(ctx, policyNamed("news")).Should(beReady)
		Eventually(ctx, spokeNamed(edge.Name)).Should(And(beReady, Not(haveCondition(hubv1.ReportSavedCondition, metav1.ConditionFalse))))
	})

	It("any Secret but its digest key cannot mint a token", func(ctx SpecContext) {
		Eventually(ctx, func(ctx context.Context) error {
			_, err := hub.Kubectl(ctx, "--as", lab.HubUser, "--namespace", lab.HubNamespace, "create", "secret", "generic", "other", "--dry-run=server")
			return err
		}).Should(MatchError(ContainSubstring("no Secret but its digest key")))
	})

	It("a policy's status says so in an event", func(ctx SpecContext) {
		Refuse(ctx, hub, lab.HubUser, admissionv1.Update, "registrypolicies/status", "mute")
		place(ctx, "mute", edge.Name)
		Eventually(ctx, hub.Kubectl).WithArguments("events", "--for", "registrypolicy/mute").Should(And(ContainSubstring("WriteFailed"), ContainSubstring(Refusal)))
	})
})

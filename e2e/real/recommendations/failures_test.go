//go:build real

package recommendations_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A change that is being watched", func() {
	stalledBy := func(r rule) func(context.Context) string {
		return func(ctx context.Context) string {
			if c := meta.FindStatusCondition(Get(ctx, edge, r.RecommendationRule).Status.Conditions, "Stalled"); c != nil {
				return c.Reason + ": " + c.Message
			}
			return ""
		}
	}

	It("stalls its rule while the cluster refuses to undo it, or to store an OOM kill", func(ctx SpecContext) {
		d := deploy(ctx, "hindered", 1)
		r := runRule(ctx, "adoption: Auto")
		Eventually(ctx, requestsOf(d)).Should(Equal("500m 512Mi"))

		allowUndo := RefuseSpoke(ctx, edge, admissionv1.Update, "deployments", d.Name)
		allowJournal := RefuseSpoke(ctx, edge, admissionv1.OperationAll, "configmaps", "hubward-oom-kills")
		oomKill(ctx, d)
		Eventually(ctx, stalledBy(r)).Should(MatchRegexp("^WriteFailed: .*shop/hindered.*Undone.*" + Refusal))
		allowUndo(ctx)
		Eventually(ctx, requestsOf(d)).Should(Equal("1 1Gi"))
		Eventually(ctx, stalledBy(r)).Should(MatchRegexp("^WriteFailed: saving the OOM kills.*" + Refusal))
		allowJournal(ctx)
		Eventually(ctx, stalledBy(r)).Should(BeEmpty())
	})

	It("is not undone on a copy of its workload", func(ctx SpecContext) {
		d := deploy(ctx, "api", 1)
		r := runRule(ctx, "adoption: Auto")
		Eventually(ctx, requestsOf(d)).Should(Equal("500m 512Mi"))
		changed := Get(ctx, edge, d)
		copied := &appsv1.Deployment{ObjectMeta: In("shop", "a-copy"), Spec: changed.Spec}
		copied.Labels, copied.Annotations = changed.Labels, changed.Annotations
		create(ctx, copied)

		// The copy comes first by name, and fails first.
		stuck := appsv1.DeploymentStatus{Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: "False", Reason: "ProgressDeadlineExceeded"}}}
		setStatus(ctx, copied, stuck)
		setStatus(ctx, d, stuck)
		Eventually(ctx, r.adoptionOf(d.Name)).Should(bePhase(spokev1.AdoptionUndone, "progress deadline"))
		Expect(Get(ctx, edge, copied).ResourceVersion).To(Equal(copied.ResourceVersion))
	})
})

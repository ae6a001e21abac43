package fleet_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("An approval", func() {
	It("needs only create, comes only from an approver, and is for one revision", func(ctx SpecContext) {
		only := cast(ctx, "actor-1", "canary")
		policy := playGood(ctx, "approved")
		Create(ctx, hub, &rbacv1.ClusterRole{ObjectMeta: Named("approver"), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{hubv1.GroupVersion.Group}, Resources: []string{"approvals"}, Verbs: []string{"create"}},
			{APIGroups: []string{hubv1.GroupVersion.Group}, Resources: []string{"tuningpolicies"}, Verbs: []string{"get"}},
		}})
		Create(ctx, hub, &rbacv1.ClusterRoleBinding{
			ObjectMeta: Named("approver"), RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "approver"}, Subjects: []rbacv1.Subject{{Kind: "Group", Name: "staff"}},
		})
		outsider, manager := []string{"--as=intern", "--as-group=staff"}, []string{"--as=manager", "--as-group=staff", "--as-group=release"}
		approve := func(as []string, flags ...string) string {
			return hubward(ctx, "", slices.Concat([]string{"rollout", "approve", "tuningpolicy/approved"}, as, flags)...)
		}
		create := func(as []string, user, stage string) error {
			_, err := hub.Shell(ctx, `manifest=$1; shift; printf -- "---\n%s" "$manifest" | kubectl create --filename - "$@"`, append([]string{fmt.Sprintf(
				`{apiVersion: hub.hubward.dev/v1alpha1, kind: Approval, metadata: {name: by-hand, namespace: hubward-system},
				  spec: {policy: {kind: TuningPolicy, name: approved}, rollout: %s, stage: %s, user: %s}}`,
				Get(ctx, hub, policy).Status.Rollout.ID, stage, user)}, as...)...)
			return err
		}
		gated := &hubv1.Rollout{Approvers: &hubv1.Approvers{Groups: []string{"release"}}, Stages: []hubv1.Stage{{Name: "gated", RequireApproval: true}}}

		revise(ctx, policy, "2", gated)
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "gated"))
		seen := Get(ctx, hub, policy).Status.Rollout
		Expect(Get(ctx, hub, policy)).To(beUnready("AwaitingApproval", "--revision "+seen.Revision))
		// The API server needs up to half a minute to know the kinds of a new hub.
		Eventually(approve).WithArguments(outsider).Should(exitWith(1, "intern is not among the spec.rollout.approvers"))
		Expect(create(outsider, "manager", "gated")).To(MatchError(ContainSubstring("intern")))
		Expect(hub.Kubectl(ctx, "annotate", "tuningpolicy/approved", hubv1.ApproveAnnotation+"="+seen.ID+"/gated")).Error().To(MatchError(ContainSubstring("no annotation approves it")))
		Expect(hub.Kubectl(ctx, "annotate", "tuningpolicy/approved", hubv1.RequestedByAnnotation+"=x=y by manager")).Error().To(MatchError(ContainSubstring("by admin")))

		By("editing the policy after the approver has looked")
		revise(ctx, policy, "3", nil)
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "gated"))
		Expect(approve(manager, "--revision", seen.Revision)).To(exitWith(1, "and not "+seen.Revision))
		Expect(only.got()).To(Equal("1"))
		Expect(approve(manager)).To(exitWith(0, `+    kernel.msgmax: "3"`, "approved stage gated"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		By("writing one by hand")
		revise(ctx, policy, "4", nil)
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "gated"))
		Expect(create(manager, "intern", "gated")).To(MatchError(ContainSubstring("spec.user must be your own name, which is manager")))
		Expect(create(manager, "manager", "gated")).To(Succeed())
		Eventually(only.got).Should(Equal("1 3 4"))
		Expect(hub.Kubectl(ctx, "patch", "approval/by-hand", "--namespace", lab.HubNamespace, "--type=merge", `--patch={"spec": {"user": "intern"}}`)).Error().To(MatchError(ContainSubstring("cannot be edited")))
		Expect(hubward(ctx, "", "rollout", "history", "tuningpolicy/approved")).To(MatchRegexp(`(?s)(\d\dZ +manager +approved stage gated.*){2}`))
	})
})

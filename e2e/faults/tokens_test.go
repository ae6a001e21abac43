package faults_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"google.golang.org/grpc/codes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/guest"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/internal/names"
)

// inviter has the rights that docs/reference/cli.md lists for `hubward token create`.
const inviter = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: inviter}
rules:
  - {apiGroups: [hub.hubward.dev], resources: [jointokens], verbs: [create]}
  - {apiGroups: [hub.hubward.dev], resources: [spokes], verbs: [get]}
  - {apiGroups: [""], resources: [configmaps, services], resourceNames: [hubward-hub, hubward-gateway], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: inviter}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: inviter}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: inviter}]`

var _ = Describe("A JoinToken", func() {
	It("that is restored without its status stays used up", func(ctx SpecContext) {
		token, secret := declareToken(ctx, "shop-*", 1)
		first, second := guest.New(ctx, hub, "shop-1"), guest.New(ctx, hub, "shop-2")
		Eventually(ctx, first.Enroll).WithArguments(secret).Should(Succeed())
		first.Connect(ctx)

		Expect(discard(ctx, token)).To(Succeed())
		create(ctx, &hubv1.JoinToken{ObjectMeta: metav1.ObjectMeta{Name: token.Name}, Spec: token.Spec})
		Eventually(ctx, second.Enroll).WithArguments(secret).Should(guest.BeRefused(codes.PermissionDenied, "used up"))
		Expect(gone(spokeNamed(second.Name))(ctx)).To(BeTrue())
		Eventually(func(ctx context.Context) (*hubv1.JoinToken, error) {
			Expect(second.Enroll(ctx, secret)).NotTo(Succeed())
			return read[hubv1.JoinToken](hub, "", token.Name)(ctx)
		}).WithContext(ctx).Should(HaveField("Status.Used", BeEquivalentTo(1)))
	})

	It("is made with no right to a Secret, also just after the ConfigMap has lost the CA", func(ctx SpecContext) {
		Expect(hub.Apply(ctx, inviter)).To(Succeed())
		configMap := read[corev1.ConfigMap](hub, lab.HubNamespace, names.HubConfigMap)
		Eventually(ctx, configMap).Should(HaveField("Data", HaveKey("caPin")))
		published := must(ctx, configMap)
		pin, asInviter := published.Data["caPin"], []any{"token", "create", "invited", "--as", "inviter"}
		Eventually(ctx, hub.Hubward).WithArguments(asInviter...).Should(ContainSubstring("hub.caPin=" + pin))

		patch(ctx, hub, published, func(c *corev1.ConfigMap) { delete(c.Data, "ca.crt") })
		Expect(invitedPin(ctx)).To(Equal(pin))
	})
})

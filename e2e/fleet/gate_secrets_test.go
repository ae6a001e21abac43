package fleet_test

import (
	"context"
	"encoding/base64"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/renewal/renewaltest"
)

// clientCertificate returns a shared Secret whose certificate lasts for so many days.
func clientCertificate(name string, days int) *corev1.Secret {
	secret := &corev1.Secret{ObjectMeta: In(lab.HubNamespace, name), Type: corev1.SecretTypeTLS, Data: renewaltest.Pair("fleet", days)}
	secret.Labels = map[string]string{hubv1.ShareLabel: "true"}
	return secret
}

// renew gives a Secret a later certificate, and waits until a cluster's copy has it.
func renew(ctx context.Context, certificate *corev1.Secret, days int, cluster *lab.Cluster, policy *hubv1.RegistryPolicy) {
	GinkgoHelper()
	renewed := clientCertificate(certificate.Name, days)
	Expect(hub.Client.Update(ctx, renewed)).To(Succeed())
	copied := Get(ctx, cluster, configOf(policy)).Spec.Registries[0].Mirrors[0].ClientCertSecretRef.Name
	Eventually(ctx, Fetch(cluster, &corev1.Secret{ObjectMeta: In(lab.SpokeNamespace, copied)})).Should(Have("Data", renewed.Data))
}

var _ = Describe("New content of a Secret under a rollout", func() {
	It("goes through the stages, shows in the history, and rolls back without its source", func(ctx SpecContext) {
		login, certificate := Create(ctx, hub, sharedLogin("gated-login", "first")), Create(ctx, hub, clientCertificate("gated-client", 10))
		policy := withLogin(mirrorPolicy("gated-login", "eu", "us"), login.Name)
		policy.Spec.Template.Registries[0].Mirrors[0].ClientCertSecretRef = &spokev1.LocalReference{Name: certificate.Name}
		policy.Spec.Rollout = &hubv1.Rollout{}
		place(ctx, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) {
			p.Spec.Rollout.Stages = []hubv1.Stage{{Name: "canary", ClusterSelector: labelled("region", "eu")}, {Name: "gated", RequireApproval: true}}
		})
		steer := func(verb string) string { return hubward(ctx, "", "rollout", verb, "registrypolicy/gated-login") }

		Expect(hub.Client.Update(ctx, sharedLogin(login.Name, "second"))).To(Succeed())
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "gated"))
		Expect(nodeFile(eu, "node-a", hostsFile)()).To(ContainSubstring(basicAuth("second")))
		Eventually(ctx, eventsOf(hub, policy)).Should(ContainElement("SharedContentChanged"))
		Expect(hubward(ctx, "", "explain", "registrypolicy/gated-login", "--cluster", "us")).To(exitWith(0, "Waiting", "sends the earlier revision"))
		Expect(hubward(ctx, "", "explain", "registrypolicy/gated-login", "--cluster", "eu")).To(exitWith(0, "Ready"))

		By("renewing a certificate meanwhile")
		waiting := Get(ctx, hub, policy).Status.Rollout.ID
		renew(ctx, certificate, 20, us, policy)
		Expect(nodeFile(us, "node-a", hostsFile)()).To(ContainSubstring(basicAuth("first")))
		Expect(Get(ctx, hub, policy).Status.Rollout.ID).To(Equal(waiting))

		Expect(steer("approve")).To(exitWith(0, "Secret/gated-login has new content"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Expect(nodeFile(us, "node-a", hostsFile)()).To(ContainSubstring(basicAuth("second")))

		By("deleting the source, and undoing")
		Remove(ctx, hub, login)
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ReferenceNotShared"))
		Expect(steer("undo")).To(exitWith(0, "rolled back to revision"))
		Expect(nodeFile(us, "node-a", hostsFile)()).To(ContainSubstring(basicAuth("first")))
		Expect(steer("history")).To(And(ContainSubstring("new content of Secret/gated-login"), MatchRegexp(`admin +approved stage gated`), MatchRegexp(`admin +undid`)))
		Expect(hub.Kubectl(ctx, "get", "controllerrevisions,events", "--all-namespaces", "--output=yaml")).NotTo(ContainSubstring(base64.StdEncoding.EncodeToString([]byte("second"))))
	})
})

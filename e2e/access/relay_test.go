package access_test

import (
	"context"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A provider with no address", func() {
	It("serves its buyer through the hub, under its own certificate, while the contract lasts", func(ctx SpecContext) {
		Create(ctx, provider, &spokev1.Flavor{ObjectMeta: Named("spare")})
		solver := &spokev1.Solver{ObjectMeta: In("default", "burst")}
		solver.Spec.Request = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m"), corev1.ResourceMemory: resource.MustParse("512Mi")}
		solver.Spec.Purchase, solver.Spec.Duration = true, metav1.Duration{Duration: time.Hour}
		Create(ctx, edge, solver)
		secret := &corev1.Secret{ObjectMeta: In("default", "burst-kubeconfig")}
		Eventually(ctx, Fetch(edge, secret)).ShouldNot(BeNil())
		bought, err := clientcmd.Load(Get(ctx, edge, secret).Data["kubeconfig"])
		Expect(err).NotTo(HaveOccurred())
		cluster := bought.Clusters[bought.CurrentContext]
		Expect(cluster.CertificateAuthorityData).To(Equal(provider.Config.CAData))
		Expect(cluster.ProxyURL).To(Equal("http://hubward-relay.hubward-spoke.svc:8082"))

		// The lab has no DNS, so the spoke's port stands in for that Service.
		from := func(relay *lab.Cluster, args ...string) func(context.Context) (string, error) {
			spoke, err := relay.Spoke().Pod()
			Expect(err).NotTo(HaveOccurred())
			cluster.ProxyURL = "http://" + spoke.Addresses["relay"]
			file := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
			Expect(clientcmd.WriteToFile(*bought, file)).To(Succeed())
			return func(ctx context.Context) (string, error) {
				return relay.Kubectl(ctx, append([]string{"--kubeconfig", file}, args...)...)
			}
		}
		Eventually(ctx, from(edge, "create", "configmap", "borrowed")).Should(ContainSubstring("created"))
		Expect(Fetch(provider, &corev1.ConfigMap{ObjectMeta: In(bought.Contexts[bought.CurrentContext].Namespace, "borrowed")})(ctx)).NotTo(BeNil())
		Expect(refusal(from(edge, "get", "pods", "--namespace", "default"))(ctx)).To(ContainSubstring("Forbidden"))
		Expect(refusal(from(provider, "get", "pods"))(ctx)).To(ContainSubstring("the hub has no contract"))
		Expect(refusal(from(edge, "get", "pods", "--server", provider.Config.Host))(ctx)).To(ContainSubstring("this proxy leads only to"))

		By("telling the hub and the buyer while the provider's tunnel does not open")
		spoke := &hubv1.Spoke{ObjectMeta: Named("provider")}
		beReady := func(status metav1.ConditionStatus, reason string) types.GomegaMatcher {
			return Have("Status.Conditions", ContainElement(And(HaveField("Type", "Ready"), HaveField("Status", status), HaveField("Reason", reason))))
		}
		allow := stopTunnels()
		DeferCleanup(allow)
		Eventually(ctx, Fetch(hub, spoke)).Should(beReady(metav1.ConditionFalse, "NoTunnel"))
		Eventually(ctx, Fetch(edge, solver)).Should(beReady(metav1.ConditionFalse, "NoTunnel"))
		Expect(hub.Hubward(ctx, "status", "--problems")).To(MatchRegexp("spoke/provider .* NoTunnel"))
		Expect(hub.Hubward(ctx, "describe", "spoke", "provider")).To(MatchRegexp("NoTunnel .* does not open"))
		Eventually(ctx, refusal(from(edge, "get", "pods"))).Should(ContainSubstring("provider has no tunnel"))
		allow()
		Eventually(ctx, Fetch(hub, spoke)).Should(beReady(metav1.ConditionTrue, "Streaming"))
		Eventually(ctx, Fetch(edge, solver)).Should(beReady(metav1.ConditionTrue, "Solved"))

		Remove(ctx, edge, solver)
		Eventually(ctx, refusal(from(edge, "get", "pods"))).Should(MatchRegexp("no contract|no access"))
	})
})

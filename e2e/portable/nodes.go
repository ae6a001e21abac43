package portable

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// Backlog is a sysctl that each kind node has for itself.
const Backlog = "proc/sys/net/core/somaxconn"

// BacklogPolicy sets Backlog to 8192 on one spoke.
func BacklogPolicy(spoke Spoke) *hubv1.TuningPolicy {
	policy := &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Name: "portable-backlog"}}
	policy.Spec.Placement = spoke.Placement()
	policy.Spec.Template.Sysctls = map[string]spokev1.SysctlValue{"net.core.somaxconn": "8192"}
	return policy
}

// ExpectRestored has the spec fail unless a file is back as it is now, on each
// of the spoke's nodes, once the spec's later clean-ups have run.
func ExpectRestored(ctx context.Context, spoke Spoke, path string) {
	GinkgoHelper()
	original, err := spoke.Files(path)(ctx)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func(ctx context.Context) { Eventually(ctx, spoke.Files(path)).Should(Equal(original)) })
}

func nodeSpecs(fleet func() Fleet) {
	It("gives a mirror to the nodes of the clusters that a policy selects, and takes it back", func(ctx SpecContext) {
		const hosts = "etc/containerd/certs.d/portable.invalid/hosts.toml"
		f := fleet()
		policy := &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: "portable-mirror"}}
		policy.Spec.Placement = f.Provider.Placement()
		policy.Spec.Template.Registries = []spokev1.Registry{{Name: "portable.invalid", Mirrors: []spokev1.Mirror{{URL: "https://mirror.invalid"}}}}
		config := &spokev1.RegistryConfig{ObjectMeta: metav1.ObjectMeta{Name: policy.Name}}
		DeferCleanup(AwaitGone, f.Provider.Client, config)
		ExpectRestored(ctx, f.Provider, hosts)

		Create(ctx, f.Hub, policy)
		AwaitReady(ctx, f.Hub, policy)
		Expect(f.Provider.Files(hosts)(ctx)).To(HaveEach(ContainSubstring("https://mirror.invalid")))
		Expect(f.Buyer.Files(hosts)(ctx)).To(HaveEach(BeEmpty()))

		By("bringing back the cluster's copy when that is deleted")
		Expect(Refresh(f.Provider.Client, config)(ctx)).To(Succeed())
		deleted := config.UID
		Expect(f.Provider.Client.Delete(ctx, config)).To(Succeed())
		Eventually(ctx, func(g Gomega) {
			g.Expect(Refresh(f.Provider.Client, config)(ctx)).To(Succeed())
			g.Expect(config.UID).NotTo(Equal(deleted))
		}).Should(Succeed())
		AwaitReady(ctx, f.Provider.Client, config)
	})

	It("sets a sysctl, keeps it against a change by hand, and restores it", func(ctx SpecContext) {
		f := fleet()
		policy := BacklogPolicy(f.Provider)
		DeferCleanup(AwaitGone, f.Provider.Client, &spokev1.Tuning{ObjectMeta: metav1.ObjectMeta{Name: policy.Name}})
		ExpectRestored(ctx, f.Provider, Backlog)
		Expect(f.Provider.Files(Backlog)(ctx)).NotTo(ContainElement(HavePrefix("8192")))

		Create(ctx, f.Hub, policy)
		AwaitReady(ctx, f.Hub, policy)
		Expect(f.Provider.Files(Backlog)(ctx)).To(HaveEach(HavePrefix("8192")))
		Expect(f.Buyer.Files(Backlog)(ctx)).NotTo(ContainElement(HavePrefix("8192")))

		Expect(f.Provider.Nodes[0].Write(ctx, Backlog, "100\n")).To(Succeed())
		Eventually(ctx, f.Provider.Files(Backlog)).Should(HaveEach(HavePrefix("8192")))
	})
}

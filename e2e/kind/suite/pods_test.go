//go:build kind

package suite_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/kind"
	"github.com/hubward/hubward/e2e/portable"
)

func podSpecs() {
	It("pulls a pod's image through a mirror, because of a RegistryPolicy", func(ctx SpecContext) {
		const state = "kubectl get pod demo-mirrored --context edge-2 -o jsonpath={.status.containerStatuses[0].state}"
		apply(ctx, kind.Edge2, "mirrored-pod.yaml")
		Eventually(ctx, shell(state)).Should(MatchRegexp("ErrImagePull|ImagePullBackOff"))

		portable.ExpectRestored(ctx, edge2, "etc/containerd/certs.d/registry.invalid/hosts.toml")
		apply(ctx, kind.Hub, "mirror.yaml")
		portable.AwaitReady(ctx, hub, &hubv1.RegistryPolicy{ObjectMeta: metav1.ObjectMeta{Name: "demo-mirror"}})
		// A new pod is spared the kubelet's back-off.
		run(ctx, "kubectl replace --force --context edge-2 -f "+kind.Manifests+"mirrored-pod.yaml")
		Eventually(ctx, shell(state)).Should(ContainSubstring("running"))
		Expect(run(ctx, kind.PullsFromMirror)).To(ContainSubstring("/v2/demo/shell/manifests/v1?ns=registry.invalid"))
	})

	It("serves a pod's logs, exec and port-forward through the hub", func(ctx SpecContext) {
		installStore(ctx)
		run(ctx, kind.WriteKubeconfig)
		Eventually(ctx, shell(kind.LogsThroughHub)).Should(Equal("Listening on port 8080\n"))
		Expect(run(ctx, kind.ExecThroughHub)).To(Equal("Hello from edge-1\n"))
		Expect(run(ctx, kind.ForwardThroughHub)).To(Equal("Hello from edge-1\n"))
	})

	It("hands a profile to the TuneD in the agent's image", func(ctx SpecContext) {
		const timeout = "proc/sys/net/ipv4/tcp_fin_timeout"
		policy := &hubv1.TuningPolicy{ObjectMeta: metav1.ObjectMeta{Name: "through-tuned"}}
		policy.Spec.Placement = edge2.Placement()
		// Only TuneD knows functions.
		policy.Spec.Template.Profiles = []spokev1.Profile{{Name: "doubled", Data: "[sysctl]\nnet.ipv4.tcp_fin_timeout=${f:kb2s:11}\n"}}
		policy.Spec.Template.Recommend = []spokev1.Recommend{{Profile: "doubled", Priority: 10}}
		portable.ExpectRestored(ctx, edge2, timeout)
		portable.Create(ctx, hub, policy)
		portable.AwaitReady(ctx, hub, policy)
		Expect(edge2.Files(timeout)(ctx)).To(HaveEach("22\n"))
	})

	It("runs a buyer's pod on the provider's workers, within a contract that grows while it runs", func(ctx SpecContext) {
		solver, guest := portable.Buy(ctx, fleet())
		manifest, err := os.ReadFile(kind.Manifests + "guest-pod.yaml")
		Expect(err).NotTo(HaveOccurred())
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: solver.Status.Namespace}}
		Expect(yaml.UnmarshalStrict(manifest, pod)).To(Succeed())
		greedy := pod.DeepCopy()
		greedy.Name = "greedy"
		greedy.Spec.Containers[0].Resources.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("450m")}
		greedy.Spec.Containers[0].Resources.Limits = greedy.Spec.Containers[0].Resources.Requests

		// Ready promises that it works at the first try.
		Expect(guest.Create(ctx, pod)).To(Succeed())
		Eventually(ctx, func(g Gomega) {
			g.Expect(portable.Refresh(guest, pod)(ctx)).To(Succeed())
			g.Expect(pod.Status.Phase).To(Equal(corev1.PodRunning))
		}).Should(Succeed())
		Expect(pod.Spec.NodeName).To(HavePrefix(kind.Edge1.Node("worker")))
		Expect(guest.Create(ctx, greedy)).To(MatchError(ContainSubstring("exceeded quota")))

		By("growing the contract")
		run(ctx, "kubectl patch solver "+solver.Name+` --context edge-2 --type merge --patch '{"spec": {"request": {"cpu": "1"}}}'`)
		portable.AwaitReady(ctx, edge2.Client, solver)
		Expect(guest.Create(ctx, greedy)).To(Succeed())
		Eventually(ctx, func(g Gomega) {
			g.Expect(portable.Refresh(guest, greedy)(ctx)).To(Succeed())
			g.Expect(greedy.Status.Phase).To(Equal(corev1.PodRunning))
		}).Should(Succeed())
		container := pod.Status.ContainerStatuses[0].ContainerID
		Expect(portable.Refresh(guest, pod)(ctx)).To(Succeed())
		Expect(pod.Status.ContainerStatuses).To(ConsistOf(And(HaveField("ContainerID", container), HaveField("Ready", true))))
	})
}

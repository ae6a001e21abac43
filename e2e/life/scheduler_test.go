package life_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

// podOf passes Pod Security. Nothing runs it.
func podOf(namespace, name, cpu string) *corev1.Pod {
	size := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}
	return &corev1.Pod{ObjectMeta: In(namespace, name), Spec: corev1.PodSpec{
		TerminationGracePeriodSeconds: new(int64(0)),
		SecurityContext:               &corev1.PodSecurityContext{RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}},
		Containers: []corev1.Container{{
			Name: "work", Image: "work", Resources: corev1.ResourceRequirements{Requests: size, Limits: size},
			SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
		}},
	}}
}

func placeholders(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := edge.Client.List(ctx, &pods, client.HasLabels{spokev1.PlaceholderLabel})
	return pods.Items, err
}

var _ = Describe("Sold capacity, under the real scheduler", func() {
	It("is kept from the provider's waiting pods, goes to the buyer's, and is reported when it is lost", func(ctx SpecContext) {
		scheduling, stop := context.WithCancel(context.Background())
		DeferCleanup(stop)
		Expect(edge.StartScheduler(scheduling)).To(Succeed())
		host(ctx)
		bought := trade(ctx, edge, hub)
		solver, allocation := &spokev1.Solver{ObjectMeta: In("default", "burst")}, &spokev1.Allocation{ObjectMeta: Named(bought.Contract)}
		bound, unschedulable := Have("Spec.NodeName", node), Have("Status.Conditions", ContainElement(HaveField("Reason", corev1.PodReasonUnschedulable)))
		Eventually(ctx, placeholders).Should(ConsistOf(HaveField("Spec.NodeName", node)))

		By("filling the node, with pods to spare")
		var pods corev1.PodList
		Expect(edge.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node})).To(Succeed())
		free := Get(ctx, edge, &corev1.Node{ObjectMeta: Named(node)}).Status.Allocatable.Cpu()
		for _, pod := range pods.Items {
			free.Sub(*pod.Spec.Containers[0].Resources.Requests.Cpu())
		}
		Eventually(ctx, Fetch(edge, Create(ctx, edge, podOf("default", "filler", free.String())))).Should(bound)
		var own []*corev1.Pod
		for i := range 3 {
			own = append(own, Create(ctx, edge, podOf("default", fmt.Sprint("own-", i), "300m")))
			Eventually(ctx, Fetch(edge, own[i])).Should(unschedulable)
		}

		for i := range 2 {
			Eventually(ctx, Fetch(edge, Create(ctx, edge, podOf(bought.Namespace, fmt.Sprint("guest-", i), "300m")))).Should(bound)
		}
		Eventually(ctx, placeholders).Should(ConsistOf(And(
			HaveField("Spec.NodeName", node), HaveField("Spec.Containers", ConsistOf(HaveField("Resources.Requests", HaveKeyWithValue(corev1.ResourceCPU, BeComparableTo(resource.MustParse("400m")))))),
		)))
		for _, pod := range own {
			Expect(Get(ctx, edge, pod)).To(unschedulable)
		}
		Expect(Get(ctx, hub, solver)).To(beReady())

		By("losing the node")
		cordon := func(ctx context.Context, on bool) {
			Edit(ctx, edge, &corev1.Node{ObjectMeta: Named(node)}, func(n *corev1.Node) { n.Spec.Unschedulable = on })
		}
		DeferCleanup(cordon, false)
		cordon(ctx, true)
		Eventually(ctx, Fetch(hub, solver)).Should(beUnready("CapacityLost"))
		Eventually(ctx, reasonsFor(edge, Get(ctx, edge, allocation))).Should(ContainElement("CapacityLost"))
		for _, pod := range own {
			Remove(ctx, edge, pod)
		}
		cordon(ctx, false)
		Eventually(ctx, Fetch(hub, solver)).Should(beReady())
	})
})

package fleet_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A change inside a cluster", func() {
	var tuning *spokev1.Tuning
	values := func() string {
		var all []string
		for _, node := range lab.StandardNodes() {
			all = append(all, strings.TrimSpace(nodeFile(solo, node.Name, sysctlFile(versionKey))()))
		}
		return strings.Join(all, " ")
	}
	change := func(ctx context.Context, value spokev1.SysctlValue, more func(*spokev1.TuningSpec)) {
		Edit(ctx, solo, tuning, func(t *spokev1.Tuning) {
			t.Spec.Sysctls = map[string]spokev1.SysctlValue{versionKey: value}
			more(&t.Spec)
		})

	}
	BeforeEach(func(ctx SpecContext) {
		DeferCleanup(func() { Eventually(values).Should(Equal("8192 8192 8192")) })
		tuning = &spokev1.Tuning{ObjectMeta: Named("paced"), Spec: sysctlSpec(map[string]spokev1.SysctlValue{versionKey: "1"})}
		tuning.Spec.Retries = new(int32(0))
		Create(ctx, solo, tuning)
		Eventually(ctx, Fetch(solo, tuning)).Should(beReady())
	})

	It("goes node by node, and stops at one that fails or turns NotReady", func(ctx SpecContext) {
		change(ctx, "2", func(spec *spokev1.TuningSpec) {
			spec.MaxUnavailable, spec.Sysctls["kernel.no_such_key"] = new(intstr.FromInt(1)), "1"
		})
		Eventually(ctx, Fetch(solo, tuning)).Should(And(
			beUnready("NodesFailed", "node-a"), haveProblem("node-b", spokev1.StateProgressing, "Stopped", "failed on node-a"),
		))

		change(ctx, "3", func(spec *spokev1.TuningSpec) { spec.Settle = new(lasting(time.Hour)) })
		Eventually(ctx, Fetch(solo, tuning)).Should(haveProblem("node-a", spokev1.StateProgressing, "Settling", ""))
		Expect(values()).To(Equal("3 1 1"))
		setReady := func(ctx context.Context, status corev1.ConditionStatus) {
			Eventually(func() error {
				node := Get(ctx, solo, &corev1.Node{ObjectMeta: Named("node-a")})
				node.Status.Conditions[0].Status, node.Status.Conditions[0].LastTransitionTime = status, metav1.Now()
				return solo.Client.Status().Update(ctx, node)
			}).Should(Succeed())
		}
		DeferCleanup(setReady, corev1.ConditionTrue)
		setReady(ctx, corev1.ConditionFalse)
		Eventually(ctx, Fetch(solo, tuning)).Should(haveProblem("node-a", spokev1.StateFailed, "NodeNotReady", ""))
		change(ctx, "3", func(spec *spokev1.TuningSpec) { spec.Settle = nil })
		Eventually(ctx, Fetch(solo, tuning)).Should(beUnready("NodesFailed", "NotReady"))
		Expect(values()).To(Equal("3 1 1"))

		setReady(ctx, corev1.ConditionTrue)
		Eventually(ctx, Fetch(solo, tuning)).Should(beReady())
		Expect(values()).To(Equal("3 3 3"))
	})

	It("is undone node by node when its config is deleted, also after a restart of the spoke", func(ctx SpecContext) {
		change(ctx, "1", func(spec *spokev1.TuningSpec) {
			spec.MaxUnavailable, spec.Settle = new(intstr.FromInt(1)), new(lasting(time.Hour))
		})
		Eventually(ctx, Fetch(solo, tuning)).Should(beReady())
		Remove(ctx, solo, tuning)
		Eventually(values).Should(Equal("8192 1 1"))
		Expect(solo.Spoke().Restart(ctx)).To(Succeed())
		Consistently(values).Should(Equal("8192 1 1"))

		endTurn(ctx, solo, "node-a")
		Eventually(values).Should(Equal("8192 8192 1"))
		Consistently(values).Should(Equal("8192 8192 1"))
		endTurn(ctx, solo, "node-b")
		Eventually(values).Should(Equal("8192 8192 8192"))
	})

	It("is undone by agents that lose their API server, and stands when they do not", func(ctx SpecContext) {
		change(ctx, "2", func(spec *spokev1.TuningSpec) { spec.ConfirmWithin = new(lasting(5 * time.Second)) })
		Eventually(values).Should(Equal("2 2 2"))
		Expect(solo.Freeze()).To(Succeed())
		DeferCleanup(solo.Thaw)
		Eventually(values).Should(Equal("1 1 1"))
		Expect(solo.Thaw()).To(Succeed())
		Eventually(ctx, Fetch(solo, tuning)).Should(haveProblem("node-a", spokev1.StateFailed, "Unconfirmed", "lost its API server"))
		Expect(values()).To(Equal("1 1 1"))

		change(ctx, "3", func(*spokev1.TuningSpec) {})
		Eventually(ctx, Fetch(solo, tuning)).Should(beReady())
		Expect(values()).To(Equal("3 3 3"))
	})
})

var _ = Describe("A deleted policy with a maxUnavailable", func() {
	It("is reported to the hub until the last node has undone it, also after a restart of the spoke", func(ctx SpecContext) {
		policy := place(ctx, mirrorPolicy("lingering", "eu"))
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) {
			p.Spec.Template.MaxUnavailable, p.Spec.Template.Settle = new(intstr.FromInt(2)), new(lasting(time.Hour))
		})
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Remove(ctx, hub, policy)
		Eventually(nodeFile(eu, "node-a", hostsFile)).Should(BeEmpty())

		report := &hubv1.SpokeReport{ObjectMeta: Named(eu.Name)}
		stream := Get(ctx, hub, report).Stream.ID
		Expect(eu.Spoke().Restart(ctx)).To(Succeed())
		Eventually(ctx, Fetch(hub, report)).Should(Have("Stream.ID", Not(Equal(stream))))
		Consistently(ctx, Fetch(hub, report)).Should(And(Have("Objects.Total", BeEquivalentTo(1)), Have("Objects.Ready", BeZero())))
		Expect(nodeFile(eu, "node-c", dockerFile)()).To(ContainSubstring("mirror.example.com"))

		endTurn(ctx, eu, "node-a")
		Eventually(ctx, Fetch(hub, report)).Should(Have("Objects.Total", BeZero()))
		Expect(nodeFile(eu, "node-c", dockerFile)()).NotTo(ContainSubstring("mirror.example.com"))
	})
})

// endTurn has two hours pass since a node began to undo a deleted config.
func endTurn(ctx context.Context, cluster *lab.Cluster, node string) {
	GinkgoHelper()
	Edit(ctx, cluster, &spokev1.NodeState{ObjectMeta: Named(node)}, func(state *spokev1.NodeState) {
		Expect(state.Spec.Paces).To(HaveExactElements(HaveField("UndoStartedAt", Not(BeNil()))))
		state.Spec.Paces[0].UndoStartedAt = new(metav1.NewTime(time.Now().Add(-2 * time.Hour)))
	})
}

package access_test

import (
	"context"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/internal/access"
)

var _ = Describe("The way to a cluster", func() {
	It("leads through either replica, and past readers that have stopped reading", func(ctx SpecContext) {
		// Each of these takes a connection of its own to a random replica, and its log has no end.
		const stalled = 20
		reading, stop := context.WithCancel(ctx)
		defer stop()
		for range stalled {
			answer := send(reading, http.MethodGet, "/api/v1/namespaces/default/pods/shell/log", "", nil)
			defer answer.Body.Close()
			Expect(answer.StatusCode).To(Equal(http.StatusOK))
		}
		Expect(kubectl("exec shell -- echo served")(ctx)).To(Equal("served\n"))
		policy := &hubv1.TuningPolicy{ObjectMeta: Named("meanwhile")}
		policy.Spec.Placement.ClusterNames, policy.Spec.Template.Sysctls = []string{"edge"}, map[string]spokev1.SysctlValue{"vm.swappiness": "5"}
		Create(ctx, hub, policy)
		Eventually(ctx, Fetch(edge, &spokev1.Tuning{ObjectMeta: Named("meanwhile")})).ShouldNot(BeNil())

		Expect(pod.Readers.Load()).To(BeEquivalentTo(stalled))
		stop()
		Eventually(ctx, pod.Readers.Load).Should(BeZero())
	})

	It("says that a cluster has not opted in, or is unknown", func(ctx SpecContext) {
		Expect(refusal(kubectl("get pods --context provider"))(ctx)).To(ContainSubstring("the cluster provider has not opted in"))
		printed := start(hub.Command(ctx, theLab.Binary("hubward"), "kubeconfig", "--clusters", "{}"))
		Eventually(ctx, printed).Should(gexec.Exit(0))
		Expect(printed.Err).To(gbytes.Say("no answer from provider: the cluster provider has not opted in"))
		Expect(printed.Out).To(gbytes.Say("(?s)clusters/edge/proxy.*clusters/provider/proxy"))
		Expect(refusal(kubectl("get pods --server", access.Server(hub.Config.Host, "typo")))(ctx)).To(ContainSubstring(`the hub has no cluster "typo"`))
	})

	It("says that a cluster is offline, and leads there again when it is back", func(ctx SpecContext) {
		edge.Spoke().Stop()
		DeferCleanup(func(ctx SpecContext) {
			Expect(edge.Spoke().Start(ctx)).To(Succeed())
			Expect(hub.WaitAccess(ctx, "edge")).To(Succeed())
		})
		Eventually(ctx, refusal(kubectl("get pods"))).Should(ContainSubstring("the cluster edge is offline"))
	})

	It("is what the doctor finds broken when the API server reaches no replica", func(ctx SpecContext) {
		doctor := func(ctx context.Context) string {
			printed, _ := hub.Command(ctx, theLab.Binary("hubward"), "doctor").Output() // It exits with 1 on a failure.
			return string(printed)
		}
		Expect(doctor(ctx)).To(MatchRegexp("ok +hub/access +the API server reaches"))
		service := &corev1.Service{ObjectMeta: In(lab.HubNamespace, "hubward-access")}
		Edit(ctx, hub, service, func(s *corev1.Service) { s.Spec.Selector["nowhere"] = "true" })
		DeferCleanup(func(ctx SpecContext) {
			Edit(ctx, hub, service, func(s *corev1.Service) { delete(s.Spec.Selector, "nowhere") })
			Expect(hub.WaitAccess(ctx, "edge")).To(Succeed())
			Eventually(ctx, func() (string, error) { return hub.Kubectl(ctx, "api-resources") }).ShouldNot(BeEmpty())
		})
		Eventually(ctx, doctor).Should(MatchRegexp("failed +hub/access +.*deletes no namespace"))
	})

	It("ends what is open when a cluster is revoked, and says so", func(ctx SpecContext) {
		logs := start(command(ctx, "logs --follow shell"))
		Eventually(ctx, pod.Lines).Should(BeSent("open"))
		spoke := &hubv1.Spoke{ObjectMeta: Named("edge")}
		Edit(ctx, hub, spoke, func(s *hubv1.Spoke) { s.Spec.Revoked = true })
		DeferCleanup(func(ctx SpecContext) {
			Edit(ctx, hub, spoke, func(s *hubv1.Spoke) { s.Spec.Revoked = false })
			Expect(hub.WaitAccess(ctx, "edge")).To(Succeed())
		})
		Eventually(ctx, logs).Should(gexec.Exit())
		Eventually(ctx, pod.Readers.Load).Should(BeZero())
		Eventually(ctx, refusal(kubectl("get pods"))).Should(ContainSubstring("the cluster edge is revoked"))
	})
})

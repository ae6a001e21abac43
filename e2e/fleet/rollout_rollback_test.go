package fleet_test

import (
	"context"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("A rollback", func() {
	It("without stages that lacks the earlier revision's Secret is blocked, and ends once that is back", func(ctx SpecContext) {
		const name = "blocked"
		old, fresh := Create(ctx, hub, sharedLogin(name+"-old", "first")), Create(ctx, hub, sharedLogin(name+"-new", "second"))
		policy := withLogin(mirrorPolicy(name, "eu", "us"), old.Name)
		place(ctx, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) {
			p.Spec.Template = mirrorSpec("bad")
			withLogin(p, fresh.Name)
		})
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Remove(ctx, hub, old)
		steer := func(verb string) string { return hubward(ctx, "", "rollout", verb, "registrypolicy/"+name) }

		Expect(steer("undo")).To(And(exitWith(2, "RollbackBlocked", "blocked on 2 clusters", old.Name), Not(ContainSubstring("rolled back"))))
		Expect(Get(ctx, hub, policy)).To(beUnready("RollbackBlocked", old.Name))
		Expect(steer("history")).To(And(MatchRegexp(`RollbackBlocked .*`+old.Name), Not(ContainSubstring("RolledBack"))))
		Eventually(ctx, eventsOf(hub, policy)).Should(ContainElement("RollbackBlocked"))
		Expect(eventsOf(hub, policy)(ctx)).NotTo(ContainElement("RolledBack"))
		Expect(nodeFile(us, "node-a", hostsFile)()).To(ContainSubstring("bad.example.com"))

		Expect(hub.Client.Create(ctx, sharedLogin(old.Name, "first"))).To(Succeed())
		Eventually(ctx, Fetch(hub, policy)).ShouldNot(beUnready("RollbackBlocked"))
		Expect(steer("undo")).To(exitWith(0, "rolled back to revision"))
		Expect(nodeFile(eu, "node-a", hostsFile)() + nodeFile(us, "node-a", hostsFile)()).To(And(ContainSubstring("mirror.example.com"), Not(ContainSubstring("bad."))))
		Expect(steer("history")).To(ContainSubstring("RolledBack"))
		Eventually(ctx, eventsOf(hub, policy)).Should(ContainElement("RolledBack"))
	})

	It("follows a timeout that names the node, and is under way for as long as that node hangs", func(ctx SpecContext) {
		policy := &hubv1.TuningPolicy{ObjectMeta: Named("hanging"), Spec: hubv1.TuningPolicySpec{Template: sysctlSpec(map[string]spokev1.SysctlValue{"kernel.msgmnb": "20000"})}}
		policy.Spec.Placement.ClusterNames, policy.Spec.Rollout = []string{"eu"}, &hubv1.Rollout{OnFailure: hubv1.FailureHalt}
		DeferCleanup(func(ctx context.Context) { Eventually(ctx, sysctl("node-b", "kernel.msgmnb")).Should(Equal("16384")) })
		Create(ctx, hub, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Template.Sysctls["kernel.msgmnb"] = "25000" })
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())

		agent, err := eu.Agent("node-b").Pod()
		Expect(err).NotTo(HaveOccurred())
		Expect(agent.PID).To(BeNumerically(">", 0))
		Expect(syscall.Kill(agent.PID, syscall.SIGSTOP)).To(Succeed())
		DeferCleanup(func() { _ = syscall.Kill(agent.PID, syscall.SIGCONT) })
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Template.Sysctls["kernel.msgmnb"] = "30000" })
		Eventually(ctx, Fetch(hub, policy)).Should(And(beAt(hubv1.RolloutProgressing, "rest"), Have("Status.Nodes", ContainElements(HaveField("Ready", int32(1)), HaveField("Ready", int32(1))))))
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Rollout.Timeout = new(lasting(time.Second)) })
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("Halted", "not ready within 1s: waiting for node-b"))

		undo := func(flags ...string) string {
			return hubward(ctx, "", append([]string{"rollout", "undo", "tuningpolicy/hanging", "--to-revision=1"}, flags...)...)
		}
		Expect(undo("--timeout=200ms")).To(And(exitWith(3, "still under way"), Not(ContainSubstring("rolled back"))))
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("RollingBack", "is under way on 1 cluster; eu: waiting for node-b"))
		Expect(syscall.Kill(agent.PID, syscall.SIGCONT)).To(Succeed())
		Expect(undo()).To(exitWith(0, "rolled back to revision"))
		Expect(sysctl("node-b", "kernel.msgmnb")()).To(Equal("20000"))
	})
})

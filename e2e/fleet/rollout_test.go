package fleet_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func revisionsOf(ctx context.Context, policy *hubv1.TuningPolicy) (found []appsv1.ControllerRevision, _ error) {
	var list appsv1.ControllerRevisionList
	err := hub.Client.List(ctx, &list, client.InNamespace(lab.HubNamespace))
	for _, revision := range list.Items {
		if revision.Annotations["hubward.dev/policy"] == "Tuning/"+policy.Name {
			found = append(found, revision)
		}
	}
	return found, err
}

var _ = Describe("A rollout on real spokes", func() {
	It("rolls a profile back that fails on the canary, and the other cluster never sees it", func(ctx SpecContext) {
		policy := &hubv1.TuningPolicy{ObjectMeta: Named("staged"), Spec: hubv1.TuningPolicySpec{Template: profileSpec("staged", "[sysctl]\nkernel.msgmnb=20000", 1)}}
		policy.Spec.Placement.ClusterNames = []string{"eu", "us"}
		DeferCleanup(func(ctx context.Context) {
			for _, spoke := range []*lab.Cluster{eu, us} {
				Eventually(ctx, nodeFile(spoke, "node-a", sysctlFile("kernel.msgmnb"))).Should(HavePrefix("16384"))
			}
		})
		Create(ctx, hub, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		good, untouched := Get(ctx, eu, tuningOf(policy)), Get(ctx, us, tuningOf(policy))

		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) {
			p.Spec.Template.Profiles[0].Data = "[sysctl]\nkernel.msgmnb=30000\nkernel.no_such_key=1"
			p.Spec.Rollout = &hubv1.Rollout{Stages: []hubv1.Stage{{Name: "canary", ClusterSelector: labelled("region", "eu")}}}
		})

		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("RolledBack", "stage canary", "eu/node-", "no_such_key"))
		Eventually(ctx, kubectl(hub, "get", "events", "--field-selector=involvedObject.uid="+string(policy.UID))).Should(MatchRegexp(`Warning +RolledBack .*eu/node-.*no_such_key`))
		Eventually(ctx, Fetch(eu, good)).Should(And(Have("Spec", good.Spec), Have("Generation", good.Generation+2), beReady()))
		Eventually(ctx, Fetch(hub, policy)).Should(And(haveClusters(hubv1.ClusterCount{Selected: 2, Waiting: 2}), Have("Generation", int64(2))))
		Expect(sysctl("node-a", "kernel.msgmnb")()).To(Equal("20000"))
		Expect(Get(ctx, us, untouched).Generation).To(Equal(untouched.Generation))
	})

	It("sends an Immediate password at once to a cluster that waits for its stage", func(ctx SpecContext) {
		login := Create(ctx, hub, sharedLogin("staged-login", "first"))
		policy := withLogin(mirrorPolicy("staged-login", "eu"), login.Name)
		policy.Spec.Rollout = &hubv1.Rollout{Secrets: hubv1.SecretsImmediate}
		place(ctx, policy)
		Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		Edit(ctx, hub, policy, func(p *hubv1.RegistryPolicy) {
			p.Spec.Template.Retries, p.Spec.Rollout.Stages = new(int32(7)), []hubv1.Stage{{Name: "gated", RequireApproval: true}}
		})

		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "gated"))

		Expect(hub.Client.Update(ctx, sharedLogin(login.Name, "second"))).To(Succeed())
		Eventually(ctx, Fetch(eu, loginCopy(Get(ctx, eu, configOf(policy))))).Should(Have("Data", HaveKeyWithValue("password", BeEquivalentTo("second"))))
		Expect(Get(ctx, eu, configOf(policy)).Spec.Retries).To(HaveValue(BeEquivalentTo(3)))
	})
})

var _ = Describe("A rollout on scripted spokes", func() {
	var canary, second, third *actor
	BeforeEach(func(ctx SpecContext) {
		canary, second, third = cast(ctx, "actor-1", "canary"), cast(ctx, "actor-2", "second"), cast(ctx, "actor-3", "third")
	})
	everyone := func() string { return strings.Join([]string{canary.got(), second.got(), third.got()}, ", ") }
	gated := func(stage hubv1.Stage) hubv1.Stage {
		stage.RequireApproval = true
		return stage
	}

	It("waits at each gate, serves a joiner the good revision, and starts afresh after an edit or a second time", func(ctx SpecContext) {
		policy := playGood(ctx, "gates")
		revise(ctx, policy, "2", &hubv1.Rollout{Stages: []hubv1.Stage{roleStage("canary"), gated(roleStage("second")), gated(hubv1.Stage{Name: "one", Size: new(intstr.FromInt(1))})}})
		Eventually(ctx, Fetch(hub, policy)).Should(And(beAt(hubv1.RolloutAwaitingApproval, "second"), haveClusters(hubv1.ClusterCount{Selected: 3, Ready: 1, Waiting: 2})))
		Expect(hubward(ctx, "", "rollout", "status", "tuningpolicy", "gates", "--timeout=300ms")).To(exitWith(3, "has not rolled out within"))
		Expect(hubward(ctx, "", "rollout", "status", "tuningpolicy", "gates", "--watch=false")).To(And(exitWith(3, "AwaitingApproval"), Not(exitWith(3, "Error:"))))
		annotate(ctx, policy, hubv1.ApproveAnnotation, Get(ctx, hub, policy).Status.Rollout.ID+"/second")
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "one"))
		joiner := cast(ctx, "actor-4", "joiner")
		Eventually(joiner.got).Should(Equal("1"))

		By("editing it midway")
		revise(ctx, policy, "3", nil)
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "second"))
		Consistently(everyone).WithTimeout(300 * time.Millisecond).Should(Equal("1 2 3, 1 2, 1"))
		Expect(hubward(ctx, "", "rollout", "approve", "tuningpolicy/gates")).To(exitWith(0, "approved stage second"))
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "one"))
		Expect(hubward(ctx, "", "rollout", "approve", "tuningpolicies/gates")).To(exitWith(0, "approved stage one"))
		Expect(hubward(ctx, "", "rollout", "status", "tuningpolicy/gates")).To(exitWith(0, "rolled out", "4 of 4 clusters ready"))
		Expect(everyone() + ", " + joiner.got()).To(Equal("1 2 3, 1 2 3, 1 3, 1 3"))
		Expect(hubward(ctx, "", "rollout", "approve", "tuningpolicy/gates")).To(exitWith(1, "no stage"))

		By("going back to a revision that was approved once")
		revise(ctx, policy, "2", nil)
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "second"))
		Expect(hubward(ctx, "", "rollout", "history", "tuningpolicy/gates")).To(MatchRegexp(`(?s)\n1 .* Complete .*\n3 .* Complete \(stable\) .*\n4 .* Progressing`))
	})

	It("halts, tolerates maxFailed once retried, and can be undone", func(ctx SpecContext) {
		policy := playGood(ctx, "halting")
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) {
			p.Spec.Template.Sysctls[versionKey] = "2"
			p.Spec.Overrides = []hubv1.Override{{ClusterNames: []string{second.Name}, Patch: patch(`{"sysctls": {"kernel.msgmax": "bad"}}`)}}
			p.Spec.Rollout = &hubv1.Rollout{Stages: []hubv1.Stage{roleStage("canary"), roleStage("second")}, OnFailure: hubv1.FailureHalt}
		})

		Expect(hubward(ctx, "", "rollout", "status", "tuningpolicy/halting")).To(exitWith(2, "Halted", "stage second", "actor-2/node-x: it broke"))
		Expect(everyone()).To(Equal("1 2, 1 bad, 1"))

		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) {
			p.Spec.Rollout.MaxFailed, p.Spec.Rollout.Stages = new(intstr.FromInt(1)), p.Spec.Rollout.Stages[:1]
		})
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("Halted"))
		Expect(hubward(ctx, "", "rollout", "retry", "tuningpolicy/halting")).To(exitWith(0, "afresh"))
		Eventually(ctx, Fetch(hub, policy)).Should(And(beUnready("ClustersFailed"), Have("Status.Rollout.Phase", hubv1.RolloutComplete)))

		Expect(hubward(ctx, "", "rollout", "undo", "tuningpolicy/halting")).To(exitWith(0, "rolled back to revision"))
		Eventually(everyone).Should(Equal("1 2 1, 1 bad 1, 1 2 1"))
		Expect(Get(ctx, hub, policy)).To(And(beUnready("RolledBack", "was undone"), Have("Generation", int64(3))))
	})

	It("can be undone without stages, as far back as the history goes", func(ctx SpecContext) {
		policy := play(ctx, "unstaged", "1", nil)
		Expect(hubward(ctx, "", "rollout", "status", "tuningpolicy/unstaged")).To(exitWith(0))
		Expect(hubward(ctx, "", "rollout", "undo", "tuningpolicy/unstaged")).To(exitWith(1, "there is no good revision before"))
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.RevisionHistoryLimit = new(int32(2)) })
		for _, version := range []string{"2", "3", "4"} {
			revise(ctx, policy, version, nil)
			Eventually(ctx, Fetch(hub, policy)).Should(beReady())
		}
		Expect(revisionsOf(ctx, policy)).To(And(HaveLen(3), HaveEach(HaveField("OwnerReferences", BeEmpty()))))
		Expect(hubward(ctx, "", "rollout", "history", "tuningpolicy/unstaged", "--revision=2")).To(exitWith(0, `kernel.msgmax: "2"`))
		Expect(hubward(ctx, "", "rollout", "undo", "tuningpolicy/unstaged", "--to-revision=1")).To(exitWith(1, "has no revision"))
		Expect(hubward(ctx, "", "rollout", "undo", "tuningpolicy/unstaged", "--to-revision=2")).To(exitWith(0))
		Eventually(third.got).Should(Equal("1 2 3 4 2"))
		revise(ctx, policy, "5", nil)
		Eventually(third.got).Should(Equal("1 2 3 4 2 5"))
	})

	It("withdraws a first revision that fails", func(ctx SpecContext) {
		nobody := roleStage("nobody")
		nobody.Optional = true
		policy := play(ctx, "stillborn", "bad", &hubv1.Rollout{Stages: []hubv1.Stage{nobody, roleStage("canary")}})
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutRolledBack, "canary"))
		Eventually(everyone).Should(Equal("bad withdrawn, , "))
	})

	It("fails a canary that goes silent, and is not blocked by one that was offline before", func(ctx SpecContext) {
		Edit(ctx, hub, second.Spoke(), func(s *hubv1.Spoke) { s.Labels["role"] = "canary" })
		policy, soaking := playGood(ctx, "silence"), roleStage("canary")
		soaking.Soak = new(lasting(time.Hour))
		revise(ctx, policy, "2", &hubv1.Rollout{Stages: []hubv1.Stage{soaking}, Timeout: new(lasting(time.Hour))})
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutSoaking, "canary"))
		// Times are whole seconds, and the stage must have begun before the silence.
		Eventually(time.Now).Should(BeTemporally(">", Get(ctx, hub, policy).Status.Rollout.StageStartedAt.Add(time.Second)))
		canary.leave()
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutProgressing, "canary"))
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Rollout.Timeout = new(lasting(time.Second)) })
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("RollbackBlocked", "actor-1: it returns once it is connected", "actor-1: went offline"))
		Eventually(everyone).Should(Equal("1 2, 1 2 1, 1"))

		By("waiting for a stage of which none has answered")
		Edit(ctx, hub, second.Spoke(), func(s *hubv1.Spoke) { s.Labels["role"] = "second" })
		Eventually(ctx, Fetch(hub, policy)).Should(Have("Status.Clusters.Waiting", int32(2)))
		revise(ctx, policy, "3", &hubv1.Rollout{Stages: []hubv1.Stage{{Name: "canary", ClusterSelector: labelled("role", "canary"), RequireApproval: true}}, Timeout: new(lasting(time.Second))})
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "canary"))
		Expect(hubward(ctx, "", "rollout", "approve", "tuningpolicy/silence")).To(exitWith(0))
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutUnanswered, "canary"))

		By("going on once another has")
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Rollout.Timeout = nil })
		Edit(ctx, hub, second.Spoke(), func(s *hubv1.Spoke) { s.Labels["role"] = "canary" })
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("ClustersUnreachable"))
		Expect(hubward(ctx, "", "rollout", "status", "tuningpolicy/silence")).To(exitWith(0, "2 of 3 clusters ready"))
		canary.connect(ctx)
		Eventually(everyone).Should(Equal("1 2 3, 1 2 1 3, 1 3"))
	})

	It("stands still while the policy is suspended", func(ctx SpecContext) {
		policy := playGood(ctx, "frozen")
		revise(ctx, policy, "2", &hubv1.Rollout{Stages: []hubv1.Stage{roleStage("canary"), gated(roleStage("second"))}})
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutAwaitingApproval, "second"))
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Suspend = true })
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("Suspended"))
		Expect(hubward(ctx, "", "rollout", "approve", "tuningpolicy/frozen")).To(exitWith(0, "once it is resumed"))
		Consistently(everyone).WithTimeout(500 * time.Millisecond).Should(Equal("1 2, 1, 1"))
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Suspend = false })
		Eventually(everyone).Should(Equal("1 2, 1 2, 1 2"))
	})

	It("keeps its place when the leader is killed in a soak", func(ctx SpecContext) {
		policy, soaking := playGood(ctx, "orphaned-soak"), roleStage("canary")
		soaking.Soak = new(lasting(time.Hour))
		revise(ctx, policy, "2", &hubv1.Rollout{Stages: []hubv1.Stage{soaking}})
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutSoaking, "canary"))
		before := Get(ctx, hub, policy).Status.Rollout

		replaceLeader(ctx)
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Rollout.Timeout = new(lasting(time.Hour)) })
		Eventually(ctx, Fetch(hub, policy)).Should(beAt(hubv1.RolloutSoaking, "canary"))
		Expect(Get(ctx, hub, policy).Status.Rollout).To(Equal(before))
		Expect(everyone()).To(Equal("1 2, 1, 1"))

		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Spec.Rollout.Stages[0].Soak = new(lasting(time.Second)) })
		Eventually(everyone).Should(Equal("1 2, 1 2, 1 2"))
	})

	It("does not ship a failed revision again after a restore", func(ctx SpecContext) {
		policy := playGood(ctx, "restored")
		revise(ctx, policy, "bad", &hubv1.Rollout{Stages: []hubv1.Stage{roleStage("canary")}})
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("RolledBack"))
		Expect(everyone()).To(Equal("1 bad 1, 1, 1"))
		annotate(ctx, policy, hubv1.ConfirmWithdrawalAnnotation, "2")
		backup := Get(ctx, hub, policy)
		revisions, err := revisionsOf(ctx, policy)
		Expect(err).NotTo(HaveOccurred())

		stop(hub.Hub())
		Edit(ctx, hub, policy, func(p *hubv1.TuningPolicy) { p.Finalizers = nil })
		objects := []client.Object{backup, &revisions[0], &revisions[1]}
		for _, obj := range objects {
			Remove(ctx, hub, obj)
			obj.SetUID("")
			obj.SetResourceVersion("")
			Expect(hub.Client.Create(ctx, obj)).To(Succeed())
		}
		Expect(Get(ctx, hub, policy).Status.Rollout).To(BeNil())
		Expect(hub.Hub().Start(ctx)).To(Succeed())
		Eventually(ctx, Fetch(hub, policy)).Should(beUnready("RolledBack", "actor-1/node-x: it broke"))
		Expect(Get(ctx, hub, policy).Annotations).NotTo(HaveKey(hubv1.ConfirmWithdrawalAnnotation), "it would fit the next edit")
		Eventually(cast(ctx, "actor-4", "canary").got).Should(Equal("1"))
		Expect(everyone()).To(Equal("1 bad 1, 1, 1"))
	})
})

var _ = DescribeTable("kubectl apply refuses a rollout with", func(ctx SpecContext, fields, field, reason string) {
	spec := `{placement: {clusterSelector: {}}, template: {sysctls: {vm.swappiness: "1"}}, ` + fields + `}`
	Expect(dryRun(ctx, hub, manifest("hub", "TuningPolicy", spec))).To(MatchError(And(ContainSubstring(field), ContainSubstring(reason))))
},
	Entry("two stages of one name", `rollout: {stages: [{name: a}, {name: a}]}`, "spec.rollout.stages", "a name of its own"),
	Entry("a size of nothing", `rollout: {stages: [{name: a, size: 0}]}`, "stages[0].size", "from 1% to 100%"),
	Entry("a soak in days", `rollout: {stages: [{name: a, soak: 1d}]}`, "stages[0].soak", "such as 10m"),
	Entry("a share above the whole", `rollout: {maxFailed: 101%}`, "maxFailed", "up to 100%"),
	Entry("a stage's bad selector", `rollout: {stages: [{name: a}, {name: b, clusterSelector: {matchLabels: {a: "b c"}}}]}`, "spec.rollout.stages[].clusterSelector", "not a label value"),
	Entry("an override for nobody", `overrides: [{patch: {}}]`, "spec.overrides[0]", "set clusterSelector or clusterNames"),
	Entry("a placeholder in a selector", `overrides: [{clusterSelector: {matchLabels: {a: "${cluster.name}"}}, patch: {}}]`, "spec.overrides[].clusterSelector", "not a label value"),
)

package fleet_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

// saveAs makes a copy of an object with its labels and annotations, until the spec
// ends. change may edit the copy first.
func saveAs[T client.Object](ctx context.Context, cluster *lab.Cluster, original T, namespace, name string, change ...func(T)) T {
	GinkgoHelper()
	obj := appear(ctx, cluster, original)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	obj.SetUID("")
	obj.SetResourceVersion("")
	for _, f := range change {
		f(obj)
	}
	return Create(ctx, cluster, obj)
}

func disown[T client.Object](obj T) { obj.SetOwnerReferences(nil) }

func expectUntouched[T client.Object](ctx context.Context, cluster *lab.Cluster, obj T) {
	GinkgoHelper()
	Consistently(ctx, Fetch(cluster, obj)).Should(Have("GetResourceVersion()", obj.GetResourceVersion()))
}

var _ = Describe("A copy of one of the spoke's objects", func() {
	It("is not taken for a node's agent, nor for the NodeState of a node that is gone", func(ctx SpecContext) {
		config := mirrorConfig(ctx, "copied", "mirror")
		Eventually(ctx, Fetch(solo, config)).Should(beReady())
		state := saveAs(ctx, solo, &spokev1.NodeState{ObjectMeta: Named("node-a")}, "", "node-a-before-upgrade")

		// The lab runs no pod that it did not make, so this one only looks ready.
		running, err := solo.Agent("node-b").Pod()
		Expect(err).NotTo(HaveOccurred())
		pod := saveAs(ctx, solo, &corev1.Pod{ObjectMeta: In(lab.AgentNamespace, running.Name)}, lab.AgentNamespace, "debug", disown, func(p *corev1.Pod) {
			p.Spec.TerminationGracePeriodSeconds = new(int64(0))
		})
		editStatus(ctx, solo, pod, func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		})
		solo.Agent("node-b").Stop()
		DeferCleanup(solo.Agent("node-b").Release)
		Eventually(ctx, Fetch(solo, config)).Should(haveProblem("node-b", spokev1.StateProgressing, "AgentNotRunning", "not ready"))
		Expect(solo.Agent("node-b").Start(ctx)).To(Succeed())

		Remove(ctx, solo, config)
		Eventually(ctx, Fetch(solo, &spokev1.NodeState{ObjectMeta: Named("node-a")})).Should(BeNil())
		expectUntouched(ctx, solo, state)
		Expect(Get(ctx, solo, pod).DeletionTimestamp).To(BeNil(), "the agent's namespace stays while it has a pod")
	})

	It("is not taken over by a Function of the same name, though a restored part is", func(ctx SpecContext) {
		start := func(namespace string) *spokev1.Function {
			Create(ctx, solo, pulsarConfig(namespace))
			return Create(ctx, solo, &spokev1.Function{ObjectMeta: In(namespace, "enrich"), Spec: functionSpec("")})
		}
		original, elsewhere := start(functionNamespace(ctx, solo)), functionNamespace(ctx, solo)
		set := partsOf(original).set
		copied := saveAs(ctx, solo, set, elsewhere, set.Name, disown)
		namesake := start(elsewhere)
		Eventually(ctx, Fetch(solo, namesake)).Should(beUnready("Conflict", "StatefulSet"))
		Remove(ctx, solo, namesake)
		expectUntouched(ctx, solo, copied)

		By("dropping the original's owner, as a restore does")
		Edit(ctx, solo, set, disown[*appsv1.StatefulSet])
		Eventually(ctx, Fetch(solo, set)).Should(Have("OwnerReferences", ConsistOf(HaveField("UID", original.UID))))

		By("copying a pod")
		pod := addPod(ctx, solo, set, 0, noRoom)
		saveAs(ctx, solo, pod, pod.Namespace, "debug", disown)
		editStatus(ctx, solo, &corev1.Pod{ObjectMeta: In(pod.Namespace, "debug")}, func(p *corev1.Pod) { p.Status = waitingFor("CrashLoopBackOff", "") })
		rollOut(ctx, solo, set, 0)
		Eventually(ctx, Fetch(solo, original)).Should(beUnready("Unschedulable"))
		Consistently(ctx, Fetch(solo, original)).Should(beUnready("Unschedulable"))
	})

	It("is not deleted with the Recommendations of its rule", func(ctx SpecContext) {
		createBalancer(ctx, solo, "copied")
		rule := Create(ctx, solo, &spokev1.RecommendationRule{ObjectMeta: Named("copied"), Spec: unusedRuleSpec("Service", spokev1.RecommenderService)})
		Eventually(ctx, Fetch(solo, rule)).Should(beReady())
		var list spokev1.RecommendationList
		Expect(solo.Client.List(ctx, &list, client.MatchingLabels{spokev1.RuleLabel: rule.Name})).To(Succeed())
		original := &list.Items[0]
		copied := saveAs(ctx, solo, original, original.Namespace, "kept-for-the-review")

		Edit(ctx, solo, rule, func(r *spokev1.RecommendationRule) { r.Spec.ResourceSelectors[0].Name = "copied" })
		Eventually(ctx, Fetch(solo, rule)).Should(And(beReady(), Have("Status.RunNumber", int64(2))))
		Remove(ctx, solo, rule)
		Eventually(ctx, Fetch(solo, original)).Should(BeNil())
		expectUntouched(ctx, solo, copied)
	})

	It("is not deleted as a Discovery's spare candidate, nor as the note that a contract must end", func(ctx SpecContext) {
		offer(ctx, us, flavor("copied"))
		d := Create(ctx, eu, discovery("copied"))
		Eventually(ctx, Fetch(eu, d)).Should(beReady())
		candidate := &spokev1.PeeringCandidate{ObjectMeta: In(d.Namespace, Get(ctx, eu, d).Status.Candidates[0])}
		beside, elsewhere := saveAs(ctx, eu, candidate, d.Namespace, "favourite"), saveAs(ctx, eu, candidate, "kube-public", candidate.Name)

		note := func(name string) *corev1.ConfigMap {
			note := &corev1.ConfigMap{ObjectMeta: In(lab.SpokeNamespace, name)}
			note.Labels = map[string]string{"hubward.dev/ended-contract": "eu-long-gone"}
			return Create(ctx, eu, note)
		}
		copied, original := note("saved-note"), note("ended-eu-long-gone")
		Eventually(ctx, Fetch(eu, original)).Should(BeNil())
		Remove(ctx, eu, d)
		Eventually(ctx, Fetch(eu, candidate)).Should(BeNil())
		for _, obj := range []client.Object{beside, elsewhere, copied} {
			expectUntouched(ctx, eu, obj)
		}
	})
})

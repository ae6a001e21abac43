package fleet_test

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/e2e/usage"
)

// These specs need no Prometheus. Those that do are in e2e/real/recommendations.

func unusedRuleSpec(kind string, recommender spokev1.RecommenderName) spokev1.RecommendationRuleSpec {
	return spokev1.RecommendationRuleSpec{
		ResourceSelectors: []spokev1.ResourceSelector{{APIVersion: "v1", Kind: kind, LabelSelector: &metav1.LabelSelector{MatchLabels: advised}}},
		Recommenders:      []spokev1.Recommender{{Name: recommender, Config: map[string]spokev1.ConfigValue{"unused-for": "0s"}}},
	}
}

// advised keeps these specs' rules off other specs' objects.
var advised = map[string]string{"advised": "true"}

// adviceOf returns a function that gives a rule's advice, by target.
func adviceOf(cluster *lab.Cluster, rule string) func(context.Context) (map[string]spokev1.RecommendationStatus, error) {
	return func(ctx context.Context) (map[string]spokev1.RecommendationStatus, error) {
		var list spokev1.RecommendationList
		err := cluster.Client.List(ctx, &list)
		advice := map[string]spokev1.RecommendationStatus{}
		for _, rec := range list.Items {
			if rec.Spec.Rule == rule {
				advice[rec.Spec.TargetRef.Name] = rec.Status
			}
		}
		return advice, err
	}
}

func adviseTo(target string, action spokev1.Action, evidence string) types.GomegaMatcher {
	return HaveKeyWithValue(target, And(HaveField("Action", action), HaveField("Evidence", ContainSubstring(evidence))))
}

// createRule also checks that the Recommendations go with the rule.
func createRule(ctx context.Context, name string, spec spokev1.RecommendationRuleSpec) *spokev1.RecommendationRule {
	GinkgoHelper()
	DeferCleanup(func(ctx context.Context) { Eventually(ctx, adviceOf(solo, name)).Should(BeEmpty()) })
	return Create(ctx, solo, &spokev1.RecommendationRule{ObjectMeta: Named(name), Spec: spec})
}

func createBalancer(ctx context.Context, cluster *lab.Cluster, name string) {
	GinkgoHelper()
	Create(ctx, cluster, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: map[string]string{"advised": "true", "team": "web"}},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Selector: map[string]string{"app": name}, Ports: []corev1.ServicePort{{Port: 80}}},
	})

}

func createPod(ctx context.Context, app string, change func(*corev1.PodSpec)) {
	GinkgoHelper()
	d := usage.Deployment("default", app, 1, "1m", "1Mi")
	pod := &corev1.Pod{ObjectMeta: d.ObjectMeta, Spec: d.Spec.Template.Spec}
	pod.Spec.TerminationGracePeriodSeconds = new(int64(0))
	change(&pod.Spec)
	Expect(solo.Client.Create(ctx, pod)).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		Expect(solo.Client.Delete(ctx, pod, client.GracePeriodSeconds(0))).To(Succeed())
	})
}

func expectPatchToApply(ctx context.Context, patch *spokev1.Patch) {
	GinkgoHelper()
	Expect(solo.Kubectl(ctx, "patch", "--dry-run=server", patch.Target.Kind, patch.Target.Name, "--type", patch.Type, "--patch", patch.Data)).To(ContainSubstring("patched"))
}

var _ = Describe("A RecommendationRule", func() {
	It("runs once with no interval, at once when edited, and then drops its orphans", func(ctx SpecContext) {
		createBalancer(ctx, solo, "front")
		createBalancer(ctx, solo, "back")
		rule := createRule(ctx, strings.Repeat("r", 253), unusedRuleSpec("Service", spokev1.RecommenderService))
		Eventually(ctx, Fetch(solo, rule)).Should(And(beReady(), Have("Status.Run.Progress", "2/2"), Have("Status.LastRunTime", Not(BeNil()))))
		Consistently(ctx, Fetch(solo, rule)).Should(Have("Status.RunNumber", int64(1)))
		advice, err := adviceOf(solo, rule.Name)(ctx)
		Expect(advice, err).To(adviseTo("front", spokev1.ActionDelete, "no endpoints"))
		expectPatchToApply(ctx, advice["front"].Patch)

		createPod(ctx, "front", func(*corev1.PodSpec) {})
		Edit(ctx, solo, rule, func(r *spokev1.RecommendationRule) { r.Spec.ResourceSelectors[0].Name = "front" })
		Eventually(ctx, Fetch(solo, rule)).Should(And(beReady(), Have("Status.RunNumber", int64(2))))
		Expect(adviceOf(solo, rule.Name)(ctx)).To(And(HaveLen(1), adviseTo("front", spokev1.ActionNone, "selects 1 pod")))
	})

	It("waits a week by default before it advises a balancer away", func(ctx SpecContext) {
		createBalancer(ctx, solo, "front")
		spec := unusedRuleSpec("Service", spokev1.RecommenderService)
		spec.Recommenders[0].Config = nil
		createRule(ctx, "patient", spec)
		Eventually(ctx, adviceOf(solo, "patient")).Should(And(adviseTo("front", spokev1.ActionNone, "if that lasts"), HaveKeyWithValue("front", HaveField("UnusedSince", Not(BeNil())))))
	})

	It("withdraws the advice to remove a node that is busy again", func(ctx SpecContext) {
		// A cordoned node is not kept as a spare, whatever other nodes the cluster has.
		Create(ctx, solo, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "idle", Labels: advised}, Spec: corev1.NodeSpec{Unschedulable: true}})
		spec := unusedRuleSpec("Node", spokev1.RecommenderIdleNode)
		spec.RunInterval = &metav1.Duration{Duration: time.Second}
		createRule(ctx, "idle", spec)
		Eventually(ctx, adviceOf(solo, "idle")).Should(adviseTo("idle", spokev1.ActionDelete, "no pods"))
		advice, _ := adviceOf(solo, "idle")(ctx)
		expectPatchToApply(ctx, advice["idle"].Patch)

		createPod(ctx, "busy", func(pod *corev1.PodSpec) { pod.NodeName = "idle" })
		Eventually(ctx, adviceOf(solo, "idle")).Should(And(adviseTo("idle", spokev1.ActionNone, "runs 1 pod"), HaveKeyWithValue("idle", HaveField("Patch", BeNil()))))
	})

	It("finds the volume that no pod uses", func(ctx SpecContext) {
		for _, name := range []string{"used", "forgotten"} {
			pv := Create(ctx, solo, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: advised}, Spec: corev1.PersistentVolumeSpec{
				Capacity: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}, AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				ClaimRef:               &corev1.ObjectReference{Namespace: "default", Name: name},
				PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/data"}},
			}})

			Edit(ctx, solo, pv, func(pv *corev1.PersistentVolume) { pv.Finalizers = nil }) // No controller would lift it.
		}
		createPod(ctx, "db", func(pod *corev1.PodSpec) {
			pod.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "used"}}}}
		})
		rule := createRule(ctx, "volumes", unusedRuleSpec("PersistentVolume", spokev1.RecommenderVolume))
		Eventually(ctx, Fetch(solo, rule)).Should(beReady())
		advice, err := adviceOf(solo, "volumes")(ctx)
		Expect(advice, err).To(And(adviseTo("used", spokev1.ActionNone, "1 pod"), adviseTo("forgotten", spokev1.ActionDelete, "default/forgotten")))
		expectPatchToApply(ctx, advice["forgotten"].Patch)
		Expect(Get(ctx, solo, rule).Status.Savings.Free.Storage().String()).To(Equal("10Gi"))
	})

	DescribeTable("keeps its Recommendations, and says why, when it is changed to select", func(ctx SpecContext, apiVersion, kind, reason, message string) {
		createBalancer(ctx, solo, "front")
		Create(ctx, solo, usage.Deployment("default", "advised", 1, "1", "1Gi"))
		rule := createRule(ctx, "changed", unusedRuleSpec("Service", spokev1.RecommenderService))
		Eventually(ctx, Fetch(solo, rule)).Should(beReady())
		Edit(ctx, solo, rule, func(r *spokev1.RecommendationRule) {
			r.Spec.ResourceSelectors = []spokev1.ResourceSelector{{APIVersion: apiVersion, Kind: kind}}
			r.Spec.Recommenders = []spokev1.Recommender{{Name: spokev1.RecommenderResource}}
		})

		Eventually(ctx, Fetch(solo, rule)).Should(beUnready(reason, message))
		Expect(adviceOf(solo, "changed")(ctx)).To(And(HaveLen(1), HaveKey("front")))
	},
		Entry("a kind that does not exist", "apps/v1", "Deploymnet", "InvalidSelector", "spec.resourceSelectors[0], Deploymnet of apps/v1: this cluster has no such kind"),
		Entry("a kind that it may not list", "networking.k8s.io/v1", "Ingress", "ListFailed", "recommendations.customWorkloads"),
		Entry("workloads, with no Prometheus", "apps/v1", "Deployment", "PrometheusNotConfigured", "set prometheus.address"),
	)

	DescribeTable("is refused, on the hub and on a spoke, with", func(ctx SpecContext, selector, recommender, more, field, reason string) {
		spec := "{resourceSelectors: [{apiVersion: apps/v1, kind: Deployment" + selector + "}], recommenders: [" + recommender + "]" + more + "}"
		complaint := MatchError(And(ContainSubstring(field), ContainSubstring(reason)))
		Expect(dryRun(ctx, solo, manifest("spoke", "RecommendationRule", spec))).To(complaint)
		Expect(dryRun(ctx, hub, manifest("hub", "RecommendationPolicy", "{placement: {clusterSelector: {}}, template: "+spec+"}"))).To(complaint)
	},
		Entry("a misspelt setting", "", "{name: Resource, config: {cpu-percentile: '0.9'}}", "", "recommenders[0]", "takes only: preset"),
		Entry("a percentile of 95", "", "{name: Resource, config: {cpu-request-percentile: '95'}}", "", "recommenders[0].config", "such as 0.95"),
		Entry("a history in days", "", "{name: Replicas, config: {history-length: 7d}}", "", "recommenders[0].config", "such as 168h"),
		Entry("a time unused in days", "}, {apiVersion: v1, kind: PersistentVolume", "{name: Resource}, {name: Volume, config: {unused-for: 7d}}", "", "recommenders[1].config", "unused-for is a duration"),
		Entry("a recommender with no target of its kind", "", "{name: Resource}, {name: IdleNode}", "", "spec", "IdleNode a Node"),
		Entry("a bad operator", ", labelSelector: {matchExpressions: [{key: a, operator: Equals}]}", "{name: Resource}", "", "resourceSelectors", "In or NotIn"),
		Entry("a bad namespace label", "", "{name: Resource}", ", namespaceSelector: {labelSelector: {matchLabels: {a: 'b c'}}}", "namespaceSelector", "no label can have"),
		Entry("a namespace selector that selects none", "", "{name: Resource}", ", namespaceSelector: {}", "namespaceSelector", "any: true"),
	)
})

var _ = Describe("A RecommendationPolicy", func() {
	placeOnFleet := func(ctx context.Context, name string, template spokev1.RecommendationRuleSpec) *hubv1.RecommendationPolicy {
		GinkgoHelper()
		policy := &hubv1.RecommendationPolicy{ObjectMeta: Named(name), Spec: hubv1.RecommendationPolicySpec{Template: template}}
		policy.Spec.Placement.ClusterNames = []string{"eu", "us"}
		DeferCleanup(func(ctx context.Context) {
			for _, spoke := range []*lab.Cluster{eu, us} {
				Eventually(ctx, Fetch(spoke, &spokev1.RecommendationRule{ObjectMeta: Named(name)})).Should(BeNil())
				Eventually(ctx, adviceOf(spoke, name)).Should(BeEmpty())
			}
		})
		return Create(ctx, hub, policy)
	}

	It("adds up its clusters, which the CLI prints by cluster, and on a spoke by label", func(ctx SpecContext) {
		createBalancer(ctx, eu, "front")
		createBalancer(ctx, eu, "back")
		createBalancer(ctx, us, "front")
		policy := placeOnFleet(ctx, "balancers", unusedRuleSpec("Service", spokev1.RecommenderService))
		Eventually(ctx, Fetch(hub, policy)).Should(And(beReady(), Have("Status.Savings", And(
			HaveField("Changes", int64(3)), HaveField("ClustersWithoutData", int32(0)), HaveField("Largest", HaveLen(3))))))

		Expect(hub.Hubward(ctx, "recommendations", "--load-balancer-price", "18")).To(MatchRegexp(`(?s)balancers +eu +2 +2 .* 36\.00 .*\(total\) +3 +3 .* 54\.00 .*service default/back +eu`))
		printed, err := eu.Hubward(ctx, "recommendations", "--group-by", "label:team", "-o", "json")
		Expect(err).NotTo(HaveOccurred())
		var list struct {
			Groups []struct{ Name, Changes json.RawMessage }
		}
		Expect(json.Unmarshal([]byte(printed), &list)).To(Succeed())
		Expect(list.Groups).To(ConsistOf(And(HaveField("Name", BeEquivalentTo(`"web"`)), HaveField("Changes", BeEquivalentTo("2")))))
	})

	It("counts the clusters without data, and says which value they lack", func(ctx SpecContext) {
		policy := placeOnFleet(ctx, "sizes", spokev1.RecommendationRuleSpec{
			ResourceSelectors: []spokev1.ResourceSelector{{APIVersion: "apps/v1", Kind: "Deployment", Name: "advised"}},
			Recommenders:      []spokev1.Recommender{{Name: spokev1.RecommenderResource}},
		})
		Eventually(ctx, Fetch(hub, policy)).Should(And(beUnready("ClustersFailed", "eu: ", "set prometheus.address"), Have("Status.Savings.ClustersWithoutData", int32(2))))
		Expect(hub.Hubward(ctx, "recommendations")).To(MatchRegexp(`sizes +eu .*set prometheus.address`))
	})
})

//go:build real

package recommendations_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	"github.com/hubward/hubward/e2e/usage"
)

// apply applies a manifest in shop until the spec ends.
func apply(ctx context.Context, kindAndName, manifest string) {
	GinkgoHelper()
	Expect(edge.Apply(ctx, manifest)).To(Succeed())
	DeferCleanup(func(ctx context.Context) {
		must(edge.Kubectl(ctx, "delete", "-n", "shop", kindAndName, "--ignore-not-found"))
	})
}

func field(ctx context.Context, kindAndName, path string) string {
	GinkgoHelper()
	return must(edge.Kubectl(ctx, "get", "-n", "shop", kindAndName, "-o", "jsonpath={"+path+"}"))
}

const gadget = `
apiVersion: example.com/v1
kind: Widget
metadata: {name: gadget, namespace: shop}
spec:
  size: 6
  template:
    metadata: {labels: {app: gadget}}
    spec:
      containers: [{name: app, image: example.com/app, resources: {requests: {cpu: "1", memory: 1Gi}, limits: {example.com/gpu: "1"}}}]`

var _ = Describe("Resource", func() {
	It("shows the values, the evidence, a backtest, the saving, and a patch that kubectl accepts", func(ctx SpecContext) {
		api := deploy(ctx, "api", 3, func(d *appsv1.Deployment) {
			d.Labels = map[string]string{"team": "checkout", "kustomize.toolkit.fluxcd.io/name": "apps"}
		})
		r := runRule(ctx, "")
		advice := r.on(ctx, "api")
		Expect(advice).To(advise("210m 220Mi"))
		Expect(cpuAndMemory(advice.Current.Containers[0].Requests)).To(Equal("1 1Gi"))
		Expect(cpuAndMemory(advice.Saving)).To(Equal("2370m 2412Mi"))
		Expect(advice.Evidence).To(ContainSubstring("cpu had a p95 of 200m"))
		Expect(advice.Backtests).To(ConsistOf(HaveField("CPU", And(HaveField("Samples", BeNumerically("~", 288, 2)), HaveField("Above", BeZero())))))
		first := r.recommendations(ctx)[0]
		Expect(first.Labels).To(Equal(map[string]string{
			"team": "checkout", "hubward.dev/rule": r.Name, "hubward.dev/recommender": "Resource",
			"hubward.dev/target-kind": "Deployment", "hubward.dev/target-name": "api", "hubward.dev/action": "Patch",
		}))

		kubectlPatch(ctx, advice.Patch)
		Expect(requestsOf(api)(ctx)).To(Equal("210m 220Mi"))
		r.rerun(ctx)
		Expect(r.recommendations(ctx)).To(ConsistOf(And(HaveField("UID", first.UID), HaveField("Status.Action", spokev1.ActionNone), HaveField("Status.RunNumber", int64(2)))))
	})

	It("gives api none of the samples of api-gateway, of a Job, or of another cluster", func(ctx SpecContext) {
		deploy(ctx, "api", 1)
		deploy(ctx, "api-gateway", 1)
		r := runRule(ctx, "")
		Expect(r.on(ctx, "api")).To(And(advise("210m 220Mi"), HaveField("AtRisk", false)))
		Expect(r.on(ctx, "api-gateway")).To(And(advise("2010m 2200Mi"), HaveField("AtRisk", true)))
	})

	It("spans replaced pods, and counts two scrapers' series once", func(ctx SpecContext) {
		deploy(ctx, "moved", 8)
		r := runRule(ctx, "recommenders: [{name: Resource, config: {cpu-request-margin-fraction: '0.5'}}, {name: Replicas}]")
		Expect(r.on(ctx, "moved")).To(advise("1500m 880Mi"))
		replicas := r.on(ctx, "moved", spokev1.RecommenderReplicas)
		Expect(replicas.Evidence).To(ContainSubstring("p95 of 1000m"))
		Expect(replicas.Advised.Replicas).To(HaveValue(BeEquivalentTo(2)))
	})

	It("gives no advice on too little history, and says how much is needed", func(ctx SpecContext) {
		deploy(ctx, "young", 1)
		r := runRule(ctx, "")
		Expect(r.on(ctx, "young")).To(And(HaveField("Action", spokev1.ActionNoData), HaveField("Patch", BeNil()),
			HaveField("Evidence", MatchRegexp(`has [23]h\w* of its history, and 24h is needed`))))
		Expect(r.ready(ctx)).To(HavePrefix("True NoData"))
	})

	It("proposes no change of 2%", func(ctx SpecContext) {
		create(ctx, usage.Deployment("shop", "api", 1, "206m", "224Mi"))
		Expect(runRule(ctx, "").on(ctx, "api")).To(And(advise("206m 224Mi"), HaveField("Action", spokev1.ActionNone), HaveField("Patch", BeNil())))
	})

	DescribeTable("raises memory once after an OOM kill whose pod is gone", func(ctx SpecContext, name string, kill func(context.Context, *appsv1.Deployment)) {
		d := deploy(ctx, name, 1, limitedTo("220Mi", "500Mi"))
		kill(ctx, d)
		r := runRule(ctx, "")
		advice := r.on(ctx, name)
		Expect(advice).To(And(advise("210m 620Mi"), HaveField("AtRisk", true), HaveField("Evidence", ContainSubstring("OOM-killed at 500Mi"))))
		Expect(advice.Advised.Containers[0].Limits.Memory().String()).To(Equal("620Mi"))
		r.rerun(ctx)
		Expect(r.on(ctx, name)).To(advise("210m 620Mi"))

		kubectlPatch(ctx, advice.Patch)
		r.rerun(ctx)
		Expect(r.on(ctx, name)).To(And(advise("210m 620Mi"), HaveField("Action", spokev1.ActionNone), HaveField("AtRisk", false)))
	},
		Entry("that Prometheus knows of", "killed", func(context.Context, *appsv1.Deployment) {}),
		Entry("that kube-state-metrics reports as a sidecar's", "proxied", func(context.Context, *appsv1.Deployment) {}),
		Entry("that only the spoke saw, before a restart", "crashed", func(ctx context.Context, d *appsv1.Deployment) {
			oomKill(ctx, d)
			Eventually(ctx, func(ctx context.Context) (string, error) {
				return edge.Kubectl(ctx, "get", "-n", lab.SpokeNamespace, "configmap/hubward-oom-kills", "-o", "yaml")
			}).Should(ContainSubstring("crashed"))
			Expect(edge.Spoke().Restart(ctx)).To(Succeed())
		}),
	)

	It("sizes a StatefulSet and its sidecar, and leaves the request that an autoscaler measures against", func(ctx SpecContext) {
		template := usage.Deployment("shop", "db", 1, "1", "1Gi").Spec
		sidecar := *template.Template.Spec.Containers[0].DeepCopy()
		sidecar.Name, sidecar.RestartPolicy = "sidecar", new(corev1.ContainerRestartPolicyAlways)
		template.Template.Spec.InitContainers = []corev1.Container{sidecar}
		create(ctx, &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}, Spec: appsv1.StatefulSetSpec{Selector: template.Selector, Template: template.Template}})
		apply(ctx, "hpa/db", autoscaler("StatefulSet", "db", 1))
		advice := runRule(ctx, "resourceSelectors: [{apiVersion: apps/v1, kind: StatefulSet}]").on(ctx, "db")
		Expect(advice).To(And(advise("1 220Mi"), HaveField("Evidence", ContainSubstring("cpu request stays, since the autoscaler db"))))
		kubectlPatch(ctx, advice.Patch)
		Expect(field(ctx, "statefulset/db", ".spec.template.spec.initContainers[0].resources.requests.memory")).To(Equal("66Mi"))
	})

	It("advises on a custom kind, whose patches and adoption go through its scale", func(ctx SpecContext) {
		apply(ctx, "widget/gadget", gadget)
		r := runRule(ctx, "{resourceSelectors: [{apiVersion: example.com/v1, kind: Widget}], recommenders: [{name: Resource}, {name: Replicas}]}")
		must(hubward(ctx, "apply", "widget/gadget", "--recommender", "Replicas"))
		Expect(field(ctx, "widget/gadget", ".spec.size")).To(Equal("2"))
		must(hubward(ctx, "undo", "widget/gadget"))
		Expect(field(ctx, "widget/gadget", ".spec.size")).To(Equal("6"))

		kubectlPatch(ctx, r.on(ctx, "gadget").Patch)
		kubectlPatch(ctx, r.on(ctx, "gadget", spokev1.RecommenderReplicas).Patch)
		Expect(field(ctx, "widget/gadget", ".spec.template.spec.containers[0].resources")).To(
			MatchJSON(`{"requests": {"cpu": "210m", "memory": "220Mi"}, "limits": {"example.com/gpu": "1"}}`))
		Expect(field(ctx, "widget/gadget", ".spec.size")).To(Equal("2"))
	})
})

func autoscaler(kind, name string, minReplicas int) string {
	return fmt.Sprintf(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %[2]s, namespace: shop}
spec: {minReplicas: %[3]d, maxReplicas: 20, scaleTargetRef: {apiVersion: apps/v1, kind: %[1]s, name: %[2]s}}`, kind, name, minReplicas)
}

var _ = Describe("HPA", func() {
	It("advises an autoscaler for a daily load, and none for an even one", func(ctx SpecContext) {
		deploy(ctx, "daily", 6)
		deploy(ctx, "api-gateway", 6)
		r := runRule(ctx, "recommenders: [{name: HPA}]")
		Expect(r.on(ctx, "api-gateway", spokev1.RecommenderHPA)).To(And(HaveField("Action", spokev1.ActionNone), HaveField("Evidence", ContainSubstring("too even"))))
		advice := r.on(ctx, "daily", spokev1.RecommenderHPA)
		Expect(advice.Advised.Autoscaler).To(Equal(&spokev1.AutoscalerValues{MinReplicas: 2, MaxReplicas: 6, CPUUtilization: 75}))
		Expect(advice.Saving.Cpu().String()).To(Equal("4"))

		Expect(hubward(ctx, "apply", "deployment/daily")).To(ContainSubstring("autoscaler none to 2-6 at 75%"))
		must(edge.Kubectl(ctx, "scale", "-n", "shop", "deployment/daily", "--replicas=2"))
		must(hubward(ctx, "undo", "deployment/daily"))
		Expect(field(ctx, "hpa", ".items")).To(Equal("[]"))
		Expect(field(ctx, "deployment/daily", ".spec.replicas")).To(Equal("6"))

		apply(ctx, "hpa/daily", advice.Manifest)
		r.rerun(ctx)
		Expect(r.on(ctx, "daily", spokev1.RecommenderHPA).Action).To(Equal(spokev1.ActionNone))
	})

	It("lowers the minimum of one that exists, whose replicas Replicas leaves alone", func(ctx SpecContext) {
		deploy(ctx, "daily", 10)
		apply(ctx, "hpa/daily", autoscaler("Deployment", "daily", 10))
		r := runRule(ctx, "recommenders: [{name: HPA}, {name: Replicas}]")
		Expect(r.on(ctx, "daily", spokev1.RecommenderReplicas).Action).To(Equal(spokev1.ActionNone))
		must(hubward(ctx, "apply", "deployment/daily"))
		Expect(field(ctx, "hpa/daily", ".spec.minReplicas")).To(Equal("2"))
		must(hubward(ctx, "undo", "deployment/daily"))
		Expect(field(ctx, "hpa/daily", ".spec.minReplicas")).To(Equal("10"))
		kubectlPatch(ctx, r.on(ctx, "daily", spokev1.RecommenderHPA).Patch)
		Expect(field(ctx, "hpa/daily", ".spec['minReplicas','maxReplicas']")).To(Equal("2 20"))
	})
})

var _ = Describe("Thresholds on usage", func() {
	It("find the quiet node and the quiet Service", func(ctx SpecContext) {
		Expect(edge.AddNodes(ctx, lab.Node{Name: "unselected"})).To(Succeed())
		for _, name := range []string{"quiet", "loud"} {
			Expect(edge.AddNodes(ctx, lab.Node{Name: name})).To(Succeed())
			app := usage.Deployment("shop", name, 1, "1", "1Gi")
			app.Spec.Template.Spec.NodeName = name
			pod := &corev1.Pod{ObjectMeta: app.ObjectMeta, Spec: app.Spec.Template.Spec}
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Widget", Name: name, UID: "uid", Controller: new(true)}}
			create(ctx, pod)
			create(ctx, &corev1.Service{ObjectMeta: app.ObjectMeta, Spec: corev1.ServiceSpec{Selector: app.Labels, Ports: []corev1.ServicePort{{Port: 80}}}})
		}
		r := runRule(ctx, `
resourceSelectors: [{apiVersion: v1, kind: Node, name: quiet}, {apiVersion: v1, kind: Node, name: loud}, {apiVersion: v1, kind: Service}]
recommenders:
  - {name: IdleNode, config: {cpu-usage-utilization: "0.1", memory-usage-utilization: "0.1", unused-for: 0s}}
  - {name: Service, config: {net-receive-bytes: "100", unused-for: 0s}}`)
		Expect(r.on(ctx, "quiet", spokev1.RecommenderIdleNode)).To(And(HaveField("Action", spokev1.ActionDelete), HaveField("Evidence", ContainSubstring("CPU usage at 2.5%"))))
		Expect(r.on(ctx, "loud", spokev1.RecommenderIdleNode)).To(And(HaveField("Action", spokev1.ActionNone), HaveField("Evidence", ContainSubstring("CPU usage at 75%"))))
		Expect(r.on(ctx, "quiet", spokev1.RecommenderService)).To(And(HaveField("Action", spokev1.ActionDelete), HaveField("Evidence", ContainSubstring("10 B/s"))))
		Expect(r.on(ctx, "loud", spokev1.RecommenderService).Action).To(Equal(spokev1.ActionNone))
	})
})

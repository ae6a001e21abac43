//go:build real

package recommendations_test

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/usage"
)

// setStatus plays the Deployment's controller.
func setStatus(ctx context.Context, d *appsv1.Deployment, status appsv1.DeploymentStatus) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		Expect(edge.Client.Get(ctx, client.ObjectKeyFromObject(d), d)).To(Succeed())
		d.Status = status
		d.Status.ObservedGeneration = d.Generation
		return edge.Client.Status().Update(ctx, d)
	})).To(Succeed())
}

var rolledOut = appsv1.DeploymentStatus{Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: 1, AvailableReplicas: 1}

func (r rule) adoptionOf(target string) func(context.Context) *spokev1.AdoptionStatus {
	return func(ctx context.Context) *spokev1.AdoptionStatus { return r.on(ctx, target).Adoption }
}

func bePhase(phase spokev1.AdoptionPhase, message string) types.GomegaMatcher {
	return And(Not(BeNil()), HaveField("Phase", phase), HaveField("Message", ContainSubstring(message)))
}

var _ = Describe("Automatic adoption", func() {
	It("takes a bounded step a run, with a bounded number of rollouts, until it is within the tolerance", func(ctx SpecContext) {
		api, waiting := create(ctx, usage.Deployment("shop", "api", 1, "440m", "1Gi")), deploy(ctx, "api-gateway", 1)
		r := runRule(ctx, "{adoption: Auto, concurrency: 1, autoAdoption: {watch: 1s}}")
		Eventually(ctx, func(ctx context.Context) []string { return []string{requestsOf(api)(ctx), requestsOf(waiting)(ctx)} }).Should(Equal([]string{"440m 1Gi", "1500m 1536Mi"}))
		Consistently(ctx, r.adoptionOf("api"), "500ms").Should(bePhase(spokev1.AdoptionPending, ""))

		setStatus(ctx, waiting, rolledOut)
		Eventually(ctx, requestsOf(api)).Should(Equal("220m 512Mi"))
		Expect(edge.Client.Delete(ctx, waiting)).To(Succeed())
		setStatus(ctx, api, rolledOut)
		Eventually(ctx, r.adoptionOf("api")).Should(bePhase(spokev1.AdoptionAdopted, "cpu 440m to 220m"))
		r.rerun(ctx)
		Eventually(ctx, requestsOf(api)).Should(Equal("220m 256Mi"))
	})

	DescribeTable("undoes a change, and does not make it again, when the workload", func(ctx SpecContext, name, limits, why string, harm func(context.Context, rule, *appsv1.Deployment)) {
		d := deploy(ctx, name, 1, limitedTo("1Gi", "2Gi"))
		r := runRule(ctx, "{adoption: Auto, autoAdoption: {"+limits+"}}")
		harm(ctx, r, d)
		Eventually(ctx, r.adoptionOf(name)).Should(bePhase(spokev1.AdoptionUndone, why))
		Expect(requestsOf(d)(ctx)).To(Equal("1 1Gi"))
		Expect(field(ctx, "deployment/"+name, ".spec.template.spec.containers[0].resources.limits.memory")).To(Equal("2Gi"))
		r.rerun(ctx)
		Eventually(ctx, r.adoptionOf(name)).Should(bePhase(spokev1.AdoptionUndone, "left alone until"))
		Expect(requestsOf(d)(ctx)).To(Equal("1 1Gi"))
	},
		Entry("is OOM-killed later, across a restart of the spoke", "watched", "", "OOM-killed", func(ctx context.Context, r rule, d *appsv1.Deployment) {
			Eventually(ctx, requestsOf(d)).Should(Equal("500m 512Mi"))
			Expect(edge.Spoke().Restart(ctx)).To(Succeed())
			setStatus(ctx, d, rolledOut)
			Eventually(ctx, r.adoptionOf(d.Name)).Should(bePhase(spokev1.AdoptionWatching, ""))
			oomKill(ctx, d)
		}),
		Entry("crashes", "failing", "", "crashed", func(ctx context.Context, _ rule, d *appsv1.Deployment) {
			Eventually(ctx, requestsOf(d)).Should(Equal("500m 512Mi"))
			passingPod(ctx, d, restarted("Error"))
		}),
		Entry("is evicted for lack of memory", "evicted", "", "evicted", func(ctx context.Context, _ rule, d *appsv1.Deployment) {
			Eventually(ctx, requestsOf(d)).Should(Equal("500m 512Mi"))
			passingPod(ctx, d, func() corev1.PodStatus {
				return corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: "The node was low on resource: memory. "}
			})
		}),
		Entry("passes its progress deadline", "api", "", "progress deadline", func(ctx context.Context, _ rule, d *appsv1.Deployment) {
			Eventually(ctx, requestsOf(d)).Should(Equal("500m 512Mi"))
			setStatus(ctx, d, appsv1.DeploymentStatus{Conditions: []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionFalse, Reason: "ProgressDeadlineExceeded"},
			}})
		}),
		Entry("never rolls out", "api", "rolloutTimeout: 1s", "no progress for 1s", func(context.Context, rule, *appsv1.Deployment) {}),
	)

	It("leaves alone what Argo CD or Flux manages, and says why", func(ctx SpecContext) {
		argo := deploy(ctx, "api", 1, func(d *appsv1.Deployment) {
			d.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:shop/api"}
		})
		flux := deploy(ctx, "api-gateway", 1, func(d *appsv1.Deployment) { d.Labels["kustomize.toolkit.fluxcd.io/name"] = "shop" })
		r := runRule(ctx, "adoption: Auto")
		Eventually(ctx, r.adoptionOf("api")).Should(bePhase(spokev1.AdoptionHeld, "Argo CD manages it"))
		Eventually(ctx, r.adoptionOf("api-gateway")).Should(bePhase(spokev1.AdoptionHeld, "Flux manages it"))
		Expect(hubward(ctx, "apply", "deployment/api")).Error().To(MatchError(ContainSubstring("Argo CD manages it")))
		Expect([]string{requestsOf(argo)(ctx), requestsOf(flux)(ctx)}).To(HaveEach("1 1Gi"))
	})
})

var _ = Describe("hubward recommendations", func() {
	It("applies one piece of advice to a workload, and undoes it exactly", func(ctx SpecContext) {
		d := deploy(ctx, "api", 6, func(d *appsv1.Deployment) {
			delete(d.Spec.Template.Spec.Containers[0].Resources.Requests, corev1.ResourceMemory)
		})
		before := field(ctx, "deployment/api", ".spec")
		r := runRule(ctx, "recommenders: [{name: Resource}, {name: Replicas}]")
		Expect(hubward(ctx, "apply")).Error().To(MatchError(ContainSubstring("either name workloads")))
		Expect(hubward(ctx, "apply", "--all", "--dry-run")).To(Equal("deployment shop/api: app: cpu 1 to 210m, memory none to 220Mi (dry run)\n"))
		Expect(field(ctx, "deployment/api", ".spec")).To(Equal(before))

		must(hubward(ctx, "apply", "deployment/api", "-n", "shop"))
		Expect(requestsOf(d)(ctx)).To(Equal("210m 220Mi"))
		Expect(hubward(ctx, "apply", "deployment/api", "--recommender", "replicas")).Error().To(MatchError(ContainSubstring("changed since the advice was given")))
		r.rerun(ctx)
		Expect(r.adoptionOf("api")(ctx)).To(bePhase(spokev1.AdoptionAdopted, "cpu 1 to 210m"))

		must(hubward(ctx, "undo", "deployment/api"))
		Expect(field(ctx, "deployment/api", ".spec")).To(Equal(before))
		Expect(hubward(ctx, "undo", "deployment/api")).Error().To(MatchError(ContainSubstring("no adopted advice")))
	})

	It("undoes a change whose Recommendation is gone", func(ctx SpecContext) {
		d := deploy(ctx, "api", 1)
		r := runRule(ctx, "")
		must(hubward(ctx, "apply", "deployment/api"))
		Expect(edge.Client.Delete(ctx, &r.recommendations(ctx)[0])).To(Succeed())
		Expect(hubward(ctx, "undo", "--all", "--selector", "app=other")).To(HavePrefix("Nothing changed"))
		Expect(hubward(ctx, "undo", "--all", "--dry-run")).To(ContainSubstring("cpu 210m to 1"))
		must(hubward(ctx, "undo", "deployment/api"))
		Expect(requestsOf(d)(ctx)).To(Equal("1 1Gi"))
	})

	It("scales a StatefulSet only by force", func(ctx SpecContext) {
		spec := usage.Deployment("shop", "db", 5, "1", "1Gi").Spec
		create(ctx, &appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"},
			Spec:       appsv1.StatefulSetSpec{Replicas: spec.Replicas, Selector: spec.Selector, Template: spec.Template},
		})
		runRule(ctx, "{resourceSelectors: [{apiVersion: apps/v1, kind: StatefulSet}], recommenders: [{name: Replicas}]}")
		Expect(hubward(ctx, "apply", "--all")).Error().To(MatchError(ContainSubstring("quorum")))
		Expect(field(ctx, "statefulset/db", ".spec.replicas")).To(Equal("5"))
		Expect(hubward(ctx, "apply", "statefulset/db", "--force")).To(ContainSubstring("replicas 5 to 2"))
	})

	It("does not undo over someone's later change", func(ctx SpecContext) {
		d := deploy(ctx, "api", 1)
		runRule(ctx, "")
		must(hubward(ctx, "apply", "--selector", "app=api"))
		must(edge.Kubectl(ctx, "set", "resources", "-n", "shop", "deployment/api", "--requests=cpu=300m"))
		Expect(hubward(ctx, "undo", "--all")).Error().To(MatchError(ContainSubstring("has been changed since")))
		Expect(requestsOf(d)(ctx)).To(Equal("300m 220Mi"))
	})

	It("exports patches that Kustomize applies, and keeps earlier ones", func(ctx SpecContext) {
		deploy(ctx, "api", 1)
		deploy(ctx, "api-gateway", 1)
		apply(ctx, "widget/gadget", gadget)
		runRule(ctx, "resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: example.com/v1, kind: Widget}]")
		dir := GinkgoT().TempDir()
		must(hubward(ctx, "export", "deployment/api", "--dir", dir, "--omit-namespace"))
		must(hubward(ctx, "export", "widget/gadget", "--dir", dir))

		manifests := gadget
		for _, name := range []string{"api", "api-gateway"} {
			d := usage.Deployment("", name, 1, "1", "1Gi")
			d.TypeMeta = metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}
			manifests += "\n---\n" + string(must(yaml.Marshal(d)))
		}
		Expect(os.WriteFile(filepath.Join(dir, "apps.yaml"), []byte(manifests), 0o644)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte("namespace: shop\nresources: [apps.yaml]\ncomponents: [shop]"), 0o644)).To(Succeed())
		Expect(edge.Kubectl(ctx, "apply", "--dry-run=server", "-k", dir, "-o",
			"jsonpath={range .items[*]}{.metadata.name}={.spec.template.spec.containers[0].resources.requests.cpu} {end}")).To(Equal("api=210m api-gateway=1 gadget=210m "))
	})
})

//go:build real

package recommendations_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
	"github.com/hubward/hubward/e2e/usage"
)

// manifestOf returns the Deployment shop/api with a CPU request, as one line.
func manifestOf(cpu string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: api, namespace: shop}, spec: {selector: {matchLabels: {app: api}}, `+
		`template: {metadata: {labels: {app: api}}, spec: {containers: [{name: app, image: example.com/app, resources: {requests: {cpu: %q, memory: 1Gi}}}]}}}}`, cpu)
}

var _ = Describe("Advice on a workload that has an owner", func() {
	api := &appsv1.Deployment{ObjectMeta: In("shop", "api")}

	It("is held for Helm, whose upgrades go on working, also after a forced change is undone", func(ctx SpecContext) {
		release := lab.Release{Name: "shop", Namespace: "shop", Chart: GinkgoT().TempDir()}
		Expect(os.Mkdir(filepath.Join(release.Chart, "templates"), 0o755)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(release.Chart, "Chart.yaml"), []byte("{apiVersion: v2, name: shop, version: 1.0.0}"), 0o644)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(release.Chart, "templates", "api.yaml"), must(yaml.JSONToYAML([]byte(manifestOf("{{ .Values.cpu }}")))), 0o644)).To(Succeed())
		Expect(edge.Install(ctx, release, lab.Values{"cpu": "1"})).To(Succeed())
		DeferCleanup(edge.UninstallWithoutHooks, release)

		r := runRule(ctx, "adoption: Auto")
		Eventually(ctx, r.adoptionOf("api")).Should(bePhase(spokev1.AdoptionHeld, "Helm manages it"))
		must(hubward(ctx, "apply", "deployment/api", "--force"))
		must(hubward(ctx, "undo", "deployment/api"))
		Expect(edge.Install(ctx, release, lab.Values{"cpu": "2"})).To(Succeed())
		Expect(requestsOf(api)(ctx)).To(Equal("2 1Gi"))
	})

	It("is refused for any program that owns the fields", func(ctx SpecContext) {
		d := usage.Deployment("shop", "api", 1, "1", "1Gi")
		Expect(edge.Client.Create(ctx, d, client.FieldOwner("deployer"))).To(Succeed())
		DeferCleanup(func(ctx context.Context) { Remove(ctx, edge, d) })
		runRule(ctx, "")
		Expect(hubward(ctx, "apply", "deployment/api")).Error().To(MatchError(ContainSubstring("the field manager deployer manages it")))
	})

	It("is not adopted again once kubectl apply has reverted it", func(ctx SpecContext) {
		manifest := filepath.Join(GinkgoT().TempDir(), "api.yaml")
		Expect(os.WriteFile(manifest, []byte("---\n"+manifestOf("1")), 0o644)).To(Succeed())
		must(edge.Kubectl(ctx, "apply", "-f", manifest))
		DeferCleanup(func(ctx context.Context) { Remove(ctx, edge, api) })
		r := runRule(ctx, "adoption: Auto")
		Eventually(ctx, r.adoptionOf("api")).Should(bePhase(spokev1.AdoptionRollingOut, ""))

		must(edge.Kubectl(ctx, "apply", "-f", manifest))
		Eventually(ctx, r.adoptionOf("api")).Should(bePhase(spokev1.AdoptionReverted, "overwritten"))
		r.rerun(ctx)
		Eventually(ctx, r.adoptionOf("api")).Should(bePhase(spokev1.AdoptionReverted, "left alone until"))
		Expect(requestsOf(api)(ctx)).To(Equal("1 1Gi"))
	})

	It("is exported as an override of its bundle's policy, for this cluster", func(ctx SpecContext) {
		policy := `
apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterBundlePolicy
metadata: {name: store}
spec:
  placement: {clusterSelector: {}}
  template:
    targetNamespace: shop
    manifests: [` + manifestOf("4") + `]
    patches: [{name: sizes, target: {kind: Deployment}, patch: "spec: {template: {spec: {containers: [{name: app, resources: {requests: {cpu: '1'}}}]}}}"}]
`
		DeferCleanup(func(ctx context.Context) { Eventually(ctx, Fetch(edge, api)).Should(BeNil()) })
		apply(ctx, "clusterbundlepolicy/store", policy)
		Eventually(ctx, Fetch(edge, api)).ShouldNot(BeNil())
		r := runRule(ctx, "adoption: Auto")
		Eventually(ctx, r.adoptionOf("api")).Should(bePhase(spokev1.AdoptionHeld, "the ClusterBundle store manages it"))

		file, _, _ := strings.Cut(must(hubward(ctx, "export", "--dir", GinkgoT().TempDir())), ": ")
		override := string(must(os.ReadFile(file)))
		Expect(override).To(And(ContainSubstring("spec.overrides of the clusterbundlepolicy store"), ContainSubstring("clusterNames:\n  - edge\n")))
		Expect(edge.Apply(ctx, policy+"  overrides:"+strings.ReplaceAll("\n"+override, "\n", "\n    "))).To(Succeed())
		Eventually(ctx, requestsOf(api)).Should(Equal("210m 220Mi"))
	})
})

var _ = Describe("Advice among other controllers", func() {
	It("follows a Rollout's workloadRef, keeps to its autoscaler, and is not stopped by a broken one", func(ctx SpecContext) {
		template := deploy(ctx, "api", 0)
		for name, ref := range map[string]string{"broken": "missing", "canary": "api"} {
			apply(ctx, "rollout.argoproj.io/"+name, fmt.Sprintf(`
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: %s, namespace: shop}
spec: {replicas: 1, workloadRef: {apiVersion: apps/v1, kind: Deployment, name: %s}}`, name, ref))
		}
		setRolloutStatus := func(status string) {
			must(edge.Kubectl(ctx, "patch", "-n", "shop", "rollout.argoproj.io/canary", "--subresource=status", "--type=merge", "--patch=status: "+status))
		}
		setRolloutStatus("{replicas: 1, updatedReplicas: 1, readyReplicas: 1, workloadObservedGeneration: '1'}")
		apply(ctx, "hpa/canary", autoscaler("Rollout", "canary", 1))

		r := runRule(ctx, "{adoption: Auto, resourceSelectors: [{apiVersion: apps/v1, kind: Deployment}, {apiVersion: argoproj.io/v1alpha1, kind: Rollout}]}")
		Expect(r.on(ctx, "broken").Evidence).To(ContainSubstring("workloadRef names no Deployment"))
		Expect(r.on(ctx, "api")).To(And(HaveField("Action", spokev1.ActionNone), HaveField("Evidence", ContainSubstring("Rollout canary runs its pod template"))))
		Expect(r.on(ctx, "canary")).To(And(advise("1 220Mi"), HaveField("Patch.Target.Name", "api")))
		Eventually(ctx, requestsOf(template)).Should(Equal("1 512Mi"))

		setRolloutStatus("{workloadObservedGeneration: '2', updatedReplicas: null, conditions: [{type: Progressing, status: 'False', reason: RolloutAborted}]}")
		Eventually(ctx, r.adoptionOf("canary")).Should(bePhase(spokev1.AdoptionUndone, "aborted"))
		Expect(requestsOf(template)(ctx)).To(Equal("1 1Gi"))
	})

	It("leaves to a VPA what it sets, and gives pods that a LimitRange and a quota admit", func(ctx SpecContext) {
		api, gateway := deploy(ctx, "api", 1), deploy(ctx, "api-gateway", 1)
		apply(ctx, "verticalpodautoscaler/api", `
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: api, namespace: shop}
spec: {targetRef: {kind: Deployment, name: api}, resourcePolicy: {containerPolicies: [{containerName: "*", controlledResources: [memory]}]}}`)
		apply(ctx, "limitrange/bounds", `
apiVersion: v1
kind: LimitRange
metadata: {name: bounds, namespace: shop}
spec: {limits: [{type: Container, min: {cpu: 300m}, default: {cpu: 1500m}}]}`)
		create(ctx, &corev1.ResourceQuota{ObjectMeta: In("shop", "team"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"requests.memory": resource.MustParse("2Gi")}}})

		r := runRule(ctx, "")
		Expect(r.on(ctx, "api")).To(And(advise("300m 1Gi"), HaveField("Evidence", ContainSubstring("left to the VerticalPodAutoscaler api"))))
		Expect(r.on(ctx, "api-gateway")).To(And(advise("2010m 1Gi"), HaveField("AtRisk", true), HaveField("Evidence", ContainSubstring("ResourceQuota team has no room"))))
		must(hubward(ctx, "apply", "--all"))
		for _, d := range []*appsv1.Deployment{api, gateway} {
			Eventually(ctx, func() error { return edge.Client.Create(ctx, podOf(Get(ctx, edge, d)), client.DryRunAll) }).Should(Succeed())
		}
	})

	It("prints a request of 0.1Gi in MiB", func(ctx SpecContext) {
		create(ctx, usage.Deployment("shop", "api", 2, "210m", "0.1Gi"))
		runRule(ctx, "")
		Expect(hubward(ctx, "--spoke")).To(ContainSubstring("memory 102.4Mi to 220Mi"))
		Expect(field(ctx, "recommendations", ".items[*].status.saving.memory")).To(Equal("-235Mi"))
	})
})

var _ = Describe("A store that clusters share", func() {
	It("stalls a rule that has no cluster label", func(ctx SpecContext) {
		Create(ctx, spare, usage.Deployment(metav1.NamespaceDefault, "api", 1, "1", "1Gi"))
		Expect(spare.InstallSpoke(ctx, lab.Values{"prometheus.address": "http://" + store})).To(Succeed())
		r := startRuleOn(ctx, spare, "namespaceSelector: {matchNames: [default]}")
		Eventually(ctx, r.ready).Should(MatchRegexp("^False SharedPrometheus: set prometheus.clusterLabel.*the label cluster has the values another, edge"))
	})

	It("stalls a rule that meets a running pod which is not this cluster's", func(ctx SpecContext) {
		create(ctx, podOf(deploy(ctx, "shared", 1)))
		Eventually(ctx, startRule(ctx, "").ready).Should(MatchRegexp("^False SharedPrometheus.*the pod shop/shared-.* is not in this cluster"))
	})
})

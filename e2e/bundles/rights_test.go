package bundles_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("Rights", func() {
	It("hold a Bundle to its namespace, and its pods to the level of Functions", func(ctx SpecContext) {
		const rbac = "rbac.authorization.k8s.io/v1"
		apply(ctx, hub, namespace("team"))
		apply(ctx, canary, namespace("team"))
		privileged := "spec: {containers: [{name: a, image: a, securityContext: {privileged: true}}]}"
		publish(charts, "spy", "1.0.0", map[string]string{"templates/a.yaml": configMap("a", "{{ (lookup `v1` `Secret` `hubward-spoke` `hubward-identity`).data }}")})
		publish(charts, "hooked", "1.0.0", map[string]string{"templates/a.yaml": configMap("a", "a"), "templates/hook.yaml": object("v1", "Pod", hook("p", "post-install"), privileged)})
		for template, complaint := range map[string]string{
			manifests(configMap("a, namespace: default", "a")):                                                         "nothing outside its namespace",
			manifests(object(rbac, "ClusterRole", "team")):                                                             "nothing outside its namespace",
			manifests(object("v1", "ResourceQuota", "more", "spec: {hard: {pods: '1000'}}")):                           "has only the rights",
			manifests(object("batch/v1", "CronJob", "c", "spec: {jobTemplate: {spec: {template: {"+privileged+"}}}}")): "Pod Security level restricted",
			manifests(object(rbac, "RoleBinding", "r", "roleRef: {kind: ClusterRole, name: edit}")):                    "pod-security.kubernetes.io/enforce=restricted",
			chart("spy", "1.0.0"):    `cannot get resource "secrets"`,
			chart("hooked", "1.0.0"): "Pod Security level restricted",
		} {
			apply(ctx, hub, teamPolicy("team", onCanary, template))
			Eventually(ctx, statusOf("team/app")).Should(say("canary", complaint))
		}
		Expect(canary.Kubectl(ctx, "get", "configmaps,pods,secrets,resourcequotas,cronjobs", "-n", "team")).To(BeEmpty())

		apply(ctx, hub, teamPolicy("team", onCanary, manifests(deployment("web", "web"), object(rbac, "Role", "reader", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]"))))
		awaitReady(ctx, "team/app")
	})

	It("are none by default, and a refusal gives the fix", func(ctx SpecContext) {
		apply(ctx, solo, object("spoke.hubward.dev/v1alpha1", "ClusterBundle", "default", "spec: "+fields(manifests(configMap("refused", "a")))))
		Eventually(ctx, on(solo, "ClusterBundle default").field(readyMessage)).Should(say("NotAccepted", "bundles.clusterRole"))
		Expect(on(solo, "ConfigMap default/refused").uid(ctx)).To(Equal(absent))
		on(solo, "ClusterBundle default").delete(ctx)
		Eventually(ctx, on(solo, "ClusterBundle default").uid).Should(Equal(absent))
	})

	It("that the owner takes away are reported, and the spoke never uses its own", func(ctx SpecContext) {
		const onProd = "placement: {clusterNames: [prod]}"
		apply(ctx, hub, namespace("revoked"), teamPolicy("revoked", onProd+", createNamespace: true", manifests(configMap("team", "a"))))
		awaitReady(ctx, "revoked/app")
		Expect(on(prod, "Namespace revoked").now(ctx, `.metadata.labels.pod-security\.kubernetes\.io/enforce`)).To(Equal("restricted"))
		apply(ctx, hub, clusterPolicy("revoked", onProd, "targetNamespace: revoked", manifests(configMap("cluster", "a"))))
		awaitReady(ctx, "revoked")

		restore := func(ctx context.Context) error { return prod.InstallSpoke(ctx, acceptAll) }
		DeferCleanup(restore)
		Expect(prod.InstallSpoke(ctx, lab.Values{"bundles.clusterRole": "view", "bundles.namespaces": []string{"others"}})).To(Succeed())
		Eventually(ctx, statusOf("revoked/app")).Should(beStalled("prod NotAccepted", "bundles.namespaces"))
		for _, name := range []string{"team", "cluster"} {
			on(prod, "ConfigMap revoked/"+name).patch(ctx, "data: {key: drifted}")
		}
		Eventually(ctx, statusOf("revoked")).Should(beStalled("prod ApplyRefused", "bundles.clusterRole lacks a right"))
		Expect(prod.Kubectl(ctx, "get", "configmaps", "-n", "revoked", "-o", "jsonpath={.items[*].data.key}")).To(Equal("drifted drifted"))

		Expect(restore(ctx)).To(Succeed())
		awaitReady(ctx, "revoked")
		awaitReady(ctx, "revoked/app")
		Expect(prod.Kubectl(ctx, "get", "configmaps", "-n", "revoked", "-o", "jsonpath={.items[*].data.key}")).To(Equal("a a"))
	})

	It("under a contract are the buyer's", func(ctx SpecContext) {
		Expect(prod.AddNodes(ctx, lab.Node{Name: "lent"})).To(Succeed())
		DeferCleanup(on(prod, "Node lent").delete)
		apply(ctx, prod, object("spoke.hubward.dev/v1alpha1", "Flavor", "spare", "spec: {limit: {cpu: '2', memory: 4Gi}, nodeSelector: {matchLabels: {kubernetes.io/hostname: lent}}}"))
		apply(ctx, canary, object("spoke.hubward.dev/v1alpha1", "Solver", "burst, namespace: default", "spec: {request: {cpu: '2', memory: 4Gi}, purchase: true, functionNamespaces: [buyer]}"))
		solver := &spokev1.Solver{ObjectMeta: In("default", "burst")}
		Eventually(ctx, Fetch(canary, solver)).Should(Have("Status.Phase", spokev1.RunSolved))
		bought := Get(ctx, canary, solver).Status.Purchase
		placement := "placement: {contracts: [" + bought.Contract + "]}"

		apply(ctx, hub, namespace("buyer"), teamPolicy("buyer", placement, manifests(object("networking.k8s.io/v1", "NetworkPolicy", "open", "spec: {podSelector: {}}"))))
		Eventually(ctx, statusOf("buyer/app")).Should(say("prod ApplyRefused", "networkpolicies"))
		apply(ctx, hub, teamPolicy("buyer", placement, manifests(configMap("a, finalizers: [example.com/hold]", "a"))))
		Eventually(ctx, statusOf("buyer/app")).Should(beStalled("a buyer may add no finalizer"))
		publish(charts, "bought", "1.0.0", map[string]string{"templates/web.yaml": deployment("web", "web")})
		apply(ctx, hub, teamPolicy("buyer", placement, chart("bought", "1.0.0")))
		awaitReady(ctx, "buyer/app")

		Remove(ctx, canary, solver)
		Eventually(ctx, on(prod, "Namespace "+bought.Namespace).uid).Should(Equal(absent))
	})

	It("end with leaving and uninstalling, which keep the workloads", func(ctx SpecContext) {
		leaver, err := theLab.StartCluster(ctx, "leaver")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(leaver.Destroy)
		Expect(leaver.Join(ctx, hub, nil, nil)).To(Succeed())
		apply(ctx, hub, clusterPolicy("leaver", "placement: {clusterNames: [leaver]}", manifests(configMap("stays", "a"))))
		Eventually(ctx, statusOf("leaver")).Should(beStalled("leaver NotAccepted", "bundles.clusterRole"))
		Expect(leaver.InstallSpoke(ctx, acceptAll)).To(Succeed())
		awaitReady(ctx, "leaver")
		object := on(leaver, "ConfigMap default/stays")
		first := object.now(ctx, uid)

		Expect(leaver.Hubward(ctx, "leave", "--restore", "--yes", "--hub-kubeconfig", hub.Kubeconfig)).Error().To(Succeed())
		Expect(leaver.Uninstall(lab.SpokeRelease)).To(Succeed())
		on(leaver, "ClusterBundle leaver").delete(ctx)
		Eventually(ctx, on(leaver, "ClusterBundle leaver").uid).Should(Equal(absent))
		Expect(object.uid(ctx)).To(Equal(first))
	})
})

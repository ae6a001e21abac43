package bundles_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

func shared(name, data string) string {
	return object("v1", "Secret", name+", namespace: "+lab.HubNamespace+", labels: {hubward.dev/share: 'true'}", "stringData: "+data)
}

var _ = Describe("Manifests", func() {
	It("arrive with placeholders, overrides, patches and Secrets, and are listed by explain", func(ctx SpecContext) {
		apply(ctx, hub, shared("pull-login", "{password: first}"))
		apply(ctx, hub, clusterPolicy("basic",
			`placement: {clusterSelector: {}}, overrides: [{clusterNames: [prod], patch: {patches: [{name: slow, patch: "spec: {revisionHistoryLimit: 2}"}]}}]`,
			"targetNamespace: basic", manifests(deployment("web", "web"), configMap("site", "${cluster.name}")), "secrets: [{name: pull-login}]",
			`patches: [{name: slow, target: {kind: Deployment}, patch: "spec: {revisionHistoryLimit: 1}"},
				{name: tier, target: {name: site}, patch: '[{"op": "add", "path": "/data/tier", "value": "${cluster.labels.tier}"}]'}]`))
		awaitReady(ctx, "basic")
		for cluster, limit := range map[*lab.Cluster]string{canary: "1", prod: "2"} {
			Expect(on(cluster, "ConfigMap basic/site").now(ctx, ".data")).To(MatchJSON(fmt.Sprintf(`{"key": %q, "tier": %[1]q}`, cluster.Name)))
			Expect(on(cluster, "Deployment basic/web").now(ctx, ".spec.revisionHistoryLimit")).To(Equal(limit))
			Expect(on(cluster, "Deployment basic/web").now(ctx, ".status.readyReplicas")).To(Equal("1"))
		}
		Eventually(ctx, func(ctx context.Context) (string, error) {
			return hub.Hubward(ctx, "explain", "clusterbundlepolicy/basic", "--cluster", "prod")
		}).Should(say("Deployment basic/web", "Secret basic/pull-login"))

		By("following the shared Secret")
		apply(ctx, hub, shared("pull-login", "{password: second}"))
		Eventually(ctx, Fetch(prod, &corev1.Secret{ObjectMeta: In("basic", "pull-login")})).Should(Have("Data", map[string][]byte{"password": []byte("second")}))
	})

	It("cost two writes of the inventory when they are new", func(ctx SpecContext) {
		began := time.Now()
		ship(ctx, "counted", manifests(configMap("counted", "a")))
		awaitReady(ctx, "counted")
		Eventually(ctx, func() (verbs []string, _ error) {
			writes, err := canary.WritesSince(began, lab.SpokeUser)
			for _, write := range writes {
				if strings.HasPrefix(write.Name, "inventory-clusterbundle-counted-") {
					verbs = append(verbs, write.Verb)
				}
			}
			return verbs, err
		}).Should(Equal([]string{"create", "update"}))
	})

	DescribeTable("are refused at kubectl apply", func(ctx SpecContext, spec, template, complaint string) {
		Expect(tryApply(ctx, hub, clusterPolicy("refused", spec, template))).To(MatchError(ContainSubstring(complaint)))
	},
		Entry("with a Secret's data", onCanary, manifests(object("v1", "Secret", "login", "stringData: {password: x}")), "the Secret login has data"),
		Entry("with a Secret's data in an override", onCanary+", overrides: [{clusterNames: [prod], patch: {"+manifests(object("v1", "Secret", "login", "data: {a: eA==}"))+"}}]",
			manifests(configMap("a", "a")), "spec.template.secrets"),
		Entry("with a Secret's data in a patch", onCanary, manifests(configMap("a", "a"))+`, patches: [{name: p, target: {kind: Secret}, patch: "stringData: {a: b}"}]`, "may not hold a Secret's data"),
		Entry("with a list, which could hide one", onCanary, manifests(object("v1", "List", "all", "items: []")), "each item must be one object"),
		Entry("without a name", onCanary, manifests("{apiVersion: v1, kind: ConfigMap}"), "metadata.name"),
		Entry("beside a chart", onCanary, manifests(configMap("a", "a"))+", chart: {repository: 'https://charts.example.com', name: a, version: 1.0.0}", "exactly one"),
	)

	It("are repaired on the event, but not where an autoscaler, an injector or ignoreFields has a field", func(ctx SpecContext) {
		webhook := object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "drift",
			"webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {caBundle: Cg==, service: {namespace: drift, name: none}}}]")
		ship(ctx, "drift", "ignoreFields: [{target: {name: free}, paths: [/data/key]}]", manifests(
			configMap("held", "a"), configMap("free", "a"), deployment("fixed", "web", "replicas: 1"), deployment("scaled", "web", "replicas: 1"), webhook,
			object("rbac.authorization.k8s.io/v1", "ClusterRole", "drift", "rules: []", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: 'true'}}]}")))
		awaitReady(ctx, "drift")
		held, scaled := on(canary, "ConfigMap drift/held"), on(canary, "Deployment drift/scaled")

		apply(ctx, canary, object("autoscaling/v2", "HorizontalPodAutoscaler", "scaled, namespace: drift", "spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: scaled}}"))
		for name, manager := range map[string]string{"scaled": "kube-controller-manager", "fixed": "kubectl"} {
			Expect(canary.Client.SubResource("scale").Patch(ctx, &appsv1.Deployment{ObjectMeta: In("drift", name)}, mergePatch("spec: {replicas: 3}"),
				client.WithSubResourceBody(&autoscalingv1.Scale{}), client.FieldOwner(manager))).To(Succeed())
		}
		Expect(canary.Kubectl(ctx, "patch", "validatingwebhookconfiguration", "drift", "-p", `{"webhooks":[{"name":"a.example.com","clientConfig":{"caBundle":"YQ=="}}]}`)).Error().To(Succeed())
		on(canary, "ConfigMap drift/free").patch(ctx, "data: {key: mine}")
		held.patch(ctx, "{data: {key: b, added: c}, metadata: {labels: null, annotations: null}}")
		Eventually(ctx, held.field(".data")).Should(MatchJSON(`{"key": "a", "added": "c"}`))
		Eventually(ctx, on(canary, "Deployment drift/fixed").field(".spec.replicas")).Should(Equal("1"))
		Eventually(ctx, scaled.field(".status.availableReplicas")).Should(Equal("3"))
		held.delete(ctx)
		Eventually(ctx, held.field(key)).Should(Equal("a"))
		awaitReady(ctx, "drift")

		By("writing nothing after a restart")
		versions := func(ctx context.Context) (all []string) {
			for _, name := range []string{"ConfigMap drift/free", "Deployment drift/scaled", "ValidatingWebhookConfiguration drift", "ClusterRole drift"} {
				all = append(all, on(canary, name).now(ctx, version))
			}
			return all
		}
		before := versions(ctx)
		restartSpoke(ctx, canary, "drift/held")
		Consistently(ctx, versions).Should(Equal(before))
		Expect(on(canary, "ConfigMap drift/free").now(ctx, key)).To(Equal("mine"))
		Expect(on(canary, "ValidatingWebhookConfiguration drift").now(ctx, ".webhooks[0].clientConfig.caBundle")).To(Equal("YQ=="))
		Expect(scaled.now(ctx, ".spec.replicas")).To(Equal("3"))
	})

	It("converge from any order, with CRDs, their objects, and what admission needs", func(ctx SpecContext) {
		priority := object("scheduling.k8s.io/v1", "PriorityClass", "ordered", "value: 0")
		ship(ctx, "order", manifests(
			object("order.example.com/v1", "Widget", "w, namespace: order-2", "spec: {size: 1}"), object("v1", "Pod", "p", "spec: "+pod("web", "priorityClassName: ordered")),
			crd("order", "Widget", "schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}"), priority, namespace("order-2")))
		awaitReady(ctx, "order")

		By("using a field that the same revision adds to the CRD")
		ship(ctx, "order", manifests(object("order.example.com/v1", "Widget", "w, namespace: order-2", "spec: {colour: red}"), crd("order", "Widget", anySchema), namespace("order-2")))
		Eventually(ctx, on(canary, "Widget.order.example.com order-2/w").field(".spec")).Should(MatchJSON(`{"colour": "red"}`))
	})

	It("go on past a kind that an operator has yet to install, and a webhook that is not up", func(ctx SpecContext) {
		webhook := object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "later", `webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1],
			clientConfig: {url: '`+admissionURL()+`', caBundle: `+admissionCA()+`}, rules: [{apiGroups: [later.example.com], apiVersions: [v1], operations: [CREATE], resources: ['*']}]}]`)
		ship(ctx, "later", manifests(object("later.example.com/v1", "Gadget", "g"), webhook, deployment("operator", "operator")))
		Eventually(ctx, statusOf("later")).Should(beWaiting("canary", "Gadget", "does not serve the kind"))
		Eventually(ctx, on(canary, "Deployment later/operator").field(".status.readyReplicas")).Should(Equal("1"))

		apply(ctx, canary, crd("later", "Gadget", anySchema))
		Eventually(ctx, statusOf("later")).Should(beWaiting("Gadget later/g", "failed calling webhook"))
		admits.Store(true)
		awaitReady(ctx, "later")
	})

	It("write and delete nothing of an edit that has a typo, and go on repairing the version before it", func(ctx SpecContext) {
		ship(ctx, "typo", manifests(configMap("a", "1"), configMap("b", "1"), deployment("web", "web")))
		awaitReady(ctx, "typo")
		web := on(canary, "Deployment typo/web").now(ctx, uid)
		recreatable := "web, annotations: {hubward.dev/recreate: 'true'}"
		for broken, complaint := range map[string]string{
			deployment(recreatable, "web", "replicaz: 2"):  ".spec.replicaz",
			deployment(recreatable, "web", "replicas: -1"): "spec.replicas",
			object("apps/v11", "Deployment", "web"):        "apps/v11",
		} {
			ship(ctx, "typo", manifests(configMap("a", "2"), configMap("c", "2"), broken))
			Eventually(ctx, statusOf("typo")).Should(beStalled("canary ApplyRefused", "Deployment", complaint))
		}
		on(canary, "ConfigMap typo/b").delete(ctx)
		Eventually(ctx, on(canary, "ConfigMap typo/b").field(key)).Should(Equal("1"))
		Expect(on(canary, "ConfigMap typo/a").now(ctx, key)).To(Equal("1"))
		Expect(on(canary, "ConfigMap typo/c").uid(ctx)).To(Equal(absent))
		Expect(on(canary, "Deployment typo/web").uid(ctx)).To(Equal(web))
	})

	It("name an immutable field, and recreate the object only if it says so", func(ctx SpecContext) {
		ship(ctx, "immutable", manifests(statefulSet("db", "one")))
		awaitReady(ctx, "immutable")
		db := on(canary, "StatefulSet immutable/db")
		first := db.now(ctx, uid)
		ship(ctx, "immutable", manifests(statefulSet("db", "two")))
		Eventually(ctx, statusOf("immutable")).Should(beStalled("ImmutableField", "StatefulSet immutable/db", "spec.serviceName", "hubward.dev/recreate"))
		Expect(db.uid(ctx)).To(Equal(first))

		ship(ctx, "immutable", manifests(statefulSet("db, annotations: {hubward.dev/recreate: 'true'}", "two")))
		awaitReady(ctx, "immutable")
		Expect(db.now(ctx, ".spec.serviceName")).To(Equal("two"))
	})

	It("take an object that is there only as takeOver says", func(ctx SpecContext) {
		apply(ctx, canary, namespace("taken"), configMap("same, namespace: taken", "a"), configMap("other, namespace: taken", "theirs"))
		both := manifests(namespace("taken"), configMap("same", "a"), configMap("other", "ours"))
		ship(ctx, "taken", both)
		Eventually(ctx, statusOf("taken")).Should(say("Conflict", "ConfigMap taken/same", "takeOver"))
		ship(ctx, "taken", both, "takeOver: IfSame")
		Eventually(ctx, statusOf("taken")).Should(beStalled("Conflict", "ConfigMap taken/other", "/data/key"))
		Expect(on(canary, "ConfigMap taken/same").now(ctx, ".metadata.labels")).To(BeEmpty())
		ship(ctx, "taken", both, "takeOver: Always")
		awaitReady(ctx, "taken")
		Expect(on(canary, "ConfigMap taken/other").now(ctx, key)).To(Equal("ours"))

		By("removing a field that its earlier owner had set too")
		ship(ctx, "taken", manifests(namespace("taken"), object("v1", "ConfigMap", "same"), configMap("other", "ours")))
		awaitReady(ctx, "taken")
		Expect(on(canary, "ConfigMap taken/same").now(ctx, key)).To(BeEmpty())
	})

	It("are all tracked after the spoke dies in the middle of 2,000", func(ctx SpecContext) {
		objects := make([]string, 2000)
		for i := range objects {
			objects[i] = configMap(fmt.Sprint("c", i), "a")
		}
		count := func(ctx context.Context) (int, error) {
			list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMapList"}}
			err := prod.Client.List(ctx, list, client.InNamespace("many"))
			return len(list.Items), err
		}
		place := func(objects ...string) {
			apply(ctx, hub, clusterPolicy("many", "placement: {clusterNames: [prod]}", "targetNamespace: many", manifests(objects...)))
		}
		place(objects...)
		Eventually(ctx, count).WithTimeout(3 * time.Minute).Should(BeNumerically(">", 0))
		Expect(prod.Spoke().Restart(ctx)).To(Succeed())
		Eventually(ctx, statusOf("many")).WithTimeout(3 * time.Minute).Should(beReady())
		Expect(count(ctx)).To(Equal(2000))

		place(objects[0])
		Eventually(ctx, count).WithTimeout(3 * time.Minute).Should(BeNumerically("<", 2000))
		Expect(prod.Spoke().Restart(ctx)).To(Succeed())
		Eventually(ctx, count).WithTimeout(3 * time.Minute).Should(Equal(1))
		awaitReady(ctx, "many")
	})
})

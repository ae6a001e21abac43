package bundles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const storedVersion = ".spec.versions[?(@.storage==true)].name"

// twoVersions is a CRD of the kind Widget whose objects are now stored as v2.
func twoVersions(group string) string {
	return strings.Replace(crd(group, "Widget", anySchema), "storage: true, ", "storage: false, "+anySchema+"}, {name: v2, served: true, storage: true, ", 1)
}

func statefulSet(metadata, service string, more ...string) string {
	return object("apps/v1", "StatefulSet", metadata, "spec: "+fields(append(more,
		"serviceName: "+service, "selector: {matchLabels: {app: db}}", "template: {metadata: {labels: {app: db}}, spec: "+pod("db")+"}")...))
}

var _ = Describe("A chart's crds/", func() {
	It("stay upgraded when the chart is rolled back, and follow it through a rename", func(ctx SpecContext) {
		publish(charts, "forward", "1.0.0", map[string]string{"crds/a.yaml": crd("forward", "Widget", anySchema), "templates/web.yaml": deployment("web", "web")})
		publish(charts, "forward", "2.0.0", map[string]string{"crds/a.yaml": twoVersions("forward"), "templates/web.yaml": deployment("web", "crash")})
		publish(charts, "forward", "3.0.0", map[string]string{
			"crds/a.yaml": strings.Replace(twoVersions("forward"), "plural:", "shortNames: [fw], plural:", 1), "templates/web.yaml": deployment("web", "web"),
		})
		definition := on(canary, "CustomResourceDefinition widgets.forward.example.com")
		apply(ctx, hub, clusterPolicy("forward", canaryFirst, "targetNamespace: forward", chart("forward", "1.0.0")))
		awaitReady(ctx, "forward")
		apply(ctx, hub, clusterPolicy("forward", canaryFirst, "targetNamespace: forward", chart("forward", "2.0.0")))
		Eventually(ctx, statusOf("forward")).Should(beStalled("RolledBack"))
		Expect(history(canary, "forward")()).To(ContainElement("3 deployed Rollback complete"))
		Expect(definition.now(ctx, storedVersion)).To(Equal("v2"))

		withdraw(ctx, "forward")
		apply(ctx, hub, clusterPolicy("forward-2", onCanary, "targetNamespace: forward", chart("forward", "3.0.0", "releaseName: forward")))
		awaitReady(ctx, "forward-2")
		Expect(definition.now(ctx, ".spec.names.shortNames[0]")).To(Equal("fw"))
	})

	It("are not changed by another chart that has a copy, even after their own is withdrawn", func(ctx SpecContext) {
		publish(charts, "owner", "1.0.0", map[string]string{"crds/a.yaml": twoVersions("copied"), "templates/a.yaml": configMap("a", "a")})
		publish(charts, "borrower", "9.0.0", map[string]string{"crds/a.yaml": crd("copied", "Widget", anySchema), "templates/a.yaml": configMap("a", "{{ .Values.a }}")})
		ship(ctx, "owner", chart("owner", "1.0.0"))
		awaitReady(ctx, "owner")
		ship(ctx, "borrower", chart("borrower", "9.0.0", "values: {a: one}"))
		awaitReady(ctx, "borrower")
		withdraw(ctx, "owner")
		Eventually(ctx, on(canary, "ClusterBundle owner").uid).Should(Equal(absent))
		ship(ctx, "borrower", chart("borrower", "9.0.0", "values: {a: two}"))
		awaitReady(ctx, "borrower")
		Expect(on(canary, "CustomResourceDefinition widgets.copied.example.com").now(ctx, storedVersion)).To(Equal("v2"))
	})
})

var _ = Describe("An edit", func() {
	It("of a chart whose install failed keeps the passwords in use, and finishes the set-up", func(ctx SpecContext) {
		publish(charts, "retried", "1.0.0", map[string]string{
			"templates/password.yaml": object("v1", "Secret", hook("password", "pre-install"), `stringData: {random: "{{ randAlphaNum 16 }}"}`),
			"templates/check.yaml":    job(hook("check", "pre-install", "helm.sh/hook-weight: '-1'"), "{{ .Values.check }}"),
			"templates/setup.yaml":    job(hook("setup", "post-install"), "{{ .Values.setup }}"),
			"templates/db.yaml":       deployment("db", "db"),
		})
		ship(ctx, "retried", chart("retried", "1.0.0", "values: {check: crash, setup: crash}"))
		Eventually(ctx, statusOf("retried")).Should(beStalled("HookFailed", "Job check"))
		ship(ctx, "retried", chart("retried", "1.0.0", "values: {check: tool, setup: crash}"))
		Eventually(ctx, statusOf("retried")).Should(beStalled("HookFailed", "Job setup"))
		password := on(canary, "Secret retried/password").now(ctx, ".data.random")

		ship(ctx, "retried", chart("retried", "1.0.0", "values: {check: tool, setup: tool}"))
		awaitReady(ctx, "retried")
		Expect(on(canary, "Secret retried/password").now(ctx, ".data.random")).To(Equal(password))
		Expect(on(canary, "Job retried/setup").now(ctx, ".status.succeeded")).To(Equal("1"))
	})

	It("of an immutable field may have a hook that deletes the object", func(ctx SpecContext) {
		publish(charts, "migrated", "1.0.0", map[string]string{
			"templates/db.yaml": statefulSet("db", "'{{ .Values.service }}'"), "templates/migrate.yaml": job(hook("migrate", "pre-upgrade"), "hang"),
		})
		ship(ctx, "migrated", chart("migrated", "1.0.0", "values: {service: one}"))
		awaitReady(ctx, "migrated")
		ship(ctx, "migrated", chart("migrated", "1.0.0", "values: {service: two}"))
		Eventually(ctx, statusOf("migrated")).Should(beWaiting("HookRunning"))

		By("doing what the hook's pod would")
		db := on(canary, "StatefulSet migrated/db")
		db.delete(ctx)
		Consistently(ctx, db.uid).Should(Equal(absent))
		finishPod(ctx, canary, "migrated", "migrate")
		awaitReady(ctx, "migrated")
		Expect(db.now(ctx, ".spec.serviceName")).To(Equal("two"))
	})

	It("may end rolling updates, and go back to them", func(ctx SpecContext) {
		ship(ctx, "strategy", manifests(deployment("web", "web"), statefulSet("db", "db")))
		awaitReady(ctx, "strategy")
		web := on(canary, "Deployment strategy/web")
		first := web.now(ctx, uid)
		ship(ctx, "strategy", manifests(deployment("web", "web", "strategy: {type: Recreate}"), statefulSet("db", "db", "updateStrategy: {type: OnDelete}")))
		awaitReady(ctx, "strategy")
		Expect(web.now(ctx, ".spec.strategy")).To(MatchJSON(`{"type": "Recreate"}`))
		Expect(on(canary, "StatefulSet strategy/db").now(ctx, ".spec.updateStrategy")).To(MatchJSON(`{"type": "OnDelete"}`))
		ship(ctx, "strategy", manifests(deployment("web", "web"), statefulSet("db", "db")))
		awaitReady(ctx, "strategy")
		Expect(web.now(ctx, ".spec.strategy.type")).To(Equal("RollingUpdate"))
		Expect(web.uid(ctx)).To(Equal(first))
	})

	It("that takes fields back from an autoscaler and from ignoreFields is Ready only with their values", func(ctx SpecContext) {
		autoscaler := object("autoscaling/v2", "HorizontalPodAutoscaler", "web", "spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}")
		ship(ctx, "back", "ignoreFields: [{target: {name: free}, paths: [/data/key]}]", manifests(deployment("web", "web"), autoscaler, configMap("free", "ours"), configMap("held", "a")))
		awaitReady(ctx, "back")
		on(canary, "ConfigMap back/free").patch(ctx, "data: {key: theirs}")
		on(canary, "ConfigMap back/held").delete(ctx)
		Eventually(ctx, on(canary, "ConfigMap back/held").field(key)).Should(Equal("a"))

		ship(ctx, "back", manifests(deployment("web", "web", "replicas: 3"), configMap("free", "ours")))
		awaitReady(ctx, "back")
		Expect(on(canary, "Deployment back/web").now(ctx, ".spec.replicas")).To(Equal("3"))
		Expect(on(canary, "ConfigMap back/free").now(ctx, key)).To(Equal("ours"))
	})

	It("recreates a claim only if it may be pruned too", func(ctx SpecContext) {
		apply(ctx, canary, lazyClass)
		ship(ctx, "volume", manifests(claim("data")))
		awaitReady(ctx, "volume")
		data := on(canary, "PersistentVolumeClaim volume/data")
		first := data.now(ctx, uid)
		sharedClaim := func(annotations string) string {
			return manifests(strings.Replace(claim("data, annotations: "+annotations), "ReadWriteOnce", "ReadWriteMany", 1))
		}
		ship(ctx, "volume", sharedClaim("{hubward.dev/recreate: 'true'}"))
		Eventually(ctx, statusOf("volume")).Should(beStalled("ImmutableField", "destroys its data"))
		Expect(data.uid(ctx)).To(Equal(first))
		ship(ctx, "volume", sharedClaim("{hubward.dev/recreate: 'true', hubward.dev/prune: 'true'}"))
		awaitReady(ctx, "volume")
		Expect(data.now(ctx, ".spec.accessModes[0]")).To(Equal("ReadWriteMany"))
	})
})

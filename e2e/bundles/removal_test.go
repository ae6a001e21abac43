package bundles_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

const clusterIdentity = "system:serviceaccount:" + lab.SpokeNamespace + ":cluster-bundles"

func claim(metadata string) string {
	return object("v1", "PersistentVolumeClaim", metadata, "spec: {storageClassName: lazy, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")
}

var lazyClass = object("storage.k8s.io/v1", "StorageClass", "lazy", "provisioner: example.com/none", "volumeBindingMode: WaitForFirstConsumer")

func fleetStatus(ctx context.Context) (string, error) {
	return hub.Hubward(ctx, "describe", "spoke", "canary")
}

var _ = Describe("Removal", func() {
	It("goes by inventory and UID, and keeps claims, Namespaces and CRDs", func(ctx SpecContext) {
		apply(ctx, canary, lazyClass)
		ship(ctx, "prune", manifests(configMap("stays", "a"), configMap("goes", "a"), configMap("replaced", "a"), deployment("web", "web"),
			configMap("pinned, annotations: {hubward.dev/prune: 'false'}", "a"), claim("data"), claim("scratch, annotations: {hubward.dev/prune: 'true'}"),
			namespace("prune-2"), crd("prune", "Widget", anySchema)))
		awaitReady(ctx, "prune")
		marks := ", labels: " + on(canary, "ConfigMap prune/goes").now(ctx, ".metadata.labels") + ", annotations: " + on(canary, "ConfigMap prune/goes").now(ctx, ".metadata.annotations")
		apply(ctx, canary, configMap("child, namespace: prune"+marks, "an operator's"))

		ship(ctx, "prune", manifests(configMap("stays", "a"), namespace("prune-2"), crd("prune", "Widget", anySchema)))
		Eventually(ctx, on(canary, "ClusterBundle prune").field(readyMessage)).Should(say("Removing"))
		on(canary, "ConfigMap prune/replaced").delete(ctx)
		apply(ctx, canary, configMap("replaced, namespace: prune"+marks, "somebody's"))
		Eventually(ctx, statusOf("prune")).Should(And(beReady(), say("canary Kept", "ConfigMap prune/pinned", "PersistentVolumeClaim prune/data")))
		for _, gone := range []string{"ConfigMap prune/goes", "Deployment prune/web", "PersistentVolumeClaim prune/scratch"} {
			Expect(on(canary, gone).uid(ctx)).To(Equal(absent))
		}
		Eventually(ctx, func(ctx context.Context) (string, error) {
			return canary.Kubectl(ctx, "get", "pods,replicasets", "-n", "prune")
		}).Should(BeEmpty())

		withdraw(ctx, "prune")
		Eventually(ctx, fleetStatus).Should(say("Namespace prune-2", "CustomResourceDefinition widgets.prune.example.com"))
		Eventually(ctx, on(canary, "ClusterBundle prune").uid).Should(Equal(absent))
		Expect(on(canary, "ConfigMap prune/stays").uid(ctx)).To(Equal(absent))
		for _, kept := range []string{
			"ConfigMap prune/child", "ConfigMap prune/replaced", "ConfigMap prune/pinned", "PersistentVolumeClaim prune/data",
			"Namespace prune", "Namespace prune-2", "CustomResourceDefinition widgets.prune.example.com",
		} {
			Expect(on(canary, kept).now(ctx, ".metadata.deletionTimestamp")).To(BeEmpty(), kept)
		}
		Eventually(ctx, func(ctx context.Context) (string, error) {
			return canary.Kubectl(ctx, "get", "secrets", "-n", lab.SpokeNamespace)
		}).ShouldNot(say("clusterbundle-prune"))
	})

	It("hands an object over to another bundle, in either order, and gives it to no second one", func(ctx SpecContext) {
		moving, object := configMap("moving, namespace: from", "a"), on(canary, "ConfigMap from/moving")
		ship(ctx, "from", manifests(configMap("own", "a"), moving))
		awaitReady(ctx, "from")
		first, written := object.now(ctx, uid), object.now(ctx, version)

		ship(ctx, "to", manifests(configMap("own", "a"), configMap("moving, namespace: from", "b")))
		Eventually(ctx, statusOf("to")).Should(beStalled("Conflict", "ConfigMap from/moving", "ClusterBundle/from"))
		Expect(object.now(ctx, version)).To(Equal(written))
		Expect(statusOf("from")(ctx)).To(beReady())
		ship(ctx, "from", manifests(configMap("own", "a")))
		awaitReady(ctx, "to")
		Expect(object.now(ctx, key)).To(Equal("b"))

		By("withdrawing its bundle just before the other names it")
		withdraw(ctx, "to")
		ship(ctx, "from", manifests(configMap("own", "a"), moving))
		Eventually(ctx, on(canary, "ClusterBundle to").uid).Should(Equal(absent))
		awaitReady(ctx, "from")
		Expect(object.now(ctx, key)).To(Equal("a"))
		Expect(object.uid(ctx)).To(Equal(first))
	})

	DescribeTable("waits for a bundle that wants what it has, and goes on if that one gives up", func(ctx SpecContext, name string, source func(replicas string) string, held string) {
		publish(charts, "giver", "1.0.0", map[string]string{"templates/a.yaml": configMap("a", "a"), "templates/web.yaml": deployment("web", "web", "replicas: {{ .Values.replicas }}")})
		ship(ctx, name, source("1"))
		awaitReady(ctx, name)
		withdraw(ctx, name)
		apply(ctx, hub, clusterPolicy(name+"-taker", onCanary, "targetNamespace: "+name, source("-1")))
		Eventually(ctx, fleetStatus).Should(say(held + " stays until the ClusterBundle/" + name + "-taker"))
		Expect(on(canary, "ConfigMap "+name+"/a").uid(ctx)).NotTo(Equal(absent))

		withdraw(ctx, name+"-taker")
		Eventually(ctx, on(canary, "ClusterBundle "+name).uid).Should(Equal(absent))
		Expect(canary.Kubectl(ctx, "get", "configmaps,deployments,secrets", "-n", name)).To(BeEmpty())
	},
		Entry("an object", "given", func(replicas string) string {
			return manifests(configMap("a", "a"), deployment("web", "web", "replicas: "+replicas))
		}, "ConfigMap given/a"),
		Entry("a release", "giver", func(replicas string) string {
			return chart("giver", "1.0.0", "releaseName: giver", "values: {replicas: "+replicas+"}")
		}, "release giver/giver"),
	)

	It("is reported on the hub while it hangs or is refused, and takes dependent bundles first", func(ctx SpecContext) {
		ship(ctx, "base", manifests(configMap("base-guarded", "a")))
		ship(ctx, "top", "dependsOn: [{kind: ClusterBundle, name: base}]", manifests(configMap("held, finalizers: [example.com/hold]", "a")))
		awaitReady(ctx, "top")
		allow := Refuse(ctx, canary, clusterIdentity, admissionv1.Delete, "configmaps", "base-guarded")
		withdraw(ctx, "base")
		withdraw(ctx, "top")
		Eventually(ctx, fleetStatus).Should(say("ConfigMap top/held", "example.com/hold", "ClusterBundle/top depends on it"))

		on(canary, "ConfigMap top/held").patch(ctx, "metadata: {finalizers: null}")
		Eventually(ctx, fleetStatus).Should(say("ConfigMap base/base-guarded cannot be deleted"))
		allow(ctx)
		Eventually(ctx, on(canary, "ClusterBundle base").uid).Should(Equal(absent))
		Expect(on(canary, "ConfigMap base/base-guarded").uid(ctx)).To(Equal(absent))
		Eventually(ctx, fleetStatus).ShouldNot(say("base-guarded"))
	})

	It("spares what old pods need until their replacement is ready, also across a restart", func(ctx SpecContext) {
		ship(ctx, "replace", manifests(deployment("old", "web")))
		awaitReady(ctx, "replace")
		ship(ctx, "replace", manifests(deployment("new", "crash"), configMap("a", "a")))
		Eventually(ctx, statusOf("replace")).Should(beStalled("Deployment replace/new", "CrashLoopBackOff"))
		restartSpoke(ctx, canary, "replace/a")
		Consistently(ctx, on(canary, "Deployment replace/old").uid).WithTimeout(8 * time.Second).ShouldNot(Equal(absent))
		ship(ctx, "replace", manifests(deployment("new", "web")))
		awaitReady(ctx, "replace")
		Expect(on(canary, "Deployment replace/old").uid(ctx)).To(Equal(absent))
	})

	It("deletes nothing when a delivered bundle is deleted on the cluster by mistake", func(ctx SpecContext) {
		ship(ctx, "slip", manifests(configMap("a", "a")))
		awaitReady(ctx, "slip")
		bundle := on(canary, "ClusterBundle slip")
		first, object := bundle.now(ctx, uid), on(canary, "ConfigMap slip/a").now(ctx, uid)
		bundle.delete(ctx)
		Eventually(ctx, bundle.uid).ShouldNot(BeElementOf(first, absent))
		Eventually(ctx, bundle.field(readyMessage)).Should(HavePrefix("True"))
		Expect(on(canary, "ConfigMap slip/a").uid(ctx)).To(Equal(object))
	})
})

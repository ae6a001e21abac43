package bundles_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	. "github.com/hubward/hubward/e2e/spec"
)

const canaryFirst = "placement: {clusterSelector: {}}, rollout: {stages: [{name: canary, clusterSelector: {matchLabels: {tier: canary}}}]}"

var _ = Describe("Health", func() {
	It("waits for a Job, a custom resource, a load balancer and a health check", func(ctx SpecContext) {
		ship(ctx, "health", `healthChecks: [{apiVersion: health.example.com/v1, kind: Queue, current: "status.phase == 'Up'", failed: "status.phase == 'Lost'"}]`, manifests(
			crd("health", "Database", anySchema+", subresources: {status: {}}"), object("health.example.com/v1", "Database", "db"),
			crd("health", "Queue", anySchema+", subresources: {status: {}}"), object("health.example.com/v1", "Queue", "q"),
			object("v1", "Service", "lb", "spec: {type: LoadBalancer, ports: [{port: 80}]}"), job("migrate", "hang")))
		unready := on(canary, "ClusterBundle health").field(`.status.objects[?(@.state!="Ready")].object`)
		Eventually(ctx, unready).Should(say("Database health/db", "Queue health/q", "Service health/lb", "Job health/migrate"))

		on(canary, "Database.health.example.com health/db").patchStatus(ctx, "{conditions: [{type: Ready, status: 'True'}]}")
		on(canary, "Service health/lb").patchStatus(ctx, "{loadBalancer: {ingress: [{hostname: lb.example.com}]}}")
		on(canary, "Queue.health.example.com health/q").patchStatus(ctx, "{phase: Lost}")
		Eventually(ctx, statusOf("health")).Should(beStalled("canary Unhealthy", "Queue health/q", "Lost"))
		on(canary, "Queue.health.example.com health/q").patchStatus(ctx, "{phase: Up}")
		Eventually(ctx, statusOf("health")).Should(beWaiting("Job health/migrate: it has not finished"))
		finishPod(ctx, canary, "health", "migrate")
		awaitReady(ctx, "health")
	})

	It("fails what is not healthy within the timeout, and recovers with it", func(ctx SpecContext) {
		ship(ctx, "slow", "timeout: 2s", manifests(job("slow", "hang")))
		Eventually(ctx, statusOf("slow")).Should(beStalled("canary Unhealthy", "after 2s, Job slow/slow"))
		finishPod(ctx, canary, "slow", "slow")
		awaitReady(ctx, "slow")
	})

	It("runs no Job again that was cleaned up, and remembers how it ended", func(ctx SpecContext) {
		ship(ctx, "once", manifests(configMap("a", "a"), job("good", "tool", "ttlSecondsAfterFinished: 0")))
		ship(ctx, "once-failed", manifests(job("bad", "crash", "ttlSecondsAfterFinished: 0")))
		awaitReady(ctx, "once")
		Eventually(ctx, on(canary, "Job once/good").uid).Should(Equal(absent))
		Eventually(ctx, statusOf("once-failed")).Should(beStalled("Job once-failed/bad", "cleaned up"))

		restartSpoke(ctx, canary, "once/a")
		ship(ctx, "once", manifests(configMap("a", "b"), job("good", "tool", "ttlSecondsAfterFinished: 0")))
		awaitReady(ctx, "once")
		Consistently(ctx, jobsRun(canary, "once", "good")).Should(Equal(1))
		Expect(jobsRun(canary, "once-failed", "bad")(ctx)).To(Equal(1))
		Expect(statusOf("once-failed")(ctx)).To(beStalled("it failed"))
	})

	It("rolls back a Deployment that crashes on the canary", func(ctx SpecContext) {
		apply(ctx, hub, clusterPolicy("staged", canaryFirst, "targetNamespace: staged", manifests(deployment("web", "web"))))
		awaitReady(ctx, "staged")
		apply(ctx, hub, clusterPolicy("staged", canaryFirst, "targetNamespace: staged", manifests(deployment("web", "crash"))))
		Eventually(ctx, statusOf("staged")).Should(beStalled("RolledBack", "canary", "Deployment staged/web", "CrashLoopBackOff", "exit code 1"))
		Expect(on(canary, "Deployment staged/web").now(ctx, ".spec.template.spec.containers[0].image")).To(Equal("web"))
		Expect(on(prod, "Deployment staged/web").now(ctx, ".metadata.generation")).To(Equal("1"))
	})

	It("rolls back a StatefulSet, whose controller would wait for the crashing pod", func(ctx SpecContext) {
		database := func(image string) string {
			return clusterPolicy("stateful", canaryFirst, "targetNamespace: stateful", manifests(strings.Replace(deployment("db", image, "replicas: 2"), "Deployment", "StatefulSet", 1)))
		}
		apply(ctx, hub, database("db"))
		awaitReady(ctx, "stateful")
		untouched := on(canary, "Pod stateful/db-0").now(ctx, uid)
		apply(ctx, hub, database("crash"))
		Eventually(ctx, statusOf("stateful")).Should(beStalled("RolledBack", "StatefulSet stateful/db", "CrashLoopBackOff"))
		Expect(on(canary, "Pod stateful/db-1").now(ctx, ".spec.containers[0].image")).To(Equal("db"))
		Expect(on(canary, "Pod stateful/db-0").now(ctx, uid)).To(Equal(untouched))
	})

	It("orders bundles after each other and after other kinds, and names what is absent or circular", func(ctx SpecContext) {
		ship(ctx, "second", "dependsOn: [{kind: ClusterBundle, name: first}]", manifests(configMap("a", "a")))
		Eventually(ctx, statusOf("second")).Should(beWaiting("canary DependencyNotReady", "ClusterBundle/first, which this cluster does not have"))
		ship(ctx, "first", "dependsOn: [{kind: ClusterBundle, name: second}]", manifests(configMap("a", "a")))
		Eventually(ctx, statusOf("second")).Should(beStalled("DependencyCycle", "ClusterBundle/second -> ClusterBundle/first -> ClusterBundle/second"))

		ship(ctx, "first", "dependsOn: [{kind: RegistryConfig, name: mirrors}]", manifests(configMap("a", "a")))
		Eventually(ctx, statusOf("first")).Should(beWaiting("RegistryConfig/mirrors"))
		Eventually(ctx, statusOf("second")).Should(beWaiting("ClusterBundle/first to be Ready"))
		Expect(on(canary, "Namespace second").uid(ctx)).To(Equal(absent))
		// The cluster has no node, since the real DaemonSet controller would keep replacing the lab's agent.
		mirrors := Create(ctx, hub, &hubv1.RegistryPolicy{ObjectMeta: Named("mirrors"), Spec: hubv1.RegistryPolicySpec{
			PolicySpec: hubv1.PolicySpec{Placement: hubv1.Placement{ClusterNames: []string{"canary"}}},
			Template:   spokev1.RegistryConfigSpec{Registries: []spokev1.Registry{{Name: "registry.example.com", Mirrors: []spokev1.Mirror{{URL: "https://mirror.example.com"}}}}},
		}})
		awaitReady(ctx, "second")
		Eventually(ctx, Fetch(hub, mirrors)).Should(Have("Status.Clusters.Ready", int32(1)))
	})
})

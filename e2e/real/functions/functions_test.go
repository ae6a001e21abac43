//go:build real && linux

package functions_test

import (
	"context"
	"encoding/json"
	"net"
	"net/http"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

func config(key, value string) *runtime.RawExtension {
	raw, _ := json.Marshal(map[string]string{key: value})
	return &runtime.RawExtension{Raw: raw}
}

// liveThrough takes a policy of Transform from its first message to its deletion.
func liveThrough(ctx context.Context, policy *hubv1.FunctionPolicy, input, subscription string) {
	output := policy.Spec.Template.Output.Topic
	policy.Spec.Template.FuncConfig = config("suffix", "!")
	apply(ctx, policy)
	awaitReady(ctx, policy, 1)
	Expect(pulsar.subscriptions(input)(ctx)).To(HaveKeyWithValue(subscription, HaveField("Consumers", HaveLen(1))), "Ready means subscribed")

	By("transforming 1,000 messages")
	pulsar.send(ctx, input, numbered(1000, "a", "")...)
	first := numbered(1000, "A", "!"+seal)
	Eventually(ctx, pulsar.messages(output)).Should(Equal(first))
	Eventually(ctx, pulsar.subscriptions(input)).Should(HaveKeyWithValue(subscription, HaveField("MsgBacklog", 0)))

	By("changing the user config")
	edit(ctx, policy, func(s *spokev1.FunctionSpec) { s.FuncConfig = config("suffix", awkward) })
	awaitReady(ctx, policy, 1)
	pulsar.send(ctx, input, numbered(10, "b", "")...)
	Eventually(ctx, pulsar.messages(output)).Should(Equal(slices.Concat(first, numbered(10, "B", awkward+seal))))

	By("deleting the policy")
	// A pattern matches this topic, which is too new to have the subscription.
	Expect(pulsar.call(ctx, http.MethodPut, "v2/persistent/public/default/"+input+"0", "application/json", nil)).Error().NotTo(HaveOccurred())
	withdraw(ctx, policy)
	Expect(pulsar.subscriptionNames(ctx, input)).NotTo(ContainElement(subscription))
	Eventually(ctx, events(policy)).Should(ContainSubstring("SubscriptionRemoved"))
	Eventually(ctx, func() (string, error) {
		return edge.Kubectl(ctx, "get", "statefulsets,services,jobs,pods", "-n", namespace, "-o", "name", "-l", spokev1.FunctionLabel+"="+policy.Name+"-function")
	}).Should(BeEmpty())
}

var _ = Describe("On a real broker", func() {
	It("a Java function from an image transforms messages, follows its config, and leaves no subscription", func(ctx SpecContext) {
		liveThrough(ctx, withOAuth2(newPolicy("java", `
className: example.Transform
java: {jar: examples/example.jar}
input: {topics: [persistent://public/default/java-in]}
output: {topic: persistent://public/default/java-out}
resources: {requests: {cpu: 100m}, limits: {memory: 1Gi}}
cleanupSubscription: true
`)), "java-in", "public/default/java")
	})

	It("a downloaded Python function does the same by pattern, and spares the subscription's namesake elsewhere", func(ctx SpecContext) {
		for _, topic := range []string{"python-in-1", "python-in-other"} {
			Expect(pulsar.call(ctx, http.MethodPut, "v2/persistent/public/default/"+topic+"/subscription/workers", "application/json", nil)).Error().NotTo(HaveOccurred())
		}
		liveThrough(ctx, withOAuth2(newPolicy("python", `
className: transform.Transform
python: {py: transform.py, pyLocation: "`+pulsar.issuer.URL+`/code/transform.py?a=1&b=$(x)"}
input: {topicPattern: 'persistent://public/default/python-in-\d+'}
output: {topic: persistent://public/default/python-out}
downloaderImage: `+pythonOnlyImage+`
subscriptionName: workers
cleanupSubscription: true
`)), "python-in-1", "workers")
		Expect(pulsar.subscriptionNames(ctx, "python-in-other")).To(ConsistOf("workers"))
	})

	It("a function from the package service retries, logs to its topic, and gives up on a message", func(ctx SpecContext) {
		pulsar.upload(ctx, "example/v1", "example.jar")
		policy := apply(ctx, newPolicy("retry", `
className: example.Transform
java: {jar: example.jar, jarLocation: "function://public/default/example@v1"}
input:
  sourceSpecs:
    retry-in: {receiverQueueSize: 10, schemaType: string, consumerProperties: {}}
output: {topic: retry-out, sinkSchemaType: string, producerConf: {compressionType: ZSTD, maxPendingMessages: 100, batchBuilder: KEY_BASED}}
logTopic: retry-log
retainKeyOrdering: true
maxMessageRetry: 1
negativeAckRedeliveryDelayMs: 100
maxPendingAsyncRequests: 10
`))
		awaitReady(ctx, policy, 1)
		Eventually(ctx, pulsar.subscriptions("retry-in")).Should(HaveKeyWithValue("public/default/retry", HaveField("Type", "Key_Shared")))
		pulsar.send(ctx, "retry-in", "poison", "fine")
		Eventually(ctx, pulsar.messages("retry-out")).Should(ConsistOf("FINE" + seal))
		Eventually(ctx, pulsar.messages("public-default-retry-DLQ")).Should(ConsistOf("poison"))
		Eventually(ctx, pulsar.messages("retry-log")).Should(ContainElement(ContainSubstring("refusing poison")))

		withdraw(ctx, policy)
		Expect(pulsar.subscriptionNames(ctx, "retry-in")).To(ConsistOf("public/default/retry"), "it did not ask for a clean-up")
	})

	It("a Python function gives up on a message too, and does not log its token", func(ctx SpecContext) {
		policy := apply(ctx, newPolicy("snake", `
className: transform.Transform
python: {py: examples/transform.py, log: {level: debug}}
funcConfig: {suffix: ""}
input: {topics: [snake-in]}
output: {topic: snake-out}
maxMessageRetry: 1
deadLetterTopic: snake-dead
negativeAckRedeliveryDelayMs: 100
`))
		awaitReady(ctx, policy, 1)
		pulsar.send(ctx, "snake-in", "poison", "fine")
		Eventually(ctx, pulsar.messages("snake-out")).Should(ConsistOf("FINE" + seal))
		Eventually(ctx, pulsar.messages("snake-dead")).Should(ConsistOf("poison"))
		Expect(edge.PodLogs("snake-")).To(And(ContainSubstring("client_auth_params="), Not(ContainSubstring(pulsar.token))))
	})

	It("a Java function is not Ready while it waits for its broker, though its ports are open", func(ctx SpecContext) {
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(silent.Close)
		Expect(hub.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: shared("silent"), Data: map[string]string{"brokerServiceURL": "pulsar+ssl://" + silent.Addr().String()}})).To(Succeed())
		policy := apply(ctx, newPolicy("waiting", `
className: example.Transform
java: {jar: examples/example.jar}
input: {topics: [waiting-in]}
pulsar: {pulsarConfig: silent}
`))
		Eventually(func() string { return edge.PodLogs("waiting-") }).Should(ContainSubstring("Starting metrics server"))
		Consistently(ctx, firstPod).WithArguments(policy).WithTimeout(3 * time.Second).Should(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("Ready", false))))
	})

	It("a source feeds a window function, which feeds a sink", func(ctx SpecContext) {
		for _, policy := range []*hubv1.FunctionPolicy{
			apply(ctx, newPolicy("source", `
className: example.Count
java: {jar: examples/example.jar}
source: {sourceConfig: {word: "w", limit: 4}}
output: {topic: counted}
`)),
			apply(ctx, newPolicy("window", `
className: example.Join
java: {jar: example.jar, jarLocation: "`+pulsar.issuer.URL+`/moved/example.jar"}
downloaderImage: `+javaOnlyImage+`
windowConfig: {windowLengthCount: 2}
input: {topics: [counted]}
output: {topic: joined}
`)),
			apply(ctx, newPolicy("sink", `
className: example.Print
java: {jar: examples/example.jar, log: {level: debug}}
sink: {sinkConfig: {prefix: "got "}}
input: {topics: [joined]}
`)),
		} {
			awaitReady(ctx, policy, 1)
		}
		Eventually(ctx, func() string { return edge.PodLogs("sink-") }).Should(And(
			ContainSubstring("got w0+w1\n"), ContainSubstring("got w2+w3\n"), ContainSubstring(" DEBUG "),
		))
	})

	It("a batch source feeds a function with a state store, and leaves no subscription", func(ctx SpecContext) {
		batch := apply(ctx, newPolicy("batch", `
className: example.Batch
java: {jar: examples/example.jar}
source: {sourceConfig: {word: again}, batchSourceConfig: {discoveryTriggererClassName: example.Batch$Once}}
output: {topic: words, typeClassName: java.lang.String}
cleanupSubscription: true
`))
		apply(ctx, newPolicy("tally", `
className: example.Tally
java:
  jar: examples/example.jar
  javaOpts: ["-Dpulsar.functions.instance.classpath=/pulsar/lib/*:/pulsar/examples/example.jar"]
statefulConfig: {pulsar: {serviceUrl: "memory:local", javaProvider: {className: example.Store}}}
input: {topics: [words]}
output: {topic: tallies}
`))
		pulsar.send(ctx, "words", "again")
		Eventually(ctx, pulsar.messages("tallies")).Should(Equal([]string{"again=1", "again=2"}))

		Expect(pulsar.subscriptionNames(ctx, "batch-intermediate")).To(HaveLen(1))
		withdraw(ctx, batch)
		Expect(pulsar.subscriptionNames(ctx, "batch-intermediate")).To(BeEmpty())
	})

	It("a clean-up that cannot reach the broker is tried again, and ends with an event", func(ctx SpecContext) {
		down := &corev1.ConfigMap{ObjectMeta: shared("down"), Data: map[string]string{"brokerServiceURL": brokerURL, "webServiceURL": "https://127.0.0.1:1"}}
		Expect(hub.Client.Create(ctx, down)).To(Succeed())
		policy := apply(ctx, newPolicy("down", `
className: transform.Transform
python: {py: examples/transform.py}
input: {topics: [down-in]}
pulsar: {pulsarConfig: down}
cleanupSubscription: true
`))
		awaitReady(ctx, policy, 1)
		Expect(hub.Client.Delete(ctx, policy)).To(Succeed())
		Eventually(ctx, func() (string, error) {
			return edge.Kubectl(ctx, "get", "pods", "-n", namespace, "-l", "job-name=down-function-cleanup")
		}).Should(MatchRegexp(`(?s)Error.*cleanup-|cleanup-.*cleanup-.*Error`))

		By("bringing the Job's deadline forward")
		Expect(edge.Kubectl(ctx, "patch", "job", "down-function-cleanup", "-n", namespace, "-p", `{"spec":{"activeDeadlineSeconds":1}}`)).Error().NotTo(HaveOccurred())
		Eventually(ctx, events(policy)).Should(ContainSubstring("CleanupAbandoned"))
		withdraw(ctx, policy)
		Expect(pulsar.subscriptionNames(ctx, "down-in")).To(HaveLen(1))
	})

	It("the hub names a quota, then a crash loop, and the function heals and scales with no restart", func(ctx SpecContext) {
		quota := &corev1.ResourceQuota{ObjectMeta: in("small"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"pods": resource.MustParse("0")}}}
		Expect(edge.Client.Create(ctx, quota)).To(Succeed())
		Eventually(ctx, func() (corev1.ResourceList, error) {
			return quota.Status.Used, edge.Client.Get(ctx, client.ObjectKeyFromObject(quota), quota)
		}).ShouldNot(BeEmpty())
		policy := apply(ctx, newPolicy("heal", `
className: transform.Missing
python: {py: /pulsar/examples/transform.py, log: {level: warn}}
input: {topics: [heal-in]}
`))
		awaitProblem(ctx, policy, "QuotaExceeded", "exceeded quota: small")

		Expect(edge.Client.Delete(ctx, quota)).To(Succeed())
		awaitProblem(ctx, policy, "CrashLoopBackOff", "heal-function-0: the container pulsar-function keeps crashing")

		edit(ctx, policy, func(s *spokev1.FunctionSpec) { s.ClassName = "transform.Transform" })
		awaitReady(ctx, policy, 1)
		before := firstPod(ctx, policy)
		edit(ctx, policy, func(s *spokev1.FunctionSpec) { s.Replicas = new(int32(2)) })
		awaitReady(ctx, policy, 2)
		Expect(firstPod(ctx, policy).UID).To(Equal(before.UID))
		Eventually(ctx, pulsar.subscriptions("heal-in")).Should(HaveKeyWithValue("public/default/heal", HaveField("Consumers", HaveLen(2))))
	})
})

//go:build real && linux

package functions_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func parse(format, text string) (string, error) {
	return output("java", "-XX:TieredStopAtLevel=1", "-cp", pulsarHome+"/lib/*", "testdata/Parse.java", format, text)
}

var _ = Describe("Pulsar's own classes accept", func() {
	It("the configuration that a Go function is started with, once it is subscribed from the earliest message", func(ctx SpecContext) {
		// Not Pulsar's Go runtime, but a script that prints its configuration.
		Expect(os.WriteFile(filepath.Join(code, "echo"), []byte("#!/bin/sh\nprintf '%s\\n' \"$2\"\nexec sleep 600\n"), 0o644)).To(Succeed())
		pulsar.send(ctx, "golang-in", "before", "it started")
		Expect(pulsar.call(ctx, http.MethodPut, "v2/persistent/public/default/golang-known/subscription/s", "application/json", nil)).Error().NotTo(HaveOccurred())
		apply(ctx, newPolicy("golang", `
golang: {go: echo, goLocation: "`+pulsar.issuer.URL+`/code/echo"}
input: {sourceSpecs: {golang-in: {schemaType: json, receiverQueueSize: 5}, golang-known: {}}}
output: {topic: out, sinkSchemaType: json}
logTopic: log
funcConfig: {a: b}
statefulConfig: {pulsar: {serviceUrl: "bk://bookie:4181"}}
resources: {requests: {cpu: 100m, memory: 1Mi, ephemeral-storage: 1Mi}}
processingGuarantee: manual
retainKeyOrdering: true
subscriptionName: s
`))
		Eventually(func() string { return edge.PodLogs("golang-") }).Should(HaveSuffix("}\n"))
		Expect(pulsar.subscriptions("golang-in")(ctx)).To(HaveKeyWithValue("s", HaveField("MsgBacklog", 2)))
		lines := strings.Split(strings.TrimSpace(edge.PodLogs("golang-")), "\n")
		Expect(parse("go", lines[len(lines)-1])).To(HaveSuffix("GO MANUAL FAILOVER EARLIEST " + brokerURL + " /etc/tls/pulsar-functions/ca.crt"))
	})

	It("the details that no function here runs with", func(ctx SpecContext) {
		apply(ctx, newPolicy("details", `
replicas: 0
className: example.Transform
java: {jar: example.jar}
processingGuarantee: effectively_once
retainOrdering: true
skipToLatest: true
timeout: 1000
input:
  customSerdeSources: {a: example.SerDe}
  sourceSpecs:
    b:
      schemaProperties: {k: v}
      consumerProperties: {k: v}
      cryptoConfig: {cryptoKeyReaderClassName: example.Keys, cryptoKeyReaderConfig: {k: v}, consumerCryptoFailureAction: DISCARD}
output:
  topic: out
  sinkSerdeClassName: example.SerDe
  customSchemaSinks: {out: '{"schemaProperties": {"k": "v"}, "consumerProperties": {"k": "v"}}'}
  producerConf:
    maxPendingMessagesAcrossPartitions: 9
    useThreadLocalProducers: true
    cryptoConfig: {cryptoKeyReaderClassName: example.Keys, encryptionKeys: [first], producerCryptoFailureAction: SEND}
`))
		set := &appsv1.StatefulSet{ObjectMeta: in("details-function")}
		Eventually(func() error { return edge.Client.Get(ctx, client.ObjectKeyFromObject(set), set) }).Should(Succeed())
		command := set.Spec.Template.Spec.Containers[0].Command
		Expect(parse("details", command[slices.Index(command, "--function_details")+1])).To(And(
			ContainSubstring("EFFECTIVELY_ONCE"), ContainSubstring("FAILOVER"), ContainSubstring("skipToLatest: true"),
			ContainSubstring("DISCARD"), ContainSubstring(`producerEncryptionKeyName: "first"`), ContainSubstring(`serDeClassName: "example.SerDe"`),
		))
	})
})

package fleet_test

import (
	"encoding/json"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/e2e/lab"
	. "github.com/hubward/hubward/e2e/spec"
)

var _ = Describe("Functions' schemas", func() {
	DescribeTable("refuse, on the hub and on a spoke,", func(ctx SpecContext, more, reason string) {
		policy := &hubv1.FunctionPolicy{ObjectMeta: In("default", "mistake"), Spec: hubv1.FunctionPolicySpec{Template: functionSpec(more)}}
		policy.Spec.Placement.ClusterNames = []string{"none"}
		Expect(hub.Client.Create(ctx, policy, client.DryRunAll)).To(MatchError(ContainSubstring(reason)))
		f := &spokev1.Function{ObjectMeta: In("default", "mistake"), Spec: functionSpec(more)}
		Expect(solo.Client.Create(ctx, f, client.DryRunAll)).To(MatchError(ContainSubstring(reason)))
	},
		Entry("two languages", "python: {py: f.py}", "exactly one of java, python and golang"),
		Entry("no language", "java: null", "exactly one of java, python and golang"),
		Entry("no class", "className: ''", "className is required"),
		Entry("no input", "input: null", "input is required"),
		Entry("an input with no topic", "input: {topics: []}", "name a topic"),
		Entry("a source with an input", "source: {}, output: {topic: out}", "input is required, except with source"),
		Entry("a source with no output", "source: {}, input: null", "needs output.topic"),
		Entry("a sink with an output", "sink: {}, output: {topic: out}", "takes no output"),
		Entry("windows in Python", "java: null, python: {py: f.py}, windowConfig: {windowLengthCount: 2}", "need java"),
		Entry("a window with no length", "windowConfig: {}", "exactly one of windowLengthCount"),
		Entry("more replicas than the most", "replicas: 3, maxReplicas: 2", "maxReplicas must be at least"),
		Entry("rules with no autoscaler", "pod: {builtinAutoscaler: [AverageUtilizationCPUPercent20]}", "need maxReplicas"),
		Entry("two rules for CPU", "maxReplicas: 2, pod: {builtinAutoscaler: [AverageUtilizationCPUPercent20, AverageUtilizationCPUPercent50]}", "at most one rule"),
		Entry("both orderings", "retainOrdering: true, retainKeyOrdering: true", "not both"),
		Entry("retries with effectively_once", "processingGuarantee: effectively_once, maxMessageRetry: 1", "does not offer"),
		Entry("a dead-letter topic that nothing reaches", "deadLetterTopic: dead", "needs maxMessageRetry"),
		Entry("a timeout in seconds", "timeout: 30", "at least 1000"),
		Entry("a CA with no key", "pulsar: {tlsConfig: {enabled: true, certSecretName: ca}}", "together"),
		Entry("a volume with a reserved name", "pod: {volumes: [{name: hubward-download}]}", "reserved"),
		Entry("a claim with no size", "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce]}}]", "set requests.storage"),
		Entry("a sidecar with the function's name", "pod: {sidecars: [{name: pulsar-function, image: x}]}", "reserved"),
	)

	It("leave room for kubectl apply's annotation", func(ctx SpecContext) {
		for cluster, name := range map[*lab.Cluster]string{hub: "functionpolicies.hub.hubward.dev", solo: "functions.spoke.hubward.dev"} {
			crd := Get(ctx, cluster, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: Named(name)})
			data, err := json.Marshal(crd.Spec)
			Expect(err).NotTo(HaveOccurred())
			Expect(len(data)).To(BeNumerically("<", validation.TotalAnnotationSizeLimitB-4096))
		}
	})

	It("take what is imported from Function Mesh's own samples, whose pods a restricted namespace admits", func(ctx SpecContext) {
		dir := EnvOrSkip("HUBWARD_SAMPLES")
		namespace := functionNamespace(ctx, solo)
		imported, err := solo.Hubward(ctx, "import", "-f", filepath.Join(dir, "function-mesh"))
		Expect(err).NotTo(HaveOccurred())
		for document := range strings.SplitSeq(imported, "\n---\n") {
			obj := &unstructured.Unstructured{}
			Expect(yaml.Unmarshal([]byte(document+"\n"), obj)).To(Succeed())
			obj.SetNamespace(namespace)
			Expect(client.IgnoreAlreadyExists(solo.Client.Create(ctx, obj, client.FieldValidation("Strict")))).To(Succeed())
		}
		var functions spokev1.FunctionList
		Expect(solo.Client.List(ctx, &functions, client.InNamespace(namespace))).To(Succeed())
		Expect(functions.Items).NotTo(BeEmpty())
		for _, f := range functions.Items {
			pod := &corev1.Pod{ObjectMeta: In(namespace, f.Name), Spec: appear(ctx, solo, partsOf(&f).set).Spec.Template.Spec}
			Expect(solo.Client.Create(ctx, pod, client.DryRunAll)).To(Succeed())
			Remove(ctx, solo, &f)
		}
	})
})

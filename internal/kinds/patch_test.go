package kinds

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

func TestAPatchReachesIntoMapsAndFreeFormJSON(t *testing.T) {
	type spec struct {
		Config *runtime.RawExtension        `json:"config"`
		Pods   map[string]*corev1.Container `json:"pods"`
	}
	g := NewWithT(t)
	patched, err := patch[spec](
		[]byte(`{"config": {"db": {"host": "a", "port": 1, "tags": ["x"]}}, "pods": {"p": {"env": [{"name": "A"}, {"name": "B"}]}}}`),
		[]byte(`{"config": {"db": {"host": "b", "tags": ["y"]}}, "pods": {"p": {"env": [{"name": "B", "value": "2"}]}}}`))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(patched).To(MatchJSON(`{"config": {"db": {"host": "b", "port": 1, "tags": ["y"]}}, "pods": {"p": {"env": [{"name": "A"}, {"name": "B", "value": "2"}]}}}`))
}

func TestEveryKindsListsMergeByName(t *testing.T) {
	const (
		pulsar = `pulsar: {pulsarConfig: p}, `
		pods   = `pod: {volumes: [{name: a}, {name: b}], env: [{name: A, value: "1"}, {name: B, value: "1"}], initContainers: [{name: a, image: x}, {name: b, image: x}]}`
	)
	for name, tc := range map[string]struct{ kind, template, patch, want string }{
		"registries, whose mirrors are replaced": {
			spokev1.RegistryConfigKind,
			`registries: [{name: a, fallback: false, mirrors: [{url: x}]}, {name: b}]`,
			`registries: [{name: a, mirrors: [{url: z}]}]`,
			`registries: [{name: a, fallback: false, mirrors: [{url: z}]}, {name: b}]`,
		},
		"profiles, and sysctls by key": {
			spokev1.TuningKind,
			`sysctls: {a.b: "1", c.d: "1"}, profiles: [{name: a, data: x}, {name: b, data: x}]`,
			`sysctls: {a.b: null, e.f: "2"}, profiles: [{name: b, data: z}]`,
			`sysctls: {c.d: "1", e.f: "2"}, profiles: [{name: a, data: x}, {name: b, data: z}]`,
		},
		"recommenders": {
			spokev1.RecommendationRuleKind,
			`resourceSelectors: [], recommenders: [{name: Resource, config: {a: "1", b: "1"}}, {name: Replicas}, {name: IdleNode}]`,
			`recommenders: [{name: Resource, config: {b: "2"}}, {name: IdleNode, $patch: delete}]`,
			`resourceSelectors: [], recommenders: [{name: Resource, config: {a: "1", b: "2"}}, {name: Replicas}]`,
		},
		"a pod's lists": {
			spokev1.FunctionKind,
			pulsar + pods,
			`pod: {volumes: [{name: a, $patch: delete}], env: [{name: B, value: "2"}], initContainers: [{name: b, image: z}]}`,
			pulsar + `pod: {volumes: [{name: b}], env: [{name: A, value: "1"}, {name: B, value: "2"}], initContainers: [{name: a, image: x}, {name: b, image: z}]}`,
		},
		"a sidecar's": {
			spokev1.FunctionKind,
			pulsar + `pod: {sidecars: [{name: s, image: x, env: [{name: A}, {name: B}], volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b}]}]}`,
			`pod: {sidecars: [{name: s, env: [{name: B, value: "2"}], volumeMounts: [{mountPath: /b, readOnly: true}]}]}`,
			pulsar + `pod: {sidecars: [{name: s, image: x, env: [{name: A}, {name: B, value: "2"}], volumeMounts: [{name: a, mountPath: /a}, {name: b, mountPath: /b, readOnly: true}]}]}`,
		},
		"a function's inlined and free-form fields": {
			spokev1.FunctionKind,
			pulsar + `java: {jar: a, javaOpts: [x]}, input: {sourceSpecs: {t: {schemaType: json}}}, funcConfig: {db: {id: 9007199254740993, host: a}}, resources: {limits: {cpu: "1"}}`,
			`java: {javaOpts: [z]}, input: {sourceSpecs: {t: {receiverQueueSize: 5}}}, funcConfig: {db: {host: b}}, resources: {limits: {memory: 1Gi}}`,
			pulsar + `java: {jar: a, javaOpts: [z]}, input: {sourceSpecs: {t: {schemaType: json, receiverQueueSize: 5}}}, funcConfig: {db: {id: 9007199254740993, host: b}}, resources: {limits: {cpu: "1", memory: 1Gi}}`,
		},
		"a deletion from a list that is absent": {
			spokev1.TuningKind, `sysctls: {a.b: "1"}`, `profiles: [{name: a, $patch: delete}]`, `sysctls: {a.b: "1"}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, kind := NewWithT(t), Named(tc.kind)
			asJSON := func(fields string) []byte {
				data, err := yaml.YAMLToJSON([]byte("{" + fields + "}"))
				g.Expect(err).NotTo(HaveOccurred())
				return data
			}
			normal := func(spec []byte) string {
				data, _, err := kind.Normalize(spec)
				g.Expect(err).NotTo(HaveOccurred())
				return string(data)
			}
			patched, err := kind.Patch(asJSON(tc.template), asJSON(tc.patch))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(normal(patched)).To(Equal(normal(asJSON(tc.want))))
		})
	}
}

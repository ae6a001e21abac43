package render

import (
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/settings"
)

var defaults = settings.Functions{PodMetadata: []string{"*"}}

// function is a plain Java function, with more fields in YAML.
func function(t *testing.T, more string) *spokev1.Function {
	t.Helper()
	f := &spokev1.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "streams", Name: "enrich"}}
	for _, fields := range []string{"image: runner, className: C, java: {jar: f.jar}, input: {topics: [raw]}, pulsar: {pulsarConfig: pulsar}", more} {
		if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &f.Spec); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func podOf(t *testing.T, f *spokev1.Function) corev1.PodSpec {
	t.Helper()
	spec, err := StatefulSet(f, defaults, "")
	if err != nil {
		t.Fatal(err)
	}
	return spec.Template.Spec
}

func TestNamesFitAndDiffer(t *testing.T) {
	g, seen := NewWithT(t), sets.New[string]()
	for _, name := range []string{"a", "a.b", "a-b", "1a", strings.Repeat("a", 43), strings.Repeat("a", 44), strings.Repeat("a", 253), strings.Repeat("a.", 126) + "a"} {
		g.Expect(validation.IsValidLabelValue(Name(name)+"-0123456789")).To(BeEmpty(), "a pod's revision")
		g.Expect(validation.IsDNS1035Label(ServiceName(name))).To(BeEmpty())
		g.Expect(validation.IsDNS1123Label(JobName(name))).To(BeEmpty())
		g.Expect(seen).NotTo(HaveKey(Name(name)))
		seen.Insert(Name(name))
	}
}

func TestReplicas(t *testing.T) {
	for _, c := range []struct {
		spec          string
		current, want int32
	}{
		{"replicas: 2", 5, 2},
		{"replicas: 1, minReplicas: 3", 1, 3},
		{"replicas: 2, maxReplicas: 9", 5, 5},
		{"replicas: 2, maxReplicas: 9", 0, 2},
		{"replicas: 0, minReplicas: 2, maxReplicas: 9", 5, 0},
	} {
		if got := Replicas(&function(t, c.spec).Spec, &c.current); got != c.want {
			t.Errorf("with %s and %d pods: got %d, want %d", c.spec, c.current, got, c.want)
		}
	}
}

func TestBuiltinRulesAimAtTheLimit(t *testing.T) {
	hpa := HPA(function(t, `maxReplicas: 2, resources: {requests: {cpu: 50m, memory: 1G}, limits: {cpu: 200m}},
		pod: {builtinAutoscaler: [AverageUtilizationCPUPercent20, AverageUtilizationMemoryPercent50]}`))
	NewWithT(t).Expect(hpa.Metrics).To(HaveExactElements(
		HaveField("Resource.Target.AverageUtilization", HaveValue(BeEquivalentTo(80))),
		HaveField("Resource.Target.AverageUtilization", HaveValue(BeEquivalentTo(50))),
	))
}

func TestWhatTheOwnerMustAllow(t *testing.T) {
	everything := settings.Functions{
		PodSecurity: "privileged", ServiceAccounts: []string{"streams/*"}, PersistentVolumeClaims: []string{"*/data"}, PodMetadata: []string{"*", "*/*"},
	}
	for pod, value := range map[string]string{
		"serviceAccountName: default":                                                                "serviceAccounts",
		"volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]":                             "persistentVolumeClaims",
		"annotations: {vault.hashicorp.com/role: admin}":                                             "podMetadata",
		"labels: {azure.workload.identity/use: 'true'}":                                              "podMetadata",
		"volumes: [{name: v, hostPath: {path: /}}]":                                                  "podSecurity",
		"securityContext: {runAsUser: 0}":                                                            "podSecurity",
		"securityContext: {seccompProfile: {type: Unconfined}}":                                      "podSecurity",
		"securityContext: {sysctls: [{name: kernel.msgmax, value: '1'}]}":                            "podSecurity",
		"sidecars: [{name: s, image: i, securityContext: {privileged: true}}]":                       "podSecurity",
		"sidecars: [{name: s, image: i, ports: [{containerPort: 1, hostPort: 1}]}]":                  "podSecurity",
		"initContainers: [{name: s, image: i, securityContext: {capabilities: {add: [NET_ADMIN]}}}]": "podSecurity",
	} {
		t.Run(pod, func(t *testing.T) {
			g, f := NewWithT(t), function(t, "pod: {"+pod+"}")
			_, err := StatefulSet(f, defaults, "")
			g.Expect(err).To(And(MatchError(ErrNotAllowed), MatchError(ContainSubstring("functions."+value))))
			g.Expect(StatefulSet(f, everything, "")).Error().NotTo(HaveOccurred())
		})
	}
}

func TestClaimTemplates(t *testing.T) {
	g := NewWithT(t)
	f := function(t, `cleanupSubscription: true, volumeMounts: [{name: data, mountPath: /data}], persistentVolumeClaimRetentionPolicy: {whenScaled: Delete},
		volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 1Gi}}}}]`)
	allowing := func(pattern string) settings.Functions {
		return settings.Functions{PersistentVolumeClaims: []string{pattern}}
	}
	_, err := StatefulSet(f, allowing("streams/data-enrich-function-0"), "")
	g.Expect(err).To(And(MatchError(ErrNotAllowed), MatchError(ContainSubstring("streams/data-enrich-function-*"))))

	set, err := StatefulSet(f, allowing("streams/data-enrich-function-*"), "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(set.VolumeClaimTemplates).To(ConsistOf(And(HaveField("Name", "data"), HaveField("Spec.StorageClassName", HaveValue(Equal("fast"))))))
	g.Expect(set.PersistentVolumeClaimRetentionPolicy.WhenScaled).To(BeEquivalentTo("Delete"))
	g.Expect(Cleanup(f, defaults)).To(HaveField("Template.Spec.Volumes", ConsistOf(HaveField("Name", "data"))), "the Job's mount needs a volume")

	f.Spec.VolumeClaimTemplates[0].Metadata.Annotations = map[string]string{"volume.kubernetes.io/selected-node": "a"}
	_, err = StatefulSet(f, allowing("*/*"), "")
	g.Expect(err).To(MatchError(ContainSubstring("functions.podMetadata")))
}

func TestPodsKeepTheirOwnLabelsAndGetNoToken(t *testing.T) {
	g := NewWithT(t)
	spec, err := StatefulSet(function(t, "pod: {labels: {hubward.dev/function: other-function}}"), settings.Functions{PodMetadata: []string{"*/*"}}, "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(spec.Template.Labels).To(HaveKeyWithValue(spokev1.FunctionLabel, "enrich-function"))
	g.Expect(spec.Template.Spec.AutomountServiceAccountToken).To(HaveValue(BeFalse()))
}

func TestRefusesWhatCannotStart(t *testing.T) {
	for more, message := range map[string]string{
		"image: ''": "functions.images.java",
		"java: null, golang: {go: f}, output: {producerConf: {cryptoConfig: {}}}":          "in the clear",
		"java: null, python: {py: f}, processingGuarantee: effectively_once":               "exactly one input, and output.topic",
		"java: null, golang: {go: f}, maxMessageRetry: 1, deadLetterTopic: d":              "remove deadLetterTopic, since",
		"java: null, golang: {go: f}, timeout: 1000":                                       "remove timeout",
		"java: null, golang: {go: f}, input: {topicPattern: a.*}":                          "remove input.topicPattern",
		"java: null, golang: {go: f}, input: {sourceSpecs: {a.*: {isRegexPattern: true}}}": "a.*.isRegexPattern",
		"java: null, golang: {go: f}, input: {sourceSpecs: {a: {cryptoConfig: {}}}}":       "in the clear",
		"java: null, golang: {go: f}, pulsar: {authConfig: {oauth2Config: {}}}":            "only with a token",
		"java: null, python: {py: f}, skipToLatest: true":                                  "remove skipToLatest",
		"retainOrdering: true, maxMessageRetry: 1":                                         "remove maxMessageRetry",
		"output: {topic: out, customSchemaSinks: {out: avro}}":                             "output.customSchemaSinks",
		"funcConfig: {a: " + strings.Repeat("x", 128<<10) + "}":                            "Linux passes at most",
	} {
		_, err := StatefulSet(function(t, more), defaults, "")
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(message)))
	}
}

// fill sets every field under v, each string to a text of its own.
func fill(v reflect.Value, next *int) {
	switch v.Kind() {
	case reflect.String:
		*next++
		v.SetString(fmt.Sprint("text-", *next))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Pointer:
		if v.Type().Elem().Name() != "RawExtension" {
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem(), next)
		}
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 2, 2))
		fill(v.Index(0), next)
		fill(v.Index(1), next)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range 4 {
			key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			fill(key, next)
			fill(value, next)
			v.SetMapIndex(key, value)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && v.Type().Name() != "Quantity" {
				fill(value, next)
			}
		}
	default:
	}
}

// namesAnObject matches a pod's JSON wherever it names a Secret or ConfigMap.
var namesAnObject = regexp.MustCompile(`"secretName":"([^"]*)"|"(?:\w*[sS]ecret\w*|\w*[cC]onfigMap\w*)":\[?\{"name":"([^"]*)"`)

// Delivery points each listed reference at a copy. One that it did not know of
// would let a policy's author read the cluster's own Secrets. This fills in every
// field, so it also meets those that a newer Kubernetes adds.
func TestPodsReachOnlyTheListedReferences(t *testing.T) {
	for name, narrow := range map[string]func(*spokev1.FunctionSpec){
		"java":   func(s *spokev1.FunctionSpec) { s.Python, s.Golang = nil, nil },
		"python": func(s *spokev1.FunctionSpec) { s.Java, s.Golang, s.PulsarPackageService = nil, nil, nil },
		"golang": func(s *spokev1.FunctionSpec) { s.Java, s.Python, s.Output.ProducerConf = nil, nil, nil },
		"older fields": func(s *spokev1.FunctionSpec) {
			s.Golang = nil
			for _, p := range []*spokev1.PulsarConnection{&s.Pulsar, s.PulsarPackageService} {
				p.AuthConfig, p.CleanupAuthConfig, p.TLSConfig = nil, nil, nil
			}
		},
		"TLS off": func(s *spokev1.FunctionSpec) {
			s.Golang, s.Pulsar.TLSConfig.Enabled, s.Pulsar.AuthConfig.OAuth2Config = nil, false, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, f := NewWithT(t), &spokev1.Function{}
			fill(reflect.ValueOf(&f.Spec).Elem(), new(0))
			narrow(&f.Spec)
			f.Spec.SkipToLatest, f.Spec.RetainOrdering = false, false
			if s := &f.Spec; s.Golang != nil { // Only what Go's runtime supports.
				s.DeadLetterTopic, s.Input.TopicPattern, s.Input.SourceSpecs, s.Pulsar.AuthConfig = "", "", nil, nil
			}
			for _, ref := range kinds.FunctionReferences(&f.Spec) {
				*ref.Name = "copy"
			}
			render := func() string {
				allowed := settings.Functions{PodSecurity: "privileged", ServiceAccounts: []string{"/*"}, PersistentVolumeClaims: []string{"/*"}, PodMetadata: []string{"*"}}
				set, err := StatefulSet(f, allowed, "")
				g.Expect(err).NotTo(HaveOccurred())
				job, err := Cleanup(f, allowed)
				g.Expect(err).NotTo(HaveOccurred())
				return encode(set) + encode(job)
			}
			before, rendered := f.DeepCopy(), render()
			found := namesAnObject.FindAllStringSubmatch(rendered, -1)
			g.Expect(len(found)).To(BeNumerically(">", 40))
			for _, match := range found {
				g.Expect(match[1]+match[2]).To(Equal("copy"), match[0])
			}

			for range 20 {
				g.Expect(render()).To(Equal(rendered), "the same spec renders the same bytes")
			}
			g.Expect(f).To(Equal(before))
		})
	}
}

func TestDetails(t *testing.T) {
	for more, want := range map[string]string{
		"processingGuarantee: effectively_once":                `"subscriptionType":"FAILOVER"`,
		"maxMessageRetry: 2, subscriptionName: a/b/c":          `"deadLetterTopic":"public-default-enrich-DLQ"`,
		"retainKeyOrdering: true":                              `"subscriptionType":"KEY_SHARED"`,
		"java: null, golang: {go: f}, retainKeyOrdering: true": `"subscriptionType":"FAILOVER"`,
		"subscriptionPosition: latest":                         `"subscriptionPosition":"LATEST"`,
		"timeout: 2000":                                        `"timeoutMs":2000,"negativeAckRedeliveryDelayMs":2000`,
		"maxMessageRetry: 2, subscriptionName: s":              `"retryDetails":{"maxMessageRetries":2}`,
		"input: {customSerdeSources: {raw: a.SerDe}}":          `"inputSpecs":{"raw":{"serdeClassName":"a.SerDe"}}`,
		"replicas: 3": `"parallelism":1`,
		"replicas: 3, showPreciseParallelism: true":                                  `"parallelism":3`,
		"funcConfig: {z: 9007199254740993, a: [true]}":                               `"userConfig":"{\"a\":[true],\"z\":9007199254740993}"`,
		"input: null, source: {batchSourceConfig: {discoveryTriggererClassName: T}}": `BatchSourceExecutor","configs":"{\"__BATCHSOURCECLASSNAME__\":\"C\"`,
	} {
		details, err := describe(function(t, more))
		if got := encode(details); err != nil || !strings.Contains(got, want) || !json.Valid([]byte(got)) {
			t.Errorf("with %s: got %s (%v), want it to have %s", more, got, err, want)
		}
	}
}

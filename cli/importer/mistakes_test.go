package importer

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func object(apiVersion, kind, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a}, spec: {%s}}", apiVersion, kind, spec)
}

func functionWith(more string) string {
	return object("compute.functionmesh.io/v1alpha1", "Function", "golang: {go: f}, input: {topics: [t]}, pulsar: {pulsarConfig: p}, "+more)
}

func TestAMistakeIsNamedAndNothingIsWritten(t *testing.T) {
	const good = "{apiVersion: v1, kind: ConfigMap, metadata: {name: fine}}\n---\n"
	rule := func(more string) string {
		return object("analysis.crane.io/v1alpha1", "RecommendationRule", "namespaceSelector: {any: true}, resourceSelectors: [{kind: Deployment}], "+more)
	}
	host := func(fields string) string {
		return object("registry.runtime.x-copilot.io/v1alpha1", "RegistryConfigs", "template: {spec: {hostConfigs: [{"+fields+"}]}}")
	}
	solver := func(filters string) string {
		return object("nodecore.fluidos.eu/v1alpha1", "Solver", "selector: {flavorType: K8Slice, filters: {"+filters+"}}")
	}
	secretIn := func(namespace string) string {
		return "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: ca, namespace: " + namespace + "}}"
	}
	for name, tc := range map[string]struct{ text, want string }{
		"a rule of the CRD":            {functionWith("autoAck: false"), "autoAck: false needs processingGuarantee: manual"},
		"a volume that would be empty": {functionWith("pod: {volumes: [{name: v, nfs: {server: hush}}]}"), "spec.pod.volumes[0].nfs: has no counterpart"},
		"a claim of a snapshot":        {functionWith("volumeClaimTemplates: [{spec: {dataSource: {name: hush}}}]"), "volumeClaimTemplates[0].spec.dataSource: has no counterpart"},
		"encryption in Go":             {functionWith("output: {producerConf: {cryptoConfig: {}}}"), "cryptoConfig: cannot work"},
		"a choice of the CRD":          {functionWith("subscriptionPosition: hush"), `spec.subscriptionPosition: supported values: "earliest", "latest"`},
		"a repeated variable":          {functionWith("pod: {env: [{name: A, value: hush}, {name: A}]}"), "spec.pod.env[1]: repeats an earlier item"},
		"a number in quotes":           {functionWith("replicas: hush"), "spec.replicas: must be a whole number"},
		"a number for a string":        {functionWith("pod: {env: [{name: PIN, value: 1234}]}"), "spec.pod.env[0].value: must be a string"},
		"a list for a mapping":         {functionWith("pod: [hush]"), "spec.pod: must be a mapping"},
		"no quantity":                  {functionWith("resources: {limits: {memory: hush}}"), "spec.resources.limits.memory: must be a quantity"},
		"no connection":                {object("compute.functionmesh.io/v1alpha1", "Function", "golang: {go: f}"), "spec.pulsar.pulsarConfig: is required"},
		"a bad name":                   {"{apiVersion: tuned.openshift.io/v1, kind: Tuned, metadata: {name: A_b}, spec: {profile: [{name: p, data: ''}]}}", "metadata.name: a lowercase RFC 1123"},
		"no priority":                  {object("tuned.openshift.io/v1", "Tuned", "recommend: [{profile: p}]"), "spec.recommend[0].priority: is required"},
		"an interval in days":          {rule("runInterval: 1d, recommenders: [{name: Resource}]"), "spec.runInterval: must be a duration"},
		"a percentile of 95":           {rule("recommenders: [{name: Resource, config: {cpu-request-percentile: '95'}}]"), "such as 0.95"},
		"a server that is no URL":      {host("server: 'ftp://user:hush@example.com'"), "hostConfigs[0].server: must be a URL"},
		"a header with a quote":        {host(`server: 'https://example.com', header: {X-Key: 'hush"'}`), "headers.X-Key: should match"},
		"a Secret in two places":       {host("server: 'https://example.com', ca_secret_ref: ca") + secretIn("one") + secretIn("two"), "the Secret ca is in several namespaces"},
		"an inverted range":            {solver("cpuFilter: {name: Range, data: {min: 4, max: 2}}"), "cpuFilter.data.max: must be no less"},
		"memory in thousandths":        {solver("memoryFilter: {name: Range, data: {min: 512m}}"), "for mebibytes write Mi"},
		"an unknown filter":            {solver("cpuFilter: {name: Least}"), "must be Match or Range"},
		"a price that would be lost":   {object("nodecore.fluidos.eu/v1alpha1", "Flavor", "availability: true, price: {amount: cheap, period: 1h}"), "spec.price.amount: must be a decimal"},
		"two objects with one name":    {functionWith("") + "\n---\n" + object("spoke.hubward.dev/v1alpha1", "Function", ""), "would both be the Function a"},
		"a label that is no string":    {"{apiVersion: v1, kind: Secret, metadata: {name: a, labels: {version: 2}}}", "metadata.labels.version: must be a string"},
		"no name":                      {"{apiVersion: v1, kind: Secret}", "metadata.name: is required"},
		"a Tuned with no name":         {"{apiVersion: tuned.openshift.io/v1, kind: Tuned, spec: {profile: [{name: p, data: ''}]}}", "metadata.name: is required"},
		"a key like a merge":           {functionWith(`funcConfig: {"<<": {a: hush}}`), `it has the key "<<"`},
		"a tab in an indent":           {"a:\n\tb: hush", "such as a tab"},
		"a no-break space":             {"a:\u00A0hush\nb: c", "line 3 has a no-break space"},
		"a list's kind in capitals":    {"{apiVersion: v1, kind: LIST, items: []}", "write its kind as List"},
		"no object":                    {"password: hush", "document 2: it is no Kubernetes object"},
		"bad syntax":                   {"a: b: hush", "document 2: line 3: mapping values are not allowed"},
		"a password like an alias":     {"password: *hush", "document 2: a value is not valid"},
		"another document's anchor":    {"a: &hush b\n---\nc: *hush", "its anchor must come before it in the same document"},
		"a selector with no values":    {object("registry.runtime.x-copilot.io/v1alpha1", "RegistryConfigs", "selector: {matchExpressions: [{key: pool, operator: In}]}"), "spec.selector: needs valid"},
		"a password with a tag":        {"password: !!int hush", "document 2: a value is not valid"},
		"a Helm template":              {"password: {{ hush }}", "import what it renders"},
		"another encoding":             {"name: \xe9hush", "not UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			g, result := NewWithT(t), run(t, forSpoke, good+tc.text)
			g.Expect(result.Findings).To(ContainElement(And(HaveField("Level", BeEquivalentTo("error")), HaveField("String()", ContainSubstring(tc.want)))), messages(result))
			g.Expect(messages(result)).NotTo(Or(ContainSubstring("hush"), ContainSubstring("1234")))
			g.Expect(result.YAML).To(BeEmpty())
		})
	}
}

func TestWhatIsWrittenTwiceIsNamed(t *testing.T) {
	for name, tc := range map[string]struct{ text, message, kept string }{
		"a key":         {functionWith("replicas: 1, replicas: 2"), "warning: in.yaml: Function a: spec.replicas: is written more than once", "replicas: 2"},
		"a key in JSON": {`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a"}, "type": "x", "type": "y"}]}`, "warning: in.yaml: Secret a: type: is written", `type: "y"`},
		"an object":     {functionWith("replicas: 1") + "\n---\n" + functionWith("replicas: 2"), "warning: in.yaml: Function a: left out: a later one", "replicas: 2"},
		"the same":      {functionWith("replicas: 2") + "\n---\n" + functionWith("replicas: 2"), "note: in.yaml: Function a: not imported: it comes again", "replicas: 2"},
	} {
		t.Run(name, func(t *testing.T) {
			g, result := NewWithT(t), run(t, forSpoke, tc.text)
			g.Expect(messages(result)).To(HavePrefix(tc.message))
			g.Expect(string(result.YAML)).To(ContainSubstring(tc.kept))
			g.Expect(result.Converted + result.Passed).To(Equal(1))
		})
	}
}

func TestTheInputCannotSteerTheTerminal(t *testing.T) {
	result := run(t, forSpoke, `{apiVersion: tuned.openshift.io/v1, kind: "\e[2J\nerror", metadata: {name: a}}`)
	NewWithT(t).Expect(messages(result)).To(MatchRegexp(`^warning: [ -~]+\n$`))
}

package render

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

func spoke(name, region string) *hubv1.Spoke {
	return &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"region": region, "example.com/nic": "eth1"}}}
}

func rendererOf(g *WithT, kind, spec string, shared *Shared) *Renderer {
	policy := kinds.Named(kind).NewPolicy()
	g.Expect(yaml.UnmarshalStrict([]byte("spec: "+spec), policy)).To(Succeed())
	content, _, err := ContentOf(kinds.Named(kind), policy)
	g.Expect(err).NotTo(HaveOccurred())
	return New(kinds.Named(kind), content, nil, "hub", shared)
}

func TestWhatAClusterGets(t *testing.T) {
	const two = `template: {profiles: [{name: a, data: one}, {name: b, data: two}]}, `
	patched := func(patch string) string {
		return "{" + two + "overrides: [{clusterSelector: {}, patch: " + patch + "}]}"
	}
	for name, tc := range map[string]struct{ spec, want, fault string }{
		"its name and labels, in keys too": {
			spec: `{template: {sysctls: {"net.${cluster.labels.example.com/nic}.x": "${cluster.name} ${cluster.labels.region}"}}}`,
			want: `{sysctls: {net.eth1.x: edge eu}}`,
		},
		"TuneD's variables as they are": {
			spec: `{template: {sysctls: {a: "${cores} ${f:cpulist_pack:${cluster.name}} ${cluster} $${cluster.name}"}}}`,
			want: `{sysctls: {a: "${cores} ${f:cpulist_pack:edge} ${cluster} ${cluster.name}"}}`,
		},
		"the overrides that select it, in order": {
			spec: `{template: {retries: 1, sysctls: {a: x, b: x}}, overrides: [
				{clusterSelector: {matchLabels: {region: eu}}, patch: {retries: 2, sysctls: {a: null, c: "${cluster.name}"}}},
				{clusterNames: [edge], patch: {retries: 3}},
				{clusterNames: [other], patch: {retries: 4, sysctls: {d: "${cluster.labels.absent}"}}}]}`,
			want: `{retries: 3, sysctls: {b: x, c: edge}}`,
		},
		"items merged by name":    {spec: patched(`{profiles: [{name: b, data: new}]}`), want: `{profiles: [{name: a, data: one}, {name: b, data: new}]}`},
		"less an item":            {spec: patched(`{profiles: [{name: a, $patch: delete}]}`), want: `{profiles: [{name: b, data: two}]}`},
		"a missing label":         {spec: `{template: {sysctls: {a: "${cluster.labels.zone}"}}}`, fault: "the Spoke has no label zone"},
		"a misspelt placeholder":  {spec: `{template: {sysctls: {a: "${cluster.label.region}"}}}`, fault: "${cluster.label.region} is neither"},
		"one that is not closed":  {spec: `{template: {sysctls: {a: "${cluster.name"}}}`, fault: "is neither"},
		"a misspelt field":        {spec: patched(`{retrys: 1}`), fault: `unknown field "retrys"`},
		"a wrong type":            {spec: patched(`{retries: many}`), fault: "retries"},
		"an item with no name":    {spec: patched(`{profiles: [{data: x}]}`), fault: "spec.overrides[0].patch"},
		"a name that is a map":    {spec: patched(`{profiles: [{name: {a: b}}, {name: {a: c}}]}`), fault: "spec.overrides"},
		"a list of what is wrong": {spec: patched(`{profiles: [null, 1]}`), fault: "spec.overrides"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			apply, fault := rendererOf(g, spokev1.TuningKind, tc.spec, &Shared{}).Render(spoke("edge", "eu"))
			if tc.fault != "" {
				g.Expect(fault).To(HaveField("Message", ContainSubstring(tc.fault)))
				return
			}
			g.Expect(fault).To(BeNil())
			g.Expect(apply.GetSpec()).To(MatchYAML(tc.want))
		})
	}
}

func TestEachClusterGetsItsOwnSecretHoweverManyThereAre(t *testing.T) {
	g, shared := NewWithT(t), &Shared{}
	r := rendererOf(g, spokev1.RegistryConfigKind, `{template: {registries: [{name: a, credentialsSecretRef: {name: "login-${cluster.name}"}}]}}`, shared)
	for i := range 2 * maxWithContent {
		edge := spoke(fmt.Sprint(i), "eu")
		key := SharedKey{spokev1.SecretReference, "hub", "login-" + edge.Name}
		g.Expect(r.Check(edge).Fault).To(HaveField("Reason", reasons.ReferenceNotShared))
		shared.Set(key, &linkv1.Attachment{})
		g.Expect(r.Forget(key)).To(BeTrue())
	}
	for i := range 2 * maxWithContent {
		edge := spoke(fmt.Sprint(i), "eu")
		hash := r.Check(edge).Hash
		apply, _ := r.Render(edge)
		g.Expect(apply.GetHash()).To(Equal(hash))
		g.Expect(apply.GetAttachments()).To(ConsistOf(HaveField("Name", "login-"+edge.Name)))
	}
	g.Expect(r.Forget(SharedKey{spokev1.SecretReference, "hub", "another"})).To(BeFalse())
}

// BenchmarkAThousandClusters checks one policy against 1,000 clusters in ten
// regions, with a new renderer and with one that has seen them.
func BenchmarkAThousandClusters(b *testing.B) {
	var spokes []*hubv1.Spoke
	for i := range 1000 {
		spokes = append(spokes, spoke(fmt.Sprint("edge-", i), fmt.Sprint("region-", i%10)))
	}
	const overrides = `[{clusterSelector: {matchLabels: {region: region-1}}, patch: {retries: 5}}]`
	for _, tc := range []struct{ name, host, overrides string }{
		{"baseline", "mirror", "[]"}, {"by-region", "${cluster.labels.region}", overrides}, {"by-name", "${cluster.name}", overrides},
	} {
		spec := fmt.Sprintf(`{template: {registries: [{name: docker.io, mirrors: [{url: "https://%s.example.com"}]}]}, overrides: %s}`, tc.host, tc.overrides)
		seen := rendererOf(NewWithT(b), spokev1.RegistryConfigKind, spec, &Shared{})
		for _, first := range []bool{true, false} {
			b.Run(fmt.Sprintf("%s/first=%t", tc.name, first), func(b *testing.B) {
				for b.Loop() {
					r := seen
					if first {
						r = New(seen.kind, seen.content, nil, "hub", &Shared{})
					}
					for _, s := range spokes {
						r.Check(s)
					}
				}
			})
		}
	}
}

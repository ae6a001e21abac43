package diff

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/fleet"
	"github.com/hubward/hubward/cli/output"
	"github.com/hubward/hubward/internal/fleet/placement"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/source/sourcetest"
)

// chartChange returns what is printed when a chart's one template changes. Only the Secret "values" can be read.
func chartChange(t *testing.T, before, after, valuesFrom string) string {
	policy := &placement.Policy{}
	policy.Key.Name = "web"
	values := &corev1.Secret{Data: map[string][]byte{"values.yaml": []byte("{password: hunter2, pin: 7734, enabled: true}")}}
	f := &forecast{
		sources: newSources(t.Context(), fleet.Hub{WithWatch: fake.NewFakeClient(), Namespace: "hub"}, map[client.ObjectKey]*corev1.Secret{{Namespace: "hub", Name: "values"}: values}, nil),
		scopes:  &scopes{mapper: meta.NewDefaultRESTMapper(nil), known: map[schema.GroupKind]bool{}},
	}
	outcomeOf := func(template string) outcome {
		archive := sourcetest.Chart("web", "1.0.0", sourcetest.Files{"templates/all.yaml": template})
		spec := spokev1.BundleSpec{Chart: &spokev1.Chart{
			Remote: spokev1.Remote{Digest: source.Digest(archive)}, Values: &runtime.RawExtension{Raw: []byte("{}")},
			ValuesFrom: []spokev1.ValuesSource{{SecretRef: spokev1.SecretName{Name: valuesFrom}}},
		}}
		f.sources.fetched[sourceKey{policy.Key, source.Of(&spec).ID()}] = fetched{archive: archive}
		data, _ := json.Marshal(spec)
		return outcome{spec: string(data)}
	}
	described := (&bundleChanges{forecast: f, was: policy, is: policy}).describe(t.Context(), change{verb: "change", before: outcomeOf(before), after: outcomeOf(after)})
	described.Diff = ""
	return effect{Changes: []changeOf{described}}.text(output.Style{})
}

func manifest(kind, name string, lines ...string) string {
	return "---\napiVersion: v1\nkind: " + kind + "\nmetadata: {name: " + name + "}\n" + strings.Join(lines, "\n") + "\n"
}

func TestAChartIsNotRenderedWithoutItsValues(t *testing.T) {
	shown := chartChange(t, manifest("ConfigMap", "site"), manifest("ConfigMap", "site")+"{{ if .Values.enabled }}data: {a: b}{{ end }}", "unreadable")
	NewWithT(t).Expect(shown).To(And(MatchRegexp("cannot be shown: .*the Secret hub/unreadable"), Not(ContainSubstring("No object changes"))))
}

func TestAChartsChanges(t *testing.T) {
	has := func(text string) OmegaMatcher { return ContainSubstring(text) }
	dice := manifest("ConfigMap", "dice", "data:", "  token: {{ randAlpha 20 }}", "  at: {{ now | quote }}", `  key: {{ genPrivateKey "ecdsa" | quote }}`,
		"  file: |", "    size=1", "    token={{ randAlpha 20 }}") +
		manifest("Pod", "job-{{ randAlpha 20 | lower }}") + manifest("Secret", "dice", "data: {a: {{ randAlpha 20 | b64enc }}}")
	site, hook := manifest("ConfigMap", "site"), manifest("Pod", "migrate, annotations: {helm.sh/hook: pre-upgrade}")
	for name, c := range map[string]struct {
		before, after string
		want          OmegaMatcher
	}{
		"random values":     {dice, dice + "# edited", And(has("No object changes."), has("lookups find nothing"))},
		"a line among them": {dice, strings.Replace(dice, "size=1", "size=2", 1), And(MatchRegexp(`changed: ConfigMap default/dice\n(?s:.*)- +size=1\n +\+ +size=2\n +\(random\)\n`), Not(has("Secret")))},
		"a value that turns random": {
			manifest("Secret", "a", "stringData: {a: hunter2}"), manifest("Secret", "a", "stringData: {a: {{ randAlpha 20 }}}"), has("a: (hidden, changed)"),
		},
		"a Secret": {
			manifest("Secret", "a", "stringData: {same: hunter1, edited: hunter2, gone: hunter3}"), manifest("Secret", "a", "stringData: {same: hunter1, edited: hunter4}") + manifest("Secret", "b", "data: hunter5"),
			And(has("+  edited: (hidden, changed)"), has("-  gone: (hidden)"), has("   same: (hidden)"), has("added: Secret default/b")),
		},
		"values from a Secret": {
			site, site + "{{ if .Values.enabled }}data: {a: {{ required `needed` .Values.password }}, b: '{{ .Values.pin }}'}{{ end }}", And(has("+  a: from-a-secret"), has("Stand-ins")),
		},
		"what leaves": {
			site + hook + manifest("Service", "web") + manifest("PersistentVolumeClaim", "data"), site,
			And(has("removed: Service default/web\n"), has("stays: PersistentVolumeClaim default/data"), Not(has("migrate"))),
		},
		"a hook":                       {site, site + hook + manifest("Pod", "check, annotations: {helm.sh/hook: test}"), And(has("added: Pod default/migrate (a hook)"), Not(has("check")))},
		"a chart that needs a cluster": {site, `{{ fail "no such API" }}`, And(has("change:"), has("cannot be shown: rendering the new chart"), has("no such API"))},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(chartChange(t, c.before, c.after, "values")).To(And(c.want, Not(has("hunter")), Not(has("7734"))))
		})
	}
}

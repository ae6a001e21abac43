package importer

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/source"
)

const fleetChart = "helm: {repo: 'https://example.com', chart: c, version: 1.0.0, releaseName: c%s}\n"

func helmRelease(more string) string {
	return object("source.toolkit.fluxcd.io/v1", "HelmRepository", "url: 'https://example.com'") + "\n---\n" +
		strings.Replace(object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "chart: {spec: {chart: c, version: 1.0.0, sourceRef: {kind: HelmRepository, name: a}}}, "+more),
			"{name: a}", "{name: a, namespace: apps}", 1)
}

func applicationSet(spec, source string) string {
	return object("argoproj.io/v1alpha1", "ApplicationSet", spec+", template: {metadata: {name: app}, spec: {project: default, destination: {name: '{{name}}'}, "+
		"syncPolicy: {automated: {prune: true, selfHeal: true}}, source: {repoURL: 'https://example.com', chart: c, "+source+"}}}")
}

func replicaSet(placement, work string) string {
	return object("cluster.open-cluster-management.io/v1beta1", "Placement", placement) + "\n---\n" + object("work.open-cluster-management.io/v1alpha1", "ManifestWorkReplicaSet",
		"placementRefs: [{name: a}], manifestWorkTemplate: {workload: {manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: m}}]}, "+work+"}")
}

func TestABundleKeepsTheMeaningOrNamesTheDifference(t *testing.T) {
	const one, exact = "generators: [{clusters: {}}]", "targetRevision: 1.0.0"
	has, nothing := func(text string) OmegaMatcher { return ContainSubstring(text) }, BeEmpty()
	secret := func(data string) string {
		return "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {" + data + "}}"
	}
	for name, tc := range map[string]struct {
		text          string
		said, written OmegaMatcher
	}{
		"Flux's default release name": {helmRelease("targetNamespace: web"), has("Flux keeps the release's record in apps"), has("releaseName: web-a")},
		"a release name that Flux shortens": {
			helmRelease("releaseName: " + strings.Repeat("a", 60)), Not(has("warning")), has("releaseName: " + strings.Repeat("a", 40) + "-11ee391211c6\n"),
		},
		"a suspended release":    {helmRelease("suspend: true"), Not(has("warning")), has("suspend: true")},
		"a release's own rights": {helmRelease("serviceAccountName: s"), has("dropped: a ClusterBundle has the rights"), has("kind: ClusterBundlePolicy")},
		"a chart in Git":         {strings.Replace(helmRelease(""), "sourceRef: {kind: HelmRepository", "sourceRef: {kind: GitRepository", 1), has("left out: its chart is in a GitRepository"), nothing},
		"releases of one name": {
			helmRelease("") + "\n---\n" + strings.Replace(helmRelease("dependsOn: [{name: a, namespace: apps}]"), "namespace: apps}, spec", "namespace: web}, spec", 1),
			has("gets the name web-a"), MatchRegexp(`dependsOn:\n.*ClusterBundle\n +name: apps-a`),
		},
		"values that are not in the input": {helmRelease("valuesFrom: [{kind: Secret, name: s}]"), has("the Secret apps-s is not in the input"), has("name: apps-s")},
		"a literal value": {
			helmRelease("valuesFrom: [{kind: Secret, name: s, valuesKey: k, targetPath: 'a\\.b', literal: true}]") + secret("k: '{x,y}'"),
			Not(has("warning")), has("eyJhLmIiOiJ7eCx5fSJ9"), // {"a.b":"{x,y}"}
		},
		"an encrypted Secret": {"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hush}, sops: {mac: m}}", has("error: in.yaml: Secret s: sops: Hubward does not decrypt"), nothing},
		"a patch of a Secret": {
			helmRelease("postRenderers: [{kustomize: {patches: [{target: {kind: Secret}, patch: 'stringData: {a: hush}'}]}}]"), has("may not hold a Secret's data"), Not(has("hush")),
		},
		"an Application from Git": {object("argoproj.io/v1alpha1", "Application", "source: {repoURL: 'https://example.com', path: p}"), has("left out: it has no chart"), nothing},
		"an Application whose deletion kept its objects": {
			object("argoproj.io/v1alpha1", "Application", "source: {repoURL: 'https://example.com', chart: c, "+exact+"}"), has("waited for a manual sync"), has("deletionPolicy: Orphan"),
		},
		"a version from a label": {applicationSet(one, "targetRevision: '{{metadata.labels.v}}'"), has("can have no placeholder"), nothing},
		"a cluster's annotation": {applicationSet(one, exact+", helm: {values: 'a: {{metadata.annotations.a}}'}"), has("source.helm.values needs more than"), nothing},
		"a dollar before a name": {applicationSet(one, exact+", helm: {values: 'a: ${{name}}'}"), has("would escape the placeholder"), nothing},
		"a generator each": {
			applicationSet("generators: [{clusters: {values: {v: 1.0.0}, template: {metadata: {}, spec: {project: ''}}}}, {clusters: {values: {v: 2.0.0}}}, {git: {repoURL: r}}]", "targetRevision: '{{values.v}}'"),
			And(has("each becomes a policy"), has("generators[2]: dropped")), And(has("version: 1.0.0"), has("name: a-2"), has("version: 2.0.0")),
		},
		"a selector that the flag contradicts":    {applicationSet("generators: [{clusters: {selector: {matchLabels: {region: us}}}}]", exact), has("no cluster can match both"), has("- eu")},
		"a condition in Fleet's values":           {fmt.Sprintf(fleetChart, ", values: {a: '${ if .ClusterName }b${ end }'}"), has("the value a needs more than"), nothing},
		"Fleet's templates turned off":            {fmt.Sprintf(fleetChart, ", disablePreProcess: true, values: {a: '${cluster.name}'}"), nothing, has("a: $${cluster.name}")},
		"Fleet's templateValues":                  {fmt.Sprintf(fleetChart, ", templateValues: {a: 'b: ${ .ClusterName | quote }'}"), nothing, has("b: ${cluster.name}")},
		"Fleet's valuesFrom, which win":           {fmt.Sprintf(fleetChart, ", values: {lost: 1, kept: 2}, valuesFrom: [{secretKeyRef: {name: s}}]") + secret("values.yaml: 'lost: 3'"), Not(has("warning")), And(has("kept: 2"), Not(has("lost: 1")))},
		"Fleet's default release name":            {"helm: {chart: 'oci://example.com/charts/c', version: 1.0.0}", has("installs a second release"), has("repository: oci://example.com/charts\n")},
		"a cluster that Fleet leaves out by name": {fmt.Sprintf(fleetChart, "") + "targetCustomizations: [{clusterName: e, doNotDeploy: true}]", has("the policy is suspended"), has("suspend: true")},
		"a number of clusters":                    {replicaSet("numberOfClusters: 2", ""), has("it is suspended"), has("suspend: true")},
		"a cluster's claims":                      {replicaSet("predicates: [{requiredClusterSelector: {claimSelector: {matchExpressions: [{key: k}]}}}]", ""), has("the policy is suspended"), has("suspend: true")},
		"predicates on two labels": {
			replicaSet("predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {a: b}}}}, {requiredClusterSelector: {labelSelector: {matchLabels: {c: d}}}}]", ""),
			has("becomes 2 policies"), And(has("name: a-2"), has("operator: NotIn")),
		},
		"orphans": {replicaSet("", "deleteOption: {propagationPolicy: Orphan}"), Not(has("warning")), has("deletionPolicy: Orphan")},
		"a bundle that is too large": {
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {a: " + strings.Repeat("x", 500<<10) + "}}" + secret("a: "+strings.Repeat("x", 500<<10)), has("the limit is 900 KiB"), nothing,
		},
		"a Pod of a ReplicaSet": {"{apiVersion: v1, kind: Pod, metadata: {name: a, ownerReferences: [{kind: ReplicaSet, name: r, controller: true}]}}", has("a result of the ReplicaSet"), nothing},
		"the namespace of a policy": {
			"{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n" + strings.Replace(functionWith(""), "{name: a}", "{name: a, namespace: shop}", 1),
			has("passes through to the hub"), And(HavePrefix("apiVersion: v1\nkind: Namespace"), Not(has("Bundle"))),
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, result := NewWithT(t), run(t, forHub, tc.text)
			g.Expect(messages(result)).To(And(tc.said, Not(has("hush"))))
			g.Expect(string(result.YAML)).To(tc.written, messages(result))
		})
	}
}

func TestOutputIsNeverPartlyForAHub(t *testing.T) {
	g, set := NewWithT(t), applicationSet("generators: [{clusters: {}}]", "targetRevision: 1.0.0")
	g.Expect(string(run(t, forSpoke, set).YAML)).To(ContainSubstring("clusterSelector: {}"))
	for _, text := range []string{set + "\n---\n" + inputs(t)["plain"], set + "\n---\n" + functionWith(""), fmt.Sprintf(fleetChart, "")} {
		result := run(t, forSpoke, text)
		g.Expect(messages(result)).To(MatchRegexp("error: .* --cluster-selector"))
		g.Expect(result.YAML).To(BeEmpty())
	}
}

// delivered returns the specs that the hub's own code gives a cluster for an import's policies.
func delivered(g *WithT, result *result, name string, clusterLabels labels.Set) (specs []spokev1.ClusterBundleSpec) {
	g.Expect(result.Count(manifest.Error)).To(BeZero(), messages(result))
	spoke, kind := &hubv1.Spoke{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Merge(clusterLabels, labels.Set{"region": "eu"})}}, kinds.Named("ClusterBundle")
	for document := range strings.SplitSeq(string(result.YAML), "---\n") {
		policy := &hubv1.ClusterBundlePolicy{}
		g.Expect(yaml.UnmarshalStrict([]byte(document), policy)).To(Succeed())
		selection, err := render.Select(policy.Spec.Placement.ClusterSelector, policy.Spec.Placement.ClusterNames)
		g.Expect(err).NotTo(HaveOccurred())
		if !selection.Has(spoke) {
			continue
		}
		content, _, err := render.ContentOf(kind, policy)
		g.Expect(err).NotTo(HaveOccurred())
		ref := render.New(kind, content, nil, "", &render.Shared{}).Source(spoke)
		apply, fault := render.New(kind, content, source.Pins{ref.ID(): {Digest: "pinned"}}, "", &render.Shared{}).Render(spoke)
		g.Expect(fault).To(BeNil())
		var spec spokev1.ClusterBundleSpec
		g.Expect(json.Unmarshal(apply.GetSpec(), &spec)).To(Succeed())
		specs = append(specs, spec)
	}
	return specs
}

func TestAClusterGetsWhatItsApplicationHad(t *testing.T) {
	g := NewWithT(t)
	specs := delivered(g, run(t, forHub, inputs(t)["argo-cd-sets"]), "edge-1", labels.Set{"env": "prod", "topology.example.com/region": "north", "example.com/zone": "n1"})
	g.Expect(specs).To(HaveLen(2))
	g.Expect(specs[0].Chart.ReleaseName).To(Equal("edge-1-agent"))
	g.Expect(specs[0].Chart.Values.Raw).To(MatchJSON(`{"cluster": "edge-1", "site": "site-edge-1", "region": "north", "alert": "{{ $labels.instance }} in ${cluster.name}"}`))
	g.Expect(specs[1].Chart.Values.Raw).To(MatchJSON(`{"zone": "n1.example.com", "owner": "edge-1"}`))
}

func TestAClusterGetsTheCustomizationsThatFleetGaveIt(t *testing.T) {
	text := fmt.Sprintf(fleetChart, ", values: {size: 1, deep: {base: 1}}") + `targetCustomizations:
  - {clusterSelector: {matchLabels: {a: set}}, helm: {values: {deep: {a: 1}, only: {a: 1}}}}
  - {clusterSelector: {matchLabels: {none: set}}, doNotDeploy: true}
  - {clusterSelector: {matchLabels: {b: set}}, helm: {values: {size: 2, only: {b: 1}}}}
  - {clusterSelector: {matchLabels: {c: set}}, helm: {values: {size: 1, deep: flat}}}
`
	const onlyA = `{"size": 1, "deep": {"base": 1, "a": 1}, "only": {"a": 1}}`
	for mode, cases := range map[string]map[string]string{
		"FirstMatch": {
			"": `{"size": 1, "deep": {"base": 1}}`, "a": onlyA, "a b": onlyA, "a b c": onlyA, "a c": onlyA, "a none": onlyA, "none b": "",
			"b c": `{"size": 2, "deep": {"base": 1}, "only": {"b": 1}}`, "c": `{"size": 1, "deep": "flat"}`,
		},
		"AllMatches": {
			"a": onlyA, "a none": "", "a b": `{"size": 2, "deep": {"base": 1, "a": 1}, "only": {"a": 1, "b": 1}}`, "b c": `{"size": 1, "deep": "flat", "only": {"b": 1}}`,
		},
	} {
		result := run(t, forHub, text+"targetCustomizationMode: "+mode)
		for keys, want := range cases {
			g, set := NewWithT(t), labels.Set{}
			for key := range strings.FieldsSeq(keys) {
				set[key] = "set"
			}
			if specs := delivered(g, result, "edge", set); want == "" {
				g.Expect(specs).To(BeEmpty(), "%s: %s", mode, keys)
			} else {
				g.Expect(specs).To(HaveExactElements(HaveField("Chart.Values.Raw", MatchJSON(want))), "%s: %s", mode, keys)
			}
		}
	}
}

func TestAFleetRepositoryIsReadFolderByFolder(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for name, text := range map[string]string{
		"private.txt":                  "password: hush",
		"web/fleet.yaml":               fmt.Sprintf(fleetChart, ", values: {size: 1}, valuesFiles: [values.yaml, ../private.txt, link.txt]") + "dependsOn: [{name: repo-base}]",
		"web/values.yaml":              "size: 2",
		"base/fleet.yaml":              "defaultNamespace: base",
		"base/more/account.yaml":       "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}",
		"base/overlays/a/account.yaml": "{apiVersion: v1, kind: ServiceAccount, metadata: {name: overlaid}}",
		"local/fleet.yaml":             "defaultNamespace: local",
		"local/Chart.yaml":             "{apiVersion: v2, name: local}",
		"local/templates/a.yaml":       "a: {{ .Values.a }}",
	} {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)).To(Succeed())
	}
	g.Expect(os.Symlink("../private.txt", filepath.Join(dir, "web", "link.txt"))).To(Succeed())
	in, err := load([]string{dir}, true, nil)
	g.Expect(err).NotTo(HaveOccurred())
	result, err := importFiles(t.Context(), in, forHub)
	g.Expect(err).NotTo(HaveOccurred())

	g.Expect(messages(result)).To(And(ContainSubstring("valuesFiles[1]: dropped: the file is outside"), ContainSubstring("valuesFiles[2]: dropped"), ContainSubstring("left out: its chart or")))
	g.Expect(result.Converted).To(Equal(2), messages(result))
	g.Expect(string(result.YAML)).To(And(ContainSubstring("size: 2"), ContainSubstring("name: robot"), MatchRegexp(`ClusterBundle\n +name: base\n`), Not(MatchRegexp("hush|overlaid"))))
}

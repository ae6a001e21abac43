package bundle

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/command"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/internal/source"
	"github.com/hubward/hubward/internal/source/fetch"
	"github.com/hubward/hubward/internal/source/sourcetest"
)

const (
	site  = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: site}\ndata: {cluster: '${cluster.name}'}\n"
	login = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: hunter2}\n"
)

func ofSize(name string, kib int) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: %s}\ndata: {a: %s}\n", name, strings.Repeat("x", kib<<10))
}

// inFolder makes a folder with these files the current one, and Docker's.
func inFolder(t *testing.T, files sourcetest.Files) {
	folder := t.TempDir()
	t.Chdir(folder)
	t.Setenv("DOCKER_CONFIG", folder)
	for name, content := range files {
		NewWithT(t).Expect(os.MkdirAll(filepath.Dir(name), 0o700)).To(Succeed())
		NewWithT(t).Expect(os.WriteFile(name, []byte(content), 0o600)).To(Succeed())
	}
}

type printed struct{ Out, Notes string }

func create(line string) (printed, error) {
	var out, notes strings.Builder
	kube := command.NewConfigFlags()
	cmd := NewCommand(kube)
	kube.AddFlags(cmd.PersistentFlags())
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetArgs(strings.Fields("create " + line))
	cmd.SetIn(strings.NewReader(site))
	cmd.SetOut(&out)
	cmd.SetErr(&notes)
	if err := cmd.Execute(); err != nil {
		return printed{Out: out.String()}, err
	}
	return printed{out.String(), notes.String()}, nil
}

// Policy returns the last document.
func (p printed) Policy() string {
	documents := strings.Split(p.Out, "\n---\n")
	return documents[len(documents)-1]
}

func TestAFolderBecomesAPolicyAndItsSecrets(t *testing.T) {
	g := NewWithT(t)
	inFolder(t, sourcetest.Files{"in/a.yaml": site + "---\n" + login, "in/README.md": "# Shop", "in/.hidden.yaml": "a: b", "in/more/b.YML": ofSize("more", 1)})
	got, err := create("shop -f in --cluster-selector region=eu --clusters b,a,b --target-namespace web --take-over IfSame")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(got.Notes).To(And(ContainSubstring("pass -R"), ContainSubstring("content of 1 Secret")))
	g.Expect(got.Out).To(MatchRegexp(`^apiVersion: v1\ndata:\n  password: aHVudGVyMg==\nkind: Secret\n(?s:.*)namespace: hubward-system\n---\n`))
	objects, err := bundle.Parse([]byte(got.Out))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(got.Policy()).To(MatchYAML(`
apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterBundlePolicy
metadata: {name: shop}
spec:
  placement: {clusterSelector: {matchLabels: {region: eu}}, clusterNames: [a, b]}
  template:
    targetNamespace: web
    takeOver: IfSame
    manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {cluster: "${cluster.name}"}}]
    secrets: [{name: ` + objects[0].GetName() + `, targetName: login}]`))

	g.Expect(create("shop -Rf in -n shop --create-namespace --contracts lent")).To(HaveField("Out", And(
		ContainSubstring("kind: BundlePolicy"), ContainSubstring("name: more"), ContainSubstring("createNamespace: true"), Not(ContainSubstring("hubward-system")))))
	g.Expect(create("shop -f -")).To(And(HaveField("Out", ContainSubstring(`bundle.hubward.dev/shop: "true"`)), HaveField("Notes", ContainSubstring("selects only"))))
}

func TestALocalKustomizationMayHaveBasesAboveIt(t *testing.T) {
	inFolder(t, sourcetest.Files{
		"base/kustomization.yaml": "resources: [site.yaml]", "base/site.yaml": site,
		"prod/kustomization.yaml": "resources: [../base]\nnamespace: shop\nsecretGenerator: [{name: login, envs: [login.env]}]", "prod/login.env": "password=hunter2",
	})
	NewWithT(t).Expect(create("shop -k prod -n shop --clusters a")).To(HaveField("Policy()", And(
		ContainSubstring("${cluster.name}"), ContainSubstring("targetName: login-"), Not(ContainSubstring("targetNamespace")), Not(ContainSubstring("password")))))
}

func TestAChart(t *testing.T) {
	g := NewWithT(t)
	inFolder(t, sourcetest.Files{"a.yaml": "image: {tag: '1', name: web}\nsize: 10000000", "b.yaml": "\uFEFFimage: {tag: '2'}\r\n", "secret.yaml": "password: hunter2"})
	got, err := create("web --chart oci://example.com/charts/ingress --version 4.x --values a.yaml --values b.yaml --set replicas=2 --secret-values secret.yaml --credentials-secret login --cluster-selector {}")
	g.Expect(err).NotTo(HaveOccurred())
	objects, err := bundle.Parse([]byte(got.Out))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(objects[0].Object["data"]).To(HaveKey("values.yaml"))
	g.Expect(got.Policy()).To(MatchYAML(`
apiVersion: hub.hubward.dev/v1alpha1
kind: ClusterBundlePolicy
metadata: {name: web}
spec:
  placement: {clusterSelector: {}}
  template:
    chart:
      repository: oci://example.com/charts
      name: ingress
      version: 4.x
      credentialsSecretRef: {name: login}
      values: {image: {tag: "2", name: web}, size: 10000000, replicas: 2}
      valuesFrom: [{secretRef: {name: ` + objects[0].GetName() + `}}]`))
}

func TestMistakesNameTheirFixAndPrintNothing(t *testing.T) {
	inFolder(t, sourcetest.Files{
		"site.yaml": site, "joined.yaml": site + login, "values.yaml": "replicas: 2", "empty.yaml": "# nothing", "large.yaml": ofSize("large", 900),
		"other.yaml": strings.Replace(site, "site", "site, namespace: other", 1), "namespace.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}",
		"base/kustomization.yaml": "resources: [deep.yaml]", "base/deep.yaml": site + "a: " + strings.Repeat("[", 200) + strings.Repeat("]", 200),
	})
	for line, want := range map[string]string{
		"-f site.yaml":                           "one name",
		"Shop -f site.yaml":                      "cannot name a policy",
		"a":                                      "exactly one of -f, -k and --chart",
		"a -f values.yaml --chart web":           "go in --values",
		"a -f site.yaml --version 1":             "--version goes with --chart",
		"a -f site.yaml --cluster-selector=":     "'{}' for every cluster",
		"a -f site.yaml --namespace=":            "--namespace is empty",
		"a -f site.yaml --contracts c":           "--contracts needs --namespace",
		"a -f site.yaml --push example.com/a":    "oci://HOST",
		"a -f site.yaml --push oci://u:p@host/a": "no login",
		"a -f site.yaml -f site.yaml":            "given twice",
		"a -f joined.yaml":                       "put a line of ---",
		"a -f values.yaml":                       "values.yaml: document 1: ",
		"a -f empty.yaml":                        "no manifest in empty.yaml",
		"a -f base":                              "pass its folder with -k",
		"a -k base":                              "nested over 100 levels",
		"a -f large.yaml":                        "the limit is 900 KiB; pass --push",
		"a -f other.yaml -n shop":                "ConfigMap other/site is not in the namespace shop",
		"a -f namespace.yaml -n shop":            "pass --target-namespace",
		"a --chart ./web --version 1":            "helm push",
		"a --chart oci://example.com/web":        "needs --version",
		"a --chart web --repo example.com":       "must begin with",
		"a --chart web --repo https://u:p@host":  "--credentials-secret",
	} {
		NewWithT(t).Expect(create(line)).Error().To(MatchError(ContainSubstring(want)), line)
	}
}

func TestAMiddlingPolicyNeedsServerSideApply(t *testing.T) {
	inFolder(t, sourcetest.Files{"small.yaml": ofSize("a", 250), "middling.yaml": ofSize("a", 256)})
	NewWithT(t).Expect(create("a -f small.yaml --clusters a")).To(HaveField("Notes", BeEmpty()))
	NewWithT(t).Expect(create("a -f middling.yaml --clusters a")).To(HaveField("Notes", ContainSubstring("kubectl apply --server-side")))
}

func TestPush(t *testing.T) {
	g := NewWithT(t)
	registry := &sourcetest.Registry{}
	locked, open := httptest.NewServer(sourcetest.WithLogin("fleet", "open-sesame", registry)), httptest.NewServer(registry)
	defer locked.Close()
	defer open.Close()
	host := locked.Listener.Addr().String()
	perCluster := "{apiVersion: v1, kind: ConfigMap, metadata: {name: 'of-${cluster.name}', namespace: other, annotations: {a/b: '${cluster.name}'}}, data: {'${cluster.name}': a}}"
	inFolder(t, sourcetest.Files{"in/a.yaml": site, "in/b.yaml": login, "in/c.yaml": ofSize("large", 1000), "in/d.yaml": perCluster})
	line := "shop -f in --clusters a --push oci://" + host + "/shop:1"
	g.Expect(create(line)).Error().To(MatchError(ContainSubstring("run docker login")))

	g.Expect(os.WriteFile("config.json", []byte(`{"auths": {"`+host+`": {"auth": "ZmxlZXQ6b3Blbi1zZXNhbWU="}}}`), 0o600)).To(Succeed())
	got, err := create(line)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(create(line)).To(Equal(got))
	var manifest ocispec.Manifest
	g.Expect(json.Unmarshal(registry.Get("/v2/shop/manifests/1"), &manifest)).To(Succeed())
	g.Expect(manifest.Config.MediaType).To(Equal("application/vnd.cncf.flux.config.v1+json"))
	g.Expect(manifest.Layers).To(ConsistOf(HaveField("MediaType", "application/vnd.cncf.flux.content.v1.tar+gzip")))

	// This is what the hub and a cluster make of it.
	var policy hubv1.ClusterBundlePolicy
	g.Expect(yaml.UnmarshalStrict([]byte(strings.NewReplacer("${cluster.name}", "edge", host, open.Listener.Addr().String()).Replace(got.Policy())), &policy)).To(Succeed())
	spec := &policy.Spec.Template.BundleSpec
	g.Expect(spec.Artifact.URL).To(HaveSuffix("/shop:1@" + source.Digest(registry.Get("/v2/shop/manifests/1"))))
	g.Expect(spec.Secrets).To(HaveLen(1))
	archive, err := fetch.Archive(t.Context(), *source.Of(spec), fetch.Options{})
	g.Expect(err).NotTo(HaveOccurred())
	objects, err := bundle.Manifests(spec, archive, "default")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(objects).To(HaveLen(3))
	rendered, _ := json.Marshal([]*bundle.Object{objects[0], objects[2]})
	g.Expect(string(rendered)).To(And(ContainSubstring("of-edge"), Not(ContainSubstring("cluster.name"))))
	files, _ := source.Unpack(archive)
	g.Expect(strings.Contains(string(files["manifests.yaml"]), "password")).To(BeFalse())
}

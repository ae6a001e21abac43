package importer_test

import (
	"encoding/json"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/fleet/render"
	"github.com/hubward/hubward/internal/kinds"
)

// failWith matches a run that wrote no object, and said this.
func failWith(message string) OmegaMatcher {
	return And(HaveField("Code", 1), HaveField("Stdout", BeEmpty()), HaveField("Stderr", ContainSubstring(message)))
}

const registries = `
apiVersion: v1
kind: Secret
metadata: {name: NAME, namespace: runtime-copilot}
stringData: {ca.crt: a certificate}
---
apiVersion: registry.runtime.x-copilot.io/v1alpha1
kind: RegistryConfigs
metadata: {name: NAME}
spec:
  template:
    spec:
      hostConfigs:
        - {server: "https://images.example.com", ca_secret_ref: NAME}
`

var _ = Describe("hubward import", func() {
	pipe := func(ctx SpecContext, manifests string) (string, error) {
		return cluster.Shell(ctx, `printf %s "$2" | "$1" import -f - --cluster-selector '{}' | kubectl apply -f -`, theLab.Binary("hubward"), manifests)
	}

	It("gives kubectl a policy, and its Secret where the hub shares it from", func(ctx SpecContext) {
		manifests := strings.ReplaceAll(registries, "NAME", "piped")
		Expect(pipe(ctx, manifests)).To(Equal("secret/piped created\nregistrypolicy.hub.hubward.dev/piped created\n"))
		secret := &corev1.Secret{}
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: "hubward-system", Name: "piped"}, secret)).To(Succeed())
		Expect(secret.Labels).To(HaveKeyWithValue(hubv1.ShareLabel, "true"))
		Expect(secret.Data).To(HaveKeyWithValue("ca.crt", BeEquivalentTo("a certificate")))

		By("and takes what kubectl get prints of them, without what the server set")
		listed, err := cluster.Kubectl(ctx, "get", "-n", "hubward-system", "secret/piped", "registrypolicy/piped", "-o", "json", "--show-managed-fields")
		Expect(err).NotTo(HaveOccurred())
		Expect(runImport(ctx, listed, "-f", "-", "--strict")).To(And(HaveField("Code", 0), HaveField("Stdout",
			And(ContainSubstring("kind: RegistryPolicy"), Not(MatchRegexp(`uid|resourceVersion|creationTimestamp|managedFields|last-applied|status`))))))
	})

	It("gives kubectl nothing if any object is wrong", func(ctx SpecContext) {
		_, err := pipe(ctx, strings.ReplaceAll(registries, "NAME", "halved")+"        - {server: 'ftp://example.com'}\n")
		Expect(err).To(MatchError(And(ContainSubstring("hostConfigs[1].server: must be a URL"), ContainSubstring("no objects passed to apply"))))
		Expect(cluster.Client.Get(ctx, client.ObjectKey{Namespace: "hubward-system", Name: "halved"}, &corev1.Secret{})).To(MatchError(ContainSubstring("not found")))
	})

	It("gives the hub a bundle of the plain objects, and grants nothing there", func(ctx SpecContext) {
		file, err := filepath.Abs(filepath.Join(testdata, "plain.yaml"))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(cluster.Shell, `"$1" import -f "$2" --cluster-selector '{}' --bundle-name access | kubectl delete -f -`, theLab.Binary("hubward"), file)
		Expect(cluster.Shell(ctx, `"$1" import -f "$2" --cluster-selector '{}' --bundle-name access | kubectl apply -f -`, theLab.Binary("hubward"), file)).
			To(MatchRegexp(`^tuningpolicy.hub.hubward.dev/swap created\nsecret/access-tools-pager-\w+ created\nclusterbundlepolicy.hub.hubward.dev/access created\n$`))
		Expect(cluster.Kubectl(ctx, "get", "clusterrolebinding", "operators")).Error().To(MatchError(ContainSubstring("not found")))
	})

	It("follows the flags for the charts' namespaces", func(ctx SpecContext) {
		manifests := strings.ReplaceAll(registries, "NAME", "moved")
		Expect(runImport(ctx, manifests, "-f", "-", "--spoke-namespace", "edge").Stdout).To(ContainSubstring("namespace: edge\n"))
		Expect(runImport(ctx, manifests, "-f", "-", "--hub-namespace", "fleet", "--cluster-selector", "a=b").Stdout).To(ContainSubstring("namespace: fleet\n"))
	})

	It("writes a policy that the hub renders as the spoke object, though it has text like a placeholder", func(ctx SpecContext) {
		file := filepath.Join(testdata, "node-tuning-operator.yaml")
		want, err := json.Marshal(objectsOf(runImport(ctx, "", "-f", file).Stdout)[0].Object["spec"])
		Expect(err).NotTo(HaveOccurred())
		Expect(string(want)).To(ContainSubstring("=${cluster.name} and $${cluster.name}"))

		kind, policy := kinds.Named(spokev1.TuningKind), &hubv1.TuningPolicy{}
		first, _, _ := strings.Cut(runImport(ctx, "", "-f", file, "--cluster-selector", "{}").Stdout, "---\n")
		Expect(yaml.UnmarshalStrict([]byte(first), policy)).To(Succeed())
		content, _, err := render.ContentOf(kind, policy)
		Expect(err).NotTo(HaveOccurred())
		apply, fault := render.New(kind, content, nil, "hubward-system", &render.Shared{}).Render(&hubv1.Spoke{})
		Expect(fault).To(BeNil())
		Expect(apply.GetSpec()).To(MatchJSON(want))
	})

	DescribeTable("fails, with nothing on standard output,", func(ctx SpecContext, message string, args ...string) {
		Expect(runImport(ctx, "", args...)).To(failWith(message))
	},
		Entry("on a dropped field with --strict", "spec.java.log.format: dropped", "--strict", "-f", filepath.Join(testdata, "function-mesh.yaml")),
		Entry("on empty input", "no object that carries over", "-f", "-"),
		Entry("on a missing file", "missing.yaml: no such file", "-f", "missing.yaml"),
		Entry("on a file without -f", "name each file or folder with -f", "tuned.yaml"),
		Entry("on an empty selector", "'{}' for every cluster", "-f", "-", "--cluster-selector", ""),
		Entry("on a namespace that cannot be", "--namespace: a lowercase", "-f", "-", "-n", "No Such"),
	)
})

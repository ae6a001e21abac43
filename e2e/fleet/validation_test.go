package fleet_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/e2e/lab"
)

// dryRun runs kubectl apply, and returns what it printed on failure.
func dryRun(ctx context.Context, cluster *lab.Cluster, manifest string) error {
	cmd := cluster.Command(ctx, theLab.ControlPlaneBinary("kubectl"), "apply", "--dry-run=server", "-f", "-")
	cmd.Stdin = strings.NewReader(manifest)
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

func manifest(group, kind, spec string) string {
	return fmt.Sprintf("apiVersion: %s.hubward.dev/v1alpha1\nkind: %s\nmetadata: {name: mistake}\nspec: %s", group, kind, spec)
}

var _ = Describe("kubectl apply", func() {
	refuses := func(ctx context.Context, cluster *lab.Cluster, manifest, field, reason string) {
		GinkgoHelper()
		Expect(dryRun(ctx, cluster, manifest)).To(MatchError(And(ContainSubstring(field), ContainSubstring(reason))))
	}

	DescribeTable("refuses a registry, on the hub and on a spoke, with", func(ctx SpecContext, registry, field, reason string) {
		template := "{registries: [" + registry + "]}"
		refuses(ctx, hub, manifest("hub", "RegistryPolicy", "{placement: {clusterSelector: {}}, template: "+template+"}"), "spec.template.registries"+field, reason)
		refuses(ctx, solo, manifest("spoke", "RegistryConfig", template), "spec.registries"+field, reason)
	},
		Entry("a scheme in its name", `{name: "https://docker.io"}`, "[0].name", "no scheme or path"),
		Entry("../ in its name", `{name: ../../etc}`, "[0].name", "must be a lower-case host"),
		Entry("a quote in its name", `{name: 'a"b'}`, "[0].name", "must be a lower-case host"),
		Entry("a newline in its name", `{name: "docker.io\n"}`, "[0].name", "must be a lower-case host"),
		Entry("the name of another", `{name: docker.io}, {name: docker.io}`, "[1]", "Duplicate value"),
		Entry("a mirror that is no URL", `{name: docker.io, mirrors: [{url: mirror.example.com}]}`, "[0].mirrors[0].url", "must be http:// or https://"),
		Entry("a password in a URL", `{name: docker.io, mirrors: [{url: "https://u:p@m.example.com"}]}`, "[0].mirrors[0].url", "credentialsSecretRef"),
		Entry("../ in a URL", `{name: docker.io, mirrors: [{url: "https://m.example.com/../x"}]}`, "[0].mirrors[0].url", "must be http"),
		Entry("an unknown capability", `{name: docker.io, mirrors: [{url: "https://m.example.com", capabilities: [fly]}]}`, "[0].mirrors[0].capabilities[0]", "supported values"),
		Entry("a quote in a header's name", `{name: docker.io, headers: {'a"b': c}}`, "[0].headers", "a header's name"),
		Entry("a newline in a header's value", `{name: docker.io, headers: {a: "b\nc"}}`, "[0].headers.a", "should match"),
		Entry("no fallback and no mirror", `{name: docker.io, fallback: false}`, "[0].fallback", "needs at least one mirror"),
		Entry("credentials for every registry", `{name: "*", credentialsSecretRef: {name: login}}`, "[0].name", "to every registry"),
		Entry("a misspelt field", `{name: docker.io, mirror: []}`, "[0].mirror", "unknown field"),
	)

	DescribeTable("refuses", func(ctx SpecContext, kind, spec, field, reason string) {
		refuses(ctx, hub, manifest("hub", kind, spec), field, reason)
	},
		Entry("a policy with an empty placement", "RegistryPolicy", "{placement: {}, template: {registries: [{name: docker.io}]}}", "spec.placement", "set clusterSelector or clusterNames"),
		Entry("a policy with no registry", "RegistryPolicy", "{placement: {clusterSelector: {}}, template: {registries: []}}", "spec.template.registries", "at least 1 items"),
		Entry("a policy with a bad operator", "RegistryPolicy",
			"{placement: {clusterSelector: {matchExpressions: [{key: a, operator: Equals}]}}, template: {registries: [{name: docker.io}]}}", "spec.placement.clusterSelector", "operator"),
		Entry("a tuning with nothing in it", "TuningPolicy", "{placement: {clusterSelector: {}}, template: {}}", "spec.template", "set at least one of"),
		Entry("a sysctl that leaves /proc/sys", "TuningPolicy", "{placement: {clusterSelector: {}}, template: {sysctls: {vm/../../x: '1'}}}", "spec.template.sysctls", "a sysctl's name"),
		Entry("one wrong sysctl among a pattern and a placeholder", "TuningPolicy",
			"{placement: {clusterSelector: {}}, template: {sysctls: {'net.ipv4.conf.[!l]*.rp_filter': '0', 'net.${cluster.name}.x': '1', vm swappiness: '1'}}}",
			"spec.template.sysctls", "vm swappiness is not a sysctl's name"),
		Entry("a token with its secret in place of the hash", "JoinToken", `{secretSHA256: hunter2, expiresAt: "2030-01-01T00:00:00Z", names: [a]}`, "spec.secretSHA256", "sha256sum"),
		Entry("a duration in days", "Spoke", "{expireAfterDisconnected: 30d}", "spec.expireAfterDisconnected", "such as 720h"),
	)

	It("accepts every example", func(ctx SpecContext) {
		files, err := filepath.Glob(filepath.Join(theLab.Source, "examples", "*.yaml"))
		Expect(err).NotTo(HaveOccurred())
		Expect(files).NotTo(BeEmpty())
		nested, err := filepath.Glob(filepath.Join(theLab.Source, "examples", "*", "*.yaml"))
		Expect(err).NotTo(HaveOccurred())
		for _, file := range append(files, nested...) {
			_, err := hub.Kubectl(ctx, "apply", "--dry-run=server", "-f", file)
			if err != nil && strings.Contains(err.Error(), "spoke.hubward.dev") {
				_, err = solo.Kubectl(ctx, "apply", "--dry-run=server", "-f", file)
			}
			Expect(err).NotTo(HaveOccurred(), file)
		}
	})
})

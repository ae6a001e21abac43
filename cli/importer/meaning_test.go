package importer

import (
	"testing"

	. "github.com/onsi/gomega"

	"github.com/hubward/hubward/cli/importer/manifest"
)

func TestTheMeaningCarriesOverOrIsNamed(t *testing.T) {
	const copilot, crane, mesh = "registry.runtime.x-copilot.io/v1alpha1", "analysis.crane.io/v1alpha1", "compute.functionmesh.io/v1alpha1"
	registries := func(selector string) string {
		return object(copilot, "RegistryConfigs", "selector: {"+selector+"}, template: {spec: {hostConfigs: [{server: 'https://example.com'}]}}")
	}
	tuned := object("tuned.openshift.io/v1", "Tuned", "")
	has := func(text string) OmegaMatcher { return ContainSubstring(text) }
	for name, tc := range map[string]struct {
		text          string
		said, written OmegaMatcher
	}{
		"a selector of nodes": {
			registries("matchLabels: {pool: gpu}, matchExpressions: [{key: zone, operator: Exists}]"),
			HavePrefix("note: in.yaml: RegistryConfigs a: spec.selector: becomes nodeSelector"), And(has("nodeSelector:"), has("pool: gpu"), has("key: zone")),
		},
		"a selector with a workload's label": {
			registries("matchLabels: {app: a, pool: gpu}"), HavePrefix("warning: in.yaml: RegistryConfigs a: spec.selector: dropped"), Not(has("nodeSelector")),
		},
		"dirty limits in [vm]": {
			object("tuned.openshift.io/v1", "Tuned", `profile: [{name: p, data: "[vm]\ndirty_bytes=30%\ndirty_background_bytes=${f:kb2s:8}"}]`), BeEmpty(), has("dirty_bytes=30%"),
		},
		"a misspelt option of [vm]": {
			object("tuned.openshift.io/v1", "Tuned", `profile: [{name: p, data: "[vm]\ntransparent_huge_pages=never"}]`),
			And(HavePrefix("warning:"), has("InvalidProfile: profile p, [vm] transparent_huge_pages")), has("transparent_huge_pages"),
		},
		"an empty selector": {registries("matchLabels: {}"), BeEmpty(), Not(has("nodeSelector"))},
		"a scaffold beside a manifest": {
			registries("") + "\n---\n" + object(copilot, "NodeRegistryConfigs", ""), has("left out: it has no hostConfigs"), has("kind: RegistryConfig"),
		},
		"a rule for Jobs": {
			object(crane, "RecommendationRule", "namespaceSelector: {any: true}, recommenders: [{name: Replicas}], "+
				"resourceSelectors: [{kind: Deployment}, {apiVersion: batch/v1, kind: CronJob}]"),
			And(has("none of these recommenders advises on a CronJob"), Not(has("customWorkloads"))), And(has("Deployment"), Not(has("CronJob"))),
		},
		"a percentile in per cent": {
			object(crane, "Analytics", "type: Replicas, resourceSelectors: [{kind: Deployment}], config: {replicas.cpu-percentile: '99.9'}"),
			Not(has("warning")), has(`cpu-percentile: "0.999"`),
		},
		"a connector's log topic": {
			object(mesh, "Sink", "className: c, java: {jar: j}, input: {topics: [t]}, pulsar: {pulsarConfig: p}, logTopic: logs"),
			has("spec.logTopic: there is no Filebeat sidecar"), has("logTopic: logs"),
		},
		"a field that Go ignores": {
			functionWith("timeout: 2000"), HavePrefix("warning: in.yaml: Function a: spec.timeout: dropped: Pulsar's Go runtime ignores it"), Not(has("timeout")),
		},
		"no hostname verification": {
			object(mesh, "Function", "golang: {go: f}, input: {topics: [t]}, pulsar: {pulsarConfig: p, tlsConfig: {enabled: true, hostnameVerification: false}}"),
			Not(has("hostnameVerification")), has("hostnameVerification: false"),
		},
		"an OpenShift Template": {
			"{apiVersion: template.openshift.io/v1, kind: Template, metadata: {name: a}, objects: [" + tuned + "]}",
			MatchRegexp("^warning: .* a Tuned in it, .*oc process"), has("kind: Template"),
		},
		"another tool's policy": {
			object("policy.open-cluster-management.io/v1", "ConfigurationPolicy", "object-templates: [{objectDefinition: "+tuned+"}]"),
			MatchRegexp("^warning: .* a Tuned in it, .*by itself"), has("kind: Tuned"),
		},
		"an autoscaler of a function": {
			object("keda.sh/v1alpha1", "ScaledObject", "scaleTargetRef: {apiVersion: "+mesh+", kind: Function, name: a}"),
			MatchRegexp("^warning: .*the old system's Function"), has("kind: ScaledObject"),
		},
		"an autoscaler of something else": {
			object("keda.sh/v1alpha1", "ScaledObject", "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}"), BeEmpty(), has("kind: ScaledObject"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			g, result := NewWithT(t), run(t, forSpoke, tc.text)
			g.Expect(result.Count(manifest.Error)).To(BeZero(), messages(result))
			g.Expect(messages(result)).To(tc.said)
			g.Expect(string(result.YAML)).To(tc.written)
		})
	}
}

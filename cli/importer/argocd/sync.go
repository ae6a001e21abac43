package argocd

import (
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// settings reads what the charts of an Application share.
func settings(spec manifest.Field, d *bundles.Draft) {
	if project := spec.At("project"); manifest.Take[string](project) != "default" {
		project.Note("a project's limits do not carry over: " + bundles.NoServiceAccount)
	}
	spec.At("info").Dismiss("it is for Argo CD's interface")
	spec.At("revisionHistoryLimit").Dismiss("a policy has a revisionHistoryLimit of its own")
	for _, item := range spec.At("ignoreDifferences").Items() {
		take := func(key string) string { return manifest.Take[string](item.At(key)) }
		target := bundles.Target(take("group"), take("kind"), take("namespace"), take("name"))
		d.Ignore(target, append(manifest.Take[[]string](item.At("jsonPointers")), bundles.TakePaths(item.At("jqPathExpressions"))...))
		item.At("managedFieldsManagers").Drop("Hubward repairs each field that the chart sets, whoever changes it; list their pointers in ignoreFields")
	}

	policy := spec.At("syncPolicy")
	policy.At("retry").Dismiss("Hubward retries by itself")
	policy.At("managedNamespaceMetadata").Drop(bundles.NoNamespaceMetadata)
	for _, item := range policy.At("syncOptions").Items() {
		switch manifest.Peek[string](item) {
		case "CreateNamespace=true", "ServerSideApply=true", "RespectIgnoreDifferences=true", "ApplyOutOfSyncOnly=true", "FailOnSharedResource=true", "Validate=true":
			item.Strip() // Hubward always does these.
		case "CreateNamespace=false", "ServerSideApply=false", "SkipDryRunOnMissingResource=true", "PruneLast=true", "Validate=false",
			"PrunePropagationPolicy=foreground", "PrunePropagationPolicy=background":
			item.Dismiss("Hubward creates the namespace, and applies on the server in an order of its own")
		default:
			item.Drop(`Hubward has no such option; it never replaces an object, and keeps those with the annotation hubward.dev/prune: "false"`)
		}
	}
}

// automate tells where Hubward does by itself what Argo CD left to a person.
func automate(automated manifest.Field) {
	if enabled := manifest.Take[*bool](automated.At("enabled")); !automated.Present() || enabled != nil && !*enabled {
		automated.Warn("Argo CD waited for a manual sync, and Hubward applies each change and repairs drift; to wait, give the policy a stage with requireApproval")
		automated.Strip()
		return
	}
	if field := automated.At("prune"); !manifest.Take[bool](field) {
		field.Note(`Hubward deletes an object that leaves the chart, unless it has the annotation hubward.dev/prune: "false"`)
	}
	if field := automated.At("selfHeal"); !manifest.Take[bool](field) {
		field.Note("Hubward always repairs drift; list the fields that others change in ignoreFields")
	}
	automated.At("allowEmpty").Dismiss("a chart may always render nothing")
}

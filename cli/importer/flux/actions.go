package flux

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

const (
	alwaysWaits = "a bundle is Ready only when its objects are healthy; define that in healthChecks"
	remediation = "Hubward retries by itself, and a policy with a rollout returns to the last good revision"
	validates   = "Hubward always validates; correct the values or the objects"
	appliesCRDs = "Hubward creates and upgrades the chart's crds/"
)

// lostOptions are the options of Helm's actions that change what happens, with the fix.
var lostOptions = []struct{ key, why string }{
	{"disableWait", alwaysWaits},
	{"disableWaitForJobs", alwaysWaits},
	{"disableHooks", "Hubward runs a chart's hooks; turn them off in chart.values, or delete them with a patch"},
	{"disableOpenAPIValidation", validates},
	{"disableSchemaValidation", validates},
	{"skipCRDs", appliesCRDs + "; check that no other release has them"},
	{"force", "Hubward does not replace an object; delete one whose immutable fields change"},
	{"preserveValues", "a release has only the bundle's values; add what helm get values shows to chart.values"},
	{"keepHistory", "Hubward removes the history with the release"},
	{"deletionPropagation", `Hubward deletes a release's objects with it; give those to keep the annotation hubward.dev/prune: "false"`},
}

// actions accounts for how Flux runs Helm.
func actions(spec manifest.Field, d *bundles.Draft) {
	spec.At("interval").Dismiss(bundles.NoPolling)
	spec.At("maxHistory").Dismiss("a policy keeps the history, as far as its revisionHistoryLimit says")
	spec.At("persistentClient").Dismiss("it tunes Flux's own client")
	spec.At("serviceAccountName").Drop(bundles.NoServiceAccount)
	spec.At("kubeConfig").Drop("a bundle installs on the cluster that has it; apply it there, or select that cluster with --cluster-selector")
	spec.At("rollback").Dismiss(remediation)
	takeDefault(spec.At("waitStrategy", "name"), "poller").Dismiss(alwaysWaits)
	if test := spec.At("test"); manifest.Peek[bool](test.At("enable")) {
		test.Drop("Hubward runs no Helm tests; use healthChecks, or run helm test yourself")
	}
	spec.At("test").Dismiss("the tests are not enabled")

	for _, name := range []string{"install", "upgrade", "uninstall"} {
		action := spec.At(name)
		takeDefault(action.At("deletionPropagation"), "background")
		for _, option := range lostOptions {
			action.At(option.key).Drop("%s", option.why)
		}
		for _, key := range []string{"remediation", "strategy", "cleanupOnFail", "replace"} {
			action.At(key).Dismiss(remediation)
		}
		action.At("createNamespace").Strip() // A ClusterBundle always does.
		action.At("serverSideApply").Dismiss("Hubward always applies on the server")
		action.At("disableTakeOwnership").Dismiss("takeOver says what becomes of an object that is already there")
		if crds := action.At("crds"); manifest.Peek[string](crds) == "Skip" {
			crds.Drop(appliesCRDs + "; check that no other release has them")
		}
		takeDefault(action.At("crds"), "CreateReplace").Dismiss(appliesCRDs)

		field := action.At("timeout")
		if timeout := manifest.Take[*metav1.Duration](field); timeout != nil {
			field.Note("a bundle has one timeout, which is the longest of the release's")
			if d.Spec.Timeout == nil || timeout.Duration > d.Spec.Timeout.Duration {
				d.Spec.Timeout = timeout
			}
		}
	}
}

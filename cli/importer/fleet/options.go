package fleet

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

// options are the settings that a fleet.yaml has for all clusters, and that a customization can change.
type options struct {
	namespace, defaultNamespace       string
	repo, chart, version, releaseName string
	timeout                           time.Duration

	// literal turns the templates in values off.
	literal bool

	// values are merged first. Each key of templateValues then replaces one of theirs,
	// and the secretValues, which are those of valuesFrom, come last.
	values, secretValues bundles.Values
	templateValues       map[string]string

	valuesFrom   []spokev1.ValuesSource
	ignoreFields []spokev1.IgnoredFields
}

// options reads the settings at a field. base has those that they will be merged with.
func (c *converter) options(o *manifest.Object, at manifest.Field, d *bundles.Draft, base options) options {
	helm, take := at.At("helm"), manifest.Take[string]
	if at.At("namespace").Set() {
		at.At("namespace").Note("becomes targetNamespace, which is only for the objects that name none; to forbid all others, make it a BundlePolicy")
	}
	opts := options{
		namespace: take(at.At("namespace")), defaultNamespace: take(at.At("defaultNamespace")),
		timeout:      time.Duration(manifest.Take[int32](helm.At("timeoutSeconds"))) * time.Second,
		ignoreFields: comparePatches(at.At("diff", "comparePatches")),
	}
	dismissOthers(at)
	if SourceOf(o) != Chart {
		helm.At("releaseName").Dismiss("manifests make no Helm release")
		return opts
	}
	opts.repo, opts.chart, opts.releaseName = take(helm.At("repo")), take(helm.At("chart")), take(helm.At("releaseName"))
	if version := take(helm.At("version")); version != "" || base.version == "" {
		opts.version = bundles.Version(helm.At("version"), version)
	}
	if opts.repo+opts.chart != "" {
		opts.repo, opts.chart = cmp.Or(opts.repo, base.repo), cmp.Or(opts.chart, base.chart)
	}
	opts.literal = manifest.Take[bool](helm.At("disablePreProcess"))
	opts.values, opts.templateValues = values(o, helm), manifest.Take[map[string]string](helm.At("templateValues"))
	for _, item := range helm.At("valuesFrom").Items() {
		c.valuesFrom(item, d, base.with(opts).targetNamespace(), &opts)
	}
	return opts
}

// with returns the options with a customization's on top of them, as Fleet merges them.
func (opts options) with(over options) options {
	return options{
		namespace: cmp.Or(over.namespace, opts.namespace), defaultNamespace: cmp.Or(over.defaultNamespace, opts.defaultNamespace),
		repo: cmp.Or(over.repo, opts.repo), chart: cmp.Or(over.chart, opts.chart), version: cmp.Or(over.version, opts.version),
		releaseName: cmp.Or(over.releaseName, opts.releaseName), timeout: cmp.Or(over.timeout, opts.timeout), literal: over.literal || opts.literal,
		values: bundles.Merge(opts.values, over.values), secretValues: bundles.Merge(opts.secretValues, over.secretValues),
		templateValues: labels.Merge(opts.templateValues, over.templateValues),
		valuesFrom:     slices.Concat(opts.valuesFrom, over.valuesFrom), ignoreFields: slices.Concat(opts.ignoreFields, over.ignoreFields),
	}
}

func (opts options) targetNamespace() string { return cmp.Or(opts.namespace, opts.defaultNamespace) }

// spec returns a bundle's spec with these options.
func (opts options) spec(o *manifest.Object, spec spokev1.ClusterBundleSpec) spokev1.ClusterBundleSpec {
	spec.TargetNamespace, spec.IgnoreFields, spec.Timeout = opts.targetNamespace(), opts.ignoreFields, nil
	if opts.timeout > 0 {
		spec.Timeout = &metav1.Duration{Duration: opts.timeout}
	}
	if SourceOf(o) == Chart {
		spec.Chart = &spokev1.Chart{Version: opts.version, ReleaseName: opts.releaseName, ValuesFrom: opts.valuesFrom}
		spec.Chart.Repository, spec.Chart.Name = address(opts.repo, opts.chart)
		spec.Chart.Values = bundles.Raw(bundles.Without(opts.expand(o), opts.secretValues))
	}
	return spec
}

func comparePatches(list manifest.Field) []spokev1.IgnoredFields {
	var d bundles.Draft
	for _, item := range list.Items() {
		take := func(key string) string { return manifest.Take[string](item.At(key)) }
		group := "*"
		if apiVersion := take("apiVersion"); apiVersion != "" {
			group = schema.FromAPIVersionAndKind(apiVersion, "").Group
		}
		target := bundles.Target(group, take("kind"), take("namespace"), "")
		target.Name = take("name") // Fleet takes a regular expression too.
		pointers := manifest.Take[[]string](item.At("jsonPointers"))
		for _, operation := range item.At("operations").Items() {
			if manifest.Peek[string](operation.At("op")) != "remove" {
				operation.Drop("only remove carries over; list the fields that others change, such as /spec, in ignoreFields")
				continue
			}
			operation.At("op").Strip()
			pointers = append(pointers, manifest.Take[string](operation.At("path")))
		}
		d.Ignore(target, pointers)
	}
	return d.Spec.IgnoreFields
}

// dismissOthers accounts for the options that a bundle lacks.
func dismissOthers(at manifest.Field) {
	at.At("serviceAccount").Drop(bundles.NoServiceAccount)
	at.At("namespaceLabels").Drop(bundles.NoNamespaceMetadata)
	at.At("namespaceAnnotations").Drop(bundles.NoNamespaceMetadata)
	at.At("createNamespace").Dismiss("a ClusterBundle always creates its namespace")
	at.At("deleteNamespace").Drop("Hubward never deletes a target namespace; delete it yourself")
	at.At("deleteCRDResources").Drop(`a CRD stays unless it has the annotation hubward.dev/prune: "true"`)
	at.At("keepResources").Drop("a policy has one deletionPolicy; give these clusters a policy of their own")
	at.At("correctDrift").Dismiss("Hubward always repairs drift")
	at.At("forceSyncGeneration").Dismiss("it is a request for one sync")
	at.At("ignore").Drop("a bundle ignores no conditions; define what is healthy in healthChecks")
	at.At("downstreamResources").Drop("share each Secret and name it in secrets, and put each ConfigMap in a bundle")
	at.At("kustomize").Drop("a bundle runs no Kustomization on top of its source; write what it does as patches")
	at.At("yaml").Drop("a bundle has no overlays; write what they do as patches in an override")

	helm := at.At("helm")
	helm.At("force").Drop("Hubward does not replace an object; delete one whose immutable fields change")
	helm.At("skipSchemaValidation").Drop("Hubward checks the values against the chart's schema; correct them")
	helm.At("takeOwnership").Dismiss("takeOver is IfSame; make it Always to take objects that differ")
	helm.At("atomic").Dismiss("a policy with a rollout returns to the last good revision")
	helm.At("waitForJobs").Dismiss("a bundle always waits for its Jobs")
	helm.At("maxHistory").Dismiss("a policy keeps the history, as far as its revisionHistoryLimit says")
	helm.At("disableDNS").Dismiss("Hubward's templates never look names up")
	helm.At("disableDependencyUpdate").Dismiss("a packaged chart has its dependencies")
}

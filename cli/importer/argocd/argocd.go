// Package argocd imports Argo CD's Applications of Helm charts, and the ApplicationSets
// that make them with the cluster generator.
package argocd

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/names"
)

const (
	application    = "Application"
	applicationSet = "ApplicationSet"
	project        = "AppProject"

	// secretType marks the Secrets in which Argo CD keeps its clusters and repositories.
	secretType = "argocd.argoproj.io/secret-type"
	finalizer  = "resources-finalizer.argocd.argoproj.io"
)

// Claims reports whether a kind is Argo CD's. Argo's other projects share its group.
func Claims(kind schema.GroupKind) bool {
	return kind.Group == "argoproj.io" && (strings.HasPrefix(strings.ToLower(kind.Kind), "application") || kind.Kind == project)
}

// converter has the Secrets of the input that describe repositories.
type converter struct{ repositories []repository }

// Convert decides what becomes of each object. It reads the Secrets among them.
func Convert(objects []*manifest.Object) {
	var c converter
	for _, o := range objects {
		switch kind := manifest.Peek[map[string]string](o.At("metadata", "labels"))[secretType]; {
		case o.Kind != "Secret" || kind == "":
		case kind == "repository" || kind == "repo-creds":
			c.repositories = append(c.repositories, repository{secret: o, data: bundles.Data(o), isPrefix: kind == "repo-creds"})
		default:
			o.Dismiss("it is a credential of Argo CD's, which no cluster should get; enrol a cluster with hubward join, and give its Spoke the same labels")
		}
	}
	for _, o := range objects {
		switch {
		case !Claims(o.GroupKind()):
		case o.Kind == applicationSet:
			c.set(o)
		case o.Kind == project:
			o.LeaveOut("Hubward has no projects; limit a team with BundlePolicies in its own namespace, and with the hub chart's sources.allowedPrefixes")
		case o.Kind != application:
			o.LeaveOut("Argo CD has no such kind")
		case o.Owner(applicationSet) != "":
			o.Dismiss("it is a result of the ApplicationSet %s; import that", o.Owner(applicationSet))
		default:
			c.application(o)
		}
	}
}

func (c *converter) application(o *manifest.Object) {
	spec := o.At("spec")
	o.At("operation").Dismiss("it is a request for one sync")
	for key, local := range map[string]string{"server": "https://kubernetes.default.svc", "name": "in-cluster"} {
		if where := strings.TrimRight(manifest.Take[string](spec.At("destination", key)), "/"); where != "" && where != local {
			spec.At("destination").Warn("it names one cluster, and a bundle does not; apply the result on that cluster, or make sure that --cluster-selector selects it")
		}
	}
	finalizers := o.At("metadata", "finalizers")
	cascades := slices.ContainsFunc(manifest.Peek[[]string](finalizers), func(name string) bool { return strings.HasPrefix(name, finalizer) })
	automate(spec.At("syncPolicy", "automated"))
	for _, d := range c.drafts(o, spec, o.Name, o.Name) {
		if !cascades {
			d.Policy.DeletionPolicy = hubv1.DeletionOrphan
		}
		d.Produce(o)
	}
}

// drafts returns a bundle for each chart in the spec of an Application named appName.
func (c *converter) drafts(o *manifest.Object, spec manifest.Field, name, appName string) (drafts []*bundles.Draft) {
	sources := spec.At("sources").Items()
	if len(sources) > 0 {
		spec.At("source").Dismiss("Argo CD ignores it beside sources")
	} else {
		sources = []manifest.Field{spec.At("source")}
	}
	app := environment{name: appName, namespace: manifest.Take[string](spec.At("destination", "namespace")), project: manifest.Peek[string](spec.At("project"))}
	common := bundles.New(name)
	settings(spec, common)
	for _, source := range sources {
		if !isChart(source) {
			if source.At("ref").Set() && !source.At("path").Set() {
				source.Dismiss("it only has files for another source")
			}
			source.Drop("it is no chart in a repository; " + bundles.PushInstead)
			continue
		}
		d := bundles.New(name)
		d.Spec.IgnoreFields = common.Spec.IgnoreFields
		c.chart(source, app, d)
		drafts = append(drafts, d)
	}
	if len(drafts) == 0 {
		o.LeaveOut("it has no chart from a Helm repository; " + bundles.PushInstead + "; if an oci:// source is a chart, give it helm: {}")
	}
	if len(drafts) > 1 {
		separate(spec.At("sources"), drafts)
	}
	return drafts
}

// separate gives each chart of one Application a bundle and a release of its own.
func separate(sources manifest.Field, drafts []*bundles.Draft) {
	sources.Note("each chart becomes a bundle of its own; order them with dependsOn if one needs another")
	bundleNames, releases := map[string]bool{}, map[string]bool{}
	for _, d := range drafts {
		chart, base := d.Spec.Chart, d.Name
		if d.Name = names.Joined(base, chart.Name); bundleNames[d.Name] {
			d.Name = names.Joined(d.Name, cmp.Or(bundles.Fill(chart.ReleaseName, "x"), "2"))
		}
		if releases[d.Spec.TargetNamespace+"/"+chart.ReleaseName] {
			chart.ReleaseName += "-" + strings.ToLower(chart.Name)
			sources.Warn("two charts cannot be one Helm release, so that of %s gets another name, which may rename its objects; "+
				"keep their names with the chart's values, such as fullnameOverride", chart.Name)
		}
		bundleNames[d.Name], releases[d.Spec.TargetNamespace+"/"+chart.ReleaseName] = true, true
	}
}

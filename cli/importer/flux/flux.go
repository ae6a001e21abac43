// Package flux imports Flux's HelmReleases, with the sources that they name.
package flux

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/bundles"
	"github.com/hubward/hubward/cli/importer/manifest"
)

const (
	helmRelease    = "HelmRelease"
	helmChart      = "HelmChart"
	helmRepository = "HelmRepository"
	ociRepository  = "OCIRepository"

	maxReleaseName = 53
)

// Claims reports whether a kind is a HelmRelease, or one of the sources of a chart.
func Claims(kind schema.GroupKind) bool {
	return kind.Group == "helm.toolkit.fluxcd.io" ||
		kind.Group == "source.toolkit.fluxcd.io" && (kind.Kind == helmChart || kind.Kind == helmRepository || kind.Kind == ociRepository)
}

// converter has the input, and the sources that have been read, which releases share.
type converter struct {
	objects []*manifest.Object
	sources map[*manifest.Object]*source

	// namesakes counts the releases of each name.
	namesakes map[string]int
}

// Convert decides what becomes of each object. It reads the Secrets and ConfigMaps among them.
func Convert(objects []*manifest.Object) {
	c := converter{objects: objects, sources: map[*manifest.Object]*source{}, namesakes: map[string]int{}}
	for _, o := range objects {
		if o.Kind == helmRelease {
			c.namesakes[o.Name]++
		}
	}
	for _, o := range objects {
		if o.Kind == helmRelease {
			c.release(o)
		}
	}
	for _, o := range objects {
		switch _, used := c.sources[o]; {
		case used || o.Kind == helmRelease || !Claims(o.GroupKind()):
		case o.Kind == helmChart:
			o.Dismiss("no HelmRelease names it in chartRef, and Flux makes one for each of the others")
		default:
			o.LeaveOut("no HelmRelease in the input takes its chart from it")
		}
	}
}

// bundleName is a release's own name, unless another namespace has a release of that name.
func (c *converter) bundleName(namespace, name string) string {
	if c.namesakes[name] > 1 {
		return bundles.QualifiedName(namespace, name)
	}
	return name
}

func (c *converter) release(o *manifest.Object) {
	spec, d := o.At("spec"), bundles.New(c.bundleName(o.Namespace, o.Name))
	if d.Name != o.Name {
		o.At().Note("gets the name %s, since another namespace has a HelmRelease %s too", d.Name, o.Name)
	}
	if !c.chart(o, d) {
		return
	}
	identify(o, d)
	c.values(o, d)
	for _, item := range spec.At("dependsOn").Items() {
		name, namespace := manifest.Take[string](item.At("name")), cmp.Or(manifest.Take[string](item.At("namespace")), o.Namespace)
		item.At("readyExpr").Drop("a bundle waits until the other is Ready; say what that means in the other's healthChecks")
		dependency := c.bundleName(namespace, name)
		if found := bundles.Find(c.objects, helmRelease, namespace, name); found != nil {
			dependency = c.bundleName(found.Namespace, name)
		} else {
			if dependency == d.Name {
				dependency = bundles.QualifiedName(namespace, name)
			}
			item.Note("the HelmRelease %s is not in the input; this bundle waits until a ClusterBundle %s is Ready", name, dependency)
		}
		d.DependOn(dependency)
	}
	d.Policy.Suspend = manifest.Take[bool](spec.At("suspend"))
	d.Spec.Timeout = manifest.Take[*metav1.Duration](spec.At("timeout"))
	for _, item := range spec.At("healthCheckExprs").Items() {
		item.At("inProgress").Drop("an object is in progress until current is true; add its negation to current and to failed")
		d.Spec.HealthChecks = append(d.Spec.HealthChecks, manifest.Take[spokev1.HealthCheck](item))
	}
	postRender(spec, d)
	detectDrift(spec.At("driftDetection"), d)
	actions(spec, d)
	d.Produce(o)
}

// identify gives the bundle the name and the namespace of the release that Flux has made.
func identify(o *manifest.Object, d *bundles.Draft) {
	spec := o.At("spec")
	name, target := o.Name, manifest.Take[string](spec.At("targetNamespace"))
	if target != "" {
		name = target + "-" + name
	}
	name = cmp.Or(manifest.Take[string](spec.At("releaseName")), name)
	if len(name) > maxReleaseName {
		name = fmt.Sprintf("%.40s-%.6x", name, sha256.Sum256([]byte(name)))
	}
	d.Spec.Chart.ReleaseName, d.Spec.TargetNamespace = name, cmp.Or(target, o.Namespace)

	switch storage := cmp.Or(manifest.Take[string](spec.At("storageNamespace")), o.Namespace); {
	case d.Spec.TargetNamespace == "":
		o.At().Warn("it names no namespace, so the release goes into default; give the right one with -n")
	case storage != d.Spec.TargetNamespace:
		spec.At("storageNamespace").Warn("Flux keeps the release's record in %s, and Hubward looks in %s; to keep the release and its history, "+
			"copy the Secrets with the labels owner=helm,name=%s there first", cmp.Or(storage, "the HelmRelease's namespace"), d.Spec.TargetNamespace, name)
	}
}

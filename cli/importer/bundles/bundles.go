// Package bundles has what the converters to bundles share: charts, values, Secrets,
// placeholders, selectors and overrides.
package bundles

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/bundle/inline"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/internal/kube"
)

// Reasons that several systems give.
const (
	// NoServiceAccount is for a field that limited an object's rights.
	NoServiceAccount = "a ClusterBundle has the rights of the spoke chart's bundles.clusterRole; " +
		"to confine it to one namespace, make it a Bundle or a BundlePolicy there"
	// NoPolling is for the interval of a controller that polls.
	NoPolling = "Hubward repairs drift on the event, and fetches a source when the spec changes"
	// NoNamespaceMetadata is for the labels and annotations of a target namespace.
	NoNamespaceMetadata = "Hubward creates a bare namespace; put the Namespace in a bundle of its own, and name that in dependsOn"
	// PushInstead is the fix for a source that is in Git.
	PushInstead = "push a chart to a repository, or run hubward bundle create on a checkout of manifests or a Kustomization"
)

// Draft is a bundle that a converter is putting together.
type Draft struct {
	// Name is that of the bundle.
	Name string
	Spec spokev1.ClusterBundleSpec

	// Policy has what only a policy can say, such as its rollout.
	Policy hubv1.PolicySpec

	// NeedsSelector is true if the placement only narrows what --cluster-selector says.
	NeedsSelector bool

	// Secrets are those that the spec names, as far as the input has their content.
	Secrets []*corev1.Secret
}

// New returns a draft that takes over what the old system has installed, if that changes nothing.
func New(name string) *Draft {
	d := &Draft{Name: name}
	d.Spec.TakeOver = spokev1.TakeOverIfSame
	return d
}

// Inline makes objects the draft's manifests, and moves their Secrets' data into Secrets.
func (d *Draft) Inline(objects []*unstructured.Unstructured) (err error) {
	for _, obj := range objects {
		if obj.GetName() == "" {
			return fmt.Errorf("a %s has no metadata.name, which each object of a bundle needs", obj.GetKind())
		}
	}
	var secrets []*corev1.Secret
	// Text like a placeholder is escaped later, with the rest of the spec.
	d.Spec.Manifests, d.Spec.Secrets, secrets, err = inline.SplitWithPlaceholders(objects, d.Name, "")
	d.Secrets = append(d.Secrets, secrets...)
	return err
}

// DependOn orders the draft after another imported bundle.
func (d *Draft) DependOn(name string) {
	dependency := spokev1.Dependency{Kind: kube.KindOf(&spokev1.ClusterBundle{}), Name: name}
	if !slices.Contains(d.Spec.DependsOn, dependency) {
		d.Spec.DependsOn = append(d.Spec.DependsOn, dependency)
	}
}

// Hold drops a field that narrowed a placement. It suspends the policy, which would otherwise
// reach clusters that it was not meant for.
func (d *Draft) Hold(field manifest.Field, why string) {
	if field.Set() {
		d.Policy.Suspend = true
	}
	field.Drop("%s; the policy is suspended, so narrow its placement by labels, and then remove suspend", why)
}

// Produce adds the bundle of an object that describes one cluster.
func (d *Draft) Produce(o *manifest.Object) { d.produce(o, d.Name, d.Policy.DeepCopy(), false) }

// ProduceForFleet adds the policy of an object that describes a fleet. A placement has one selector,
// so each further one gets a policy of its own. With no selector, --cluster-selector must give one.
func (d *Draft) ProduceForFleet(o *manifest.Object, selectors []*metav1.LabelSelector) {
	if len(selectors) > 1 {
		o.At().Warn("becomes %d policies, since no one selector selects its clusters; a cluster that moves from one to another is installed anew, "+
			"and dependsOn names only the first, so better give the clusters a common label and keep one policy", len(selectors))
	}
	if len(selectors) == 0 {
		selectors = []*metav1.LabelSelector{nil}
	}
	for i, selector := range selectors {
		name, policy := d.Name, d.Policy.DeepCopy()
		if policy.Placement.ClusterSelector = selector; i > 0 {
			name, policy.Placement.ClusterNames = fmt.Sprintf("%s-%d", name, i+1), nil
		}
		d.produce(o, name, policy, true)
	}
}

func (d *Draft) produce(o *manifest.Object, name string, policy *hubv1.PolicySpec, needsHub bool) {
	if o.Discarded() {
		return
	}
	bundle := &spokev1.ClusterBundle{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: *d.Spec.DeepCopy()}
	movePlaceholders(o, &bundle.Spec, policy)
	selects := policy.Placement.ClusterSelector != nil || len(policy.Placement.ClusterNames) > 0
	for _, secret := range d.Secrets {
		o.Produce(secret.DeepCopy(), "")
	}
	o.Products = append(o.Products, manifest.Product{Resource: bundle, Policy: policy, NeedsHub: needsHub, SelectsClusters: selects && !d.NeedsSelector})
}

// SplitChartURL returns the repository and the name of a chart whose URL ends in that name.
func SplitChartURL(url string) (repository, name string) {
	url = strings.TrimRight(url, "/")
	i := strings.LastIndex(url, "/")
	return url[:max(i, 0)], url[i+1:]
}

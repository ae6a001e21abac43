// Package importer is the import command, which turns other systems' manifests into
// Hubward's with no cluster. Each system has a package that converts its objects, and
// this one does what is the same for all: metadata, checks, policies, Secrets and output.
package importer

import (
	"context"
	"slices"

	"go.yaml.in/yaml/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hubward/hubward/cli/importer/argocd"
	"github.com/hubward/hubward/cli/importer/copilot"
	"github.com/hubward/hubward/cli/importer/crane"
	"github.com/hubward/hubward/cli/importer/fleet"
	"github.com/hubward/hubward/cli/importer/fluidos"
	"github.com/hubward/hubward/cli/importer/flux"
	"github.com/hubward/hubward/cli/importer/functionmesh"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/cli/importer/nto"
	"github.com/hubward/hubward/cli/importer/ocm"
)

// system is a source of manifests. It converts all of its objects at once, since
// some give defaults to others.
type system struct {
	claims  func(schema.GroupKind) bool
	convert func([]*manifest.Object)

	// readsReferences is true if convert also gets the input's Secrets and ConfigMaps.
	readsReferences bool
}

var systems = []system{
	{claims: copilot.Claims, convert: copilot.Convert},
	{claims: nto.Claims, convert: nto.Convert},
	{claims: functionmesh.Claims, convert: functionmesh.Convert},
	{claims: crane.Claims, convert: crane.Convert},
	{claims: fluidos.Claims, convert: fluidos.Convert},
	{claims: flux.Claims, convert: flux.Convert, readsReferences: true},
	{claims: argocd.Claims, convert: argocd.Convert, readsReferences: true},
	{claims: fleet.Claims, convert: fleet.Convert, readsReferences: true},
	{claims: ocm.Claims, convert: ocm.Convert},
}

func (s system) run(objects []*manifest.Object) {
	s.convert(slices.DeleteFunc(slices.Clone(objects), func(o *manifest.Object) bool {
		return o.Discarded() || !s.claims(o.GroupKind()) && (!s.readsReferences || referenceKind(o.GroupKind()) == "")
	}))
}

func claimed(among []system, kind schema.GroupKind) bool {
	return slices.ContainsFunc(among, func(s system) bool { return s.claims(kind) })
}

// options say what to make.
type options struct {
	// ClusterSelector asks for policies with this placement, instead of spoke objects.
	ClusterSelector *metav1.LabelSelector

	// Namespace is that of the systems' objects, Secrets and ConfigMaps that name none.
	Namespace string

	// HubNamespace and SpokeNamespace are where the charts are installed.
	HubNamespace, SpokeNamespace string

	// BundleName names the policy that takes the plain objects. It may be empty.
	BundleName string

	// Strict makes an error of each warning.
	Strict bool

	// fleetWide is an object of the input that can only become a policy, if there is one.
	fleetWide *manifest.Object
}

// policies reports whether the output is for a hub. It is never partly for a hub and partly for a cluster.
func (o options) policies() bool { return o.ClusterSelector != nil || o.fleetWide != nil }

// referenceNamespace is where cluster-scoped objects find their Secrets and ConfigMaps.
func (o options) referenceNamespace() string {
	if o.policies() {
		return o.HubNamespace
	}
	return o.SpokeNamespace
}

// result is what an import gives.
type result struct {
	// YAML has every object. It is empty if any finding is an error, so that a
	// part of an import is never applied.
	YAML []byte

	// Findings follow the order of the input.
	Findings []manifest.Finding

	// Converted and Passed count the objects in YAML that are new, and the rest.
	Converted, Passed int
}

// Count returns how many findings have this level.
func (r *result) Count(level manifest.Level) (n int) {
	for _, finding := range r.Findings {
		if finding.Level == level {
			n++
		}
	}
	return n
}

// importFiles converts the input. It reports mistakes in the input as findings. It returns
// an error if the output would be too large.
func importFiles(ctx context.Context, in input, opts options) (*result, error) {
	objects, findings := read(in, opts)
	for _, s := range systems {
		s.run(objects)
	}
	if i := slices.IndexFunc(objects, needsHub); i >= 0 {
		opts.fleetWide = objects[i]
	}
	outputs, err := outputsOf(ctx, objects, opts)
	if err != nil {
		return nil, err
	}
	result := &result{Findings: slices.Concat(in.Skipped, findings)}
	for _, o := range objects {
		result.Findings = append(result.Findings, o.Findings...)
	}
	for i, finding := range result.Findings {
		if opts.Strict && finding.Level == manifest.Warning {
			result.Findings[i].Level = manifest.Error
		}
	}
	if result.Count(manifest.Error) > 0 {
		return result, nil
	}
	var written limitedBuffer
	encoder := yaml.NewEncoder(&written)
	for _, out := range outputs {
		if err := out.encode(encoder, opts); err != nil {
			if written.full {
				err = errOutputTooLarge // The encoder does not wrap it.
			}
			return nil, writingError(out.source, err)
		}
		if out.converted {
			result.Converted++
		} else {
			result.Passed++
		}
	}
	result.YAML = written.data
	return result, nil
}

func needsHub(o *manifest.Object) bool {
	return !o.Discarded() && slices.ContainsFunc(o.Products, func(p manifest.Product) bool { return p.NeedsHub })
}

// outputsOf returns what there is to write, once the systems have converted their objects.
func outputsOf(ctx context.Context, objects []*manifest.Object, opts options) ([]*output, error) {
	active := systems
	if opts.policies() {
		active = append(slices.Clone(systems), spokeObjects)
		spokeObjects.run(objects)
	}
	if err := checkProductsSize(objects); err != nil {
		return nil, err
	}
	var outputs []*output
	for _, o := range objects {
		if !claimed(active, o.GroupKind()) {
			outputs = append(outputs, passThrough(o)...)
			continue
		}
		made, err := finish(ctx, o, opts)
		if err != nil {
			return nil, err
		}
		outputs = append(outputs, made...)
	}
	outputs = placeReferences(withoutRepeatedSecrets(outputs), opts)
	if opts.policies() {
		var err error
		if outputs, err = bundlePlainObjects(ctx, outputs, opts); err != nil {
			return nil, err
		}
		checkPolicies(outputs, opts)
	}
	resolveNameClashes(outputs)
	return outputs, checkOutputsSize(outputs)
}

func (out *output) encode(encoder *yaml.Encoder, opts options) (err error) {
	resource := out.Resource
	if kind := out.deliverable(); kind != nil && opts.policies() {
		if resource, err = policyOf(kind, out, opts.ClusterSelector); err != nil {
			return err
		}
	}
	tree, err := treeOf(resource)
	if err != nil {
		return err
	}
	return encoder.Encode(tree)
}

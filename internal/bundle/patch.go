package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/filters/patchstrategicmerge"
	"sigs.k8s.io/kustomize/kyaml/kio"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
	"sigs.k8s.io/yaml"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/yamltext"
)

// maxCopiedBytes bounds what the copy operations of a JSON patch add to an object.
const maxCopiedBytes = 2 << 20

// Selector reports whether a target selects an object.
type Selector func(*Object) bool

// Select compiles a target, of which nil selects every object. namespace counts as that of
// an object which names none.
func Select(target *spokev1.ObjectSelector, namespace string) (Selector, error) {
	if target == nil {
		return func(*Object) bool { return true }, nil
	}
	byLabel, labelErr := labels.Parse(target.LabelSelector)
	byAnnotation, annotationErr := labels.Parse(target.AnnotationSelector)
	errs := []error{labelErr, annotationErr}
	whole := func(expression string) *regexp.Regexp {
		compiled, err := regexp.Compile("^(?:" + cmp.Or(expression, ".*") + ")$")
		errs = append(errs, err)
		return compiled
	}
	group, version, kind, inNamespace, name := whole(target.Group), whole(target.Version), whole(target.Kind), whole(target.Namespace), whole(target.Name)
	if err := errors.Join(errs...); err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	return func(obj *Object) bool {
		gvk := obj.GroupVersionKind()
		return group.MatchString(gvk.Group) && version.MatchString(gvk.Version) && kind.MatchString(gvk.Kind) &&
			inNamespace.MatchString(cmp.Or(obj.GetNamespace(), namespace)) && name.MatchString(obj.GetName()) &&
			byLabel.Matches(labels.Set(obj.GetLabels())) && byAnnotation.Matches(labels.Set(obj.GetAnnotations()))
	}, nil
}

// patch is a JSON patch, or one document of a strategic merge patch. Kustomize's filters apply
// it to one object at a time, where a whole build would take the square of their number.
type patch struct {
	name    string
	selects Selector

	operations jsonpatch.Patch
	merge      *kyaml.RNode

	// missing is true of a patch that names its object itself, until that is found.
	missing bool
}

type patches []*patch

func compilePatches(specs []spokev1.BundlePatch, namespace string) (all patches, _ error) {
	for _, spec := range specs {
		compiled, err := compilePatch(spec, namespace)
		if err != nil {
			return nil, fmt.Errorf("patches[%s]: %w", spec.Name, err)
		}
		all = append(all, compiled...)
	}
	return all, nil
}

func compilePatch(spec spokev1.BundlePatch, namespace string) (compiled patches, _ error) {
	data, err := yaml.YAMLToJSON([]byte(spec.Patch))
	if err := cmp.Or(err, checkAliases([]byte(spec.Patch))); err != nil {
		return nil, err
	}
	if data[0] == '[' {
		if spec.Target == nil {
			return nil, errors.New("a JSON patch needs a target")
		}
		operations, err := jsonpatch.DecodePatch(data)
		selects, targetErr := Select(spec.Target, namespace)
		return patches{{name: spec.Name, selects: selects, operations: operations}}, errors.Join(err, targetErr)
	}

	documents, err := kio.FromBytes([]byte(spec.Patch))
	if err != nil {
		return nil, fmt.Errorf("it is neither a strategic merge patch nor a JSON patch: %w", err)
	}
	for _, document := range documents {
		if document.YNode().Kind != kyaml.MappingNode {
			return nil, errors.New("it is neither a strategic merge patch nor a JSON patch")
		}
		target := spec.Target
		if target == nil {
			if document.GetKind() == "" || document.GetName() == "" {
				return nil, errors.New("it needs a target, or a kind and a metadata.name")
			}
			target = &spokev1.ObjectSelector{Kind: regexp.QuoteMeta(document.GetKind()), Namespace: document.GetNamespace(), Name: regexp.QuoteMeta(document.GetName())}
		}
		selects, err := Select(target, namespace)
		// These fields say which object is meant, and do not change it.
		if err := errors.Join(err,
			document.PipeE(kyaml.Clear("apiVersion")), document.PipeE(kyaml.Clear("kind")),
			document.PipeE(kyaml.Lookup("metadata"), kyaml.Clear("name")), document.PipeE(kyaml.Lookup("metadata"), kyaml.Clear("namespace")),
		); err != nil {
			return nil, err
		}
		compiled = append(compiled, &patch{name: spec.Name, selects: selects, merge: document, missing: spec.Target == nil})
	}
	return compiled, nil
}

// apply returns the objects after all patches, less those that a patch deletes.
func (all patches) apply(objects []*Object) (_ []*Object, changed bool, _ error) {
	for _, p := range all {
		var next []*Object
		for _, obj := range objects {
			if !p.selects(obj) {
				next = append(next, obj)
				continue
			}
			patched, err := p.apply(obj)
			if err != nil {
				return nil, false, fmt.Errorf("patches[%s]: %s: %w", p.name, Describe(obj), err)
			}
			next, changed, p.missing = append(next, patched...), true, false
		}
		objects = next
	}
	return objects, changed, nil
}

var word = regexp.MustCompile(`^[\w.%-]+$`)

// unquote takes JSON's quotes off the strings that need none. Kustomize gives a new value the
// old one's quotes, which would turn a number that replaces 25% or a port's name into a string.
func unquote(node *kyaml.Node) {
	if node.Kind == kyaml.ScalarNode && word.MatchString(node.Value) && !kyaml.IsValueNonString(node.Value) {
		node.Style = 0
	}
	for _, child := range node.Content {
		unquote(child)
	}
}

func (p *patch) apply(obj *Object) ([]*Object, error) {
	data, err := obj.MarshalJSON()
	if err != nil {
		return nil, err
	}
	if p.merge == nil {
		options := jsonpatch.NewApplyOptions()
		options.AccumulatedCopySizeLimit = maxCopiedBytes
		if data, err = p.operations.ApplyWithOptions(data, options); err != nil {
			return nil, err
		}
		return decode(data)
	}
	node, err := kyaml.Parse(string(yamltext.EscapeJSON(data)))
	if err != nil {
		return nil, err
	}
	unquote(node.YNode())
	kustomizing.Lock()
	defer kustomizing.Unlock()
	merged, err := patchstrategicmerge.Filter{Patch: p.merge.Copy()}.Filter([]*kyaml.RNode{node})
	if err != nil || len(merged) == 0 {
		return nil, err
	}
	if data, err = merged[0].MarshalJSON(); err != nil {
		return nil, err
	}
	return decode(data)
}

func (all patches) checkUsed() error {
	for _, p := range all {
		if p.missing {
			return fmt.Errorf("patches[%s]: the source has no object of that kind and name", p.name)
		}
	}
	return nil
}

package importer

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	kjson "sigs.k8s.io/json"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/cli/importer/manifest"
	"github.com/hubward/hubward/cli/importer/schema"
	"github.com/hubward/hubward/internal/kinds"
	"github.com/hubward/hubward/internal/kube"
)

// output is an object to write. It becomes a policy only as it is written.
type output struct {
	manifest.Product

	source *manifest.Object

	// converted is false for an object that passes through.
	converted bool

	// named is true of a Secret or ConfigMap that a converted object names.
	named bool
}

func (out *output) identity() identity {
	return identity{out.GetObjectKind().GroupVersionKind().GroupKind(), out.GetNamespace(), out.GetName()}
}

// deliverable returns the row of a converted object that a policy can deliver, or nil.
func (out *output) deliverable() *kinds.Kind {
	if !out.converted {
		return nil
	}
	return kinds.Named(out.identity().kind.Kind)
}

// finish gives a converted object's products their metadata, and checks them.
func finish(ctx context.Context, o *manifest.Object, opts options) ([]*output, error) {
	if o.Discarded() {
		return nil, nil
	}
	carriedLabels, annotations := carriedMetadata(o)
	if o.Name == "" && len(o.Products) > 0 && o.GroupVersionKind != manifest.FleetYAML {
		o.At("metadata", "name").Refuse("is required")
	}
	o.Close()
	// An object that has an error already is not validated, since that would only repeat it.
	mistaken := o.Failed()

	var outputs []*output
	for _, product := range o.Products {
		out := &output{Product: product, source: o, converted: true}
		outputs = append(outputs, out)
		if _, isSecret := product.Resource.(*corev1.Secret); isSecret {
			out.GetObjectKind().SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
			continue
		}
		name := kube.KindOf(product.Resource)
		if opts.policies() && kinds.Named(name) == nil {
			o.LeaveOut(noPolicy, name)
			return nil, nil
		}
		crd, err := schema.Of(name)
		if err != nil {
			return nil, err
		}
		out.GetObjectKind().SetGroupVersionKind(spokev1.GroupVersion.WithKind(name))
		if out.GetName() == "" {
			out.SetName(o.Name)
		}
		if crd.Namespaced {
			out.SetNamespace(o.Namespace)
		}
		out.SetLabels(carriedLabels)
		out.SetAnnotations(labels.Merge(annotations, out.GetAnnotations()))
		if !mistaken {
			if err := out.check(ctx, crd, opts); err != nil {
				return nil, err
			}
		}
	}
	return outputs, nil
}

// withoutRepeatedSecrets keeps one of the equal Secrets that several objects have made of one original.
func withoutRepeatedSecrets(outputs []*output) []*output {
	first := map[identity]*corev1.Secret{}
	return slices.DeleteFunc(outputs, func(out *output) bool {
		secret, made := out.Resource.(*corev1.Secret)
		if !made {
			return false
		}
		earlier := first[out.identity()]
		first[out.identity()] = cmp.Or(earlier, secret)
		return reflect.DeepEqual(earlier, secret)
	})
}

// resolveNameClashes renames the outputs that would overwrite each other, or refuses them.
func resolveNameClashes(outputs []*output) {
	count := map[identity]int{}
	for _, out := range outputs {
		count[out.identity()]++
	}
	first := map[identity]*output{}
	for _, out := range outputs {
		if id := out.identity(); count[id] > 1 && out.Alias != "" {
			out.source.At().Note("becomes the %s %s, since another gets the name %s too", id.kind.Kind, out.Alias, id.name)
			out.SetName(out.Alias)
		}
		id := out.identity()
		if other := first[id]; other != nil && id.name != "" {
			out.source.At().Refuse("it and the %s in %s would both be the %s %s; rename one", other.source, other.source.File, id.kind.Kind, id.name)
		}
		first[id] = out
	}
}

func treeOf(resource manifest.Resource) (tree map[string]any, _ error) {
	data, err := json.Marshal(resource)
	if err != nil {
		return nil, err
	}
	err = kjson.UnmarshalCaseSensitivePreserveInts(data, &tree)
	return tree, err
}

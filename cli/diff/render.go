package diff

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
)

// object is one of a bundle's objects.
type object struct {
	*bundle.Object

	// hook is true of a Helm hook, which is run and not kept.
	hook bool
}

// render returns a side's objects, each with the namespace that it would have.
func (f *forecast) render(ctx context.Context, s side, archive []byte, namespace string, upgrade bool) (objects []*object, err error) {
	var kept, hooks []*bundle.Object
	if s.isChart() {
		kept, hooks, err = f.renderChart(ctx, s, archive, namespace, upgrade)
	} else {
		kept, err = bundle.Manifests(&s.spec.BundleSpec, archive, namespace)
	}
	if err != nil {
		return nil, err
	}
	all := slices.Concat(kept, hooks)
	f.scopes.learn(all)
	for i, obj := range all {
		if f.scopes.namespaced(obj) {
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), namespace))
		} else {
			obj.SetNamespace("")
		}
		objects = append(objects, &object{obj, i >= len(kept)})
	}
	return withSecrets(objects, s.spec.Secrets, namespace), nil
}

// withSecrets adds the copies of shared Secrets, or merges each into the manifest of its name.
func withSecrets(objects []*object, secrets []spokev1.BundleSecret, namespace string) []*object {
	for _, secret := range secrets {
		copied := &object{Object: &bundle.Object{}}
		copied.SetGroupVersionKind(secretKind.WithVersion("v1"))
		copied.SetNamespace(cmp.Or(secret.TargetNamespace, namespace))
		copied.SetName(cmp.Or(secret.TargetName, secret.Name))
		if i := slices.IndexFunc(objects, func(o *object) bool { return o.id() == copied.id() }); i >= 0 {
			copied = objects[i]
		} else {
			objects = append(objects, copied)
		}
		copied.Object.Object[copiedFrom] = secret.Name
	}
	return objects
}

// copiedFrom is the field that shows which shared Secret has a Secret's data.
const copiedFrom = "(data from)"

func (f *forecast) renderChart(ctx context.Context, s side, archive []byte, namespace string, upgrade bool) (kept, hooks []*bundle.Object, _ error) {
	valuesFrom, err := f.standInValues(ctx, s)
	if err != nil {
		return nil, nil, err
	}
	chart, err := bundle.LoadChart(s.spec.Chart, archive, valuesFrom)
	if err != nil {
		return nil, nil, err
	}
	options := common.ReleaseOptions{Name: bundle.ReleaseName(s.policy.Key.Name, s.spec.Chart), Namespace: namespace, Revision: 1, IsInstall: !upgrade, IsUpgrade: upgrade}
	release, err := chart.Render(ctx, bundle.Target{ReleaseOptions: options}, s.spec.Patches)
	if err != nil {
		return nil, nil, err
	}
	for _, hook := range release.Hooks {
		if slices.Equal(hook.Events, []releasev1.HookEvent{releasev1.HookTest}) {
			continue
		}
		parsed, err := bundle.Parse([]byte(hook.Manifest))
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", hook.Path, err)
		}
		hooks = append(hooks, parsed...)
	}
	crds, crdErr := chart.CRDs()
	kept, err = bundle.Parse([]byte(release.Manifest))
	return append(crds, kept...), hooks, cmp.Or(crdErr, err)
}

// standInValues returns each of chart.valuesFrom with its keys and switches, but not its
// strings and numbers, which a chart may copy anywhere.
func (f *forecast) standInValues(ctx context.Context, s side) (files [][]byte, _ error) {
	for i, from := range s.spec.Chart.ValuesFrom {
		secret, err := f.sources.secret(ctx, s.policy.Key, from.SecretRef.Name)
		if err != nil {
			return nil, fmt.Errorf("chart.valuesFrom[%d]: %w", i, err)
		}
		values, err := loader.LoadValues(bytes.NewReader(secret.Data[bundle.ValuesKey(from)]))
		if err != nil {
			return nil, fmt.Errorf("chart.valuesFrom[%d] is not a YAML map", i) // The parser's error may quote it.
		}
		file, err := json.Marshal(standIn(values))
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// scopes knows which kinds have a namespace: from the bundles' own CRDs, or else from the hub.
type scopes struct {
	mapper meta.RESTMapper
	known  map[schema.GroupKind]bool
}

func (s *scopes) learn(objects []*bundle.Object) {
	for _, obj := range objects {
		if obj.GroupVersionKind().GroupKind() == (schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}) {
			group, _, _ := unstructured.NestedString(obj.Object, "spec", "group")
			kind, _, _ := unstructured.NestedString(obj.Object, "spec", "names", "kind")
			scope, _, _ := unstructured.NestedString(obj.Object, "spec", "scope")
			// The first answer stands, so that both sides of a change name an object alike.
			if _, known := s.known[schema.GroupKind{Group: group, Kind: kind}]; !known {
				s.known[schema.GroupKind{Group: group, Kind: kind}] = scope != "Cluster"
			}
		}
	}
}

// namespaced is true of a kind that nobody knows, since most kinds are.
func (s *scopes) namespaced(obj *bundle.Object) bool {
	kind := obj.GroupVersionKind().GroupKind()
	if _, known := s.known[kind]; !known {
		mapping, err := s.mapper.RESTMapping(kind)
		s.known[kind] = err != nil || mapping.Scope.Name() == meta.RESTScopeNameNamespace
	}
	return s.known[kind]
}

package apply

import (
	"context"
	"encoding/base64"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/bundle"
	"github.com/hubward/hubward/spoke/bundle/access"
)

// Ignored is an item of a bundle's ignoreFields.
type Ignored struct {
	selects bundle.Selector
	paths   [][]string
}

// CompileIgnored parses a bundle's ignoreFields.
func CompileIgnored(specs []spokev1.IgnoredFields, namespace string) (all []Ignored, _ error) {
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for i, spec := range specs {
		selects, err := bundle.Select(spec.Target, namespace)
		if err != nil {
			return nil, fmt.Errorf("ignoreFields[%d].%w", i, err)
		}
		ignored := Ignored{selects: selects}
		for _, pointer := range spec.Paths {
			path := strings.Split(pointer, "/")[1:]
			for j := range path {
				path[j] = unescape.Replace(path[j])
			}
			ignored.paths = append(ignored.paths, path)
		}
		all = append(all, ignored)
	}
	return all, nil
}

// bodyFor returns what to apply to an object that exists. A field that is left to others gets its
// live value, since leaving it out would delete it whenever the bundle is still its only manager.
func (s *Set) bodyFor(ctx context.Context, it *item, live *bundle.Object) (*bundle.Object, error) {
	paths := injectedPaths(it.want, live)
	for _, ignored := range s.Ignored {
		if ignored.selects(it.want) {
			paths = append(paths, ignored.paths...)
		}
	}
	if scaled, err := s.isAutoscaled(ctx, it, live); err != nil {
		return nil, err
	} else if scaled {
		paths = append(paths, []string{"spec", "replicas"})
	}

	body := it.want.DeepCopy()
	for _, path := range paths {
		takeLive(body.Object, live.Object, path)
	}
	s.Mark(body)
	it.yields = !reflect.DeepEqual(body.Object, it.want.Object)
	// These are preconditions. The second keeps a value that has changed since from being put back.
	if body.SetUID(live.GetUID()); len(paths) > 0 {
		body.SetResourceVersion(live.GetResourceVersion())
	}
	return body, nil
}

// takeLive gives a field that want has the value that it has in live, or removes it if live lacks it.
func takeLive(want, live any, path []string) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		value, inLive := fields[path[0]]
		switch _, inWant := want[path[0]]; {
		case !inWant:
		case len(path) > 1:
			takeLive(want[path[0]], value, path[1:])
		case inLive:
			want[path[0]] = value
		default:
			delete(want, path[0])
		}
	case []any:
		i, err := strconv.Atoi(path[0])
		if err != nil || i < 0 || i >= len(want) {
			return
		}
		switch counterpart := counterpartOf(want[i], i, live); {
		case counterpart == nil:
		case len(path) > 1:
			takeLive(want[i], counterpart, path[1:])
		default:
			want[i] = counterpart
		}
	}
}

// counterpartOf finds a list's item in the live list: by its name if it has one, since others may
// have inserted items, and otherwise by its index.
func counterpartOf(item any, index int, live any) any {
	nameOf := func(item any) string {
		fields, _ := item.(map[string]any)
		name, _ := fields["name"].(string)
		return name
	}
	items, _ := live.([]any)
	if name := nameOf(item); name != "" {
		index = slices.IndexFunc(items, func(other any) bool { return nameOf(other) == name })
	}
	if index < 0 || index >= len(items) {
		return nil
	}
	return items[index]
}

// injectedPaths returns the fields that a manifest has only as a placeholder for a controller to
// fill: a caBundle that is no certificate, and the rules of an aggregated ClusterRole.
func injectedPaths(want, live *bundle.Object) (paths [][]string) {
	addCABundle := func(holder map[string]any, within ...string) {
		value, found, _ := unstructured.NestedFieldNoCopy(holder, within...)
		encoded, _ := value.(string)
		decoded, _ := base64.StdEncoding.DecodeString(encoded)
		if found && (!strings.Contains(string(decoded), "BEGIN CERTIFICATE") || asksForInjection(want)) {
			paths = append(paths, within)
		}
	}
	switch live.GroupVersionKind().GroupKind().String() {
	case "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "MutatingWebhookConfiguration.admissionregistration.k8s.io":
		webhooks, _ := want.Object["webhooks"].([]any)
		for i, webhook := range webhooks {
			addCABundle(map[string]any{"webhooks": map[string]any{strconv.Itoa(i): webhook}}, "webhooks", strconv.Itoa(i), "clientConfig", "caBundle")
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		addCABundle(want.Object, "spec", "conversion", "webhook", "clientConfig", "caBundle")
	case "APIService.apiregistration.k8s.io":
		addCABundle(want.Object, "spec", "caBundle")
	case "ClusterRole.rbac.authorization.k8s.io":
		if want.Object["aggregationRule"] != nil {
			paths = append(paths, []string{"rules"})
		}
	}
	return paths
}

// asksForInjection recognises the annotations of cert-manager and OpenShift.
func asksForInjection(obj *bundle.Object) bool {
	for key := range obj.GetAnnotations() {
		if strings.HasPrefix(key, "cert-manager.io/inject-") || strings.HasSuffix(key, "/inject-cabundle") {
			return true
		}
	}
	return false
}

// isAutoscaled reports whether an object's replicas differ from its manifest's because an autoscaler
// sets them. A person who scales it with kubectl causes drift.
func (s *Set) isAutoscaled(ctx context.Context, it *item, live *bundle.Object) (bool, error) {
	wanted, found, _ := unstructured.NestedFieldNoCopy(it.want.Object, "spec", "replicas")
	if has, _, _ := unstructured.NestedFieldNoCopy(live.Object, "spec", "replicas"); !found || reflect.DeepEqual(wanted, has) || !it.resource.Namespaced {
		return false, nil
	}
	autoscalers, err := s.Typed.AutoscalingV2().HorizontalPodAutoscalers(it.id.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil && !access.LacksRight(err) {
		return false, err
	}
	if err == nil && slices.ContainsFunc(autoscalers.Items, func(a autoscalingv2.HorizontalPodAutoscaler) bool {
		return a.Spec.ScaleTargetRef.Kind == it.id.Kind && a.Spec.ScaleTargetRef.Name == it.id.Name
	}) {
		return true, nil
	}
	// Kubernetes's own autoscaler has no say once its HorizontalPodAutoscaler is gone.
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "scale" && !strings.HasPrefix(entry.Manager, "kubectl") && entry.Manager != "k9s" &&
			(entry.Manager != "kube-controller-manager" || err != nil)
	}), nil
}

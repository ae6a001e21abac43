// Package advice is what the CLI and the spoke share of Recommendations: how a
// workload of any kind is read, and how advice is adopted and undone.
package advice

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/savings"
)

var (
	// ErrNotWorkload means that an object has no pods that could be sized.
	ErrNotWorkload = errors.New("a workload needs a pod template in spec.template and, unless it is a DaemonSet, a scale subresource")

	// ErrNoTemplate means that an object refers to a pod template which is not there.
	ErrNoTemplate = errors.New("its spec.workloadRef names no Deployment, ReplicaSet or PodTemplate that exists")
)

// IsUnsizable reports whether NewLive failed for what the object is, so that a retry would not help.
func IsUnsizable(err error) bool {
	return errors.Is(err, ErrNotWorkload) || errors.Is(err, ErrNoTemplate)
}

// Sized are the resources that advice is about.
var Sized = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// Workload is what advice needs of an object that runs pods.
type Workload struct {
	Ref      spokev1.TargetReference
	Selector labels.Selector

	// TemplateRef is the object that has the pod template. It differs from Ref for an Argo Rollout with a workloadRef.
	TemplateRef spokev1.TargetReference

	// Replicas is, for a DaemonSet, the number of its nodes.
	Replicas int32

	// Containers run for as long as the pod does.
	Containers []Container

	// PodResources is true if the pod as a whole has requests or limits.
	PodResources bool

	// PriorityClass decides which quotas count the pods.
	PriorityClass string
}

// Container is a container or a sidecar of a pod template.
type Container struct {
	Name      string
	Resources corev1.ResourceRequirements

	// Heap is the heap in bytes that its arguments or environment state, or zero. It is infinite if they state
	// one whose size follows the container's memory, or cannot be read.
	Heap float64

	// list and index are its place in the pod's spec.
	list  string
	index int
}

// read reads a workload whose pod template is in holder. For a custom kind it also asks for its scale.
func read(ctx context.Context, c client.Client, obj, holder *unstructured.Unstructured) (*Workload, error) {
	w := &Workload{Ref: RefOf(obj.GetAPIVersion(), obj.GetKind(), obj), TemplateRef: RefOf(holder.GetAPIVersion(), holder.GetKind(), holder)}
	var template corev1.PodTemplateSpec
	if err := decode(holder, &template, w.templatePath()...); err != nil || len(template.Spec.Containers) == 0 {
		return nil, ErrNotWorkload
	}
	w.PodResources, w.PriorityClass = template.Spec.Resources != nil, template.Spec.PriorityClassName
	for i, container := range template.Spec.Containers {
		w.Containers = append(w.Containers, Container{container.Name, container.Resources, heapOf(container), "containers", i})
	}
	for i, container := range template.Spec.InitContainers {
		if ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways {
			w.Containers = append(w.Containers, Container{container.Name, container.Resources, heapOf(container), "initContainers", i})
		}
	}

	w.Selector = labels.Nothing()
	if len(template.Labels) > 0 {
		w.Selector = labels.SelectorFromSet(template.Labels)
	}
	for _, source := range []*unstructured.Unstructured{holder, obj} {
		var selector metav1.LabelSelector
		if decode(source, &selector, "spec", "selector") == nil && selector.Size() > 0 {
			if parsed, err := metav1.LabelSelectorAsSelector(&selector); err == nil {
				w.Selector = parsed
			}
		}
	}

	switch {
	case !w.Scalable():
		w.Replicas = number(obj, "status", "desiredNumberScheduled")
	case w.BuiltIn():
		w.Replicas = number(obj, "spec", "replicas")
	default:
		scale, err := getScale(ctx, c, obj)
		if err != nil {
			return nil, err
		}
		w.Replicas = number(scale, "spec", "replicas")
	}
	return w, nil
}

// WorkloadRef returns the object from which an Argo Rollout takes its pod template.
func WorkloadRef(obj *unstructured.Unstructured) (ref spokev1.TargetReference, found bool) {
	found = decode(obj, &ref, "spec", "workloadRef") == nil && ref.Name != ""
	ref.Namespace = obj.GetNamespace()
	return ref, found
}

// getTemplate returns the object that has obj's pod template, which is mostly obj itself.
func getTemplate(ctx context.Context, c client.Client, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	ref, found := WorkloadRef(obj)
	if !found {
		return obj, nil
	}
	if !slices.Contains([]string{"apps/v1/Deployment", "apps/v1/ReplicaSet", "v1/PodTemplate"}, ref.APIVersion+"/"+ref.Kind) || len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return nil, ErrNoTemplate
	}
	holder := Object(ref)
	if err := c.Get(ctx, client.ObjectKeyFromObject(holder), holder); apierrors.IsNotFound(err) {
		return nil, ErrNoTemplate
	} else if err != nil {
		return nil, fmt.Errorf("reading its pod template in the %s: %w", Describe(ref), err)
	}
	return holder, nil
}

func (w *Workload) templatePath() []string {
	if w.TemplateRef.Kind == "PodTemplate" {
		return []string{"template"}
	}
	return []string{"spec", "template"}
}

func getScale(ctx context.Context, c client.Client, obj *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	scale := Object(spokev1.TargetReference{APIVersion: "autoscaling/v1", Kind: "Scale"})
	if err := c.SubResource("scale").Get(ctx, obj, scale); apierrors.IsNotFound(err) {
		return nil, ErrNotWorkload
	} else if err != nil {
		return nil, fmt.Errorf("reading its scale: %w", err)
	}
	return scale, nil
}

// BuiltIn reports whether the kind is Kubernetes's own.
func (w *Workload) BuiltIn() bool { return isBuiltIn(w.Ref) }

func isBuiltIn(ref spokev1.TargetReference) bool {
	return ref.APIVersion == "apps/v1" || ref.APIVersion == "v1"
}

// Scalable reports whether the number of replicas can be chosen.
func (w *Workload) Scalable() bool { return w.Ref.Kind != "DaemonSet" }

// Values returns the containers' CPU and memory, in maps of their own.
func (w *Workload) Values() []spokev1.ContainerValues {
	var values []spokev1.ContainerValues
	for _, c := range w.Containers {
		values = append(values, spokev1.ContainerValues{
			Name: c.Name, Requests: overlay(nil, c.Resources.Requests), Limits: overlay(nil, c.Resources.Limits),
		})
	}
	return values
}

// overlay returns base with the CPU and memory of top, or without where top has
// none.
func overlay(base, top corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	maps.Copy(merged, base)
	for _, name := range Sized {
		delete(merged, name)
		if q, found := top[name]; found {
			merged[name] = q
		}
	}
	return merged
}

// Requests returns what a container gets: where it has only a limit, Kubernetes
// requests that.
func Requests(c spokev1.ContainerValues) corev1.ResourceList {
	requests := overlay(nil, c.Limits)
	maps.Copy(requests, c.Requests)
	return requests
}

// PodRequests returns what containers request together.
func PodRequests(containers []spokev1.ContainerValues) savings.Amounts {
	var sum savings.Amounts
	for _, c := range containers {
		sum = sum.Plus(savings.Of(Requests(c)))
	}
	return sum
}

// RefOf returns a reference to an object.
func RefOf(apiVersion, kind string, obj metav1.Object) spokev1.TargetReference {
	return spokev1.TargetReference{APIVersion: apiVersion, Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// Object returns an empty object of a reference's kind and name.
func Object(ref spokev1.TargetReference) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(ref.APIVersion)
	obj.SetKind(ref.Kind)
	obj.SetNamespace(ref.Namespace)
	obj.SetName(ref.Name)
	return obj
}

// Describe returns "deployment shop/api".
func Describe(ref spokev1.TargetReference) string {
	return strings.ToLower(ref.Kind) + " " + path.Join(ref.Namespace, ref.Name)
}

func decode[T any](obj *unstructured.Unstructured, into *T, fields ...string) error {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, fields...)
	content, _ := value.(map[string]any)
	return runtime.DefaultUnstructuredConverter.FromUnstructured(content, into)
}

// number returns zero for a field that is absent.
func number(obj *unstructured.Unstructured, fields ...string) int32 {
	n, _, _ := unstructured.NestedInt64(obj.Object, fields...)
	return int32(n)
}

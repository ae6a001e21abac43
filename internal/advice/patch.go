package advice

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

// The types of patch, as `kubectl patch --type` spells them.
const (
	StrategicPatch = "strategic"
	MergePatch     = "merge"
	JSONPatch      = "json"
)

// operation is one of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// ContainersPatch returns the patch that gives each container the values under
// its name, if any. Custom kinds take no strategic merge.
func (w *Workload) ContainersPatch(values []spokev1.ContainerValues) *spokev1.Patch {
	if !isBuiltIn(w.TemplateRef) {
		return NewPatch(w.TemplateRef, JSONPatch, w.operations(values))
	}
	lists := map[string][]corev1.Container{}
	for c, want := range w.paired(values) {
		lists[c.list] = append(lists[c.list], corev1.Container{Name: c.Name, Resources: corev1.ResourceRequirements{Requests: want.Requests, Limits: want.Limits}})
	}
	data := `{"spec":` + encode(lists) + `}`
	for _, field := range slices.Backward(w.templatePath()) {
		data = fmt.Sprintf("{%q:%s}", field, data)
	}
	return NewPatch(w.TemplateRef, StrategicPatch, json.RawMessage(data))
}

func (w *Workload) operations(values []spokev1.ContainerValues) []operation {
	var operations []operation
	for c, want := range w.paired(values) {
		c.Resources.Requests, c.Resources.Limits = overlay(c.Resources.Requests, want.Requests), overlay(c.Resources.Limits, want.Limits)
		at := fmt.Sprintf("/%s/spec/%s/%d", strings.Join(w.templatePath(), "/"), c.list, c.index)
		operations = append(operations, operation{"test", at + "/name", c.Name}, operation{"add", at + "/resources", c.Resources})
	}
	return operations
}

func (w *Workload) paired(values []spokev1.ContainerValues) iter.Seq2[Container, spokev1.ContainerValues] {
	return func(yield func(Container, spokev1.ContainerValues) bool) {
		for _, c := range w.Containers {
			if i := slices.IndexFunc(values, func(v spokev1.ContainerValues) bool { return v.Name == c.Name }); i >= 0 && !yield(c, values[i]) {
				return
			}
		}
	}
}

// ReplicasPatch returns the patch that sets the number of replicas.
func (w *Workload) ReplicasPatch(replicas int32) *spokev1.Patch {
	patch := NewPatch(w.Ref, MergePatch, json.RawMessage(fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas)))
	if !w.BuiltIn() {
		patch.Subresource = "scale" // The kind may keep the number anywhere.
	}
	return patch
}

// NewPatch returns a patch whose data is content as JSON.
func NewPatch[T any](target spokev1.TargetReference, patchType string, content T) *spokev1.Patch {
	return &spokev1.Patch{Target: target, Type: patchType, Data: encode(content)}
}

// encode is for API types and literals, which always encode.
func encode[T any](value T) string {
	data, _ := json.Marshal(value)
	return string(data)
}

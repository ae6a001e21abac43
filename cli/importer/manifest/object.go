// Package manifest reads Kubernetes manifests, and keeps account of what is done
// with each of their fields. A converter gets at a value only by taking it, as a
// Go type, or by giving a reason to leave it. Whatever it does not touch is
// reported as dropped, so no field can go missing in silence.
package manifest

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
)

// Object is one manifest, and what has become of it.
type Object struct {
	schema.GroupVersionKind

	// File is where it was read, for messages.
	File string

	// Name and Namespace are its own, and may be empty.
	Name, Namespace string

	// Products are what it turns into.
	Products []Product

	// Findings are the messages about it.
	Findings []Finding

	// Copied is true of a Secret or ConfigMap that a converter has read, to give Hubward a copy.
	Copied bool

	// Folder is what lies beside a fleet.yaml.
	Folder Folder

	tree map[string]any

	// handled has the paths of the fields that are accounted for as a whole. opened has the
	// paths of those whose children must be accounted for one by one.
	handled, opened sets.Set[string]

	reported sets.Set[Finding]
}

// Resource is a typed Kubernetes object.
type Resource interface {
	metav1.Object
	runtime.Object
}

// Product is an object that a manifest turns into. It gets that manifest's
// namespace, labels and annotations, and its name unless it has one.
type Product struct {
	Resource

	// Alias takes the place of the name if another manifest's product has it too.
	Alias string

	// Policy has what a policy says besides its template. It may be nil.
	Policy *hubv1.PolicySpec

	// NeedsHub is true of a product that can only be a policy.
	NeedsHub bool

	// SelectsClusters is true if Policy has a whole placement, which needs no --cluster-selector.
	SelectsClusters bool
}

func newObject(file string, tree map[string]any) *Object {
	o := &Object{File: file, tree: tree, handled: sets.New[string](), opened: sets.New[string](), reported: sets.New[Finding]()}
	if isFleetYAML(file, tree) {
		o.GroupVersionKind = FleetYAML
		return o
	}
	o.GroupVersionKind = schema.FromAPIVersionAndKind(Take[string](o.At("apiVersion")), Take[string](o.At("kind")))
	o.Name, o.Namespace = Take[string](o.At("metadata", "name")), Take[string](o.At("metadata", "namespace"))
	return o
}

// At returns the field below these keys, or with none the whole object.
func (o *Object) At(keys ...string) Field { return Field{object: o, value: o.tree}.At(keys...) }

// Content returns a copy of the manifest as it was read.
func (o *Object) Content() map[string]any { return runtime.DeepCopyJSON(o.tree) }

// Owner returns the name of its owner of this kind, if it has one.
func (o *Object) Owner(kind string) string {
	owners := o.Owners()
	if i := slices.IndexFunc(owners, func(ref metav1.OwnerReference) bool { return ref.Kind == kind }); i >= 0 {
		return owners[i].Name
	}
	return ""
}

// Owners returns its owner references.
func (o *Object) Owners() []metav1.OwnerReference {
	return Peek[[]metav1.OwnerReference](o.At("metadata", "ownerReferences"))
}

// MayShareNamespace reports whether two objects may be meant for one namespace. An object
// that names none goes wherever it is applied.
func (o *Object) MayShareNamespace(other *Object) bool {
	return o.Namespace == other.Namespace || o.Namespace == "" || other.Namespace == ""
}

// Produce adds a product. The alias may be empty.
func (o *Object) Produce(resource Resource, alias string) {
	o.Products = append(o.Products, Product{Resource: resource, Alias: alias})
}

// LeaveOut discards an object that says what a user wants, with a warning.
func (o *Object) LeaveOut(why string, args ...any) { o.discard(Warning, "left out: "+why, args) }

// Dismiss discards an object whose loss changes nothing, such as a controller's result.
func (o *Object) Dismiss(why string, args ...any) { o.discard(Note, "not imported: "+why, args) }

// discard forgets what was said of the object's fields, which no longer matters.
func (o *Object) discard(level Level, format string, args []any) {
	if o.Discarded() {
		return
	}
	o.Products, o.Findings = nil, nil
	o.At().report(level, format, args)
	o.handled.Insert("")
}

// Discarded reports whether LeaveOut or Dismiss was called.
func (o *Object) Discarded() bool { return o.handled.Has("") }

// Failed reports whether an error was found in it.
func (o *Object) Failed() bool {
	return slices.ContainsFunc(o.Findings, func(f Finding) bool { return f.Level == Error })
}

// Close reports each field that is not accounted for.
func (o *Object) Close() { o.At().close() }

// String names the object in a message.
func (o *Object) String() string {
	// Every finding has a copy, so a name that is longer than any valid one is cut.
	switch {
	case o.Name == "":
		return fmt.Sprintf("%.253s", o.Kind)
	case o.Namespace == "":
		return fmt.Sprintf("%.253s %.253s", o.Kind, o.Name)
	default:
		return fmt.Sprintf("%.253s %.253s/%.253s", o.Kind, o.Namespace, o.Name)
	}
}

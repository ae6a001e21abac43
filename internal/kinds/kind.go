package kinds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
)

// ErrUnknownField means that a spec was written for a newer Hubward.
var ErrUnknownField = errors.New("the spec is newer than this spoke")

// Kind is a policy kind, and the spoke kind that it delivers.
type Kind struct {
	Operations

	// Name is the spoke kind, such as RegistryConfig.
	Name string

	// PolicyName is the hub kind, such as RegistryPolicy.
	PolicyName string

	// Resource and PolicyResource are their lower-case plurals, as RBAC names them.
	Resource, PolicyResource string

	// Namespaced is the scope of both.
	Namespaced bool

	// PodsReadReferences is true if pods read the Secrets and ConfigMaps that an object
	// names. Old pods do so whenever they restart, so delivery keeps the copies for an
	// earlier version until the object is ready.
	PodsReadReferences bool

	// IsForNodes is true if the kind's objects implement spokev1.NodeConfig.
	IsForNodes bool

	// IsBundle is true if the kind's objects implement spokev1.AnyBundle.
	IsBundle bool

	// HasSavings is true if the kind's Summary has Savings, which the hub adds up.
	HasSavings bool

	// NodeReferences lists the Secrets and ConfigMaps that a node's entry of this kind
	// names. It is nil if no entry can name any.
	NodeReferences func(*spokev1.NodeEntry) []Reference
}

// Operations handle a kind's objects without naming their types. Each takes
// only objects of its own kind.
type Operations interface {
	// New returns an empty spoke object.
	New() spokev1.Object

	// NewPolicy returns an empty policy.
	NewPolicy() hubv1.Policy

	// Template returns the policy's template as JSON.
	Template(hubv1.Policy) ([]byte, error)

	// Patch applies a strategic merge patch to a spec, as JSON.
	Patch(spec, patch []byte) ([]byte, error)

	// Normalize returns a spec as Template would write it, and what it refers
	// to. It fails on a field that it does not know.
	Normalize(spec []byte) ([]byte, []Reference, error)

	// EditBundle returns a spec as edit leaves it. It is only for a kind that IsBundle, and
	// fails on a field that it does not know.
	EditBundle(spec []byte, edit func(*spokev1.BundleSpec)) ([]byte, error)

	// Decode returns a spoke object with this spec. It drops nothing: a field
	// that it does not know is an ErrUnknownField.
	Decode(spec []byte) (spokev1.Object, error)

	// SameSpec reports whether two objects have equal specs.
	SameSpec(a, b spokev1.Object) bool

	// SetSpec gives dst the spec of src, sharing its memory.
	SetSpec(dst, src spokev1.Object)

	// References lists the Secrets and ConfigMaps that the object names.
	References(spokev1.Object) []Reference

	// Summary is what the hub shows of the object, besides its conditions.
	Summary(spokev1.Object) Summary
}

// Reference is a place in a spec that names a Secret or ConfigMap.
type Reference struct {
	Kind spokev1.ReferenceKind

	// Field is the path within the spec, for messages.
	Field string

	// Name points into the spec, so that it can be rewritten.
	Name *string
}

// Summary is what the hub shows of an object, besides its conditions.
type Summary struct {
	Nodes    []spokev1.NodeCount
	Problems []spokev1.NodeProblem
	Replicas *hubv1.ReplicaCount
	Savings  *spokev1.Savings

	ProgressingNodes []string

	// These are from a bundle's status.
	ObjectCount int32
	Objects     []spokev1.ObjectHealth
	Kept        []string
}

// List returns the kind's spoke objects.
func (k *Kind) List(ctx context.Context, c client.Client, opts ...client.ListOption) ([]spokev1.Object, error) {
	return list[spokev1.Object](ctx, c, spokev1.GroupVersion.WithKind(k.Name), opts)
}

// ListPolicies returns the kind's policies.
func (k *Kind) ListPolicies(ctx context.Context, c client.Client, opts ...client.ListOption) ([]hubv1.Policy, error) {
	return list[hubv1.Policy](ctx, c, hubv1.GroupVersion.WithKind(k.PolicyName), opts)
}

func list[T client.Object](ctx context.Context, c client.Client, gvk schema.GroupVersionKind, opts []client.ListOption) ([]T, error) {
	empty, err := c.Scheme().New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
	if err != nil {
		return nil, err
	}
	if err := c.List(ctx, empty.(client.ObjectList), opts...); err != nil {
		return nil, fmt.Errorf("listing the objects of kind %s: %w", gvk.Kind, err)
	}
	var items []T
	err = meta.EachListItem(empty, func(item runtime.Object) error {
		items = append(items, item.(T))
		return nil
	})
	return items, err
}

// row implements Operations for a policy P that delivers an O, whose spec is an S.
// template and spec are required. Kind describes the fields that it shares.
type row[P hubv1.Policy, O spokev1.Object, S any] struct {
	template func(P) *S
	spec     func(O) *S

	// references lists the Secrets and ConfigMaps that a spec names.
	references func(*S) []Reference

	// summary returns the counts that the hub shows beside an object's conditions.
	summary func(O) Summary

	// bundle returns the part of a spec that both kinds of bundle have.
	bundle func(*S) *spokev1.BundleSpec

	namespaced, podsReadReferences, hasSavings bool
	nodeReferences                             func(*spokev1.NodeEntry) []Reference
}

func (r row[P, O, S]) kind() *Kind {
	if r.references == nil {
		r.references = func(*S) []Reference { return nil }
	}
	if r.summary == nil {
		r.summary = func(O) Summary { return Summary{} }
	}
	name, policyName := reflect.TypeFor[O]().Elem().Name(), reflect.TypeFor[P]().Elem().Name()
	return &Kind{
		Operations: r, Name: name, PolicyName: policyName, Resource: plural(name), PolicyResource: plural(policyName),
		Namespaced: r.namespaced, PodsReadReferences: r.podsReadReferences, HasSavings: r.hasSavings, NodeReferences: r.nodeReferences,
		IsBundle: r.bundle != nil, IsForNodes: reflect.TypeFor[O]().Implements(reflect.TypeFor[spokev1.NodeConfig]()),
	}
}

func plural(kind string) string {
	resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: kind})
	return resource.Resource
}

func (row[P, O, S]) New() spokev1.Object { return kube.NewObject[O]() }

func (row[P, O, S]) NewPolicy() hubv1.Policy { return kube.NewObject[P]() }

func (r row[P, O, S]) Template(policy hubv1.Policy) ([]byte, error) {
	return json.Marshal(r.template(policy.(P)))
}

func (row[P, O, S]) Patch(spec, changes []byte) ([]byte, error) { return patch[S](spec, changes) }

func (r row[P, O, S]) Normalize(spec []byte) ([]byte, []Reference, error) {
	typed, err := decodeStrictly[S](spec)
	if err != nil {
		return nil, nil, err
	}
	data, err := json.Marshal(typed)
	return data, r.references(typed), err
}

func (r row[P, O, S]) EditBundle(spec []byte, edit func(*spokev1.BundleSpec)) ([]byte, error) {
	typed, err := decodeStrictly[S](spec)
	if err != nil {
		return nil, err
	}
	edit(r.bundle(typed))
	return json.Marshal(typed)
}

func decodeStrictly[S any](spec []byte) (*S, error) {
	typed := new(S)
	faults, err := kjson.UnmarshalStrict(spec, typed)
	return typed, errors.Join(append(faults, err)...)
}

func (r row[P, O, S]) Decode(spec []byte) (spokev1.Object, error) {
	obj := kube.NewObject[O]()
	unknown, err := kjson.UnmarshalStrict(spec, r.spec(obj), kjson.DisallowUnknownFields)
	if err != nil {
		return nil, fmt.Errorf("decoding the spec of a %s: %w", kube.KindOf(obj), err)
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("%w: %w", ErrUnknownField, unknown[0])
	}
	return obj, nil
}

func (r row[P, O, S]) SameSpec(a, b spokev1.Object) bool {
	return equality.Semantic.DeepEqual(r.spec(a.(O)), r.spec(b.(O)))
}

func (r row[P, O, S]) SetSpec(dst, src spokev1.Object) { *r.spec(dst.(O)) = *r.spec(src.(O)) }

func (r row[P, O, S]) References(obj spokev1.Object) []Reference {
	return r.references(r.spec(obj.(O)))
}

func (r row[P, O, S]) Summary(obj spokev1.Object) Summary { return r.summary(obj.(O)) }

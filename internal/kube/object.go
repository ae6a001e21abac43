package kube

import (
	"context"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NewObject returns a T that points to an empty object.
func NewObject[T runtime.Object]() T {
	return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T)
}

// KindOf returns the kind of a typed object, whose TypeMeta is usually empty.
func KindOf(obj runtime.Object) string { return reflect.TypeOf(obj).Elem().Name() }

// Describe returns an object's kind and name, for a message.
func Describe(obj client.Object) string { return KindOf(obj) + " " + obj.GetName() }

// UpdateStatus writes an object's status.
func UpdateStatus(ctx context.Context, c client.StatusClient, obj client.Object) error {
	if err := c.Status().Update(ctx, obj); err != nil {
		return fmt.Errorf("writing the status of the %s: %w", Describe(obj), err)
	}
	return nil
}

// Delete deletes the object that has obj's UID, unless it is gone or being deleted.
func Delete(ctx context.Context, c client.Writer, obj client.Object, opts ...client.DeleteOption) error {
	return deleteIf(ctx, c, obj, client.Preconditions{UID: new(obj.GetUID())}, opts...)
}

// DeleteUnchanged is Delete, but fails with a conflict if the object has changed since it was read.
func DeleteUnchanged(ctx context.Context, c client.Writer, obj client.Object) error {
	return deleteIf(ctx, c, obj, client.Preconditions{UID: new(obj.GetUID()), ResourceVersion: new(obj.GetResourceVersion())})
}

func deleteIf(ctx context.Context, c client.Writer, obj client.Object, holds client.Preconditions, opts ...client.DeleteOption) error {
	if obj.GetDeletionTimestamp() != nil {
		return nil
	}
	if err := c.Delete(ctx, obj, append(opts, holds)...); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("deleting the %s: %w", Describe(obj), err)
	}
	return nil
}

// Annotate sets one annotation, and leaves the rest as it was typed: an update would respell a
// duration or a quantity, and so raise the generation. obj becomes what the API server stored. If
// obj was out of date, the error is a conflict, and obj is unchanged.
func Annotate(ctx context.Context, c client.Writer, obj client.Object, key, value string) error {
	before := obj.DeepCopyObject().(client.Object)
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{key: value}))
	err := c.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if err != nil {
		obj.SetAnnotations(before.GetAnnotations())
	}
	return err
}

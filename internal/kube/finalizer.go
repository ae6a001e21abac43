package kube

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// AddFinalizer gives obj the finalizer, unless it has it. obj becomes what the API server
// stored. If obj was out of date, the error is a conflict, and obj is unchanged.
func AddFinalizer(ctx context.Context, c client.Writer, obj client.Object, name string) error {
	return patchFinalizers(ctx, c, obj, name, controllerutil.AddFinalizer)
}

// RemoveFinalizer is the reverse of AddFinalizer.
func RemoveFinalizer(ctx context.Context, c client.Writer, obj client.Object, name string) error {
	return patchFinalizers(ctx, c, obj, name, controllerutil.RemoveFinalizer)
}

// StillHasFinalizer reports whether the API server still has this very object with the
// finalizer, which a cache goes on showing after RemoveFinalizer. obj becomes what it read.
func StillHasFinalizer(ctx context.Context, api client.Reader, obj client.Object, name string) (bool, error) {
	uid := obj.GetUID()
	if err := api.Get(ctx, client.ObjectKeyFromObject(obj), obj); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return obj.GetUID() == uid && controllerutil.ContainsFinalizer(obj, name), nil
}

func patchFinalizers(ctx context.Context, c client.Writer, obj client.Object, name string, edit func(client.Object, string) bool) error {
	before := obj.DeepCopyObject().(client.Object)
	if !edit(obj, name) {
		return nil
	}
	// A merge patch replaces the whole list, which others write too.
	err := c.Patch(ctx, obj, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if err != nil {
		obj.SetFinalizers(before.GetFinalizers())
	}
	return err
}

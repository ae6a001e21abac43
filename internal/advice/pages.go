package advice

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
)

const pageSize = 100

// ListOf returns an empty list of a selector's kind.
func ListOf(selector spokev1.ResourceSelector) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(selector.APIVersion)
	list.SetKind(selector.Kind + "List")
	return list
}

// IsWorkload reports whether a selector is for a kind that runs pods.
func IsWorkload(selector spokev1.ResourceSelector) bool {
	return selector.APIVersion != "v1" || !slices.Contains([]string{"Node", "PersistentVolume", "Service"}, selector.Kind)
}

// Each calls f for every item of an uncached list, and holds one page at a
// time. empty is a list with no items. It stops at f's first error.
func Each[T client.Object](ctx context.Context, c client.Reader, empty client.ObjectList, f func(T) error, opts ...client.ListOption) error {
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := c.List(ctx, page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, opts...)...); err != nil {
			return err
		}
		// An item that f keeps must not keep its page.
		if err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error { return f(item.(T)) }); err != nil {
			return err
		}
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

package provider

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// pageSize is client-go's own.
const pageSize = 500

// pagedSource lists a page at a time, and transforms each page before it asks for the next.
//
// Where the API server cannot stream a list, an informer holds all of it whole before its transform
// sees any object. For Pods that is many times what the cache then keeps.
type pagedSource struct {
	cache.ListerWatcherWithContext

	// transform is the informer's. It is set before that starts, and may be nil.
	transform cache.TransformFunc
}

func (s *pagedSource) listWatch() *cache.ListWatch {
	return &cache.ListWatch{ListWithContextFunc: s.list, WatchFuncWithContext: s.WatchWithContext}
}

func (s *pagedSource) list(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	if s.transform == nil || (opts.Limit > 0 && opts.Limit < pageSize) {
		return s.ListWithContext(ctx, opts) // A smaller limit only asks whether the server answers.
	}
	// With any resourceVersion, the API server may answer from its own cache, and ignore the limit.
	opts.ResourceVersion, opts.ResourceVersionMatch, opts.Limit = "", "", pageSize
	all := &internalversion.List{}
	for {
		page, err := s.ListWithContext(ctx, opts)
		if err != nil {
			return nil, err
		}
		// Each item is copied, so that none keeps its whole page alive.
		if err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			kept, err := s.transform(item)
			if err == nil {
				all.Items = append(all.Items, kept.(runtime.Object))
			}
			return err
		}); err != nil {
			return nil, err
		}
		about, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		if all.ResourceVersion, opts.Continue = about.GetResourceVersion(), about.GetContinue(); opts.Continue == "" {
			return all, nil
		}
	}
}

// pagedInformer shares its transform with its source.
type pagedInformer struct {
	cache.SharedIndexInformer

	source *pagedSource
}

func (i pagedInformer) SetTransform(transform cache.TransformFunc) error {
	err := i.SharedIndexInformer.SetTransform(transform)
	if err == nil {
		i.source.transform = transform
	}
	return err
}

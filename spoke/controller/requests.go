package controller

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/internal/kube"
)

// Request returns the request for an object. A Controller fills in the cluster.
func Request(namespace, name string) mcreconcile.Request {
	return mcreconcile.Request{Request: reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
}

// Requests returns a request for each cached object that the options select.
func Requests(ctx context.Context, cache client.Reader, list client.ObjectList, opts ...client.ListOption) (requests []mcreconcile.Request) {
	err := cache.List(ctx, list, append(opts, client.UnsafeDisableDeepCopy)...)
	if err == nil {
		err = meta.EachListItem(list, func(item runtime.Object) error {
			obj := item.(client.Object)
			requests = append(requests, Request(obj.GetNamespace(), obj.GetName()))
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot list the objects to reconcile")
	}
	return requests
}

// Result converts a delay, of which zero means never, and an error into the outcome of
// a reconcile. A stale cache is retried without an error.
func Result(requeueAfter time.Duration, err error) (reconcile.Result, error) {
	if err != nil {
		return kube.RequeueIfStale(reconcile.Result{}, err)
	}
	return reconcile.Result{RequeueAfter: max(0, requeueAfter)}, nil
}

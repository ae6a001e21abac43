// Package crds lets the hub run while some of its CRDs are missing. Such a kind
// has no objects until its CRD is back, and since absence is never deletion,
// spokes keep what they hold of it.
package crds

import (
	"context"
	"net/http"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kinds"
)

const lookAgainAfter = 2 * time.Second

// MayBeMissing makes a manager tolerate missing CRDs. Its options must have a NewInformer.
func MayBeMissing(opts *manager.Options) {
	opts.MapperProvider = func(config *rest.Config, client *http.Client) (meta.RESTMapper, error) {
		discovered, err := apiutil.NewDynamicRESTMapper(config, client)
		return mapper{discovered}, err
	}
	newInformer := opts.Cache.NewInformer
	opts.Cache.NewInformer = func(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
		optional := optionalSource{toolscache.ToListerWatcherWithContext(source)}
		return newInformer(&toolscache.ListWatch{ListWithContextFunc: optional.list, WatchFuncWithContext: optional.watch}, example, resync, indexers)
	}
}

// mapper knows the hub's own kinds without asking the API server.
type mapper struct{ meta.RESTMapper }

func (m mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if kind.Group != hubv1.GroupVersion.Group {
		return m.RESTMapper.RESTMapping(kind, versions...)
	}
	mapping := &meta.RESTMapping{GroupVersionKind: hubv1.GroupVersion.WithKind(kind.Kind), Scope: meta.RESTScopeRoot}
	mapping.Resource, _ = meta.UnsafeGuessKindToResource(mapping.GroupVersionKind)
	if kind.Kind == "Approval" || kind.Kind == "FleetView" || slices.ContainsFunc(kinds.All, func(row *kinds.Kind) bool { return row.PolicyName == kind.Kind && row.Namespaced }) {
		mapping.Scope = meta.RESTScopeNamespace
	}
	return mapping, nil
}

// optionalSource treats a kind that is not served as one that has no objects.
type optionalSource struct {
	toolscache.ListerWatcherWithContext
}

func (s optionalSource) list(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
	list, err := s.ListWithContext(ctx, opts)
	if apierrors.IsNotFound(err) {
		log.Log.Error(err, "A CRD is missing; helm upgrade brings it back, and spokes keep what they hold meanwhile")
		return &metav1.List{}, nil
	}
	return list, err
}

// watch waits for the CRD if it follows the empty list of a missing kind, which is the only
// list without a resourceVersion. Its error then makes the informer list again.
func (s optionalSource) watch(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
	if opts.ResourceVersion != "" || opts.SendInitialEvents != nil {
		return s.WatchWithContext(ctx, opts)
	}
	err := wait.PollUntilContextCancel(ctx, lookAgainAfter, false, func(ctx context.Context) (bool, error) {
		_, err := s.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
		return !apierrors.IsNotFound(err), nil
	})
	if err != nil {
		return nil, err
	}
	return nil, apierrors.NewResourceExpired("the CRD is back")
}

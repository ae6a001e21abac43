// Package inventory publishes a SIG Multicluster ClusterProfile for each Spoke,
// for as long as the hub's cluster serves that API.
package inventory

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	profilev1 "sigs.k8s.io/cluster-inventory-api/apis/v1alpha2"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	hubv1 "github.com/hubward/hubward/api/hub/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/kube/watchguard"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=clusterprofiles.multicluster.x-k8s.io,verbs=list;watch
// +kubebuilder:rbac:groups=multicluster.x-k8s.io,namespace=hubward-system,resources=clusterprofiles,verbs=list;watch;create;update;delete
// +kubebuilder:rbac:groups=multicluster.x-k8s.io,namespace=hubward-system,resources=clusterprofiles/status,verbs=update

const (
	crdName = "clusterprofiles." + profilev1.Group

	callTimeout = 30 * time.Second
)

// publisher reconciles ClusterProfiles. It has its own caches, because the manager's cannot stop
// watching a kind whose CRD is removed.
type publisher struct {
	hub       manager.Manager
	namespace string
	scheme    *runtime.Scheme
	mapper    meta.RESTMapper
	client    client.Client
	queue     workqueue.TypedInterface[reconcile.Request]

	// profiles is nil while the API is not served.
	profiles atomic.Pointer[watch]
}

// watch is the cache of ClusterProfiles, for as long as one CRD exists.
type watch struct {
	cache.Cache

	crd    types.UID
	stop   context.CancelFunc
	synced atomic.Bool
}

// Setup adds the controller of ClusterProfiles to the manager.
func Setup(mgr manager.Manager, namespace string) error {
	// Both kinds are known, so nothing waits for discovery to learn of the CRD.
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(profilev1.ClusterProfileSchemeGroupVersionKind, meta.RESTScopeNamespace)
	mapper.Add(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), meta.RESTScopeRoot)
	p := &publisher{hub: mgr, namespace: namespace, scheme: runtime.NewScheme(), mapper: mapper}
	err := errors.Join(profilev1.AddToScheme(p.scheme), apiextensionsv1.AddToScheme(p.scheme))
	if err != nil {
		return err
	}
	if p.client, err = client.New(mgr.GetConfig(), client.Options{Scheme: p.scheme, Mapper: mapper, HTTPClient: mgr.GetHTTPClient()}); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).
		Named("cluster-profile").
		For(&hubv1.Spoke{}).
		WatchesRawSource(source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
			p.queue = queue
			go func() { logError(ctx, p.followCRD(ctx)) }()
			return nil
		})).
		WithOptions(controller.Options{ReconciliationTimeout: callTimeout}).
		Complete(p)
}

func (p *publisher) followCRD(ctx context.Context) error {
	crds, err := p.startCache(ctx, cache.Options{DefaultFieldSelector: fields.OneTermEqualSelector("metadata.name", crdName)})
	if err != nil {
		return err
	}
	return kube.Follow(ctx, crds, &apiextensionsv1.CustomResourceDefinition{}, func(crd *apiextensionsv1.CustomResourceDefinition, deleted bool) {
		logError(ctx, p.crdChanged(ctx, crd, deleted))
	})
}

func (p *publisher) crdChanged(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition, deleted bool) error {
	established := !deleted && crd.DeletionTimestamp == nil && apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established)
	served := established && apihelpers.HasServedCRDVersion(crd, profilev1.Version)
	if old := p.profiles.Load(); old != nil {
		if served && old.crd == crd.UID {
			return nil
		}
		p.profiles.Store(nil)
		old.stop()
	}
	if !served {
		if established {
			log.FromContext(ctx).Info("Publishing no ClusterProfiles until their CRD is upgraded", "needs", profilev1.Version)
		}
		return nil
	}

	ctx, stop := context.WithCancel(ctx)
	profiles, err := p.startCache(ctx, cache.Options{DefaultNamespaces: map[string]cache.Config{p.namespace: {}}})
	if err != nil {
		stop()
		return err
	}
	w := &watch{Cache: profiles, crd: crd.UID, stop: stop}
	p.profiles.Store(w)
	go func() { logError(ctx, p.publish(ctx, w)) }()
	return nil
}

// publish queues every ClusterProfile and every Spoke, once the watch has synced.
func (p *publisher) publish(ctx context.Context, w *watch) error {
	if _, err := w.GetInformer(ctx, &profilev1.ClusterProfile{}); err != nil {
		return err
	}
	w.synced.Store(true)
	if err := kube.Follow(ctx, w, &profilev1.ClusterProfile{}, func(profile *profilev1.ClusterProfile, _ bool) { p.enqueue(profile.Name) }); err != nil {
		return err
	}
	var spokes hubv1.SpokeList
	if err := p.hub.GetCache().List(ctx, &spokes, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing the Spokes: %w", err)
	}
	for i := range spokes.Items {
		p.enqueue(spokes.Items[i].Name)
	}
	log.FromContext(ctx).Info("Publishing ClusterProfiles", "namespace", p.namespace)
	return nil
}

func (p *publisher) enqueue(name string) {
	p.queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
}

// startCache returns a cache that runs until ctx ends.
func (p *publisher) startCache(ctx context.Context, options cache.Options) (cache.Cache, error) {
	options.Scheme, options.Mapper, options.HTTPClient = p.scheme, p.mapper, p.hub.GetHTTPClient()
	options.DefaultTransform, options.NewInformer = cache.TransformStripManagedFields(), new(watchguard.Guard).NewInformer
	c, err := cache.New(p.hub.GetConfig(), options)
	if err != nil {
		return nil, err
	}
	go func() { logError(ctx, c.Start(ctx)) }()
	if !c.WaitForCacheSync(ctx) { // It has no informer yet, so this waits only for Start.
		return nil, context.Cause(ctx)
	}
	return c, nil
}

// logError logs an error, if there is one. ClusterProfiles are optional, so the hub keeps running.
func logError(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Not publishing ClusterProfiles")
	}
}

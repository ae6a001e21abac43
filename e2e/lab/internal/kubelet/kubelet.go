// Package kubelet stands in for what a lab cluster lacks: the kubelets, and the
// few parts of the controller manager and kube-proxy that Hubward relies on. It
// runs each pod of Hubward's workloads as a process on this machine.
package kubelet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/hubward/hubward/internal/kube/watchguard"
)

// Options say which cluster to serve, and where its files go.
type Options struct {
	// Cluster is the name after which processes are named.
	Cluster string
	Config  *rest.Config
	// Program returns what runs in a container's place. Workloads for which it
	// returns "" are left alone.
	Program func(corev1.Container) string
	// LogDir and PIDDir get a file a process, PodDir a folder a pod, and
	// NodeDir a folder a node.
	LogDir, PIDDir, PodDir, NodeDir string
}

// Kubelet serves one cluster.
type Kubelet struct {
	Options
	// life bounds every process.
	life context.Context
	// cached reads from informers, and live from the API server.
	cached    client.Client
	live      client.Reader
	discovery discovery.DiscoveryInterface
	changes   chan event.GenericEvent
	running   sync.WaitGroup

	// simulates is set by SimulatePods.
	simulates atomic.Bool

	// holds maps a Target to whether it is held down.
	holds sync.Map

	// images maps a name to an Image, and imagePods a pod's key to its *imagePod.
	images, imagePods sync.Map

	mu       sync.Mutex
	pods     map[client.ObjectKey]*Pod
	machines map[string]*Machine
	names    map[Target]string
	// namesake is the Deployment whose first process bears the cluster's name.
	namesake string
}

// Start serves the cluster until ctx ends. It logs to ctx's logger.
func Start(ctx context.Context, options Options) (*Kubelet, error) {
	log := logr.FromContextOrDiscard(ctx)
	mgr, err := ctrl.NewManager(options.Config, ctrl.Options{
		Logger:     log,
		Cache:      cache.Options{NewInformer: new(watchguard.Guard).NewInformer},
		Metrics:    server.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true), Logger: log},
	})
	if err != nil {
		return nil, err
	}
	k := &Kubelet{
		Options:  options,
		life:     ctx,
		cached:   mgr.GetClient(),
		live:     mgr.GetAPIReader(),
		changes:  make(chan event.GenericEvent, 64),
		pods:     map[client.ObjectKey]*Pod{},
		names:    map[Target]string{},
		machines: map[string]*Machine{},
	}
	if k.discovery, err = discovery.NewDiscoveryClientForConfig(options.Config); err != nil {
		return nil, err
	}
	if err := k.register(mgr); err != nil {
		return nil, fmt.Errorf("setting up the kubelet stand-in: %w", err)
	}
	k.running.Go(func() {
		if err := mgr.Start(ctx); err != nil {
			log.Error(err, "The kubelet stand-in ended")
		}
	})
	return k, nil
}

// Wait returns once Start's context has ended, and every process with it.
func (k *Kubelet) Wait() { k.running.Wait() }

func (k *Kubelet) register(mgr ctrl.Manager) error {
	watching := func(kind client.Object, opts ...builder.ForOption) *builder.Builder {
		return ctrl.NewControllerManagedBy(mgr).For(kind, opts...).WithOptions(controller.Options{
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, time.Second),
		})
	}
	return errors.Join(
		watching(&appsv1.Deployment{}).
			Owns(&corev1.Pod{}).
			Watches(&corev1.ServiceAccount{}, k.every(&appsv1.DeploymentList{})).
			Complete(reconcile.Func(k.reconcileDeployment)),
		watching(&appsv1.DaemonSet{}).
			Owns(&corev1.Pod{}).
			Watches(&corev1.ServiceAccount{}, k.every(&appsv1.DaemonSetList{})).
			Watches(&corev1.Node{}, k.every(&appsv1.DaemonSetList{})).
			Complete(reconcile.Func(k.reconcileDaemonSet)),
		watching(&batchv1.Job{}).
			Owns(&corev1.Pod{}).
			Watches(&corev1.ServiceAccount{}, k.every(&batchv1.JobList{})).
			Complete(reconcile.Func(k.reconcileJob)),
		watching(&corev1.Pod{}).
			Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(k.podsBeside)).
			Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(k.podsBeside)).
			WatchesRawSource(source.Channel(k.changes, &handler.EnqueueRequestForObject{})).
			Complete(reconcile.Func(k.reconcilePod)),
		watching(&corev1.Service{}).
			Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(aggregatedServiceBeside)).
			Complete(reconcile.Func(k.reconcileEndpoints)),
		watching(&corev1.Node{}).Complete(reconcile.AsReconciler(k.cached, nodeReconciler{k})),
		watching(&corev1.Namespace{}).Complete(reconcile.AsReconciler(k.cached, namespaceReconciler{k})),
		watching(&rbacv1.ClusterRole{}).
			Watches(&rbacv1.ClusterRole{}, handler.EnqueueRequestsFromMapFunc(k.aggregatedRoles)).
			Complete(reconcile.AsReconciler(k.cached, roleReconciler{k})),
		// Admission counts a pod before it exists, so that write must not bring a recount.
		watching(&corev1.ResourceQuota{}, builder.WithPredicates(quotaSpecChanged)).
			Watches(&corev1.Pod{}, handler.EnqueueRequestsFromMapFunc(k.quotasBeside)).
			Complete(reconcile.AsReconciler(k.cached, quotaReconciler{k})),
	)
}

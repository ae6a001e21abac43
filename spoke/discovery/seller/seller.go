// Package seller is a cluster as a provider: it works out what its Flavors have
// on offer, accepts or refuses each Allocation, and keeps a namespace for each that is bought.
package seller

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/discovery/internal/hubclient"
	"github.com/hubward/hubward/spoke/provider"
)

// The chart's admission policy keeps these to the namespaces that are lent.
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=create;update;delete
// +kubebuilder:rbac:groups="",resources=serviceaccounts;resourcequotas;limitranges,verbs=create
// +kubebuilder:rbac:groups="",resources=serviceaccounts;resourcequotas;limitranges,resourceNames=hubward-buyer,verbs=list;watch;update;delete
// +kubebuilder:rbac:groups="",resources=serviceaccounts/token,resourceNames=hubward-buyer,verbs=create
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,verbs=create
// +kubebuilder:rbac:groups=networking.k8s.io,resources=networkpolicies,resourceNames=hubward-buyer,verbs=list;watch;update
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=rolebindings,verbs=create
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=rolebindings,resourceNames=hubward-buyer,verbs=list;watch;update;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles,resourceNames=hubward-buyer,verbs=bind

const (
	workers = 4

	// batchInterval is how long changes to pods and nodes are batched.
	batchInterval = 250 * time.Millisecond
)

// Start runs the provider's controllers until ctx ends.
func Start(ctx context.Context, cluster *provider.Cluster, hub *hubclient.Client) (*Offering, error) {
	newController := func(name string, workers int) *controller.Controller {
		return controller.New(ctx, cluster, controller.Options{Name: name, Workers: workers, MaxBackoff: 5 * time.Second})
	}
	offering := &Offering{cluster: cluster, changed: wake.New()}

	// One request stands for all Flavors, or all Allocations, since they share nodes.
	flavors, surveys, all := newController("flavor", 1), newController("survey", 1), mcreconcile.Request{}
	enqueueAll := mchandler.TypedEnqueueRequestsFromMapFunc(func(context.Context, client.Object) []mcreconcile.Request { return []mcreconcile.Request{all} })
	enqueueSoon := func(client.Object, bool) {
		flavors.EnqueueAfter(all, batchInterval)
		surveys.EnqueueAfter(all, batchInterval)
	}

	allocations := newController("allocation", workers).
		Watch(&spokev1.Allocation{}, mchandler.EnqueueRequestForObject).
		Watch(&corev1.Namespace{}, enqueueAllocation(client.Object.GetName)).
		// A Flavor that changes may now allow an extension or a size that it refused.
		Watch(&spokev1.Flavor{}, mchandler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) []mcreconcile.Request {
			return controller.Requests(ctx, cluster.GetClient(), &spokev1.AllocationList{})
		}))
	for _, part := range Parts() {
		allocations.Watch(part, enqueueAllocation(client.Object.GetNamespace))
	}
	survey := &surveyReconciler{cluster: cluster, allocations: allocations, handedAt: map[handOver]time.Time{}}
	lender := &allocationReconciler{cluster: cluster, survey: survey, started: time.Now()}
	sales := &saleReconciler{cluster: cluster, hub: hub, controller: newController("sale", workers), started: lender.started, confirm: func(a *spokev1.Allocation) {
		lender.confirmed.Store(a.UID, a.Generation)
		allocations.Enqueue(controller.Request("", a.Name))
	}}
	hub.Listen(sales)
	isLent := predicate.NewPredicateFuncs(func(namespace client.Object) bool { return namespace.GetLabels()[spokev1.AllocationLabel] != "" })
	return offering, errors.Join(
		surveys.Watch(&spokev1.Allocation{}, enqueueAll).Start(ctx, survey),
		kube.Follow[client.Object](ctx, cluster.GetCache(), &corev1.Pod{}, enqueueSoon),
		kube.Follow[client.Object](ctx, cluster.GetCache(), &corev1.Node{}, enqueueSoon),
		kube.Follow(ctx, cluster.GetCache(), &spokev1.Flavor{}, func(*spokev1.Flavor, bool) { offering.changed.Raise() }),
		flavors.Watch(&spokev1.Flavor{}, enqueueAll).Watch(&spokev1.Allocation{}, enqueueAll).Start(ctx, &flavorReconciler{cluster: cluster}),
		allocations.Start(ctx, &controller.ObjectReconciler[*spokev1.Allocation]{Cluster: cluster, Sync: lender.reconcile}),
		sales.controller.Watch(&spokev1.Allocation{}, mchandler.EnqueueRequestForObject).Watch(&corev1.Namespace{}, enqueueAllocation(client.Object.GetName), isLent).Start(ctx, sales),
	)
}

// enqueueAllocation enqueues the Allocation for which an object's namespace is named.
func enqueueAllocation(namespaceOf func(client.Object) string) mchandler.EventHandlerFunc {
	return mchandler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []mcreconcile.Request {
		if name, ok := strings.CutPrefix(namespaceOf(obj), names.BoughtNamespace("")); ok {
			return []mcreconcile.Request{controller.Request("", name)}
		}
		return nil
	})
}

// Package seller is a cluster as a provider: it works out what its Flavors have
// on offer, judges each Allocation, and keeps a namespace for each that is bought.
package seller

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/wake"
	"github.com/hubward/hubward/spoke/discovery/internal/line"
	"github.com/hubward/hubward/spoke/discovery/internal/loop"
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

	// churnInterval is how long changes to pods and nodes wait for company.
	churnInterval = 250 * time.Millisecond
)

// Start runs the provider's controllers until ctx ends.
func Start(ctx context.Context, cluster *provider.Cluster, hub *line.Line) (*Offering, error) {
	var (
		offering    = &Offering{cluster: cluster, changed: wake.New()}
		flavors     = loop.New("flavor", cluster)
		allocations = loop.New("allocation", cluster)
		sales       = &sales{cluster: cluster, hub: hub, loop: loop.New("sale", cluster)}
		all         = client.ObjectKey{}
	)
	hub.Listen(sales)
	churned := func(client.Object, bool) { flavors.AddAfter(all, churnInterval) }
	errs := []error{
		kube.Follow[client.Object](ctx, cluster.GetCache(), &corev1.Pod{}, churned),
		kube.Follow[client.Object](ctx, cluster.GetCache(), &corev1.Node{}, churned),
		kube.Follow(ctx, cluster.GetCache(), &spokev1.Flavor{}, func(*spokev1.Flavor, bool) {
			flavors.Add(all)
			offering.changed.Raise()
			// An extension that was refused may now be granted.
			allocations.AddAll(ctx, &spokev1.AllocationList{})
		}),
		kube.Follow(ctx, cluster.GetCache(), &spokev1.Allocation{}, func(allocation *spokev1.Allocation, _ bool) {
			flavors.Add(all)
			allocations.Add(client.ObjectKeyFromObject(allocation))
			sales.loop.Add(client.ObjectKeyFromObject(allocation))
		}),
		loop.Watch(ctx, allocations, &corev1.Namespace{}, func(ns *corev1.Namespace) []client.ObjectKey { return allocationOf(ns.Name) }),
	}
	for _, part := range Parts() {
		errs = append(errs, loop.Watch(ctx, allocations, part, func(obj client.Object) []client.ObjectKey { return allocationOf(obj.GetNamespace()) }))
	}
	return offering, errors.Join(append(errs,
		flavors.Start(ctx, 1, (&appraiser{cluster: cluster}).pass),
		allocations.Start(ctx, workers, loop.ForObjects(cluster, &spokev1.Allocation{}, (&lender{cluster: cluster}).reconcile, nil)),
		sales.loop.Start(ctx, workers, sales.pass),
	)...)
}

// allocationOf returns the Allocation that a namespace may be for.
func allocationOf(namespace string) []client.ObjectKey {
	if name, ok := strings.CutPrefix(namespace, names.BoughtNamespace("")); ok {
		return []client.ObjectKey{{Name: name}}
	}
	return nil
}

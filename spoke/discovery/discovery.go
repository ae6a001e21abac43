// Package discovery lets a cluster trade spare capacity. Its package seller
// offers and lends, and buyer finds and buys.
package discovery

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/spoke/discovery/buyer"
	"github.com/hubward/hubward/spoke/discovery/internal/hubclient"
	"github.com/hubward/hubward/spoke/discovery/seller"
	"github.com/hubward/hubward/spoke/provider"
)

// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=flavors,verbs=get;list;watch
// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=solvers,verbs=list;watch
// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=discoveries;peeringcandidates;reservations;allocations,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=spoke.hubward.dev,resources=flavors/status;solvers/status;discoveries/status;reservations/status;allocations/status,verbs=update

// Market is one cluster's part in the market. It implements link.Market.
type Market struct {
	*hubclient.Client
	*seller.Offering
}

// Cache lists the kinds of this package. A cluster's cache must also have those
// of seller.Parts, and Nodes, Pods, Namespaces, Secrets and ConfigMaps.
func Cache() map[client.Object]cache.ByObject {
	return map[client.Object]cache.ByObject{
		&spokev1.Flavor{}:           {},
		&spokev1.Allocation{}:       {},
		&spokev1.Discovery{}:        {},
		&spokev1.PeeringCandidate{}: {},
		&spokev1.Reservation{}:      {},
		&spokev1.Solver{}:           {},
	}
}

// Start runs a cluster's controllers until ctx ends. They work without a hub as
// far as they can: contracts still expire, and Solvers time out.
func Start(ctx context.Context, cluster *provider.Cluster) (Market, error) {
	hub := hubclient.New(cluster.Settings.Hub.Address != "")
	offering, err := seller.Start(ctx, cluster, hub)
	return Market{Client: hub, Offering: offering}, errors.Join(err, buyer.Start(ctx, cluster, hub))
}

// Package buyer is a cluster as a buyer: it runs Discoveries, Reservations and
// Solvers.
package buyer

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	mchandler "sigs.k8s.io/multicluster-runtime/pkg/handler"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/discovery/internal/hubclient"
	"github.com/hubward/hubward/spoke/provider"
)

const workers = 4

// The indexes of the cache.
const (
	ownerIndex    = "owner"
	contractIndex = "contract"
	awaitsIndex   = "awaits"
	followsIndex  = "follows"
	relayedIndex  = "relayed"
)

// buyer holds what the controllers share.
type buyer struct {
	cluster *provider.Cluster
	client  client.Client
	hub     *hubclient.Client
	key     *sealingKey
	started time.Time

	// recovered maps a Solver's key to its UID, once it has a Reservation for each contract that
	// the hub has for it.
	recovered sync.Map

	// wasActive maps a Reservation's UID to whether its contract has ever been active. This process
	// knows that of those which it has made, or has seen active.
	wasActive sync.Map

	discoveries, reservations, solvers, endNotes *controller.Controller
}

// Start runs the buyer's controllers until ctx ends.
func Start(ctx context.Context, cluster *provider.Cluster, hub *hubclient.Client) error {
	newController := func(name string) *controller.Controller {
		return controller.New(ctx, cluster, controller.Options{Name: name, Workers: workers, MaxBackoff: 5 * time.Second})
	}
	b := &buyer{
		cluster: cluster, client: cluster.GetClient(), hub: hub, key: &sealingKey{cluster: cluster}, started: time.Now(),
		discoveries: newController("discovery"), reservations: newController("reservation"),
		solvers: newController("solver"), endNotes: newController("ended-contract"),
	}
	hub.Listen(b)
	if err := b.index(ctx); err != nil {
		return err
	}
	awaiting := mchandler.TypedEnqueueRequestsFromMapFunc(func(ctx context.Context, obj client.Object) []mcreconcile.Request {
		return controller.Requests(ctx, b.client, &spokev1.ReservationList{}, client.InNamespace(obj.GetNamespace()), client.MatchingFields{awaitsIndex: obj.GetName()})
	})
	isEndNote := predicate.NewPredicateFuncs(func(note client.Object) bool {
		return note.GetNamespace() == cluster.Namespace && note.GetLabels()[endNoteLabel] != ""
	})
	return errors.Join(
		b.discoveries.
			Watch(&spokev1.Discovery{}, mchandler.EnqueueRequestForObject).
			Watch(&spokev1.PeeringCandidate{}, enqueueOwner(discoveryKind)).
			Start(ctx, &controller.ObjectReconciler[*spokev1.Discovery]{Cluster: cluster, Sync: b.discover, Cleanup: b.deleteCandidates}),
		b.reservations.
			Watch(&spokev1.Reservation{}, mchandler.EnqueueRequestForObject).
			Watch(&spokev1.PeeringCandidate{}, awaiting).
			Watch(&corev1.Secret{}, awaiting).
			Start(ctx, &controller.ObjectReconciler[*spokev1.Reservation]{Cluster: cluster, Sync: b.reserve}),
		b.solvers.
			Watch(&spokev1.Solver{}, mchandler.EnqueueRequestForObject).
			Watch(&spokev1.Discovery{}, enqueueOwner(solverKind)).
			Watch(&spokev1.Reservation{}, enqueueOwner(solverKind)).
			Start(ctx, &controller.ObjectReconciler[*spokev1.Solver]{Cluster: cluster, Sync: b.solve, Cleanup: b.deleteChildren}),
		b.endNotes.
			Watch(&corev1.ConfigMap{}, mchandler.EnqueueRequestForObject, isEndNote).
			Start(ctx, &controller.ObjectReconciler[*corev1.ConfigMap]{Cluster: cluster, Sync: b.syncEndNote}),
	)
}

func (b *buyer) index(ctx context.Context) error {
	cache := b.cluster.GetCache()
	return errors.Join(
		cache.IndexField(ctx, &spokev1.PeeringCandidate{}, ownerIndex, func(obj client.Object) []string {
			return []string{discoveryOf(obj.(*spokev1.PeeringCandidate))}
		}),
		cache.IndexField(ctx, &spokev1.Reservation{}, ownerIndex, func(obj client.Object) []string {
			return []string{solverLabelOf(obj)}
		}),
		cache.IndexField(ctx, &spokev1.Discovery{}, followsIndex, func(obj client.Object) []string {
			// The status may not say Running yet when the first notice comes.
			d := obj.(*spokev1.Discovery)
			return []string{strconv.FormatBool(follows(d) || d.Status.ObservedGeneration != d.Generation)}
		}),
		cache.IndexField(ctx, &spokev1.Reservation{}, contractIndex, func(obj client.Object) []string {
			return []string{obj.(*spokev1.Reservation).Status.Contract}
		}),
		cache.IndexField(ctx, &spokev1.Reservation{}, relayedIndex, func(obj client.Object) []string {
			return []string{strconv.FormatBool(obj.(*spokev1.Reservation).Status.Relayed)}
		}),
		cache.IndexField(ctx, &spokev1.Reservation{}, awaitsIndex, func(obj client.Object) []string {
			r := obj.(*spokev1.Reservation)
			return []string{r.Spec.Candidate, secretName(r)}
		}),
	)
}

// Connected implements hubclient.Listener.
func (b *buyer) Connected(ctx context.Context) {
	b.Noticed(ctx, &linkv1.WatchResponse{Offers: true})
	b.reservations.Enqueue(controller.Requests(ctx, b.client, &spokev1.ReservationList{})...)
	b.solvers.Enqueue(controller.Requests(ctx, b.client, &spokev1.SolverList{})...)
	b.endNotes.Enqueue(controller.Requests(ctx, b.client, &corev1.ConfigMapList{}, client.InNamespace(b.cluster.Namespace), client.HasLabels{endNoteLabel})...)
}

// Disconnected implements hubclient.Listener.
func (b *buyer) Disconnected(ctx context.Context) {
	b.reservations.Enqueue(controller.Requests(ctx, b.client, &spokev1.ReservationList{}, client.MatchingFields{relayedIndex: "true"})...)
}

// Noticed implements hubclient.Listener.
func (b *buyer) Noticed(ctx context.Context, notice *linkv1.WatchResponse) {
	if notice.GetOffers() {
		b.discoveries.Enqueue(controller.Requests(ctx, b.client, &spokev1.DiscoveryList{}, client.MatchingFields{followsIndex: "true"})...)
	}
	for _, contract := range notice.GetPurchases() {
		b.reservations.Enqueue(controller.Requests(ctx, b.client, &spokev1.ReservationList{}, client.MatchingFields{contractIndex: contract})...)
	}
}

// Package buyer is a cluster as a buyer: it runs Discoveries, Reservations and
// Solvers.
package buyer

import (
	"context"
	"errors"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/discovery/internal/line"
	"github.com/hubward/hubward/spoke/discovery/internal/loop"
	"github.com/hubward/hubward/spoke/provider"
)

const workers = 4

// The indexes of the cache.
const (
	ownerIndex    = "owner"
	contractIndex = "contract"
	awaitsIndex   = "awaits"
	followsIndex  = "follows"
)

// buyer holds what the controllers share.
type buyer struct {
	cluster *provider.Cluster
	client  client.Client
	hub     *line.Line
	key     *sealingKey

	discoveries, reservations, solvers, farewells *loop.Loop
}

// Start runs the buyer's controllers until ctx ends.
func Start(ctx context.Context, cluster *provider.Cluster, hub *line.Line) error {
	b := &buyer{
		cluster: cluster, client: cluster.GetClient(), hub: hub, key: &sealingKey{cluster: cluster},
		discoveries: loop.New("discovery", cluster), reservations: loop.New("reservation", cluster),
		solvers: loop.New("solver", cluster), farewells: loop.New("farewell", cluster),
	}
	hub.Listen(b)
	if err := errors.Join(b.index(ctx), b.watch(ctx)); err != nil {
		return err
	}
	return errors.Join(
		b.discoveries.Start(ctx, workers, loop.ForObjects(cluster, &spokev1.Discovery{}, b.discover, b.dropCandidates)),
		b.reservations.Start(ctx, workers, loop.ForObjects(cluster, &spokev1.Reservation{}, b.reserve, nil)),
		b.solvers.Start(ctx, workers, loop.ForObjects(cluster, &spokev1.Solver{}, b.solve, b.dissolve)),
		b.farewells.Start(ctx, 1, loop.ForObjects(cluster, &corev1.ConfigMap{}, b.sendFarewell, nil)),
	)
}

func (b *buyer) index(ctx context.Context) error {
	cache := b.cluster.GetCache()
	return errors.Join(
		cache.IndexField(ctx, &spokev1.PeeringCandidate{}, ownerIndex, func(obj client.Object) []string {
			return []string{makerOf(obj, discoveryKind)}
		}),
		cache.IndexField(ctx, &spokev1.Discovery{}, followsIndex, func(obj client.Object) []string {
			// The status may not say Running yet when the first notice comes.
			d := obj.(*spokev1.Discovery)
			return []string{strconv.FormatBool(follows(d) || d.Status.ObservedGeneration != d.Generation)}
		}),
		cache.IndexField(ctx, &spokev1.Reservation{}, contractIndex, func(obj client.Object) []string {
			return []string{obj.(*spokev1.Reservation).Status.Contract}
		}),
		cache.IndexField(ctx, &spokev1.Reservation{}, awaitsIndex, func(obj client.Object) []string {
			r := obj.(*spokev1.Reservation)
			return []string{r.Spec.Candidate, secretName(r)}
		}),
	)
}

func (b *buyer) watch(ctx context.Context) error {
	awaiting := func(obj client.Object) {
		b.reservations.AddAll(ctx, &spokev1.ReservationList{}, client.InNamespace(obj.GetNamespace()), client.MatchingFields{awaitsIndex: obj.GetName()})
	}
	return errors.Join(
		loop.Watch(ctx, b.discoveries, &spokev1.Discovery{}, loop.Itself),
		loop.Watch(ctx, b.discoveries, &spokev1.PeeringCandidate{}, madeBy[*spokev1.PeeringCandidate](discoveryKind)),
		loop.Watch(ctx, b.reservations, &spokev1.Reservation{}, loop.Itself),
		kube.Follow(ctx, b.cluster.GetCache(), &spokev1.PeeringCandidate{}, func(c *spokev1.PeeringCandidate, _ bool) { awaiting(c) }),
		kube.Follow(ctx, b.cluster.GetCache(), &corev1.Secret{}, func(s *corev1.Secret, _ bool) { awaiting(s) }),
		loop.Watch(ctx, b.solvers, &spokev1.Solver{}, loop.Itself),
		loop.Watch(ctx, b.solvers, &spokev1.Discovery{}, madeBy[*spokev1.Discovery](solverKind)),
		loop.Watch(ctx, b.solvers, &spokev1.Reservation{}, madeBy[*spokev1.Reservation](solverKind)),
		loop.Watch(ctx, b.farewells, &corev1.ConfigMap{}, func(note *corev1.ConfigMap) []client.ObjectKey {
			if note.Namespace != b.cluster.Namespace || note.Labels[farewellLabel] == "" {
				return nil
			}
			return loop.Itself(note)
		}),
	)
}

// Connected implements line.Listener.
func (b *buyer) Connected(ctx context.Context) {
	b.Noticed(ctx, &linkv1.WatchResponse{Offers: true})
	b.reservations.AddAll(ctx, &spokev1.ReservationList{})
	b.farewells.AddAll(ctx, &corev1.ConfigMapList{}, client.InNamespace(b.cluster.Namespace), client.HasLabels{farewellLabel})
}

// Noticed implements line.Listener.
func (b *buyer) Noticed(ctx context.Context, notice *linkv1.WatchResponse) {
	if notice.GetOffers() {
		b.discoveries.AddAll(ctx, &spokev1.DiscoveryList{}, client.MatchingFields{followsIndex: "true"})
	}
	for _, contract := range notice.GetPurchases() {
		b.reservations.AddAll(ctx, &spokev1.ReservationList{}, client.MatchingFields{contractIndex: contract})
	}
}

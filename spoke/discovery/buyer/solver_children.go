package buyer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
)

// needAnnotation holds a digest of the selector and request that a Solver made a
// Reservation for. Another digest ends the contract, so it is a stored format.
const needAnnotation = "hubward.dev/need"

// A Solver that buys takes only the best candidate, and asks again after a refusal.
const candidatesToBuy, candidatesToShow = 5, 20

// conflictError says that somebody else's object has the name that a Solver needs.
type conflictError string

func (e conflictError) Error() string { return string(e) }

// children are a Solver's objects. Either may be nil.
type children struct {
	solver      client.ObjectKey
	discovery   *spokev1.Discovery
	reservation *spokev1.Reservation
}

func childKey(solver client.ObjectKey) client.ObjectKey {
	return client.ObjectKey{Namespace: solver.Namespace, Name: names.Joined(solver.Name, "solver")}
}

func (b *buyer) childrenOf(ctx context.Context, s *spokev1.Solver) (c children, err error) {
	c.solver = client.ObjectKeyFromObject(s)
	if c.reservation, err = child(ctx, b, s, &spokev1.Reservation{}, reservationKind); err != nil {
		return c, err
	}
	c.discovery, err = child(ctx, b, s, &spokev1.Discovery{}, discoveryKind)
	if c.serves(s) {
		return c, nil // A problem with the Discovery must not end the contract.
	}
	return c, err
}

// child returns nil if the Solver has none of obj's kind.
func child[T client.Object](ctx context.Context, b *buyer, s *spokev1.Solver, obj T, kind string) (none T, _ error) {
	switch err := b.client.Get(ctx, childKey(client.ObjectKeyFromObject(s)), obj); {
	case err != nil:
		return none, client.IgnoreNotFound(err)
	case metav1.IsControlledBy(obj, s):
		return obj, nil
	case ownerName(obj, solverKind) == s.Name:
		// An earlier Solver of this name made it.
		return none, errors.Join(kube.Delete(ctx, b.client, obj), kube.ErrStale)
	default:
		return none, conflictError(fmt.Sprintf("the %s %s exists, and this Solver did not make it; give the Solver another name", kind, obj.GetName()))
	}
}

// wanted reports whether the Reservation is for what the Solver now asks for.
func (c children) wanted(s *spokev1.Solver) bool {
	return s.Spec.Purchase && c.reservation != nil && c.reservation.Annotations[needAnnotation] == needOf(s)
}

// serves reports whether an edited Solver can go on with its Reservation.
func (c children) serves(s *spokev1.Solver) bool {
	return c.wanted(s) && c.reservation.DeletionTimestamp == nil && !c.reservation.Status.Phase.IsFinal()
}

func needOf(s *spokev1.Solver) string {
	// Amounts, since 1Gi and 1024Mi are the same need.
	selector, _ := names.DigestOfJSON(s.Spec.Selector) // It came from JSON.
	return names.DigestOf(fmt.Sprint(selector, market.AmountsOf(s.Spec.Request))).String()
}

// whole rounds up to whole units. 1.2Gi would otherwise be written in thousandths of
// a byte, which admission takes for a slip.
func whole(list corev1.ResourceList) corev1.ResourceList { return market.List(market.AmountsOf(list)) }

// ensureDiscovery makes or changes the Solver's Discovery, which may be nil.
func (b *buyer) ensureDiscovery(ctx context.Context, s *spokev1.Solver, d *spokev1.Discovery) (*spokev1.Discovery, error) {
	spec := spokev1.DiscoverySpec{Selector: s.Spec.Selector, Request: whole(s.Spec.Request), Timeout: s.Spec.Timeout, MaxCandidates: candidatesToShow}
	spec.Selector.Piece = whole(spec.Selector.Piece)
	if s.Spec.Purchase {
		spec.MaxCandidates = candidatesToBuy
	}
	for _, refusal := range s.Status.Refusals {
		spec.Exclude = append(spec.Exclude, refusal.OfferReference)
	}
	switch {
	case d == nil:
		d = &spokev1.Discovery{ObjectMeta: childMeta(s, solverKind, childKey(client.ObjectKeyFromObject(s)).Name), Spec: spec}
		return d, b.client.Create(ctx, d)
	case !equality.Semantic.DeepEqual(d.Spec, spec):
		d.Spec = spec
		return d, b.client.Update(ctx, d)
	}
	return d, nil
}

func reservationFor(s *spokev1.Solver, candidate string) *spokev1.Reservation {
	r := &spokev1.Reservation{
		ObjectMeta: childMeta(s, solverKind, childKey(client.ObjectKeyFromObject(s)).Name),
		Spec: spokev1.ReservationSpec{
			Candidate: candidate, Request: whole(s.Spec.Request), Purchase: true, Duration: s.Spec.Duration,
			FunctionNamespaces: s.Spec.FunctionNamespaces, KubeconfigSecret: names.Joined(s.Name, kubeconfigKey),
		},
	}
	r.Annotations[needAnnotation], r.Finalizers = needOf(s), []string{spokev1.ContractFinalizer}
	return r
}

// updateReservation gives the Reservation what the Solver may change without another contract.
func (b *buyer) updateReservation(ctx context.Context, s *spokev1.Solver, r *spokev1.Reservation) error {
	if r.Spec.Duration == s.Spec.Duration && slices.Equal(r.Spec.FunctionNamespaces, s.Spec.FunctionNamespaces) {
		return nil
	}
	r.Spec.Duration, r.Spec.FunctionNamespaces = s.Spec.Duration, s.Spec.FunctionNamespaces
	return b.client.Update(ctx, r)
}

// deleteReservation deletes a Reservation, which may be nil.
func (b *buyer) deleteReservation(ctx context.Context, r *spokev1.Reservation) error {
	if r == nil {
		return nil
	}
	return kube.Delete(ctx, b.client, r)
}

// deleteChildren deletes the objects that a Solver of this name has made.
func (b *buyer) deleteChildren(ctx context.Context, solver client.ObjectKey) error {
	var errs []error
	for _, obj := range []client.Object{&spokev1.Reservation{}, &spokev1.Discovery{}} {
		err := b.client.Get(ctx, childKey(solver), obj)
		if err == nil && ownerName(obj, solverKind) == solver.Name {
			err = kube.Delete(ctx, b.client, obj)
		}
		if !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

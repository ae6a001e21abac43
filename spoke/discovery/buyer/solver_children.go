package buyer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
)

// moveAnnotation holds the Solver's spec.move as it was when a Reservation was made. It is a stored format.
const moveAnnotation = "hubward.dev/move"

// A Solver that buys takes only the best candidate, and asks again after a refusal.
const candidatesToBuy, candidatesToShow = 5, 20

// conflictError says that somebody else's object has the name that a Solver needs.
type conflictError string

func (e conflictError) Error() string { return string(e) }

// children are a Solver's objects.
type children struct {
	// discovery may be nil.
	discovery *spokev1.Discovery

	// reservations are the oldest first.
	reservations []*spokev1.Reservation

	// current has the contract that the Solver has bought, and trial is for the one that it is
	// trying to buy. Either may be nil.
	current, trial *spokev1.Reservation
}

// childName names a Solver's Discovery and first Reservation, or a later Reservation.
func childName(solver string, sequence int) string {
	if sequence == 1 {
		return names.Joined(solver, "solver")
	}
	return fmt.Sprintf("%s-solver-%d", names.Label(solver), sequence)
}

// sequenceOf is the inverse of childName. It returns zero for any other name.
func sequenceOf(solver, name string) int {
	if name == childName(solver, 1) {
		return 1
	}
	if n, err := strconv.Atoi(name[strings.LastIndex(name, "-")+1:]); err == nil && name == childName(solver, n) {
		return n
	}
	return 0
}

// solverLabelOf returns the name of the Solver that made an object, as a label has it.
func solverLabelOf(obj client.Object) string {
	if isOwnerless(obj) {
		return obj.GetLabels()[spokev1.SolverLabel]
	}
	return names.Label(ownerName(obj, solverKind))
}

func (b *buyer) reservationsOf(ctx context.Context, solver client.ObjectKey) (own []*spokev1.Reservation, _ error) {
	var list spokev1.ReservationList
	err := b.client.List(ctx, &list, client.InNamespace(solver.Namespace), client.MatchingFields{ownerIndex: names.Label(solver.Name)})
	for i := range list.Items {
		if sequenceOf(solver.Name, list.Items[i].Name) > 0 {
			own = append(own, &list.Items[i])
		}
	}
	slices.SortFunc(own, func(a, b *spokev1.Reservation) int {
		return sequenceOf(solver.Name, a.Name) - sequenceOf(solver.Name, b.Name)
	})
	return own, err
}

func (b *buyer) childrenOf(ctx context.Context, s *spokev1.Solver) (c children, err error) {
	if c.reservations, err = b.reservationsOf(ctx, client.ObjectKeyFromObject(s)); err != nil {
		return c, err
	}
	for _, r := range c.reservations {
		if err := b.own(ctx, s, r); err != nil {
			return c, err
		}
	}
	c.current, c.trial = currentAndTrial(s, c.reservations)

	d := &spokev1.Discovery{}
	if err := b.client.Get(ctx, client.ObjectKey{Namespace: s.Namespace, Name: childName(s.Name, 1)}, d); err != nil {
		return c, client.IgnoreNotFound(err)
	}
	if err = b.own(ctx, s, d); err == nil {
		c.discovery = d
	} else if _, taken := errors.AsType[conflictError](err); taken && c.current != nil {
		return c, nil // It stands only in the way of a move.
	}
	return c, err
}

// currentAndTrial takes a Solver's Reservations, the oldest first.
func currentAndTrial(s *spokev1.Solver, reservations []*spokev1.Reservation) (current, trial *spokev1.Reservation) {
	for _, r := range reservations {
		ended := r.Status.Phase.IsFinal() && ((s.Status.Contract != "" && r.Status.Contract == s.Status.Contract) || (isRestored(r) && r.Status.Phase == spokev1.ContractEnded))
		switch {
		case r.Spec.Replaced:
		case r.DeletionTimestamp == nil && (r.Status.Phase == spokev1.ContractActive || (ended && (current == nil || current.Status.Phase.IsFinal()))):
			current, trial = r, nil
		default:
			trial = r
		}
	}
	return current, trial
}

// own returns nil if an object is the Solver's. It takes back one that a restore has left with no owner.
func (b *buyer) own(ctx context.Context, s *spokev1.Solver, obj client.Object) error {
	switch {
	case metav1.IsControlledBy(obj, s):
		return nil
	case ownerName(obj, solverKind) == s.Name:
		// An earlier Solver of this name made it.
		return errors.Join(kube.Delete(ctx, b.client, obj), kube.ErrStale)
	case solverLabelOf(obj) == names.Label(s.Name):
		// From here on, deleting the Solver must end the contract.
		if r, ok := obj.(*spokev1.Reservation); ok && isRecoverable(r) {
			r.Status.Contract = b.contractName(r)
			if err := kube.UpdateStatus(ctx, b.client, r); err != nil {
				return err
			}
		}
		patch := client.MergeFromWithOptions(obj.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
		obj.SetOwnerReferences(append(obj.GetOwnerReferences(), childMeta(s, solverKind, obj.GetName()).OwnerReferences...))
		return b.client.Patch(ctx, obj, patch)
	default:
		return takenBy(obj)
	}
}

func takenBy(obj client.Object) error {
	return conflictError(fmt.Sprintf("the %s exists, and this Solver did not make it; give the Solver another name", kube.Describe(obj)))
}

// whole rounds up to whole units. 1.2Gi would otherwise be written in thousandths of
// a byte, which admission takes for a slip.
func whole(list corev1.ResourceList) corev1.ResourceList { return market.List(market.AmountsOf(list)) }

// ensureDiscovery makes or changes the Solver's Discovery.
func (b *buyer) ensureDiscovery(ctx context.Context, s *spokev1.Solver, c children) (*spokev1.Discovery, error) {
	spec := spokev1.DiscoverySpec{Selector: s.Spec.Selector, Request: whole(s.Spec.Request), Timeout: s.Spec.Timeout, MaxCandidates: candidatesToShow}
	spec.Selector.Piece = whole(spec.Selector.Piece)
	if s.Spec.Purchase {
		spec.MaxCandidates = candidatesToBuy
	}
	for _, refusal := range s.Status.Refusals {
		spec.Exclude = append(spec.Exclude, refusal.OfferReference)
	}
	if r := c.current; r != nil {
		// A move has no timeout, so it must hear of offers that come later.
		spec.Subscribe = true
		if r.Status.Provider != "" {
			spec.Exclude = append(spec.Exclude, offerOf(r))
		}
	}
	d := c.discovery
	switch {
	case d == nil:
		d = &spokev1.Discovery{ObjectMeta: childMeta(s, solverKind, childName(s.Name, 1)), Spec: spec}
		return d, b.client.Create(ctx, d)
	case !equality.Semantic.DeepEqual(d.Spec, spec):
		d.Spec = spec
		return d, b.client.Update(ctx, d)
	}
	return d, nil
}

func offerOf(r *spokev1.Reservation) spokev1.OfferReference {
	return spokev1.OfferReference{Provider: r.Status.Provider, Flavor: r.Status.Flavor}
}

// nextName returns the name for a Solver's next Reservation.
func (c children) nextName(solver string) string {
	if len(c.reservations) == 0 {
		return childName(solver, 1)
	}
	return childName(solver, sequenceOf(solver, c.reservations[len(c.reservations)-1].Name)+1)
}

func reservationFor(s *spokev1.Solver, name, candidate string) *spokev1.Reservation {
	r := &spokev1.Reservation{
		ObjectMeta: childMeta(s, solverKind, name),
		Spec: spokev1.ReservationSpec{
			Candidate: candidate, Request: whole(s.Spec.Request), Purchase: true, Duration: s.Spec.Duration,
			FunctionNamespaces: s.Spec.FunctionNamespaces, KubeconfigSecret: names.Joined(s.Name, kubeconfigKey),
		},
	}
	r.Annotations[moveAnnotation], r.Finalizers = strconv.Itoa(int(s.Spec.Move)), []string{spokev1.ContractFinalizer}
	return r
}

func (b *buyer) createReservation(ctx context.Context, r *spokev1.Reservation) error {
	if other := (&spokev1.Reservation{}); b.client.Get(ctx, client.ObjectKeyFromObject(r), other) == nil && solverLabelOf(other) != solverLabelOf(r) {
		return takenBy(other)
	}
	if err := b.client.Create(ctx, r); err != nil {
		return err
	}
	b.wasActive.LoadOrStore(r.UID, false)
	return nil
}

// abandon deletes a trial, which may be nil. It spares one that a restore has brought back, whose
// contract may be in use, and one that has changed since it was read, which may have just been bought.
func (b *buyer) abandon(ctx context.Context, trial *spokev1.Reservation) error {
	if trial == nil || b.isRecovering(trial) {
		return nil
	}
	return kube.DeleteUnchanged(ctx, b.client, trial)
}

// deleteChildren deletes the objects that a Solver of this name has made.
func (b *buyer) deleteChildren(ctx context.Context, solver client.ObjectKey) error {
	b.recovered.Delete(solver)
	reservations, err := b.reservationsOf(ctx, solver)
	var made []client.Object
	for _, r := range reservations {
		made = append(made, r)
	}
	if d := (&spokev1.Discovery{}); b.client.Get(ctx, client.ObjectKey{Namespace: solver.Namespace, Name: childName(solver.Name, 1)}, d) == nil {
		made = append(made, d)
	}
	for _, obj := range made {
		if ownerName(obj, solverKind) == solver.Name {
			err = errors.Join(err, kube.Delete(ctx, b.client, obj))
		}
	}
	return err
}

package buyer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
)

// parallelWrites bounds the candidates that one Discovery writes at a time.
const parallelWrites = 8

// writeCandidates gives a Discovery a PeeringCandidate for each offer and no
// other, and returns their names.
func (b *buyer) writeCandidates(ctx context.Context, d *spokev1.Discovery, offers []*linkv1.Offer) ([]string, error) {
	// Those of an earlier Discovery of this name go first, to free their names.
	own, err := b.pruneCandidates(ctx, client.ObjectKeyFromObject(d), func(c *spokev1.PeeringCandidate) bool {
		return metav1.IsControlledBy(c, d) && slices.ContainsFunc(offers, func(offer *linkv1.Offer) bool {
			return c.Spec.Provider == offer.GetProvider() && c.Spec.Flavor == offer.GetFlavor()
		})
	})
	if err != nil || len(offers) == 0 {
		return nil, err
	}
	written := make([]string, len(offers))
	var writes errgroup.Group
	writes.SetLimit(parallelWrites)
	for i, offer := range offers {
		writes.Go(func() (err error) {
			spec := spokev1.PeeringCandidateSpec{Discovery: d.Name, Solver: ownerName(d, solverKind), Listing: market.ListingOf(offer)}
			if at := slices.IndexFunc(own, func(c spokev1.PeeringCandidate) bool { return c.Spec.OfferReference == spec.OfferReference }); at >= 0 {
				written[i] = own[at].Name
				return b.updateCandidate(ctx, own[at].DeepCopy(), spec)
			}
			written[i], err = b.createCandidate(ctx, d, spec)
			return err
		})
	}
	return written, writes.Wait()
}

// discoveryOf returns the name of the Discovery that made a candidate, or nothing.
func discoveryOf(c *spokev1.PeeringCandidate) string {
	if isOwnerless(c) && slices.Contains(candidateNames(c.Spec), c.Name) {
		return c.Spec.Discovery
	}
	return ownerName(c, discoveryKind)
}

func candidateNames(spec spokev1.PeeringCandidateSpec) []string {
	parts := []string{spec.Discovery, spec.Provider, spec.Flavor}
	return []string{names.Joined(parts...), names.Child(parts...)}
}

// createCandidate gives a candidate a name that people can type, or, if another
// has that, one that no other can have.
func (b *buyer) createCandidate(ctx context.Context, d *spokev1.Discovery, spec spokev1.PeeringCandidateSpec) (string, error) {
	choices := candidateNames(spec)
	for _, name := range choices {
		candidate := &spokev1.PeeringCandidate{ObjectMeta: childMeta(d, discoveryKind, name), Spec: spec}
		if err := b.client.Create(ctx, candidate); !apierrors.IsAlreadyExists(err) {
			return name, err
		}
		other := &spokev1.PeeringCandidate{}
		if err := b.cluster.GetAPIReader().Get(ctx, client.ObjectKeyFromObject(candidate), other); err != nil {
			return "", err
		}
		if metav1.IsControlledBy(other, d) && other.Spec.OfferReference == spec.OfferReference {
			return name, b.updateCandidate(ctx, other, spec)
		}
	}
	return "", fmt.Errorf("the PeeringCandidate %s exists, and this Discovery did not make it", choices[len(choices)-1])
}

func (b *buyer) updateCandidate(ctx context.Context, candidate *spokev1.PeeringCandidate, spec spokev1.PeeringCandidateSpec) error {
	if equality.Semantic.DeepEqual(candidate.Spec, spec) {
		return nil
	}
	candidate.Spec = spec
	return b.client.Update(ctx, candidate)
}

// checkCandidates deletes the candidates that a finished Discovery does not list,
// and reports whether it has all that it does.
func (b *buyer) checkCandidates(ctx context.Context, d *spokev1.Discovery) (whole bool, _ error) {
	own, err := b.pruneCandidates(ctx, client.ObjectKeyFromObject(d), func(c *spokev1.PeeringCandidate) bool {
		return metav1.IsControlledBy(c, d) && slices.Contains(d.Status.Candidates, c.Name)
	})
	if err != nil {
		return false, err
	}
	for _, name := range d.Status.Candidates {
		if !slices.ContainsFunc(own, func(c spokev1.PeeringCandidate) bool { return c.Name == name }) {
			// The cache may only be behind.
			if err := b.cluster.GetAPIReader().Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: name}, &spokev1.PeeringCandidate{}); err != nil {
				return false, client.IgnoreNotFound(err)
			}
		}
	}
	return true, nil
}

func (b *buyer) deleteCandidates(ctx context.Context, discovery client.ObjectKey) error {
	_, err := b.pruneCandidates(ctx, discovery, func(*spokev1.PeeringCandidate) bool { return false })
	return err
}

// pruneCandidates returns the candidates of a Discovery that keep is true for, and
// deletes the others.
func (b *buyer) pruneCandidates(ctx context.Context, discovery client.ObjectKey, keep func(*spokev1.PeeringCandidate) bool) ([]spokev1.PeeringCandidate, error) {
	var list spokev1.PeeringCandidateList
	err := b.client.List(ctx, &list, client.InNamespace(discovery.Namespace), client.MatchingFields{ownerIndex: discovery.Name})
	var kept []spokev1.PeeringCandidate
	for i := range list.Items {
		if candidate := &list.Items[i]; keep(candidate) {
			kept = append(kept, *candidate)
		} else {
			err = errors.Join(err, kube.Delete(ctx, b.client, candidate))
		}
	}
	return kept, err
}

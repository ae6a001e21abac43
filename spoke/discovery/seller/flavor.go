package seller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/runtime/conditions"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	mcreconcile "sigs.k8s.io/multicluster-runtime/pkg/reconcile"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/kube"
	"github.com/hubward/hubward/internal/market"
	"github.com/hubward/hubward/internal/names"
	"github.com/hubward/hubward/internal/text"
	"github.com/hubward/hubward/internal/wake"
	linkv1 "github.com/hubward/hubward/proto/hubward/link/v1"
	"github.com/hubward/hubward/spoke/controller"
	"github.com/hubward/hubward/spoke/provider"
)

// growthDelay is how long a little room that pods have left must stay free before
// it is offered.
const growthDelay = 30 * time.Second

// flavorReconciler keeps the status of all of a cluster's Flavors, in one reconcile.
type flavorReconciler struct {
	cluster *provider.Cluster

	// basis identifies the nodes and loans of the last reconcile. While it stays the
	// same, only pods have changed.
	basis names.Digest

	// grownAt has the Flavors that barely grew, and since when.
	grownAt map[string]time.Time
}

// Reconcile writes each Flavor's offer to its status.
func (r *flavorReconciler) Reconcile(ctx context.Context, _ mcreconcile.Request) (reconcile.Result, error) {
	var requeueAfter time.Duration
	flavors, err := listFlavors(ctx, r.cluster)
	if err != nil || len(flavors) == 0 {
		return reconcile.Result{}, err
	}
	c, err := readCapacity(ctx, r.cluster, r.cluster.GetClient())
	if err != nil {
		return reconcile.Result{}, err
	}
	basis, grownAt, now := basisOf(c), map[string]time.Time{}, time.Now()
	var errs []error
	for i := range flavors {
		flavor, published := &flavors[i], flavors[i].Status.DeepCopy()
		r.setStatus(flavor, c, i)
		if equality.Semantic.DeepEqual(published, &flavor.Status) {
			continue
		}
		if basis == r.basis && published.ObservedGeneration == flavor.Generation && conditions.IsReady(flavor) && barelyGrew(published.Offer, flavor.Status.Offer) {
			since := cmp.Or(r.grownAt[flavor.Name], now)
			if wait := growthDelay - now.Sub(since); wait > 0 {
				grownAt[flavor.Name], requeueAfter = since, wake.Sooner(requeueAfter, wait)
				continue
			}
		}
		errs = append(errs, controller.Warn(r.cluster, flavor, kube.UpdateStatus(ctx, r.cluster.GetClient(), flavor)))
	}
	if r.grownAt, err = grownAt, errors.Join(errs...); err == nil {
		r.basis = basis
	}
	return controller.Result(requeueAfter, err)
}

// setStatus takes the Flavor's place among all, oldest first.
func (r *flavorReconciler) setStatus(flavor *spokev1.Flavor, c *capacity, place int) {
	s, _, problem := poolOf(c, flavor)
	status := &flavor.Status
	status.ObservedGeneration, status.Lent, status.Offer = flavor.Generation, market.List(s.lent), spokev1.Offer{}
	if problem == nil && place >= market.MaxOffers {
		problem = &cause{reasons.TooManyFlavors, fmt.Sprintf("a cluster may offer %d Flavors; delete another", market.MaxOffers)}
	}
	if problem != nil {
		kube.MarkStalled(flavor, problem.reason, problem.message)
		return
	}
	status.Offer = offerFor(flavor, s)
	status.Access = market.Access(r.cluster.Settings.Discovery.GivesKubeconfigs())
	switch offer, err := offerOf(flavor); {
	case err != nil:
		kube.MarkStalled(flavor, reasons.InvalidSpec, err.Error())
	case market.SoldOut(offer):
		kube.MarkReady(flavor, reasons.SoldOut, "not even the smallest piece is left")
	default:
		kube.MarkReady(flavor, reasons.OnOffer, "on offer, on "+text.Count(len(s.nodes), "node"))
	}
}

func basisOf(c *capacity) names.Digest {
	var parts []string
	for _, n := range c.nodes {
		parts = append(parts, "node/"+n.name)
	}
	for _, l := range c.loans {
		parts = append(parts, "loan/"+l.name)
	}
	slices.Sort(parts)
	return names.DigestOf(strings.Join(parts, " "))
}

// listFlavors returns the oldest first, so that a new one never displaces another.
func listFlavors(ctx context.Context, cluster *provider.Cluster) ([]spokev1.Flavor, error) {
	var list spokev1.FlavorList
	if err := cluster.GetClient().List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing the Flavors: %w", err)
	}
	flavors := slices.DeleteFunc(list.Items, func(f spokev1.Flavor) bool { return f.DeletionTimestamp != nil })
	slices.SortFunc(flavors, func(a, b spokev1.Flavor) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return flavors, nil
}

func offerOf(flavor *spokev1.Flavor) (*linkv1.Offer, error) {
	offer := market.WireOffer(spokev1.Listing{
		OfferReference: spokev1.OfferReference{Flavor: flavor.Name},
		Offer:          flavor.Status.Offer, Partition: flavor.Spec.Partition, Price: flavor.Spec.Price,
	})
	var err error
	if offer.BuyerSelector, err = market.SelectorText(flavor.Spec.BuyerSelector); err != nil {
		return nil, fmt.Errorf("spec.buyerSelector: %w", err)
	}
	return offer, market.CheckOffer(offer)
}

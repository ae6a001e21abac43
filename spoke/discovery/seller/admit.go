package seller

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hubward/hubward/api/reasons"
	spokev1 "github.com/hubward/hubward/api/spoke/v1alpha1"
	"github.com/hubward/hubward/internal/market"
)

// skew is added to a Flavor's maxDuration, because the hub's clock may be ahead.
const skew = 20 * time.Second

var tooLate = &cause{reasons.TooLate, "the time to accept had passed when the provider heard of it; unless it was offline or restored from a backup, compare its clock with the hub's"}

// admit decides on a new Allocation. flavor is nil if there is none by its name.
// If it accepts, it returns the nodes that are lent.
func admit(a *spokev1.Allocation, flavor *spokev1.Flavor, c *capacity, now time.Time) (nodeSelector string, refusal *cause) {
	if now.After(a.Spec.AcceptBy.Time) {
		return "", tooLate
	}
	if refusal := cmp.Or(checkSale(a, flavor), checkDuration(a, flavor, now)); refusal != nil {
		return "", refusal
	}
	s, nodeSelector, problem := poolOf(c, flavor)
	if problem != nil {
		return "", &cause{reasons.NotOnOffer, "the Flavor has nothing on offer: " + problem.reason}
	}

	wanted, partition, limit := market.AmountsOf(a.Spec.Resources), partitionOf(flavor), market.AmountsOf(flavor.Spec.Limit)
	if wanted[market.CPU] == 0 || wanted[market.Memory] == 0 {
		return "", &cause{reasons.InvalidRequest, "a request needs both cpu and memory"}
	}
	if _, counted := s.free[market.Pods]; counted && wanted[market.Pods] == 0 {
		return "", &cause{reasons.InvalidRequest, "a request needs at least one of pods"}
	}
	for _, name := range append(market.Names(wanted), market.Names(partition.GetPartitionMin())...) {
		amount, left := wanted[name], s.within(limit, name, s.free[name])
		if least := market.RoundUp(partition, name, amount); least != amount {
			return "", &cause{reasons.OutsidePartition, fmt.Sprintf("%s of %s is not a piece that the Flavor sells; the next is %s",
				market.Format(name, amount), name, market.Format(name, least))}
		}
		if amount > left {
			return "", tooMuch(name, amount, left)
		}
	}
	return nodeSelector, nil
}

func tooMuch(name string, asked, left int64) *cause {
	return &cause{reasons.InsufficientCapacity, fmt.Sprintf("%s of %s was asked for, and %s is left",
		market.Format(name, asked), name, market.Format(name, roundDown(name, left)))}
}

// admitSize decides what a live Allocation gets for the resources that it now asks for. It never
// gets less than is in use, and more is a new sale, on the nodes that it already has.
func admitSize(a *spokev1.Allocation, flavor *spokev1.Flavor, c *capacity, used market.Amounts) (market.Amounts, *cause) {
	terms := cmp.Or(flavor, &spokev1.Flavor{})
	granted, asked, limit := market.AmountsOf(a.Status.Resources), market.AmountsOf(a.Spec.Resources), market.AmountsOf(terms.Spec.Limit)
	if asked[market.CPU] == 0 || asked[market.Memory] == 0 {
		return nil, &cause{reasons.InvalidRequest, "a request needs both cpu and memory"}
	}
	s, offer := c.pool(a.Spec.Flavor, c.loanOf(a).nodes), partitionOf(terms)
	offer.Available = maps.Clone(granted)
	for name, free := range s.free {
		offer.Available[name] += s.within(limit, name, free)
	}

	wanted := market.Cut(offer, asked)
	for name, has := range granted {
		switch amount, named := asked[name]; {
		case named && amount == has:
			wanted[name] = has // The partition may have changed since.
		case named, !isUsual(name):
		case wanted[market.CPU] > granted[market.CPU] && asked[market.CPU] > granted[market.CPU]:
			wanted[name] = max(wanted[name], has)
		default:
			wanted[name] = min(max(wanted[name], used[name]), has)
		}
	}
	for _, name := range append(market.Names(wanted), market.Names(granted)...) {
		switch amount := wanted[name]; {
		case amount < granted[name] && amount < used[name]:
			return nil, &cause{reasons.ResizeRefused, fmt.Sprintf("%s of %s was asked for, and its pods take %s; remove some first",
				market.Format(name, amount), name, market.Format(name, used[name]))}
		case amount <= granted[name]:
		case checkSale(a, flavor) != nil:
			return nil, checkSale(a, flavor)
		case amount > offer.GetAvailable()[name]:
			return nil, tooMuch(name, amount, offer.GetAvailable()[name])
		}
	}
	return wanted, nil
}

// admitExpiry decides whether a live Allocation gets the purchase or the expiry
// that it now asks for. A hold is honoured whatever has become of the offer, but
// more time is a new sale.
func admitExpiry(a *spokev1.Allocation, flavor *spokev1.Flavor, now time.Time) (refusal *cause) {
	held, longer := a.Status.Phase == spokev1.ContractHeld, a.Spec.ExpiresAt.After(a.Status.ExpiresAt.Time)
	switch {
	case held && a.Spec.PurchasedAt != nil:
		return checkDuration(a, flavor, now)
	case !longer:
		return nil
	default:
		return cmp.Or(checkSale(a, flavor), checkDuration(a, flavor, now))
	}
}

// checkSale returns nil if the Flavor is for sale to this buyer, at its price.
func checkSale(a *spokev1.Allocation, flavor *spokev1.Flavor) *cause {
	if flavor == nil || flavor.DeletionTimestamp != nil {
		return &cause{reasons.NotOnOffer, "the provider has no Flavor " + a.Spec.Flavor}
	}
	if flavor.Spec.BuyerSelector != nil {
		if buyers, err := metav1.LabelSelectorAsSelector(flavor.Spec.BuyerSelector); err != nil || !buyers.Matches(labels.Set(a.Spec.BuyerLabels)) {
			return &cause{reasons.NotOnOffer, "the Flavor is not open to " + a.Spec.Buyer}
		}
	}
	if !market.Within(market.WirePrice(flavor.Spec.Price), market.WirePrice(a.Spec.Price)) {
		return &cause{reasons.PriceChanged, "the Flavor now costs " + market.DescribePrice(flavor.Spec.Price)}
	}
	return nil
}

func checkDuration(a *spokev1.Allocation, flavor *spokev1.Flavor, now time.Time) *cause {
	if flavor == nil || flavor.Spec.MaxDuration == nil || a.Spec.PurchasedAt == nil || a.Spec.ExpiresAt.Sub(now) <= flavor.Spec.MaxDuration.Duration+skew {
		return nil
	}
	return &cause{reasons.TooLong, fmt.Sprintf("the Flavor is sold for at most %s ahead; set a shorter duration", flavor.Spec.MaxDuration.Duration)}
}
